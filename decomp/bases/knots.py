"""Where to put knots."""

import numpy as np

from decomp.arrays import Array
from decomp.data.samples import spread_rows


def thinned(x: Array, most: int) -> Array:
    """At most about `most` of the distinct sorted x: spread by rank and by distance.

    They crowd towards both ends, where a fit of high order can follow single points.
    """
    if len(x) <= most:
        return x
    ends = np.geomspace(1, len(x) / most, most // 50).astype(np.intp)
    return x[np.unique(np.concatenate([ends, len(x) - 1 - ends, spread_rows(x, most)]))]


def separated(breaks: Array, gap: float) -> Array:
    """The breaks, thinned until they are about `gap` apart or more. The range is kept."""
    apart = breaks[1:] - breaks[:-1] > gap
    if apart.all():
        return breaks
    if apart[-1] and (apart[1:] | apart[:-1]).all():  # only pairs are close
        return breaks[np.append(True, apart)]
    kept = breaks[np.diff(np.floor((breaks - breaks[0]) / gap), prepend=-1) > 0]
    kept = kept[np.diff(kept, prepend=-np.inf) > gap / 2]
    kept[-1] = breaks[-1]
    return kept


def subdivided(breaks: Array, cells: int) -> Array:
    """Cut cells evenly until there are about `cells` and none is much wider than its share."""
    h = breaks[1:] - breaks[:-1]
    # The offset keeps evenly spaced x off a half, where rounding errors would decide.
    parts = np.maximum(np.round(cells * h / h.sum() / 2 + 1e-4), max(cells // len(h) // 2, 1))
    at = np.append(0, np.cumsum(parts))
    return np.interp(np.arange(at[-1] + 1), at, breaks)


def with_corners(breaks: Array) -> Array:
    """Add a sliver after each break, in which a smooth spline can turn almost as at a kink."""
    return np.sort(np.append(breaks, breaks[1:-1] + 1e-3 * np.diff(breaks)[1:]))
