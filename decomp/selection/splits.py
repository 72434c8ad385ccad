"""Training and held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from decomp.arrays import Index, Mask
from decomp.data.samples import Sample
from decomp.data.tables import Data
from decomp.errors import DataError
from decomp.noise.dependence import Dependence


@dataclass(frozen=True)
class Split:
    """Rows of a sorted sample: a mask to fit on, and increasing positions to score on."""

    train: Mask
    test: Index

    def blocks(self, count: int) -> list[Index]:
        """The held-out rows interleaved into blocks. Small folds start at different blocks."""
        return [self.test[(block - self.test[0]) % count :: count] for block in range(count)]

    def tests(self, sample: Sample) -> Callable[[int], list[Sample]]:
        """From a count of blocks, the sample's rows in each. They are gathered only once."""
        return cache(lambda count: [sample.take(rows) for rows in self.blocks(count)])


def make_splits(
    cv: Any,
    data: Data,
    order: Index,
    rng: np.random.Generator,
    dependence: Dependence | None = None,
) -> list[Split]:
    """Split a sample whose row i is row ``order[i]`` of `data`.

    A fold count interleaves the sample's rows, so every fold spans its whole range. Rows that share
    noise never lie on the two sides of a split. A splitter sees the rows in the user's order.
    """
    n = len(order)
    if n < 2:
        raise DataError(
            "Choosing on held-out data needs at least 2 rows of positive weight, found 1 sample. "
            "Give one class with a fixed L, as in F(1, L=1.0)."
        )
    if not isinstance(cv, str | Integral):
        return _from_splitter(cv, data, order)
    if dependence is None:
        dependence = Dependence(None if data.groups is None else data.groups[order])
    if dependence.serial and dependence.time is not None:
        return _with_gaps(cv, dependence.time, dependence.serial.reach)
    unit = None if dependence.groups is None else pd.factorize(dependence.groups)[0]
    count = n if unit is None else int(unit.max()) + 1
    if count < 2:
        raise DataError("Choosing on held-out data needs at least 2 groups, found 1.")
    if isinstance(cv, str):
        held = [np.sort(rng.permutation(count)[: count // 2])]
    else:
        held = [np.arange(fold, count, min(int(cv), count)) for fold in range(min(int(cv), count))]
    return [_holding_out(h if unit is None else np.flatnonzero(np.isin(unit, h)), n) for h in held]


def _with_gaps(cv: Any, time: Index, reach: int) -> list[Split]:
    """Hold out blocks of time, and leave a block unused on each side (hv-block cross-validation).

    There are twice as many folds, to make up for the rows that the gaps cost.
    """
    folds = 4 if isinstance(cv, str) else 2 * int(cv)
    block = time // max(min(reach, int(time.max()) // folds), 1)
    distances = ((block - fold + 1) % folds for fold in range(1 if isinstance(cv, str) else folds))
    return [Split(d > 2, np.flatnonzero(d == 1)) for d in distances if (d == 1).any()]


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
