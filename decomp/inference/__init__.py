"""Tests of a shape, and intervals."""
