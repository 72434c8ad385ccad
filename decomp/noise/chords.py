"""Measuring the noise without a fit, from each row's distance to the chord of its neighbours."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from decomp.arrays import Array
from decomp.data.samples import Sample


def chord_residuals(sample: Sample, lag: int = 1) -> Array:
    """Each y less the line through the rows `lag` before and after it, as noise of weight 1.

    Their mean square is the noise's variance where the mean is straight (Gasser, Sroka and
    Jennen-Steinmetz). A bend or a jump only adds to it. The end rows copy their neighbours'.
    """
    if len(sample) <= 2 * lag:
        return np.zeros(len(sample))
    x, y, w = sample.x, sample.y, sample.w
    before, own, after = slice(-2 * lag), slice(lag, -lag), slice(2 * lag, None)
    span = x[after] - x[before]
    a = np.divide(x[after] - x[own], span, out=np.full(len(span), 0.5), where=span > 0)
    misses = a * (y[own] - y[before]) + (1 - a) * (y[own] - y[after])
    misses /= np.sqrt(a**2 / w[before] + (1 - a) ** 2 / w[after] + 1 / w[own])
    return np.concatenate([misses[:lag], misses, misses[-lag:]])


def running_mean(values: Array, reach: int) -> Array:
    """The mean of each value and `reach` neighbours on each side; one-sided at the ends."""
    size = min(2 * reach + 1, len(values))
    means = uniform_filter1d(values, size)[size // 2 : len(values) - (size - 1) // 2]
    return means[np.clip(np.arange(len(values)) - reach, 0, len(means) - 1)]
