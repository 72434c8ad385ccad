"""Classes that restrict the values of f."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd

from decomp.errors import EmptyClassError, ShapeError
from decomp.shapes.base import Shape
from decomp.shapes.function import Function
from decomp.shapes.latex import text


@dataclass(frozen=True, repr=False)
class Bounded(Shape):
    """The functions with ``low <= f <= high``, outside the data too.

    Parameters
    ----------
    low, high : float, optional
        None leaves that side open.

    Examples
    --------
    >>> from decomp import Bounded, C, ShapeRegressor
    >>> x = [1, 2, 3, 4]
    >>> ShapeRegressor(C(1) & Bounded(0, 4)).fit(x, [-3, 5, 1, 9]).predict(x).round(4)
    array([0., 3., 3., 4.])
    """

    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        low, high = self._limits()
        if not all(isinstance(end, Real) and not np.isnan(end) for end in (low, high)):
            raise ShapeError(f"Bounds must be numbers or None, found {low!r} and {high!r}.")
        if low > high or low == np.inf or high == -np.inf:
            raise EmptyClassError(f"The class is empty: {self!r} needs low <= high.")

    def constraints(self, f: Function) -> list[cp.Constraint]:
        return f.within(*map(float, self._limits()))

    def latex(self, f: str = "f") -> str:
        low, high = self._limits()
        return rf"{low:g} \le " * bool(low > -np.inf) + f + rf" \le {high:g}" * bool(high < np.inf)

    def _limits(self) -> tuple[float, float]:
        return -np.inf if self.low is None else self.low, np.inf if self.high is None else self.high


class Positive(Bounded):
    """The functions with ``f >= 0``.

    Examples
    --------
    >>> from decomp import C, Positive, ShapeRegressor
    >>> ShapeRegressor(C(1) & Positive()).fit([1, 2], [-1, 2]).predict([1, 2]).round(4)
    array([0., 2.])
    """

    def __init__(self) -> None:
        super().__init__(0.0)

    def __repr__(self) -> str:
        return "Positive()"


@dataclass(frozen=True, repr=False)
class Through(Shape):
    """The functions with ``f(x) = y``. The point may lie outside the data.

    Parameters
    ----------
    x : float or date
    y : float

    Examples
    --------
    >>> from decomp import C, ShapeRegressor, Through
    >>> ShapeRegressor(C(1) & Through(0, 1)).fit([1, 2], [3, 4]).predict([0, 0.5]).round(4)
    array([1., 2.])
    """

    x: Any
    y: float

    def __post_init__(self) -> None:
        if not isinstance(self.y, Real) or not np.isfinite(self.y):
            raise ShapeError(f"Through(x, y) needs a finite number y, found {self.y!r}.")

    def constraints(self, f: Function) -> list[cp.Constraint]:
        return [f(self.x) == self.y]

    def latex(self, f: str = "f") -> str:
        return f"{f}({text(self.x)}) = {self.y:g}"


@dataclass(frozen=True, repr=False)
class Periodic(Shape):
    """The functions that repeat. Intersect it with a class that smooths, such as ``F(2)``.

    The other classes then apply on the one cycle that begins at `start`.

    Parameters
    ----------
    period : float, duration or str, optional
        By default, the range of x. For dates: a duration, text such as ``"7D"``, or days.
    start : float or date, optional
        By default, the smallest x.

    Examples
    --------
    >>> from decomp import Periodic, ShapeRegressor, Sigma
    >>> model = ShapeRegressor(Sigma(1, L=9) & Periodic(2)).fit([0, 1, 2, 3], [0, 4, 2, 6])
    >>> model.predict([10, 11]).round(4)
    array([1., 5.])
    """

    period: Any = None
    start: Any = None

    def __post_init__(self) -> None:
        if self.period is not None and not 0 < self._length() < np.inf:
            raise ShapeError(f"The period must be positive and finite, found {self.period!r}.")

    def constraints(self, f: Function) -> list[cp.Constraint]:
        return f.repeating(None if self.period is None else self._length(), self.start)

    def latex(self, f: str = "f") -> str:
        return f"{f}(x + {'T' if self.period is None else text(self.period)}) = {f}(x)"

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"

    def _length(self) -> float:
        if isinstance(self.period, Real) and not isinstance(self.period, np.timedelta64):
            return float(self.period)
        return pd.Timedelta(self.period) / pd.Timedelta(days=1)
