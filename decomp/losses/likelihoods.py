"""Losses whose f is the natural parameter of a distribution: log-odds and log rates."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
from scipy.special import expit, logit

from decomp.arrays import Array
from decomp.data.samples import Scale
from decomp.data.tables import Data
from decomp.errors import DataError
from decomp.losses.base import Loss

_MARGIN = 1e-9  # y is moved this far from the edge of its range, so that the best f is finite


@dataclass(frozen=True)
class Likelihood(Loss):
    """A negative log-likelihood. y is on the scale of the mean, and nothing is standardised.

    `event` is the w * y of one event, for weights of mean 1. If `cautious`, even a class with no L
    to choose is fitted to `softened` rows.
    """

    event: float = 1.0
    cautious: bool = False

    smooth = pools = True

    @abstractmethod
    def link(self, mean: Array) -> Array:
        """The f that predicts this mean."""

    @abstractmethod
    def inside(self, y: Array) -> Array:
        """y, moved off the edge of its range."""

    def softened(self, y: Array, w: Array) -> Array:
        """y along x, with half an event spread over any run of zeros at either end.

        Nothing else keeps the fit there from a certainty that the next row may refute.
        """
        y = y.copy()
        for ordered, weights in ((y, w), (y[::-1], w[::-1])):
            run = int(np.argmax(ordered > 0)) if ordered.any() else len(y)
            ordered[:run] = self.event / 2 / (weights[:run].sum() + w.min())
        return y

    def scale(self, y: Array, w: Array) -> Scale:
        return Scale()

    def start(self, y: Array, w: Array) -> float:
        return float(self.link(np.asarray(np.average(self.inside(y), weights=w))))


@dataclass(frozen=True)
class Logistic(Likelihood):
    """Log loss of y in [0, 1], with f the log-odds."""

    def settled(self, data: Data) -> Loss:
        w = np.ones(1) if data.w is None else data.w[data.w > 0] / data.w.max()
        return replace(self, event=float(w.min() / w.mean()))

    def expression(self, y: Array, f: cp.Expression) -> cp.Expression:
        return cp.logistic(f) - cp.multiply(self.inside(y), f)

    def link(self, mean: Array) -> Array:
        return logit(mean)

    def inverse_link(self, f: Array) -> Array:
        return expit(f)

    def inside(self, y: Array) -> Array:
        return _MARGIN + (1 - 2 * _MARGIN) * y

    def softened(self, y: Array, w: Array) -> Array:
        return super().softened(y, w) - (super().softened(1 - y, w) - (1 - y))

    def score(self, y: Array, f: Array) -> Array:
        return np.log1p(np.exp(-np.abs(f))) + ((f > 0) - self.inside(y)) * f

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        p = expit(f)
        return p - self.inside(y), p * (1 - p)

    def __str__(self) -> str:
        return "log loss; f is the log-odds"


@dataclass(frozen=True)
class Poisson(Likelihood):
    """Poisson deviance of a rate y >= 0, in units of the `typical` rate, with f its logarithm.

    A count over an exposure enters as their ratio, weighted by the exposure.
    """

    typical: float = 1.0
    least: float = 1.0  # no positive y is smaller

    def settled(self, data: Data) -> Loss:
        if (data.y < 0).any():
            raise DataError(
                f"The Poisson loss needs counts, but y is negative in {(data.y < 0).sum()} rows, "
                f"first at position {(data.y < 0).argmax()}; fix them, or use another loss."
            )
        w = np.ones(len(data)) if data.w is None else data.w
        events = w * data.y
        if not events.any():
            return replace(self, event=_MARGIN)
        event = min(events[events > 0].min(), 1.0) / w[w > 0].mean()
        typical = float(events.sum() / w.sum())
        least = min(float(data.y[events > 0].min()), typical)
        return replace(self, event=float(event), typical=typical, least=least)

    def expression(self, y: Array, f: cp.Expression) -> cp.Expression:
        y = self.inside(y) / self.typical
        excess = f - np.log(self.typical)
        return 2 * (cp.exp(excess) - cp.multiply(y, excess) + y * np.log(y) - y)

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def inverse_link(self, f: Array) -> Array:
        return np.exp(np.minimum(f, 300.0))

    def inside(self, y: Array) -> Array:
        return y + _MARGIN * self.least

    def in_units(self, loss: Array, scale: Scale) -> Array:
        return loss * self.typical

    def score(self, y: Array, f: Array) -> Array:
        y = self.inside(y)
        return 2 / self.typical * (self.inverse_link(f) - y - y * (f - np.log(y)))

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        rate = self.inverse_link(f)
        return 2 / self.typical * (rate - self.inside(y)), 2 / self.typical * rate

    def __str__(self) -> str:
        return "Poisson deviance; f is the log of the rate"
