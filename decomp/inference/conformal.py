"""Prediction intervals for any model: CV+ on residuals that are scaled by the local noise.

CV+ is due to Barber, Candes, Ramdas and Tibshirani (2021).
"""

from collections.abc import Callable
from math import ceil

import numpy as np

from decomp.arrays import Array
from decomp.data.tables import Data, Table
from decomp.errors import DataError
from decomp.inference.noise import Spread
from decomp.kernels.intervals import kth_largest
from decomp.settings import Settings

FOLDS = 5

Predict = Callable[[Table], Array]


def conformal_interval(
    fit: Callable[[Data], Predict], data: Data, X: Table, level: float, settings: Settings
) -> Array:
    """Lower and upper ends for a new y at each row of X. `fit` is called once for each fold."""
    n = len(data)
    misses = int((1 - level) * (n + 1) + 1e-9)
    if misses < 1 or n < 2 * FOLDS:
        needed = max(ceil(1 / (1 - level) - 1 - 1e-9), 2 * FOLDS)
        raise DataError(
            f"A prediction interval at level {level:g} needs at least {needed} rows, found {n}; "
            "ask for a lower level."
        )
    keys = data.y, *([] if data.w is None else [data.w]), *data.X.values
    labels = np.empty(n, np.intp)
    labels[np.lexsort(keys)] = settings.rng().permutation(n) % FOLDS
    _train_on_every_level(data.X, labels)

    def one_fold(fold: int) -> tuple[Array, Array, Array]:
        train, test = data.take(labels != fold), data.take(labels == fold)
        predict = fit(train)
        f, held_out, new = predict(train.X), predict(test.X), predict(X)
        spread = Spread.of(_features(train.X, f), train.y - f)
        scores = (test.y - held_out) / spread(_features(test.X, held_out))
        return new, spread(_features(X, new)), scores

    centres, sizes, scores = zip(*settings.map(one_fold, range(FOLDS)), strict=True)

    def end(side: int, k: int) -> Array:
        table = np.full((FOLDS, max(map(len, scores)) + 1), -np.inf)
        for row, own in zip(table, scores, strict=True):
            row[: len(own)] = np.sort(side * own if misses > 1 else np.abs(own))[::-1]
        return side * kth_largest(side * np.column_stack(centres), np.column_stack(sizes), table, k)

    # Each tail gets its own share of the misses, to follow skewed noise; a lone miss is shared.
    return np.column_stack([end(-1, max(misses // 2, 1)), end(1, misses - misses // 2)])


def _features(X: Table, f: Array) -> list[Array]:
    """What the noise may depend on. With several columns, the size of the mean often says most."""
    return [f] * (len(X.columns) > 1) + list(X.values)


def _train_on_every_level(X: Table, labels: np.ndarray) -> None:
    """Never hold out the rows of a category that lies in one fold: no fit could predict it."""
    for column, codes in zip(X.columns, X.values, strict=True):
        if column.kind == "categories":
            seen = np.zeros((len(column.levels), FOLDS + 1), bool)
            seen[codes.astype(np.intp), labels] = True
            labels[(seen.sum(axis=1) == 1)[codes.astype(np.intp)]] = FOLDS
