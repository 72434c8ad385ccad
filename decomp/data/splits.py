"""Training and held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from decomp.arrays import Index, Mask
from decomp.data.samples import Sample
from decomp.data.tables import Data
from decomp.errors import DataError


@dataclass(frozen=True)
class Split:
    """Rows of a sorted sample: a mask to fit on, and increasing positions to score on."""

    train: Mask
    test: Index

    def blocks(self, count: int) -> list[Index]:
        """The held-out rows dealt into blocks. Small folds start at different blocks."""
        return [self.test[(block - self.test[0]) % count :: count] for block in range(count)]

    def tests(self, sample: Sample) -> Callable[[int], list[Sample]]:
        """From a count of blocks, the sample's rows in each. They are gathered only once."""
        return cache(lambda count: [sample.take(rows) for rows in self.blocks(count)])


def make_splits(cv: Any, data: Data, order: Index, rng: np.random.Generator) -> list[Split]:
    """Split a sample whose row i is row ``order[i]`` of `data`.

    A fold count deals the sample's rows like cards, so every fold spans its whole range. A splitter
    sees the rows in the user's order.
    """
    n = len(order)
    if n < 2:
        raise DataError(
            "Choosing on held-out data needs at least 2 rows of positive weight, found 1 sample. "
            "Give one class with a fixed L, as in F(1, L=1.0)."
        )
    if not isinstance(cv, str | Integral):
        return _from_splitter(cv, data, order)
    if data.groups is not None:
        raise ValueError("groups need a splitter that uses them, such as cv=GroupKFold(5).")
    if isinstance(cv, str):
        return [_holding_out(np.sort(rng.permutation(n)[: n // 2]), n)]
    folds = min(int(cv), n)
    return [_holding_out(np.arange(fold, n, folds), n) for fold in range(folds)]


def _holding_out(test: Index, n: int) -> Split:
    train = np.ones(n, bool)
    train[test] = False
    return Split(train, test)


def _from_splitter(cv: Any, data: Data, order: Index) -> list[Split]:
    splits = []
    groups = data.groups if data.group_labels is None else data.group_labels[data.groups]
    for parts in check_cv(cv).split(np.column_stack(data.X.values), data.y, groups):
        train, test = np.zeros((2, len(data)), bool)
        train[parts[0]] = test[parts[1]] = True
        if train[order].any() and test[order].any():
            splits.append(Split(train[order], np.flatnonzero(test[order])))
    if not splits:
        raise DataError(
            "cv gave no split with rows of positive weight on both sides. A generator of splits "
            "serves one fit only; make it a list."
        )
    return splits
