"""Worked problems, and the studies and benchmarks that run on them."""

from decomp.studies import Problem, designs, noises
from problems.dataset import Dataset

__all__ = ["Dataset", "Problem", "designs", "noises"]
