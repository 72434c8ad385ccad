"""Any loss, as a sequence of least-squares backfits."""

import numpy as np

from decomp.arrays import Array
from decomp.losses import Loss, Quantile
from decomp.losses.working import Working
from decomp.models.additive.backfit import Backfit
from decomp.solvers.reweighting import minimise


def working(fit: Backfit) -> tuple[Array, Array]:
    """A response z and weights h such that the sum of h (z - f)^2 stands in for the loss near f."""
    f = fit.f
    return Working.at(fit.rows.loss, fit.y, fit.w, f)(f)


def settle(fit: Backfit) -> None:
    """Minimise the loss closely enough to compare fits."""
    descend(fit, 3e-3, 30)


def descend(fit: Backfit, tolerance: float, sweeps: int) -> bool:
    """Minimise the loss. True if it settled to `tolerance` within about so many sweeps."""
    loss = fit.rows.loss
    if loss.is_quadratic:
        return fit.solve(fit.y, fit.w, tolerance, sweeps)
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

    done, _, converged = minimise(rows.loss, fit.y, fit.w, solve, fit.f, tolerance**2)
    return done and converged


def _multipliers(fit: Backfit, tolerance: float, sweeps: int) -> bool:
    """ADMM on ``loss(y, v)`` with v = f. Reweighting would stall, with huge weights at the kink."""
    loss, y = fit.rows.loss, fit.y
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
        if count % 20 == 0 and count <= 400 and max(gap, step) > 3 * min(gap, step):
            factor = 2.0 if gap > step else 0.5
            rho, h, u = rho * factor, h * factor, u / factor
    return False


def _proximal(loss: Loss, y: Array, centre: Array, rho: float) -> Array:
    """Each row's minimiser of ``loss(y, v) + rho (v - centre)^2 / 2``."""
    if isinstance(loss, Quantile):
        return centre + np.clip(y - centre, (loss.q - 1) / rho, loss.q / rho)
    reach = -loss.derivatives(y, centre)[0] / (2 * rho)
    v = centre + reach
    for zoom in 4.0 ** np.arange(9):
        grid = v + np.outer(np.linspace(-1, 1, 9) / zoom, reach)
        v = np.choose((loss.score(y, grid) + rho / 2 * (grid - centre) ** 2).argmin(axis=0), grid)
    return v
