"""Losses of the residual that grow linearly, so that outliers have a bounded pull."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import cvxpy as cp
import numpy as np

from decomp.arrays import Array
from decomp.data.samples import Scale
from decomp.data.tables import Data
from decomp.losses.base import Loss
from decomp.losses.spread import noise_sd, robust_scale, weighted_quantile


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss, which fits a quantile of y given x.

    Parameters
    ----------
    q : float or list of float
        Between 0 and 1. An increasing list fits curves that do not cross, and `predict` gives a
        column for each.

    Examples
    --------
    >>> from decomp import C, Quantile, ShapeRegressor
    >>> x, y = [1, 1, 1, 2, 2, 2], [1, 2, 3, 4, 6, 8]
    >>> ShapeRegressor(C(1), loss=Quantile(0.9)).fit(x, y).predict([1, 2])
    array([3., 8.])
    >>> ShapeRegressor(C(1), loss=Quantile([0.1, 0.9])).fit(x, y).predict([1, 2])
    array([[1., 3.],
           [4., 8.]])
    """

    q: Any = 0.5

    shifts = True

    def __post_init__(self) -> None:
        q = np.asarray(self.q)
        if q.dtype.kind not in "fiu" or q.ndim > 1 or not q.size or not ((q > 0) & (q < 1)).all():
            raise ValueError(
                f"A quantile must lie strictly between 0 and 1, found {self.q!r}; write 0.9 for "
                "the 90th percentile."
            )
        if q.ndim and (q[1:] <= q[:-1]).any():
            raise ValueError(f"List the quantiles in increasing order, once each; found {self.q}.")
        object.__setattr__(self, "q", tuple(q.tolist()) if q.ndim else float(q))

    def expression(self, y: Array, f: cp.Expression) -> cp.Expression:
        return cp.pos(f - y) + self.q * (y - f)

    def scale(self, y: Array, w: Array) -> Scale:
        return robust_scale(y, w)

    def in_units(self, loss: Array, scale: Scale) -> Array:
        return loss * scale.unit

    def score(self, y: Array, f: Array) -> Array:
        return (y - f) * (self.q - (y < f))

    def mean_slope(self, y: Array, f: Array, width: Array) -> Array:
        return np.clip((f - y) / (2 * width), -0.5, 0.5) + 0.5 - self.q

    def start(self, y: Array, w: Array) -> float:
        return weighted_quantile(y, w, self.q)

    def __str__(self) -> str:
        return f"pinball, q = {', '.join(f'{q:g}' for q in np.atleast_1d(self.q))}"


class Absolute(Quantile):
    """Absolute error. It is solved as the pinball loss of the median, which is half of it."""

    def in_units(self, loss: Array, scale: Scale) -> Array:
        return 2 * super().in_units(loss, scale)

    def __str__(self) -> str:
        return "absolute error"


@dataclass(frozen=True)
class Huber(Loss):
    """Squared error for residuals up to ``k * sigma``, and linear beyond.

    Parameters
    ----------
    k : float
        The default keeps 95% of least squares' efficiency under normal noise.
    sigma : float, optional
        The noise's scale, in the units of y. By default it is estimated from the median difference
        between neighbouring rows, and the fitted estimator has it as ``loss_.sigma``.

    Examples
    --------
    >>> from decomp import C, Huber, ShapeRegressor
    >>> model = ShapeRegressor(C(1), loss=Huber(k=1, sigma=2))
    >>> model.fit([1, 2, 3], [1000, 1, 1]).predict([2]).round(4)
    array([2.])
    """

    k: float = 1.345
    sigma: float | None = None

    def __post_init__(self) -> None:
        given = {"k": self.k} if self.sigma is None else {"k": self.k, "sigma": self.sigma}
        for name, value in given.items():
            if not isinstance(value, Real) or not 0 < float(value) < np.inf:
                raise ValueError(f"Huber's {name} must be a positive number, found {value!r}.")

    def settled(self, data: Data) -> Loss:
        units = robust_scale(data.y, np.ones(len(data)) if data.w is None else data.w)
        sigma = self.sigma or max(noise_sd(data), 1e-5 * units.unit)
        return SettledHuber(self.k * sigma / units.unit, sigma, units)

    def expression(self, y: Array, f: cp.Expression) -> cp.Expression:
        return cp.huber(y - f, self.k * (self.sigma or 1.0))


@dataclass(frozen=True)
class SettledHuber(Loss):
    """Huber's loss in standard `units`, divided by a small `delta` so that it stays of order 1."""

    delta: float
    sigma: float
    units: Scale

    smooth = shifts = True

    @property
    def size(self) -> float:
        return min(self.delta, 1.0)

    def expression(self, y: Array, f: cp.Expression) -> cp.Expression:
        return cp.huber(y - f, self.delta) / self.size

    def scale(self, y: Array, w: Array) -> Scale:
        return self.units

    def in_units(self, loss: Array, scale: Scale) -> Array:
        return loss * self.size * scale.unit**2

    def score(self, y: Array, f: Array) -> Array:
        pull = np.clip(y - f, -self.delta, self.delta)
        return pull * (2 * (y - f) - pull) / self.size

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        pull = np.clip(f - y, -self.delta, self.delta)
        return 2 / self.size * pull, 2 / self.size * (pull == f - y)

    def start(self, y: Array, w: Array) -> float:
        centre = weighted_quantile(y, w, 0.5)
        for _ in range(10):
            centre = float(np.average(y, weights=w / np.maximum(np.abs(y - centre), self.delta)))
        return centre

    def __str__(self) -> str:
        return f"Huber, linear beyond residuals of {self.delta * self.units.unit:.4g}"
