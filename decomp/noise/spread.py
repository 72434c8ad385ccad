"""How the size of the noise varies from row to row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from decomp.arrays import Array

_MOST_BINS = 48
_ENOUGH = 10_000  # rows to measure that many bins
_MARGIN = 5.0  # log-likelihood by which a varying size must beat a constant one


@dataclass(frozen=True)
class Spread:
    """The mean size of a residual: a level, times a broken line in each feature that matters."""

    level: float
    factors: tuple[tuple[int, Array, Array], ...]

    @staticmethod
    def of(features: Sequence[Array], residuals: Array) -> "Spread":
        rows = slice(None, None, len(residuals) // _ENOUGH + 1)
        sizes = np.abs(residuals[rows])
        # Capped, so that one outlier is not taken for a noisy stretch.
        sizes = np.minimum(sizes, 4 * np.sort(sizes)[len(sizes) * 9 // 10] or np.inf)
        level = max(float(sizes.mean()), 1e-300)
        sizes = sizes / level + 0.01
        factors = []
        for j, x in enumerate(features):
            centres, factor = _factor(x[rows], sizes)
            if np.ptp(factor):
                factors.append((j, centres, factor))
                sizes = sizes / np.interp(x[rows], centres, factor)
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


@lru_cache(8)
def gaussian_kernels(bins: int) -> Array:
    """Weights between bins, for bandwidths that rise by factors of 1.4 until one spans all."""
    widths = 0.7 * 1.4 ** np.arange(np.log(1.5 * bins) / np.log(1.4) + 1)
    distance = np.subtract.outer(np.arange(bins), np.arange(bins))
    # The floor bridges empty bins, and keeps slow subnormal numbers out of the products.
    return np.exp(-0.5 * np.minimum((distance / widths[:, None, None]) ** 2, 60.0))
