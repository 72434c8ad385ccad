"""Compiled numerical routines on plain arrays. They know nothing of shapes or units."""
