"""Keeping a lone wild y from bending a least-squares curve."""

import numpy as np
from scipy.ndimage import median_filter

from decomp.arrays import Array

_GROSS = 3.0  # times the threshold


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


def winsorised(y: Array) -> Array:
    """y along x, drawn in to three typical distances from its running median. Jumps stay."""
    # The longest run of outliers that chance gives grows as log n.
    centre = median_filter(y, min(2 * int(np.log(len(y))) + 5, len(y) // 4 * 2 + 1), mode="mirror")
    reach = 3 * np.quantile(np.abs(y - centre), 0.75)
    return y.clip(centre - reach, centre + reach)
