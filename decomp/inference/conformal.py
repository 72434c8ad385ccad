"""Prediction intervals for any model: CV+ on residuals that are scaled by the local noise.

CV+ is due to Barber, Candes, Ramdas and Tibshirani (2021).
"""

from collections.abc import Callable, Sequence
from math import ceil

import numpy as np
import pandas as pd

from decomp.arrays import Array, Index
from decomp.data.ordering import lexical_order
from decomp.data.tables import Data, Table
from decomp.errors import DataError
from decomp.kernels.intervals import kth_largest
from decomp.noise.spread import Spread
from decomp.settings import Settings

FOLDS = 5

Predict = Callable[[Table], Array]


def conformal_interval(
    fit: Callable[[Data], Predict],
    data: Data,
    X: Table,
    level: float,
    categorical: Sequence[int],
    settings: Settings,
) -> Array:
    """Lower and upper ends for a new y at each row of X. `fit` is called once for each fold.

    The model has an effect for each value of the columns at the positions `categorical`.
    """
    labels = _folds(data, categorical, settings.rng())
    n = int(np.count_nonzero(labels < FOLDS))
    misses = int((1 - level) * (n + 1) + 1e-9)
    if misses < 1 or n < 2 * FOLDS:
        needed = max(ceil(1 / (1 - level) - 1 - 1e-9), 2 * FOLDS)
        rare = ", or merge rare categories, whose rows cannot be held out" * (n < len(data))
        raise DataError(
            f"A prediction interval at level {level:g} needs at least {needed} rows, found {n}; "
            f"ask for a lower level{rare}."
        )

    def one_fold(fold: int) -> tuple[Array, Array, Array]:
        train, test = data.take(labels != fold), data.take(labels == fold)
        predict = fit(train)
        f, held_out, new = predict(train.X), predict(test.X), predict(X)
        size = _error_size(train, f, categorical)
        return new, size(X, new), (test.y - held_out) / size(test.X, held_out)

    *columns, scores = zip(*settings.map(one_fold, range(FOLDS)), strict=True)
    centres, sizes = map(np.column_stack, columns)

    def end(side: int, k: int) -> Array:
        table = np.full((FOLDS, max(map(len, scores)) + 1), -np.inf)
        for row, own in zip(table, scores, strict=True):
            row[: len(own)] = np.sort(side * own if misses > 1 else np.abs(own))[::-1]
        return side * kth_largest(side * centres, sizes, table, k)

    # Each tail gets its own share of the misses, to follow skewed noise; a lone miss is shared.
    return np.column_stack([end(-1, max(misses // 2, 1)), end(1, misses - misses // 2)])


def _error_size(
    train: Data, f: Array, categorical: Sequence[int]
) -> Callable[[Table, Array], Array]:
    """From rows and their predictions, how far off a new y tends to be.

    A rare category's own rows are fitted too well, and its new rows worse than the others.
    """
    counts = {j: pd.Series(train.X.values[j]).value_counts() for j in categorical}

    def leverage(X: Table) -> Array:
        shares = [1 / count.reindex(X.values[j], fill_value=1) for j, count in counts.items()]
        return np.max([np.zeros(len(X)), *shares], axis=0)

    free = 1 - leverage(train.X)
    rows = free > 0 if free.any() and not free.all() else slice(None)
    residuals = (train.y - f) / np.sqrt(free.clip(0.5))
    spread = Spread.of([part[rows] for part in _features(train.X, f)], residuals[rows])
    return lambda X, f: spread(_features(X, f)) * np.sqrt(1 + leverage(X))


def _features(X: Table, f: Array) -> list[Array]:
    """What the noise may depend on. With several columns, the size of the mean often says most."""
    return [f] * (len(X.columns) > 1) + list(X.values)


def _folds(data: Data, categorical: Sequence[int], rng: np.random.Generator) -> Index:
    """Each row's fold, whatever the order of the rows; `FOLDS` for a row that is never held out."""
    keys = data.y, *([] if data.w is None else [data.w]), *data.X.values
    labels = np.empty(len(data), np.intp)
    labels[lexical_order(keys)] = rng.permutation(len(data)) % FOLDS
    for j in categorical:  # no fit could predict a category that lies in a single fold
        labels[pd.Series(labels).groupby(data.X.values[j]).transform("nunique") == 1] = FOLDS
    return labels
