"""Any loss, as a sequence of least-squares backfits."""

import numpy as np

from decomp.arrays import Array
from decomp.losses import Loss, Quantile, Squared
from decomp.models.additive.backfit import Backfit
from decomp.solvers.reweighting import minimise

_REACH = 4.0  # of a working response from f; further off, a quadratic model misleads


def working(fit: Backfit) -> tuple[Array, Array]:
    """A response z and weights h such that the sum of h (z - f)^2 stands in for the loss near f.

    A kink has no useful curvature, so such a loss gets its mean curvature over the residuals.
    """
    loss, y, f = fit.rows.settings.loss, fit.rows.y, fit.f
    if isinstance(loss, Squared):
        return y, fit.w
    slope = _slope(loss, y, f)
    if loss.smooth:
        h = np.maximum(loss.quadratic(y, f)[1], np.abs(slope) / (2 * _REACH))
    else:
        width = max(0.75 * float(np.quantile(np.abs(y - f)[fit.w > 0], 0.6)), 1e-3)
        rise = np.average(_slope(loss, y, f + width) - _slope(loss, y, f - width), weights=fit.w)
        h = np.full(len(y), max(rise / (4 * width), 1e-10))
    return f - slope / (2 * h), h * fit.w


def settle(fit: Backfit) -> None:
    """Minimise the loss closely enough to compare fits."""
    descend(fit, 3e-3, 30)


def descend(fit: Backfit, tolerance: float, sweeps: int) -> bool:
    """Minimise the loss. True if it settled to `tolerance` within about so many sweeps."""
    loss = fit.rows.settings.loss
    if isinstance(loss, Squared):
        return fit.solve(fit.rows.y, fit.w, tolerance, sweeps)
    return (_newton if loss.smooth else _multipliers)(fit, tolerance, sweeps)


def _newton(fit: Backfit, tolerance: float, sweeps: int) -> bool:
    rows, moved = fit.rows, 0.1

    def solve(z: Array, h: Array) -> tuple[bool, Array]:
        nonlocal moved
        before, h = fit.f, h * fit.w.mean() / 2
        # Early quadratic models are not worth solving closely.
        done = fit.solve(z, h, max(min(moved, 0.1) ** 2, tolerance), max(sweeps // 10, 5))
        moved = np.sqrt(np.average((fit.f - before) ** 2, weights=h))
        return done, fit.f

    done, _, converged = minimise(rows.settings.loss, rows.y, fit.w, solve, fit.f, tolerance**2)
    return done and converged


def _multipliers(fit: Backfit, tolerance: float, sweeps: int) -> bool:
    """ADMM on ``loss(y, v)`` with v = f. Reweighting would stall, with huge weights at the kink."""
    loss, y = fit.rows.settings.loss, fit.rows.y
    z, h = working(fit)
    u, rho = z - fit.f, 2 * h.sum() / fit.w.sum()
    for count in range(1, sweeps + 1):
        before = fit.f
        v = _proximal(loss, y, before - u, rho)
        fit.values = fit.sweep(fit.values, v + u, h)[0]
        f = fit.f
        u += v - f
        gap, step = (np.sqrt(np.average(d**2, weights=fit.w)) for d in (v - f, f - before))
        size = np.sqrt(np.average(u**2, weights=fit.w))
        if max(gap, step) <= max(np.sqrt(tolerance), 2e-4) * size + 1e-9:
            return True
        if count % 20 == 0 and max(gap, step) > 3 * min(gap, step):
            factor = 2.0 if gap > step else 0.5
            rho, h, u = rho * factor, h * factor, u / factor
    return False


def _proximal(loss: Loss, y: Array, centre: Array, rho: float) -> Array:
    """Each row's minimiser of ``loss(y, v) + rho (v - centre)^2 / 2``."""
    if isinstance(loss, Quantile):
        return centre + np.clip(y - centre, (loss.q - 1) / rho, loss.q / rho)
    reach = -_slope(loss, y, centre) / (2 * rho)
    v = centre + reach
    for zoom in 4.0 ** np.arange(9):
        grid = v + np.outer(np.linspace(-1, 1, 9) / zoom, reach)
        v = np.choose((loss.score(y, grid) + rho / 2 * (grid - centre) ** 2).argmin(axis=0), grid)
    return v


def _slope(loss: Loss, y: Array, f: Array) -> Array:
    z, h = loss.quadratic(y, f)
    return 2 * h * (f - z)
