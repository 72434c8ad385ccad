"""A user's loss, written in the user's units, as one in standard units."""

from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np

from decomp.arrays import Array
from decomp.data.samples import Scale
from decomp.data.tables import Data
from decomp.errors import DataError
from decomp.losses.base import Loss
from decomp.losses.spread import robust_scale


@dataclass(frozen=True)
class Declared(Loss):
    """The loss ``written.expression(stretch * y, stretch * f) / size``.

    In the user's units it is `factor` times larger.
    """

    written: Loss
    units: Scale
    stretch: float = 1.0
    size: float = 1.0
    factor: float = 1.0
    shifts: bool = False
    smooth: bool = False

    def expression(self, y: Array, f: cp.Expression) -> cp.Expression:
        return self.written.expression(self.stretch * y, self.stretch * f) / self.size

    def inverse_link(self, f: Array) -> Array:
        return self.written.inverse_link(f)

    def scale(self, y: Array, w: Array) -> Scale:
        return self.units

    def in_units(self, loss: Array, scale: Scale) -> Array:
        return loss * self.factor

    def __str__(self) -> str:
        return type(self.written).__name__


def declare(written: Loss, data: Data) -> Declared:
    """Check a user's loss, and find its size and whether it has kinks by evaluating it."""
    data = data if data.w is None else data.take(data.w > 0)
    _check(written, data.y)
    spread = robust_scale(data.y, np.ones(len(data)) if data.w is None else data.w)
    loss = _standardised(Declared(written, Scale()), np.unique(data.y), spread)
    y = np.quantile(loss.units.standard(data.y), np.linspace(0.05, 0.95, 9), method="nearest")
    grid = np.linspace(-3.0, 3.0, 2049) + loss.start(y, np.ones(len(y)))
    scores = loss.score(y[:, None], grid)
    near = np.ma.masked_invalid(scores[:, np.abs(grid - grid.mean()) <= 1])
    size = float(near.ptp(axis=1).mean()) or 1.0
    return replace(loss, size=size, factor=loss.factor * size, smooth=_is_smooth(scores))


def _standardised(loss: Declared, y: Array, spread: Scale) -> Declared:
    """The loss under as much of a change of units as leaves its minimiser alone."""
    f = y + spread.unit * np.cos(np.arange(len(y)))
    if _equal(loss.score(y, f), loss.score(y - f, np.zeros(len(y))), 1e-6):
        residuals = np.outer([1, -1], np.geomspace(1e-12, 1e12, 97)).ravel()
        plain, scaled = (loss.score(r, 0 * r) for r in (residuals, spread.unit * residuals))
        factor = scaled.max() / plain.max() if 0 < plain.max() < np.inf else 1.0
        if _equal(factor * plain, scaled, 1e-9):
            return replace(loss, units=spread, factor=factor, shifts=True)
        return replace(loss, units=spread, stretch=spread.unit, shifts=True)
    if (loss.score(y, y) <= loss.score(y, f)).all():
        unit = 2 ** np.round(np.log2(spread.unit))  # so that y makes the round trip exactly
        return replace(loss, units=Scale(0.0, float(unit)), stretch=float(unit))
    return loss  # f is a link of y, and has units of its own


def _check(written: Loss, y: Array) -> None:
    name = f"{type(written).__name__}.expression"
    rows = written.expression(y[[0, -1, 0]], cp.Variable(3))
    if not isinstance(rows, cp.Expression) or rows.shape != (3,):
        raise ValueError(
            f"{name} must return a cvxpy expression with one loss for each row, found {rows!r}. Do "
            "not sum it, and multiply arrays with cp.multiply."
        )
    if not rows.is_convex():
        raise ValueError(
            f"{name} is not convex in f by cvxpy's rules. Build it from convex atoms such as "
            "cp.abs, cp.pos, cp.square and cp.exp."
        )
    loss = Declared(written, Scale())
    finite = [np.isfinite(loss.score(y, f)) for f in (y, np.full(len(y), 0.5))]
    if not (valid := np.any(finite, axis=0)).all():
        raise DataError(f"{name} is NaN or infinite for {(~valid).sum()} y, as at {y[~valid][0]}.")


def _equal(a: Array, b: Array, tolerance: float) -> bool:
    return bool(np.isfinite(a).all() and np.allclose(a, b, rtol=tolerance, atol=0))


def _is_smooth(scores: Array) -> bool:
    """Whether second differences shrink with the square of the step, as they do not at a kink."""
    if not np.isfinite(scores).all():
        return False
    fine, coarse = (np.diff(scores[:, ::step], 2).max(axis=1) for step in (1, 8))
    return bool(coarse.any() and (fine <= coarse / 40).all())
