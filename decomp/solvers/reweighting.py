"""Minimising a loss over a convex class by a sequence of weighted least-squares fits in it."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from decomp.arrays import Array
from decomp.losses import Loss, Quantile

Fit = TypeVar("Fit")

# From a response and weights: the least-squares fit in the class, and its values at the rows.
Solve = Callable[[Array, Array], tuple[Fit, Array]]

_MOST_STEPS = 150
_RIDGE = 1e-6  # caps the weights of the rows that a quantile passes through


def ranking_tolerance(rows: int) -> float:
    """The mean loss to which a fit must be solved to rank L: a small part of one row's share."""
    return 0.02 / rows


def minimise(
    loss: Loss, y: Array, w: Array, solve: Solve[Fit], f: Array | None = None, tolerance: float = 0
) -> tuple[Fit, Array, bool]:
    """The best fit, its values, and whether its mean loss came within `tolerance` of the least.

    A tolerance of 0 asks for every digit. The start `f` may lie outside the class.
    """
    w = w / w.mean()
    if isinstance(loss, Quantile):
        return _interior_point(loss, y, w, solve, tolerance)
    f = np.full(len(y), loss.start(y, w)) if f is None else f
    return _newton(loss, y, w, solve, f, tolerance)


def _newton(
    loss: Loss, y: Array, w: Array, solve: Solve[Fit], f: Array, tolerance: float
) -> tuple[Fit, Array, bool]:
    """Newton's method, damped so that no row asks to move further than 1 / `damping`.

    A step is kept if the slopes changed along it about as the model said. Unlike a test of the
    objective, that holds from outside the class, and loses no digits to an outlier.
    """
    slope, curvature = loss.derivatives(y, f)
    damping, least, stalls = 0.1, np.inf, 0
    for _ in range(_MOST_STEPS):
        h = curvature + damping * np.abs(slope) + 1e-12
        fit, values = solve(f - slope / h, w * h)
        step = values - f
        promised = _mean(w, h * step, step)
        for halvings in range(50):
            moved = f + step / 2**halvings
            after = loss.derivatives(y, moved)
            if _mean(w, after[0] - slope, step) <= 1.3 * promised + 1e-15:
                break
        # The solver's own error may be all that is left.
        least, stalls = (promised, 0) if promised < 0.7 * least else (least, stalls + 1)
        floor = 1e-15 if stalls < 3 else 1e-10
        if not halvings and (promised <= floor or _within(promised, tolerance, loss, y, values)):
            return fit, values, True
        f, (slope, curvature) = moved, after
        damping = min(damping * 2**halvings * 2, 1e7) if halvings else max(damping / 5, 1e-5)
    return fit, values, False


def _interior_point(
    loss: Quantile, y: Array, w: Array, solve: Solve[Fit], tolerance: float
) -> tuple[Fit, Array, bool]:
    """A primal-dual interior-point method, with a barrier on the residuals but not on the class.

    The residual is ``above - below``, and its multiplier is ``a = q - s = t + q - 1``. Each fit
    maximises a'f over the class for the a that it proposes. So `support` bounds that maximum for
    their running average, which gives the duality gap.
    """
    q, residual = loss.q, y - loss.start(y, w)
    above, below = np.maximum(residual, 0) + 0.5, np.maximum(-residual, 0) + 0.5
    s, t = np.full(len(y), q), np.full(len(y), 1 - q)
    support, centring, best, stalls = 0.0, 0.3, np.inf, 0
    for _ in range(_MOST_STEPS):
        a, mu = q - s, centring * (_mean(w, above, s) + _mean(w, below, t)) / 2
        h = 1 / (above / s + below / t + _RIDGE)
        target = y - mu * (1 / s - 1 / t)
        fit, f = solve(target + a / h, w * h)
        change = h * (target - f)
        rise, fall = (mu + above * change) / s - above, (mu - below * change) / t - below
        primal = _length(np.max(-rise / above), np.max(-fall / below))
        dual = _length(np.max(change / s), np.max(-change / t))
        above += primal * rise
        below += primal * fall
        s -= dual * change
        t += dual * change
        support += dual * (_mean(w, a + change, f) - support)
        gap = _mean(w, y - f, np.where(y > f, s, -t)) + support - _mean(w, q - s, f)
        stalls += 1
        if abs(gap) < best:
            best, kept, stalls = abs(gap), (fit, f), 0
        if best <= 1e-10 or _within(best, tolerance, loss, y, f):
            return *kept, True
        if stalls > 3 and mu < 1e-7:
            break
        centring = max((1 - min(primal, dual)) ** 2, 0.05)
    return *kept, bool(best <= 1e-8)


def _within(gap: float, tolerance: float, loss: Loss, y: Array, f: Array) -> bool:
    """Precise data need more digits. Each row's loss is capped, or outliers would hide them."""
    if gap > tolerance:
        return False
    return bool(gap * len(y) <= 10 * tolerance * np.minimum(np.abs(loss.score(y, f)), 1.0).sum())


def _length(*shrinkage: float) -> float:
    """The longest step, up to 1, that takes no variable all the way to 0."""
    return 0.99 / max(*shrinkage, 0.99)


def _mean(w: Array, a: Array, b: Array) -> float:
    return float(np.einsum("i,i,i", w, a, b)) / len(w)
