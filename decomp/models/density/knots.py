"""The knots of a density's spline, on [0, 1]."""

import numpy as np
from scipy.ndimage import median_filter

from decomp.arrays import Array, Index


def spread_knots(x: Array, count: int) -> Array:
    """About `count` of the distinct sorted x, with 0, 1 and more in wide gaps.

    No cell is much narrower than the data's own spacing, so rounded data cannot grow spikes.
    """
    gaps = np.diff(x)
    apart = np.append(True, gaps > 0.7321 * median_filter(gaps, 7))
    inner = x[apart & (x > 0.75 * gaps[0]) & (x < 1 - 0.75 * gaps[-1])]
    points = np.concatenate([[0.0], inner, [1.0]])
    return graded(points[evenly(points, count)], 2 * float(np.median(gaps)))


def evenly(points: Array, count: int) -> Index:
    """The positions of about `count` sorted points, spread by rank and by distance."""
    if len(points) <= count:
        return np.arange(len(points))
    low, middle, high = points[np.array([1, 2, 3]) * len(points) // 4]
    # Distance counts for less far out, and for nothing between the data and the two ends.
    far = np.arcsinh((points.clip(points[1], points[-2]) - middle) / (2 * (high - low)))
    progress = np.linspace(0, 1, len(points)) + (far - far[0]) / np.ptp(far)
    # The offset keeps a step from landing on a point, where rounding would decide.
    steps = (np.arange(count) + 0.381966) * (2 / count)
    return np.unique(np.r_[0, np.searchsorted(progress, steps), len(points) - 1])


def graded(points: Array, least: float) -> Array:
    """Halve each cell that is wider than `least` and far wider than one beside it."""
    while True:
        h = np.diff(points)
        beside = np.minimum(np.append(h[1:], np.inf), np.append(np.inf, h[:-1]))
        wide = np.flatnonzero(h > 1.000001 * np.maximum(4 * beside, least))
        if not len(wide):
            return points
        points = np.insert(points, wide + 1, points[wide] + h[wide] / 2)


def step_knots(x: Array, sign: int) -> Array:
    """Knots that let a rising (1) or falling (-1) density jump just outside each x."""
    points = np.union1d(x, [0.0, 1.0])
    inner = points[1:-1]
    room = inner - points[:-2] if sign > 0 else points[2:] - inner
    return np.union1d(points, inner - sign * np.minimum(1e-13, room / 1000))
