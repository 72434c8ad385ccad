"""Exact least squares under the coordinate-wise order, by recursive minimum cuts.

The points fitted above a group's mean are its upper set with the greatest sum of weighted
residuals. Cutting there leaves two independent problems; a group with no such set is one level.
"""

import numpy as np

from decomp.arrays import Array, Index, Mask
from decomp.kernels.graph_cut import GraphCut
from decomp.kernels.jit import kernel
from decomp.kernels.staircase_cut import StaircaseCut

RESOLUTION = 1e-14  # levels closer than this share of the largest |y| are one level


class MonotoneProjection:
    """Project any number of responses on the functions that rise in every column of `x`.

    The rows of `x` are distinct and in lexicographic order.
    """

    def __init__(self, x: Array) -> None:
        self._cut = StaircaseCut(x) if x.shape[1] <= 2 else GraphCut(x)

    def __call__(self, y: Array, w: Array) -> Array:
        """Return the fitted values, for positive weights `w`."""
        n = len(y)
        points, groups = np.arange(n), np.array([[0, n]])
        level = np.full(n, np.average(y, weights=w))
        gain = w * (y - level)
        bounds = np.array([[y.min(), y.max()]])
        resolution = RESOLUTION * np.abs(bounds).max()
        y, w = y.copy(), w.copy()  # they move with their points, so memory is read in order
        self._cut.restart()
        while len(groups):
            upper = self._cut(points, groups, gain)
            groups, bounds = _split(y, w, upper, resolution, points, groups, bounds, level, gain)
        fitted = np.empty(n)
        fitted[points] = level
        return fitted


@kernel
def _split(
    y: Array,
    w: Array,
    upper: Mask,
    resolution: float,
    points: Index,
    groups: Index,
    bounds: Array,
    level: Array,
    gain: Array,
) -> tuple[Index, Array]:
    """Divide each group at its cut; reorder or update each array by point; return the groups."""
    new_groups = np.empty((2 * len(groups), 2), np.int64)
    new_bounds = np.empty((2 * len(groups), 2))
    longest = (groups[:, 1] - groups[:, 0]).max()
    later, later_y, later_w = np.empty(longest, np.int64), np.empty(longest), np.empty(longest)
    count, mass, total = np.empty(2, np.int64), np.empty(2), np.empty(2)
    size = 0
    for group in range(len(groups)):
        start, stop = groups[group, 0], groups[group, 1]
        for side in range(2):
            count[side], mass[side], total[side] = 0, 0.0, 0.0
        for k in range(start, stop):
            side = int(upper[k])
            count[side] += 1
            mass[side] += w[k]
            total[side] += gain[k]
        if min(count[0], count[1]) == 0 or total[1] / mass[1] - total[0] / mass[0] <= resolution:
            continue
        middle, kept, moved = level[start], start, 0
        for k in range(start, stop):
            later[moved], later_y[moved], later_w[moved] = points[k], y[k], w[k]
            points[kept], y[kept], w[kept] = points[k], y[k], w[k]
            moved += upper[k]
            kept += not upper[k]
        for k in range(moved):
            points[kept + k], y[kept + k], w[kept + k] = later[k], later_y[k], later_w[k]
        for side in range(2):
            # Bounds keep rounding from putting two levels out of order.
            low, high = (middle, bounds[group, 1]) if side else (bounds[group, 0], middle)
            mean = min(max(middle + total[side] / mass[side], low), high)
            for k in range(start, start + count[side]):
                level[k], gain[k] = mean, w[k] * (y[k] - mean)
            new_groups[size, 0], new_groups[size, 1] = start, start + count[side]
            new_bounds[size, 0], new_bounds[size, 1] = low, high
            size += count[side] > 1
            start += count[side]
    return new_groups[:size], new_bounds[:size]
