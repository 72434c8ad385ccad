"""Where to put knots."""

import numpy as np

from decomp.arrays import Array


def thinned(x: Array, most: int) -> Array:
    """At most about `most` of the distinct sorted x: spread by rank and by distance.

    They crowd towards both ends, where a fit of high order can follow single points.
    """
    if len(x) <= most:
        return x
    ends = np.geomspace(1, len(x) / most, most // 50).astype(np.intp)
    by_rank = np.linspace(0, len(x) - 1, most // 2).astype(np.intp)
    by_distance = np.searchsorted(x, np.linspace(x[0], x[-1], most // 2)[1:-1])
    rows = np.concatenate([ends, len(x) - 1 - ends, by_rank, by_distance])
    return x[np.unique(rows)]


def separated(breaks: Array, gap: float) -> Array:
    """The breaks without those that follow another by less than `gap`. The range is kept."""
    keep = np.append(True, breaks[1:] - breaks[:-1] > gap)
    if keep.all():
        return breaks
    kept = breaks[keep]
    kept[-1] = breaks[-1]
    return kept


def subdivided(breaks: Array, cells: int) -> Array:
    """Cut cells evenly until there are about `cells` and none is much wider than its share."""
    h = breaks[1:] - breaks[:-1]
    parts = np.maximum(np.round(cells * h / h.sum() / 2), max(cells // len(h) // 2, 1))
    at = np.append(0, np.cumsum(parts))
    return np.interp(np.arange(at[-1] + 1), at, breaks)


def with_corners(breaks: Array) -> Array:
    """Add a sliver after each break, in which a smooth spline can turn almost as at a kink."""
    return np.sort(np.append(breaks, breaks[1:-1] + 1e-3 * np.diff(breaks)[1:]))
