"""Penalised splines of one order along their bandwidth, scored by restricted likelihood.

The penalty is the total weight times the integral of ``(f^(k) / L(x)^k)^2``, so the frequency L(x)
is one over the local bandwidth. Knots lie about one bandwidth apart, which keeps every solve small
and well conditioned, however smooth or sharp the curve is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.bases.knots import separated
from decomp.bases.spline import Spline
from decomp.data.samples import Sample
from decomp.kernels.smoothing import penalised_fit
from decomp.smoothing.jumps import Break

KNOTS_PER_BANDWIDTH = 0.9  # about three for each degree of freedom
MOST_CELLS = 5000
HOPELESS = 1e100
_CLOSEST = 1e-12  # knots, which rounding could otherwise merge
_RATIO = 1.6  # between neighbouring frequencies; a parabola then finds the minimum
_PATIENCE = 8.0  # rise in -2 log likelihood at which a search has passed its minimum
_WINDOW = 8  # cells on each side that share a local bandwidth
_ROUNDS = 4
_INERTIA = 0.2  # degrees of freedom that hold a local bandwidth where it is


@dataclass(frozen=True)
class Target:
    """Rows at distinct x, and the variance of the `noise` in a row of weight 1."""

    sample: Sample
    features: Sequence[Break]
    noise: float

    @cached_property
    def columns(self) -> Array:
        return np.array([self.sample.y, *(step(self.sample.x) for step in self.features)])

    @cached_property
    def products(self) -> Array:
        return (self.columns * self.sample.w) @ self.columns.T


@dataclass(frozen=True)
class SplineFit:
    """A spline with coefficients `c`, plus jumps and kinks, its `features`, of some `heights`.

    `penalty` weighs the square of f^(k) on each cell, which is `slopes`, and `used` is each cell's
    share of the effective degrees of freedom. `score` is -2 log of the restricted likelihood.
    `variance` is that of f per unit of noise, averaged over the range of x.
    """

    basis: Spline
    L: float
    penalty: Array
    features: Sequence[Break]
    c: Array
    heights: Array
    slopes: Array
    used: Array
    error: float
    score: float
    variance: float

    @property
    def edf(self) -> float:
        return float(self.used.sum()) + self.basis.degree + len(self.features)

    @cached_property
    def spline(self) -> Curve:
        return self.basis.curve(self.c)

    def at(self, x: Array) -> Array:
        """The values at x, each of which lies on its likelier side of each jump."""
        f = self.spline(x)
        for step, height in zip(self.features, self.heights, strict=True):
            f += height * step(x)
        return f

    def curve(self) -> Curve:
        """The posterior mean, in which each step rises as the chance that it has been passed."""
        ramps = [step.ramp for step in self.features]
        return Curve.combine([self.spline, *ramps], [1.0, *self.heights]) if ramps else self.spline


def solve(target: Target, basis: Spline, L: float, penalty: Array) -> SplineFit:
    """The fit on given knots, under a given penalty."""
    C, moments, slopes, used, score, variance = penalised_fit(
        target.sample.x, target.columns, target.sample.w, basis.breaks, basis.degree, penalty
    )
    # Rounding can swamp a high order on very uneven x.
    finite = max(np.abs(C).max(), np.abs(slopes).max()) < HOPELESS
    if not (
        finite and used.min() > -0.1 and 0 <= moments[0] @ C[0] <= 1.001 * target.products[0, 0]
    ):
        C, moments, slopes, used = (np.zeros_like(part) for part in (C, moments, slopes, used))
        score = variance = HOPELESS
    left, c, u, heights = target.products - moments @ C.T, C[0], slopes[0], np.empty(0)
    loss = left[0, 0]
    if target.features:  # regress what the spline leaves of y on what it leaves of the breaks
        shared = left[1:, 1:] + 1e-9 * target.sample.w.sum() * np.eye(len(target.features))
        heights = np.linalg.solve(shared, left[1:, 0])
        c, u, loss = c - heights @ C[1:], u - heights @ slopes[1:], loss - heights @ left[1:, 0]
        score += np.linalg.slogdet(shared)[1]
    error, score = loss - penalty @ u**2, score + max(loss, 0.0) / target.noise
    return SplineFit(
        basis, L, penalty, target.features, c, heights, u, used, error, score, variance
    )


class Bandwidths:
    """The fits of order k whose frequency is L times `profile`, given between each two rows."""

    def __init__(self, target: Target, k: int, profile: Array | float = 1.0) -> None:
        self.target, self.k, self.profile = target, k, profile
        self.tried: list[SplineFit] = []
        x, w = target.sample.x, target.sample.w
        self.total, gaps = w.sum(), x[1:] - x[:-1]
        # Where rows are dense the same penalty smooths less, and so needs more knots.
        self._density = ((w[1:] + w[:-1]) / (2 * self.total * gaps)) ** (0.5 / k)
        self._progress, self._phase = np.zeros((2, len(x)))
        np.cumsum(gaps * profile * self._density, out=self._progress[1:])
        np.cumsum(gaps * profile, out=self._phase[1:])
        self._most = min(2 * len(x), MOST_CELLS) / self._progress[-1] / KNOTS_PER_BANDWIDTH

    def at(self, L: float) -> SplineFit:
        target, k, sample = self.target, self.k, self.target.sample
        reach = self._progress[-1]
        cells = max(ceil(KNOTS_PER_BANDWIDTH * min(L, self._most) * reach - 1e-6), 2)
        breaks = np.interp(np.arange(cells + 1) * (reach / cells), self._progress, sample.x)
        breaks[-1] = sample.x[-1]
        breaks = separated(breaks, _CLOSEST)
        widths, phase = breaks[1:] - breaks[:-1], np.interp(breaks, sample.x, self._phase)
        local = L * np.maximum((phase[1:] - phase[:-1]) / widths, 1e-6)
        penalty = self.total * widths * local ** (-2.0 * k)
        fit = solve(target, Spline(breaks, k), L, penalty)
        self.tried.append(fit)
        return fit

    def best(self, start: float | None = None) -> SplineFit:
        """The likeliest fit near a frequency; without a `start`, of all."""
        rows, noise = len(self.target.sample), self.target.noise
        least = 1 / self._phase[-1]  # at which the fit is all but a polynomial
        first = min(max(start or 2 * least, least), self._most)
        fits = {0: self.at(first)}
        for direction in (1, -1):
            at = 0
            while least <= first * _RATIO ** (at + direction) <= _RATIO**2 * self._most:
                rise = fits[at].score - min(fit.score for fit in fits.values())
                # A fast wave lies beyond a long rise, but shows in the residuals all along it.
                unexplained = fits[at].error / noise > rows + 4 * np.sqrt(2 * rows)
                if rise > (0 if start else _PATIENCE) and (
                    start or direction < 0 or not unexplained
                ):
                    break
                at += direction
                fits[at] = self.at(first * _RATIO**at)
        at = min(fits, key=lambda at: fits[at].score)
        if at - 1 not in fits or at + 1 not in fits:
            return fits[at]
        before, middle, after = (fits[at + step].score for step in (-1, 0, 1))
        shift = (before - after) / 2 / max(before - 2 * middle + after, 1e-9)
        return self.at(first * _RATIO ** (at + shift))

    def adapted(self, fit: SplineFit) -> SplineFit:
        """From one of its fits, a fit whose bandwidth follows the curve's own roughness.

        Each round is a Fellner-Schall update of each cell's penalty, pooled over its neighbours.
        """
        path, x, k = self, self.target.sample.x, self.k
        middles, window = (x[1:] + x[:-1]) / 2, np.bartlett(2 * _WINDOW + 1)
        for _ in range(_ROUNDS):
            seen = fit.penalty * fit.slopes**2 / self.target.noise
            seen, used = (np.convolve(v, window)[_WINDOW:-_WINDOW] for v in (seen, fit.used))
            breaks = fit.basis.breaks
            factor = ((seen + _INERTIA) / (used + _INERTIA)) ** (1 / k)  # twice the plain step
            factor = np.interp(middles, (breaks[1:] + breaks[:-1]) / 2, factor)
            path = Bandwidths(self.target, k, path.profile * factor)
            fit = path.at(fit.L)
        return fit
