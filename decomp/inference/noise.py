"""How large the noise is, and where."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from decomp.arrays import Array
from decomp.data.samples import Sample
from decomp.inference.smoothers import gaussian_kernels

_MOST_BINS = 48
_MARGIN = 3.0  # log-likelihood by which a varying size must beat a constant one


def squared_noise(sample: Sample) -> Array:
    """For each row, an estimate of w times its variance that needs no fit.

    It is the squared distance from the chord of the row's two neighbours, scaled to be unbiased
    where the mean is straight. A bend or a jump only adds to it.
    """
    x, y, w = sample.x, sample.y, sample.w
    span = x[2:] - x[:-2]
    a = np.divide(x[2:] - x[1:-1], span, out=np.full(len(span), 0.5), where=span > 0)
    squares = (a * y[:-2] + (1 - a) * y[2:] - y[1:-1]) ** 2
    squares /= a**2 / w[:-2] + (1 - a) ** 2 / w[2:] + 1 / w[1:-1]
    return np.concatenate([squares[:1], squares, squares[-1:]])


def running_mean(values: Array, reach: int) -> Array:
    """The mean of each value and `reach` neighbours on each side; one-sided at the ends."""
    size = min(2 * reach + 1, len(values))
    means = np.convolve(values, np.full(size, 1 / size), "valid")
    return means[np.clip(np.arange(len(values)) - reach, 0, len(means) - 1)]


@dataclass(frozen=True)
class Spread:
    """The mean size of a residual: a level, times a broken line in each feature that matters."""

    level: float
    factors: tuple[tuple[int, Array, Array], ...]

    @staticmethod
    def of(features: Sequence[Array], residuals: Array) -> "Spread":
        sizes = np.abs(residuals)
        level = max(float(sizes.mean()), 1e-300)
        # Capped, so that one outlier is not taken for a noisy stretch.
        sizes = np.minimum(sizes / level, 10.0) + 0.01
        factors = []
        for j, x in enumerate(features):
            centres, factor = _factor(x, sizes)
            if np.ptp(factor):
                factors.append((j, centres, factor))
                sizes = sizes / np.interp(x, centres, factor)
        return Spread(level, tuple(factors))

    def __call__(self, features: Sequence[Array]) -> Array:
        size = np.full(len(features[0]), self.level)
        for j, centres, factor in self.factors:
            size *= np.interp(features[j], centres, factor)
        return size


def _factor(x: Array, sizes: Array) -> tuple[Array, Array]:
    """Smoothed relative sizes in bins of x, at the bandwidth that best predicts each bin."""
    ordered, most = np.sort(x), min(max(len(x) // 5, 1), _MOST_BINS)
    # The slack keeps values that differ by rounding alone in one bin.
    edges = np.unique(ordered[np.arange(1, most) * len(x) // most]) - 1e-9 * np.ptp(x)
    bins = np.searchsorted(edges, x, side="right")
    sums = np.array([np.bincount(bins, part) for part in (None, sizes / sizes.mean(), x)])
    count, total, place = sums[:, sums[0] > 0]
    if len(count) < 2:
        return place / count, np.ones(1)
    kernels = gaussian_kernels(len(count))
    counts, totals = kernels @ count, kernels @ total
    others = (totals - total + 1e-3) / (counts - count + 1e-3)
    # A gamma likelihood, with the shape that suits the size of a normal variable.
    gains = 1.75 * (count.sum() - (total / others + count * np.log(others)).sum(axis=1))
    best = gains.argmax()
    if gains[best] < _MARGIN:
        return place / count, np.ones(len(count))
    return place / count, totals[best] / counts[best]
