"""Losses of the residual that grow linearly, so that outliers have a bounded pull."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from decomp.arrays import Array
from decomp.data.samples import Scale
from decomp.losses.base import Loss

_ROUNDING = 1e-4  # the half-width over which `quadratic` rounds a kink


def weighted_quantile(y: Array, w: Array, q: float) -> float:
    return float(np.quantile(y, q, weights=w, method="inverted_cdf"))


def robust_scale(y: Array, w: Array) -> Scale:
    """Gives y median 0, and a typical distance from it of about 1."""
    centre = weighted_quantile(y, w, 0.5)
    away = (y != centre) & (w > 0)
    if not away.any():
        return Scale(centre, abs(centre) or 1.0)
    return Scale(centre, weighted_quantile(np.abs(y[away] - centre), w[away], 0.7))


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss."""

    q: float = 0.5

    def expression(self, y: Array, f: cp.Expression) -> cp.Expression:
        return cp.abs(y - f) / 2 + (self.q - 0.5) * (y - f)

    def scale(self, y: Array, w: Array) -> Scale:
        return robust_scale(y, w)

    def in_units(self, loss: Array, scale: Scale) -> Array:
        return loss * scale.unit

    def score(self, y: Array, f: Array) -> Array:
        return (y - f) * (self.q - (y < f))

    def quadratic(self, y: Array, f: Array) -> tuple[Array, Array]:
        reach = np.maximum(np.abs(y - f), _ROUNDING)
        return y + (2 * self.q - 1) * reach, 0.25 / reach

    def start(self, y: Array, w: Array) -> float:
        return weighted_quantile(y, w, self.q)


class Absolute(Quantile):
    """Absolute error, which fits the median."""

    def in_units(self, loss: Array, scale: Scale) -> Array:
        return 2 * super().in_units(loss, scale)


@dataclass(frozen=True)
class Huber(Loss):
    """Huber's loss."""

    delta: float = 0.3
    smooth = True

    def expression(self, y: Array, f: cp.Expression) -> cp.Expression:
        return cp.huber(y - f, self.delta)

    def scale(self, y: Array, w: Array) -> Scale:
        return robust_scale(y, w)

    def in_units(self, loss: Array, scale: Scale) -> Array:
        return loss * scale.unit**2

    def score(self, y: Array, f: Array) -> Array:
        pull = np.clip(y - f, -self.delta, self.delta)
        return pull * (2 * (y - f) - pull)

    def quadratic(self, y: Array, f: Array) -> tuple[Array, Array]:
        return y, self.delta / np.maximum(np.abs(y - f), self.delta)
