"""The classes that bound a derivative of order k."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from decomp.errors import EmptyClassError, ShapeError
from decomp.shapes.base import Relaxed, Shape
from decomp.shapes.constants import read_candidates
from decomp.shapes.function import Function
from decomp.shapes.latex import derivative
from decomp.shapes.relaxation import Power


@dataclass(frozen=True, repr=False)
class C(Shape):
    """The k-monotone functions, whose derivative of order k is non-negative.

    Alone, it gives the exact least-squares fit. ``Auto() & C(k)`` is smooth, and more accurate.

    Parameters
    ----------
    k : int
        The order, from 1 to 6. ``C(1)`` is non-decreasing and ``C(2)`` convex.

    Examples
    --------
    >>> from decomp import C, ShapeRegressor
    >>> ShapeRegressor(C(1)).fit([1, 2, 3], [2, 1, 6]).predict([1, 2, 3])
    array([1.5, 1.5, 6. ])
    """

    k: int

    def __post_init__(self) -> None:
        if not isinstance(self.k, int | np.integer) or not 1 <= self.k <= 6:
            raise ShapeError(f"The order k must be a whole number from 1 to 6, found {self.k!r}.")

    def constraints(self, f: Function) -> list[cp.Constraint]:
        return [f.derivative(self.k) >= 0]

    def default_relaxation(self) -> Power:
        return Power(self.k)

    def latex(self, f: str = "f") -> str:
        return rf"{derivative(f, self.k)} \ge 0"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.k})"


class F(Relaxed):
    """``C(k)`` relaxed by x^k / k!: the functions whose derivative of order k is at least -L.

    ``F(1)`` holds every L-Lipschitz function and those that also jump upward. Takatsu, Zhang and
    Kuchibhotla (arXiv:2307.05732) give the estimator and its rates.

    Parameters
    ----------
    k : int
        The order, from 1 to 6.
    L : float or list of float, optional
        A fixed value, or candidates, in units of y per x^k. By default L is searched.
    signed : bool
        Search negative L too.

    Examples
    --------
    >>> from decomp import F, ShapeRegressor
    >>> ShapeRegressor(F(1, L=1.0)).fit([0, 1], [3, 0]).predict([0, 1])
    array([2., 1.])
    """

    base: C

    def __init__(self, k: int, L: Any = None, signed: bool = False) -> None:
        super().__init__(C(k), Power(k), read_candidates(L), bool(signed))

    @property
    def k(self) -> int:
        return self.base.k

    def latex(self, f: str = "f") -> str:
        floor = f"{0.0 - self.L:g}" if isinstance(self.L, float) else "-L"
        return rf"{derivative(f, self.k)} \ge {floor}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join([str(self.k), *self._options()])})"


class Sigma(F):
    """The functions whose derivative of order k lies between -L and L.

    Parameters
    ----------
    k : int
        The order, from 1 to 6. ``Sigma(1)`` is the Lipschitz class.
    L : float or list of float, optional
        A fixed value, or candidates, in units of y per x^k. By default L is searched.

    Examples
    --------
    >>> from decomp import ShapeRegressor, Sigma
    >>> ShapeRegressor(Sigma(1, L=1.0)).fit([0, 1], [0, 3]).predict([0, 1])
    array([1., 2.])
    """

    def __init__(self, k: int, L: Any = None) -> None:
        super().__init__(k, L)
        if self.L is not None and np.min(self.L) < 0:
            raise EmptyClassError(f"Sigma(k, L) is empty for L < 0, found L={L!r}; use L >= 0.")

    def constraints(self, f: Function) -> list[cp.Constraint]:
        L = f.apart().tuned("L", self.L)
        return [c for side in (f, -f) for c in self.base.constraints(side.plus(L, self.by))]

    def latex(self, f: str = "f") -> str:
        return rf"|{derivative(f, self.k)}| \le {self._latex_L()}"
