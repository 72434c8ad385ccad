"""Losses whose f is the natural parameter of a distribution: log-odds and log rates."""

from abc import abstractmethod
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy.special import expit, logit, xlogy

from decomp.arrays import Array
from decomp.data.samples import Scale
from decomp.data.tables import Data
from decomp.errors import DataError
from decomp.losses.base import Loss

# Each y is moved this far from the edge of its range, so that the best f is finite.
_MARGIN = 1e-9


class Likelihood(Loss):
    """A negative log-likelihood. y is on the scale of the mean, and neither is standardised."""

    smooth = pools = True

    @abstractmethod
    def link(self, mean: Array) -> Array:
        """The f that predicts this mean."""

    @abstractmethod
    def inside(self, y: Array) -> Array:
        """y, moved off the edge of its range."""

    def scale(self, y: Array, w: Array) -> Scale:
        return Scale()

    def start(self, y: Array, w: Array) -> float:
        return float(self.link(np.average(self.inside(y), weights=w)))


@dataclass(frozen=True)
class Logistic(Likelihood):
    """Log loss of y in [0, 1], with f the log-odds."""

    def expression(self, y: Array, f: cp.Expression) -> cp.Expression:
        return cp.logistic(f) - cp.multiply(self.inside(y), f)

    def link(self, mean: Array) -> Array:
        return logit(mean)

    def inverse_link(self, f: Array) -> Array:
        return expit(f)

    def inside(self, y: Array) -> Array:
        return _MARGIN + (1 - 2 * _MARGIN) * y

    def score(self, y: Array, f: Array) -> Array:
        return np.log1p(np.exp(-np.abs(f))) + ((f > 0) - self.inside(y)) * f

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        p = expit(f)
        return p - self.inside(y), p * (1 - p)


@dataclass(frozen=True)
class Poisson(Likelihood):
    """Poisson deviance of y >= 0, with f the log of the rate."""

    typical: float = 1.0

    def settled(self, data: Data) -> Loss:
        if (data.y < 0).any():
            raise DataError(f"y is negative in {(data.y < 0).sum()} rows.")
        return Poisson(float(np.average(data.y, weights=data.w)) or 1.0)

    def expression(self, y: Array, f: cp.Expression) -> cp.Expression:
        y = self.inside(y)
        return 2 * (cp.exp(f) - cp.multiply(y, f) + xlogy(y, y) - y) / self.typical

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def inverse_link(self, f: Array) -> Array:
        return np.exp(np.minimum(f, 300.0))

    def inside(self, y: Array) -> Array:
        return y + _MARGIN * self.typical

    def in_units(self, loss: Array, scale: Scale) -> Array:
        return loss * self.typical

    def score(self, y: Array, f: Array) -> Array:
        y = self.inside(y)
        return 2 / self.typical * (self.inverse_link(f) - y - y * (f - np.log(y)))

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        rate = self.inverse_link(f)
        return 2 / self.typical * (rate - self.inside(y)), 2 / self.typical * rate
