"""Keeping a few wild y from bending a least-squares sum, without changing the mean of y."""

import numpy as np

from decomp.arrays import Array
from decomp.models.additive.backfit import Backfit
from decomp.models.additive.descent import settle
from decomp.noise.outliers import excess
from decomp.noise.spread import Spread
from decomp.smoothing.features import Part

_LEAST_CUT = 3.0  # standard deviations, at which normal noise loses 0.04% of its information


def stiffen(fit: Backfit) -> None:
    """Give the fit values that no single row can draw to itself. Its y is tamed."""
    start = _stiffened(fit)
    settle(fit)
    if (y := tame(fit)) is not fit.y:
        fit.y = y
        settle(fit)
    fit.penalise(start)


def start_off_ties(fit: Backfit) -> None:
    """If tied y sit on a loss's kink, which would hold the fit still, move towards least squares.

    It goes half way, so that even a wide table keeps residuals to measure.
    """
    if np.count_nonzero(np.abs(fit.y - fit.f) < 1e-4) <= 2:
        return
    start = _stiffened(fit)
    fit.solve((fit.f + fit.y.clip(*np.quantile(fit.y, [0.02, 0.98]))) / 2, fit.w, 3e-3, 30)
    fit.values[0] += fit.rows.loss.start(fit.y - fit.f, fit.w)
    fit.penalise(start)


def _stiffened(fit: Backfit) -> Array:
    """Give the tuned features stiff penalties, and return those that they had."""
    design, start = fit.ridge.design, fit.ridge.penalty
    stiff = np.where(design.stacked("part") == Part.BENDS, 0.02 * fit.w.sum(), 1.0)
    fit.penalise(np.where(design.stacked("tuned"), stiff, start))
    return start


def tame(fit: Backfit) -> Array:
    """y with what gross outliers have in excess shared out among all rows."""
    root = np.sqrt(fit.w)
    extra = excess((fit.y - fit.f) * root)
    return fit.y if extra is None else fit.y - extra / root + extra @ root / fit.w.sum()


def drawn_in(fit: Backfit, y: Array, edf: float) -> Array:
    """y with its residuals clipped, as in a step of adaptive Huber regression.

    The cut is in local standard deviations. It grows with the root of the rows per degree of
    freedom, so its bias vanishes. What is cut off goes back to all rows, noisy ones the most.
    """
    f, n = fit.f, len(y)
    spread = Spread.of([f], y - f)
    size = np.maximum(spread([f]) / spread.level, 0.3)
    u = (y - f) / size
    cut = max(_LEAST_CUT, 0.2 * np.sqrt(n / (edf + np.log(n + 1))))
    # Weights may be precisions or sampling weights, so a residual must be wild as either.
    cut *= np.maximum(np.sqrt(np.mean(u**2)), np.sqrt(np.mean(fit.w * u**2) / fit.w))
    extra = (u - u.clip(-cut, cut)) * size
    return y - extra + size * (fit.w @ extra) / (fit.w @ size)
