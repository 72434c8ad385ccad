"""Measures of spread that outliers do not move."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.special import ndtri

from decomp.arrays import Array
from decomp.data.samples import Sample, Scale
from decomp.data.tables import Data
from decomp.noise.chords import chord_residuals

_MOST_ROWS = 20_000


def weighted_quantile(y: Array, w: Array, q: float) -> float:
    """The first y at which the cumulative weight passes q by more than rounding."""
    order = np.argsort(y)
    below = np.cumsum(w[order])
    return float(y[order[min(np.searchsorted(below, (q + 1e-10) * below[-1]), len(y) - 1)]])


def robust_scale(y: Array, w: Array) -> Scale:
    """Gives y median 0, and a typical distance from it of about 1."""
    centre = weighted_quantile(y, w, 0.5)
    away = (y != centre) & (w > 0)
    if not away.any():
        return Scale(centre, abs(centre) or 1.0)
    return Scale(centre, weighted_quantile(np.abs(y[away] - centre), w[away], 0.6))


def noise_sd(data: Data) -> float:
    """The noise's standard deviation if it is normal, from a median; 0 if there is no noise.

    Signal that a method misses can only inflate its answer, so the smallest is taken.
    """
    columns = np.nan_to_num(data.X.values)
    rows = np.lexsort([data.y, *columns[::-1]])
    rows = rows if data.w is None else rows[data.w[rows] > 0]
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]]
    columns, y = columns[:, rows], data.y[rows]
    if len(y) < 3:
        return 0.0
    if len(columns) == 1:
        sample = Sample(columns[0], y, np.ones(len(y))).take(np.argsort(columns[0], kind="stable"))
        residuals = [chord_residuals(sample)[1:-1]]
    else:
        residuals = [_from_neighbours(columns, y), _from_additive(columns, y)]
    sizes = np.abs(min(residuals, key=lambda r: np.median(np.abs(r))))
    # When most rows repeat a value, the median says nothing of the rest.
    sizes = sizes[sizes > 1e-10 * np.median(np.abs(y - np.median(y)))]
    return float(np.median(sizes) / ndtri(0.75)) if len(sizes) else 0.0


def _from_neighbours(columns: Array, y: Array) -> Array:
    """Differences between rows that are nearest by rank in all columns."""
    points = pd.DataFrame(columns.T).rank().to_numpy()
    rows = np.arange(min(len(y), 1000))
    pairs = KDTree(points).query(points[rows], 2, eps=1.0)[1]
    return (y[pairs[:, 0]] - y[pairs[:, 1]]) / np.sqrt(2)


def _from_additive(columns: Array, y: Array) -> Array:
    """Residuals of a median polish, with a broken line for each column."""
    count = int(np.clip(len(y) / (8 * len(columns)), 1, np.sqrt(len(y))))
    bins = [pd.Series(x).rank(pct=True).mul(count).sub(1e-9).astype(int) for x in columns]
    knots = [pd.Series(x).groupby(by).median() for x, by in zip(columns, bins, strict=True)]
    residual = y.copy()
    for _ in range(4):
        for x, by, at in zip(columns, bins, knots, strict=True):
            residual -= np.interp(x, at, pd.Series(residual).groupby(by).median())
    return residual
