"""What every loss offers, with a default for all but its expression."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy.optimize import minimize_scalar

from decomp.arrays import Array
from decomp.data.samples import Scale
from decomp.data.tables import Data

_STEP = 1e-4  # of finite differences, and the half-width over which a kink is rounded


class Loss(ABC):
    """A convex loss. Subclass it and write `expression`; everything else is derived.

    Override `inverse_link` if predictions are a function of f, as with a log link.

    Examples
    --------
    >>> import cvxpy as cp
    >>> from decomp import C, Loss, ShapeRegressor
    >>> class Expectile(Loss):
    ...     def expression(self, y, f):
    ...         return 3 * cp.square(cp.pos(y - f)) + cp.square(cp.neg(y - f))
    >>> ShapeRegressor(C(1), loss=Expectile()).fit([1, 2], [4, 0]).predict([1, 2]).round(4)
    array([3., 3.])
    """

    smooth: bool = False  # whether it has no kink, so that Newton's method finds its minimum
    pools: bool = False  # whether rows at one x can be merged into their mean
    shifts: bool = False  # whether it depends on y - f alone
    is_quadratic: bool = False  # whether it is squared error, which one solve minimises
    takes_exposure: bool = False  # whether y may be a count per unit of something

    @abstractmethod
    def expression(self, y: Array, f: cp.Expression) -> cp.Expression:
        """Each row's loss, as a cvxpy expression that is convex in f."""

    def inverse_link(self, f: Array) -> Array:
        """The prediction that f stands for."""
        return f

    def settled(self, data: Data) -> "Loss":
        """The loss as models use it: with y checked, and its constants in standard units."""
        return self

    def scale(self, y: Array, w: Array) -> Scale:
        """The standard units of y and f."""
        return Scale.of_spread(y, w)

    def in_units(self, loss: Array, scale: Scale) -> Array:
        """A loss in standard units as one in the user's."""
        return loss

    def score(self, y: Array, f: Array) -> Array:
        """Each row's loss, in NumPy."""
        y, f = np.broadcast_arrays(y, f)
        with np.errstate(all="ignore"):
            values = self.expression(y.ravel(), cp.Constant(f.ravel())).value
        values = np.asarray(values)
        return np.where(np.isnan(values), np.inf, values).reshape(y.shape)

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        """The slope and curvature in f of each row's loss."""
        below, at, above = (self.score(y, f + step) for step in (-_STEP, 0.0, _STEP))
        return (above - below) / (2 * _STEP), np.maximum(above - 2 * at + below, 0.0) / _STEP**2

    def information(self, y: Array, f: Array) -> Array:
        """The curvature to expect of each row's loss. It is positive."""
        slope, curvature = self.derivatives(y, f)
        return np.maximum(curvature, np.abs(slope) / 4 + 1e-10)  # no row asks to move beyond 4

    def mean_slope(self, y: Array, f: Array, width: Array) -> Array:
        """The slope of each row's loss, averaged over f - width to f + width."""
        return (self.score(y, f + width) - self.score(y, f - width)) / (2 * width)

    def least_dispersion(self, y: Array) -> float:
        """The variance that a working response of weight 1 must have, if y's kind fixes one."""
        return 0.0

    def first_guess(self, y: Array, w: Array) -> Array:
        """An f from which to start, for rows along x."""
        return np.full(len(y), self.start(y, w))

    def shrunken(self, y: Array, w: Array) -> Array:
        """y with any pseudo-counts that it needs for every fit to be finite."""
        return y

    def with_end_counts(self, y: Array, w: Array) -> Array:
        """y along x, with any pseudo-counts that its two ends need."""
        return y

    def start(self, y: Array, w: Array) -> float:
        """The best constant f."""
        found = minimize_scalar(lambda f: w @ self.score(y, np.full(len(y), f)), (0.5, 1.0))
        return float(found.x)

    def __str__(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


@dataclass(frozen=True)
class Squared(Loss):
    """Squared error, which fits the mean."""

    smooth = pools = shifts = is_quadratic = True

    def expression(self, y: Array, f: cp.Expression) -> cp.Expression:
        return cp.square(y - f)

    def in_units(self, loss: Array, scale: Scale) -> Array:
        return loss * scale.unit**2

    def score(self, y: Array, f: Array) -> Array:
        return (y - f) ** 2

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        return 2 * (f - y), np.full(len(y), 2.0)

    def start(self, y: Array, w: Array) -> float:
        return float(np.average(y, weights=w))
