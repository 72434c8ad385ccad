"""The losses that the interior-point method for convex regression minimises directly."""

from dataclasses import dataclass, field, replace

import numpy as np

from decomp.arrays import Array, Index

DAMPING = 1e-10  # caps a row's weight, so that the factorisation keeps some digits
_PROXIMAL = 1e-5  # holds values that the loss leaves free; it slows a step but moves no optimum
_START = 0.3


@dataclass(frozen=True)
class Squares:
    """Half the weighted squared error of a value at each point. It has no slacks of its own."""

    y: Array
    w: Array
    slack: Array = field(default_factory=lambda: np.empty(0))
    dual: Array = field(default_factory=lambda: np.empty(0))

    @property
    def curvature(self) -> Array:
        return self.w

    def pull(self, f: Array) -> Array:
        """The loss's downhill slope at each point."""
        return self.w * (self.y - f)

    def error(self, f: Array) -> float:
        """How far the slacks are from what f makes them."""
        return 0.0

    def force(self, f: Array, centring: Array) -> Array | float:
        """What is added to `pull` if each slack times its dual is to change by `centring`."""
        return 0.0

    def dual_change(self, f: Array, df: Array, centring: Array) -> Array:
        return self.dual

    def moved(self, slack: Array, dual: Array) -> "Squares":
        return self


@dataclass(frozen=True)
class Pinball:
    """The loss of quantile q, for rows y at the points `at`. Its methods are those of `Squares`.

    The slacks are the residuals' positive parts, then their negative parts. A row's two duals add
    up to its weight.
    """

    q: float
    at: Index
    y: Array
    slack: Array
    dual: Array

    @staticmethod
    def of(q: float, at: Index, y: Array, w: Array) -> "Pinball":
        """Centred at f = 0."""
        parts = np.maximum([y, -y], 0.0) + _START
        return Pinball(q, at, y, parts.ravel(), (w * parts[::-1] / parts.sum(axis=0)).ravel())

    @property
    def curvature(self) -> Array:
        return self._by_point(self._weight) + _PROXIMAL

    def pull(self, f: Array) -> Array:
        s, t = self.dual.reshape(2, -1)
        return self._by_point(self.q * t - (1 - self.q) * s)

    def error(self, f: Array) -> float:
        return float((np.abs(self._excess(f, self.slack)) / (1 + np.abs(self.y))).max())

    def force(self, f: Array, centring: Array) -> Array:
        return self._by_point(self._push(f, centring))

    def dual_change(self, f: Array, df: Array, centring: Array) -> Array:
        change = self._push(f, centring) - self._weight * df[self.at]
        return np.append(-change, change)

    def moved(self, slack: Array, dual: Array) -> "Pinball":
        return replace(self, slack=slack, dual=dual)

    @property
    def _weight(self) -> Array:
        return 1 / ((self.slack / self.dual).reshape(2, -1).sum(axis=0) + DAMPING)

    def _by_point(self, values: Array) -> Array:
        return np.asarray(np.bincount(self.at, values), float)

    def _push(self, f: Array, centring: Array) -> Array:
        return self._weight * self._excess(f, self.slack + centring / self.dual)

    def _excess(self, f: Array, slack: Array) -> Array:
        above, below = slack.reshape(2, -1)
        return self.y - f[self.at] - above + below


Misfit = Squares | Pinball
