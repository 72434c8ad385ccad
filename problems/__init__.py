"""Worked problems, and the studies and benchmarks that run on them."""

from problems.problem import Dataset, Problem

__all__ = ["Dataset", "Problem"]
