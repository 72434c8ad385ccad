"""Prediction intervals for any model: CV+ on residuals that are scaled by the local noise.

CV+ is due to Barber, Candes, Ramdas and Tibshirani (2021).
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import ceil

import numpy as np
import pandas as pd

from decomp.arrays import Array, Mask
from decomp.data.tables import Data, Table
from decomp.errors import DataError
from decomp.kernels.intervals import kth_largest
from decomp.losses import Likelihood, Loss
from decomp.models.base import Model
from decomp.models.rows import Rows
from decomp.noise.dependence import Dependence
from decomp.noise.spread import Spread
from decomp.selection.splits import Split, make_splits

FOLDS = 5


def conformal_interval(
    fit: Callable[[Data], Model], rows: Rows, new: Data, level: float, categorical: Sequence[int]
) -> Array:
    """Lower and upper ends for a y at each of the `new` rows, per unit of exposure.

    `fit` is called once for each fold. The model has an effect for each value of the columns at the
    positions `categorical`.
    """
    data, loss, splits = rows.data, rows.loss, _splits(rows, categorical)
    n = sum(len(split.test) for split in splits)
    misses = int((1 - level) * (n + 1) + 1e-9)
    if misses < 1 or n < 2 * FOLDS:
        needed = max(ceil(1 / (1 - level) - 1 - 1e-9), 2 * FOLDS)
        rare = ", or merge rare categories, whose rows cannot be held out" * (n < len(data))
        raise DataError(
            f"A prediction interval at level {level:g} needs at least {needed} rows, found {n}; "
            f"ask for a lower level{rare}."
        )

    def one_fold(split: Split) -> tuple[Array, Array, Array]:
        train, test = data.take(split.train), data.take(split.test)
        # Weights with exposure count events, and equal ones are no weights at all.
        w = train.w if np.ptp(rows.w) else None
        if train.w is not None and train.exposure is not None:
            w = train.w / np.mean(train.w / train.exposure)
        model = fit(replace(train, w=w))
        f, held_out, centre = (
            loss.inverse_link(model.predict(own.X) + (0.0 if own.offset is None else own.offset))
            for own in (train, test, new)
        )
        size = _error_size(train, f, loss, rows.positions, categorical)
        return centre, size(new, centre), (test.y - held_out) / size(test, held_out)

    *columns, scores = zip(*rows.settings.map(one_fold, splits), strict=True)
    centres, sizes = map(np.column_stack, columns)

    def end(side: int, k: int) -> Array:
        table = np.full((len(splits), max(map(len, scores)) + 1), -np.inf)
        for row, own in zip(table, scores, strict=True):
            row[: len(own)] = np.sort(side * own if misses > 1 else np.abs(own))[::-1]
        return side * kth_largest(side * centres, sizes, table, k)

    # Each tail gets its own share of the misses, to follow skewed noise; a lone miss is shared.
    return np.column_stack([end(-1, max(misses // 2, 1)), end(1, misses - misses // 2)])


def _error_size(
    train: Data, f: Array, loss: Loss, positions: Sequence[int], categorical: Sequence[int]
) -> Callable[[Data, Array], Array]:
    """From rows and their predictions, how far off a new y tends to be.

    A rare category's own rows are fitted too well, and its new rows worse than the others.
    """
    counts = {j: pd.Series(train.X.values[j]).value_counts(dropna=False) for j in categorical}
    floor = 1e-3 * np.abs(f).mean() + 1e-300

    def leverage(X: Table) -> Array:
        shares = [1 / count.reindex(X.values[j], fill_value=1) for j, count in counts.items()]
        return np.max([np.zeros(len(X)), *shares], axis=0)

    def nominal(data: Data, f: Array) -> Array:
        """The standard deviation that the loss implies."""
        if not isinstance(loss, Likelihood):
            return np.ones(len(f))
        exposure = 1.0 if data.exposure is None else np.maximum(data.exposure, 1e-300)
        return np.sqrt((loss.variance(f) + loss.variance(np.minimum(floor, f + 1e-9))) / exposure)

    def features(data: Data, f: Array) -> list[Array]:
        """What the noise may depend on. The size of the mean often says most."""
        columns = [np.nan_to_num(data.X.values[j]) for j in positions]
        if train.exposure is not None:
            return [np.log(f * (1.0 if data.exposure is None else data.exposure) + floor), *columns]
        return [f] * (len(columns) > 1) + columns

    free = 1 - leverage(train.X)
    rows = free > 0 if free.any() and not free.all() else slice(None)
    residuals = (train.y - f) / nominal(train, f) / np.sqrt(free.clip(0.5))
    spread = Spread.of([part[rows] for part in features(train, f)], residuals[rows])
    return lambda data, f: (
        spread(features(data, f)) * nominal(data, f) * np.sqrt(1 + leverage(data.X))
    )


def _splits(rows: Rows, categorical: Sequence[int]) -> list[Split]:
    """The shared folds. No fit could predict a category that it lacks, so such rows stay in."""
    for dependence in (rows.dependence, Dependence()):
        splits = make_splits(FOLDS, rows.given, rows.order, rows.settings.rng(), dependence)
        stuck: Mask = np.zeros(len(rows), bool)
        for j in categorical:
            codes = np.unique(rows.column(j), return_inverse=True)[1]
            for split in splits:
                stuck |= np.bincount(codes, split.train)[codes] == 0
        if stuck.mean() <= 0.5:  # or else the groups are a factor's levels, which the model knows
            break
    kept = (Split(split.train | stuck, split.test[~stuck[split.test]]) for split in splits)
    return [split for split in kept if len(split.test)]
