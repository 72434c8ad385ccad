"""Rules that rank candidates by their held-out losses."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, log
from numbers import Integral
from typing import Any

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

    def review(self, losses: Array, richness: Array) -> int | None:
        """After the search, another candidate to take, from each one's mean loss in each fold.

        Candidates are in increasing order. `richness` ranks them by how much they let the fit vary.
        """
        return None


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


class OneStandardError(Mean):
    """The simplest candidate whose mean loss is within a standard error of the least."""

    name = "one standard error"

    def review(self, losses: Array, richness: Array) -> int | None:
        means, folds = losses.mean(axis=1), losses.shape[1]
        if folds < 2:
            raise ValueError("selector='one_se' needs at least 2 folds; use cv=5.")
        best = means.argmin()
        near = np.flatnonzero(means <= means[best] + losses[best].std(ddof=1) / np.sqrt(folds))
        return int(near[np.lexsort([means[near], richness[near]])[0]])


@dataclass(frozen=True)
class Custom(Mean):
    """A user's function from those losses to a row."""

    choose: Callable[[Array], Any]
    name = "a custom selector"

    def review(self, losses: Array, richness: Array) -> int | None:
        row = self.choose(losses)
        if not isinstance(row, Integral) or not -len(losses) <= int(row) < len(losses):
            raise ValueError(
                f"A selector must return one row of the losses, from 0 to {len(losses) - 1}, found "
                f"{row!r}."
            )
        return int(row)


SELECTORS: dict[str, Selector] = {
    "mean": Mean(),
    "median_of_means": MedianOfMeans(),
    "one_se": OneStandardError(),
}


def read_selector(selector: Any) -> Selector:
    if callable(selector):
        return Custom(selector)
    if not isinstance(selector, str) or selector not in SELECTORS:
        raise ValueError(
            f"selector must be one of {list(SELECTORS)}, or a function, found {selector!r}."
        )
    return SELECTORS[selector]
