"""Keeping a lone wild y from bending a least-squares curve."""

import numpy as np
from scipy.ndimage import median_filter

from decomp.arrays import Array
from decomp.data.samples import Sample

_GROSS = 3.0  # times the threshold
_CLOSE = 0.03  # of the range of x
_LEAST = 1e-6  # of the variance of y, below which a spike is more likely a kink


def excess(residuals: Array) -> Array | None:
    """The residuals that lie far beyond the threshold of adaptive Huber regression, if any do.

    At the threshold t, the sum of min(r^2, t^2) is t^2 log n. It grows with n, and with the tails,
    so nothing is taken from noise that is merely skewed or heavy.
    """
    n, squares = len(residuals), residuals**2
    level, total = np.log(max(n, 1)), float(squares.sum())
    if n < 20 or not total:
        return None
    if squares.max() * level < _GROSS**2 * (total - level * squares.max()):
        return None  # even the largest is far within the least that the threshold can be
    top = -np.sort(np.partition(-squares, int(level))[: int(level) + 1])
    capped = np.arange(len(top))
    thresholds = np.maximum(total - (np.cumsum(top) - top), 0.0) / (level - capped + 1e-9)
    threshold = np.sqrt(thresholds[np.argmax(top <= thresholds)])
    gross = squares > (_GROSS * threshold) ** 2
    return gross * residuals if gross.any() else None


def evenness(residuals: Array) -> float:
    """Their median size over their mean size: 0.85 for normal noise, and 0 if most are zero."""
    sizes = np.abs(residuals[:: len(residuals) // 5000 + 1])
    return float(np.median(sizes) / (sizes.mean() or 1.0))


def spikes(sample: Sample, chords: Array) -> Array | None:
    """The errors of lone rows along x that are larger than normal noise would give, if any are.

    A row is not alone if the curve is steep beside it, or if no other rows lie close to it.
    """
    x, y, n = sample.x, sample.y, len(sample)
    squares, most = chords**2, (np.sqrt(2 * np.log(n)) + 0.5) ** 2
    variance = squares.mean()
    for _ in range(4):
        variance = max(np.minimum(squares, most * variance).mean(), _LEAST)
    rows = np.flatnonzero(squares > most * variance / 2)
    rows = np.union1d(rows, [0, n - 1])  # the ends have no chord of their own
    near = y[n - 1 - np.abs(n - 1 - np.abs(rows[:, None] + np.arange(-5, 6)))]  # mirrored
    steps = np.abs(np.diff(near)[:, [0, 1, 2, 3, 6, 7, 8, 9]])
    steep = np.maximum(steps[:, 3:5].max(axis=1), np.sqrt(np.mean(steps**2, axis=1)))
    reach = np.maximum(np.sqrt(most * variance / sample.w[rows]), 3 * steep)
    r = y[rows] - np.median(near[:, 3:8], axis=1)
    close = np.searchsorted(x, x[rows] + _CLOSE) - np.searchsorted(x, x[rows] - _CLOSE) > 2
    extra = np.zeros(n)
    extra[rows] = r * close * (np.abs(r) > reach)
    return extra if extra.any() else None


def winsorised(y: Array) -> Array:
    """y along x, drawn in to three typical distances from its running median. Jumps stay."""
    # The longest run of outliers that chance gives grows as log n.
    centre = median_filter(y, min(2 * int(np.log(len(y))) + 5, len(y) // 4 * 2 + 1), mode="mirror")
    reach = 3 * np.quantile(np.abs(y - centre), 0.75)
    return y.clip(centre - reach, centre + reach)
