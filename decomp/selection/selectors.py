"""Rules that rank candidates by their held-out losses."""

from abc import ABC, abstractmethod
from math import ceil, log

import numpy as np

from decomp.arrays import Array


class Selector(ABC):
    name: str

    @abstractmethod
    def blocks(self, candidates: int) -> int:
        """How many blocks the held-out rows are cut into."""

    @abstractmethod
    def criterion(self, losses: Array) -> Array:
        """A number to minimise, from the mean loss of each candidate (row) in each block."""


class Mean(Selector):
    name = "mean loss"

    def blocks(self, candidates: int) -> int:
        return 1

    def criterion(self, losses: Array) -> Array:
        return losses[:, 0]


class MedianOfMeans(Selector):
    """A tournament: each candidate's worst median defeat by any other."""

    name = "median of means"

    def blocks(self, candidates: int) -> int:
        return max(4 * ceil(log(candidates)), 1)

    def criterion(self, losses: Array) -> Array:
        return np.array([np.median(own - losses, axis=1).max() for own in losses])


SELECTORS: dict[str, Selector] = {"mean": Mean(), "median_of_means": MedianOfMeans()}
