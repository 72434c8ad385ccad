"""A Gaussian kernel density estimate with a cross-validated bandwidth."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
from sklearn.base import BaseEstimator

CELLS = 2**14


class BinnedKDE(BaseEstimator):
    """Its bandwidth minimises the leave-one-out squared error. It bins x, and sums by FFT.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=5000)
    >>> BinnedKDE().fit(x).pdf([0.0]).round(1)
    array([0.4])
    """

    def fit(self, x: ArrayLike) -> Self:
        x = np.asarray(x, dtype=float)
        n, span = len(x), np.ptp(x)
        counts, edges = np.histogram(x, CELLS, (x.min() - span, x.max() + span))
        step, spectrum = edges[1] - edges[0], fft.rfft(counts / n)
        omega = 2 * np.pi * fft.rfftfreq(CELLS, step)
        power = np.abs(spectrum) ** 2 * np.where(omega > 0, 2, 1) / (CELLS * step)

        def error(h: float) -> float:
            kernel = np.exp(-((h * omega) ** 2) / 2)
            others = (n * power @ kernel - 1 / (h * np.sqrt(2 * np.pi))) / (n - 1)
            return power @ kernel**2 - 2 * others

        self.bandwidth_ = min(np.geomspace(2 * step, span / 4, 80), key=error)
        smoothed = fft.irfft(spectrum * np.exp(-((self.bandwidth_ * omega) ** 2) / 2))
        self.grid_, self.values_ = edges[1:] - step / 2, np.maximum(smoothed / step, 0.0)
        return self

    def pdf(self, x: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(x, dtype=float), self.grid_, self.values_, 0.0, 0.0)
