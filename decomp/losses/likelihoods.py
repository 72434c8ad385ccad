"""Losses whose f is a link of the mean of a distribution: log-odds and logarithms."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.special import expit, logit

from decomp.arrays import Array
from decomp.data.samples import Scale
from decomp.data.tables import Data
from decomp.errors import DataError
from decomp.losses.base import Loss
from decomp.noise.chords import running_mean

_MARGIN = 1e-9  # y is moved this far from the edge of its range, so that the best f is finite


@dataclass(frozen=True)
class Likelihood(Loss):
    """A negative log-likelihood. y is on the scale of the mean, and nothing is standardised.

    `event` is the w * y of one event, for weights of mean 1. If `cautious`, even a class with no L
    to choose gets pseudo-counts at its ends.
    """

    event: float = field(default=1.0, kw_only=True, repr=False)
    cautious: bool = field(default=False, kw_only=True, repr=False)

    smooth = pools = takes_exposure = True

    @abstractmethod
    def link(self, mean: Array) -> Array:
        """The f that predicts this mean."""

    @abstractmethod
    def inside(self, y: Array) -> Array:
        """y, moved off the edge of its range."""

    def with_end_counts(self, y: Array, w: Array) -> Array:
        """y along x, with half an event spread over any run of zeros at either end.

        Nothing else keeps the fit there from a certainty that the next row may refute.
        """
        y = y.copy()
        for ordered, weights in ((y, w), (y[::-1], w[::-1])):
            run = int(np.argmax(ordered > 0)) if ordered.any() else len(y)
            ordered[:run] = self.event / 2 / (weights[:run].sum() + w.min())
        return y

    def shrunken(self, y: Array, w: Array) -> Array:
        """One more row, of the mean, spread over all; a rate is raised by half an event at most."""
        mean = np.average(y, weights=w)
        return y + (mean - y) * min(1 / (len(y) + 1), self.event / (2 * len(y) * mean + 1e-300))

    def first_guess(self, y: Array, w: Array) -> Array:
        reach = int(np.sqrt(len(y)))
        means = running_mean(w * self.inside(y), reach) / running_mean(w, reach)
        return self.link(np.where(means > 0, means, np.average(self.inside(y), weights=w)))

    def information(self, y: Array, f: Array) -> Array:
        return np.maximum(self.derivatives(self.inverse_link(f), f)[1], 1e-14)

    @abstractmethod
    def variance(self, mean: Array) -> Array:
        """That of y at a dispersion of 1."""

    def scale(self, y: Array, w: Array) -> Scale:
        return Scale()

    def start(self, y: Array, w: Array) -> float:
        return float(self.link(np.asarray(np.average(self.inside(y), weights=w))))


@dataclass(frozen=True)
class Logistic(Likelihood):
    """Log loss of y in [0, 1], with f the log-odds."""

    def settled(self, data: Data) -> Loss:
        if (outside := (data.y < 0) | (data.y > 1)).any():
            raise DataError(
                f"The binomial loss needs shares, or successes with exposure=trials, but "
                f"{outside.sum()} rows are negative or above their trials, first at position "
                f"{outside.argmax()}."
            )
        w = np.ones(1) if data.w is None else data.w[data.w > 0]
        return replace(self, event=float((w.min() if data.exposure is None else 1.0) / w.mean()))

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def least_dispersion(self, y: Array) -> float:
        # Labels have no free variance, and estimating one would reward separating them.
        return 0.5 * bool(((y == 0) | (y == 1)).all())

    def expression(self, y: Array, f: cp.Expression) -> cp.Expression:
        return cp.logistic(f) - cp.multiply(self.inside(y), f)

    def link(self, mean: Array) -> Array:
        return logit(mean)

    def inverse_link(self, f: Array) -> Array:
        return expit(f)

    def inside(self, y: Array) -> Array:
        return _MARGIN + (1 - 2 * _MARGIN) * y

    def with_end_counts(self, y: Array, w: Array) -> Array:
        return super().with_end_counts(y, w) - (super().with_end_counts(1 - y, w) - (1 - y))

    def score(self, y: Array, f: Array) -> Array:
        return np.log1p(np.exp(-np.abs(f))) + ((f > 0) - self.inside(y)) * f

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        p = expit(f)
        return p - self.inside(y), p * (1 - p)

    def __str__(self) -> str:
        return "log loss; f is the log-odds"


@dataclass(frozen=True)
class Tweedie(Likelihood):
    """The deviance of y >= 0 whose variance grows as a `power` of its mean, with a log link.

    Parameters
    ----------
    power : float
        From 1, which is the Poisson loss, to 2, the gamma loss. In between, y may be exactly 0 and
        is otherwise continuous, as insurance claims and rainfall are.

    Examples
    --------
    >>> from decomp import C, ShapeRegressor, Tweedie
    >>> model = ShapeRegressor(C(1), loss=Tweedie(1.5)).fit([1, 1, 2, 2], [0, 3, 4, 8])
    >>> model.predict([1, 2]).round(4)
    array([1.5, 6. ])
    """

    power: float = 1.5
    typical: float = field(default=1.0, kw_only=True, repr=False)  # the unit of y in the loss
    least: float = field(default=1.0, kw_only=True, repr=False)  # no positive y is smaller

    def __post_init__(self) -> None:
        if not isinstance(self.power, Real) or not 1 <= float(self.power) <= 2:
            raise ValueError(f"Tweedie's power must lie from 1 to 2, found {self.power!r}.")

    def settled(self, data: Data) -> Loss:
        if (bad := data.y <= 0 if self.power == 2 else data.y < 0).any():
            kind, need = ("not positive", "y > 0") if self.power == 2 else ("negative", "y >= 0")
            raise DataError(
                f"The {self._name} loss needs {need}, but y is {kind} in {bad.sum()} rows, first "
                f"at position {bad.argmax()}; fix them, or use another loss."
            )
        w = np.ones(len(data)) if data.w is None else data.w
        events = w * data.y
        if not events.any():
            return replace(self, event=_MARGIN)
        event = min(events[events > 0].min(), 1.0 if self.power == 1 else np.inf) / w[w > 0].mean()
        typical = float(events.sum() / w.sum())
        least = min(float(data.y[events > 0].min()), typical)
        return replace(self, event=float(event), typical=typical, least=least)

    def expression(self, y: Array, f: cp.Expression) -> cp.Expression:
        y, excess = self.inside(y) / self.typical, f - np.log(self.typical)
        a, b = (_grown(excess, 1 + j - self.power, cp.exp) for j in (0, 1))
        return 2 * (b - cp.multiply(y, a)) - self._score(y, np.log(y))

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def inverse_link(self, f: Array) -> Array:
        return np.exp(np.minimum(f, 300.0))

    def variance(self, mean: Array) -> Array:
        return mean**self.power

    def inside(self, y: Array) -> Array:
        return y + _MARGIN * self.least

    def shrunken(self, y: Array, w: Array) -> Array:
        return y if y.all() else super().shrunken(y, w)

    def in_units(self, loss: Array, scale: Scale) -> Array:
        return loss * self.typical ** (2 - self.power)

    def score(self, y: Array, f: Array) -> Array:
        y = self.inside(y) / self.typical
        return self._score(y, f - np.log(self.typical)) - self._score(y, np.log(y))

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        y, mean = (
            self.inside(y) / self.typical,
            self.inverse_link(np.maximum(f, -300)) / self.typical,
        )
        if self.power == 1:
            return 2 * (mean - y), 2 * mean
        p, factor = self.power, 2 * mean ** (1 - self.power)
        return factor * (mean - y), factor * ((2 - p) * mean + (p - 1) * y)

    def __str__(self) -> str:
        return f"{self._name} deviance; f is the log of the {'rate' if self.power == 1 else 'mean'}"

    @property
    def _name(self) -> str:
        return {1: "Poisson", 2: "gamma"}.get(self.power, f"Tweedie({self.power:g})")  # type: ignore[call-overload]

    def _score(self, y: Array, f: Array) -> Array:
        f = np.minimum(np.maximum(f, -300.0), 300.0)
        if self.power == 1:
            return 2 * (np.exp(f) - y * f)
        return 2 * (_grown(f, 2 - self.power, np.exp) - y * _grown(f, 1 - self.power, np.exp))


def _grown(f: Any, rate: float, exp: Callable[[Any], Any]) -> Any:
    """The integral of exp(rate * f)."""
    return exp(rate * f) / rate if rate else f
