"""Classes that are unions of convex ones, which are fitted by finding the best of those."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from decomp.errors import ShapeError
from decomp.shapes.base import Shape, branch_constraints
from decomp.shapes.function import Function
from decomp.shapes.orders import C


@dataclass(frozen=True, repr=False)
class Union(Shape):
    """The union of a family of classes over an unknown location. The fit is the best in any.

    If the location only ends stretches, as in ``between(None, at)``, branch and bound finds the
    best of all the x. Otherwise every candidate is tried, or from 60 up a grid that is refined.

    Parameters
    ----------
    family : callable
        From a location to a class.
    over : list, optional
        The candidates, which are all tried. By default, the distinct x.

    Examples
    --------
    >>> from decomp import C, ShapeRegressor, Union
    >>> valley = Union(lambda at: -C(1).between(None, at) & C(1).between(at, None))
    >>> ShapeRegressor(valley).fit([1, 2, 3, 4], [4, 6, 1, 3]).predict([1, 2, 3, 4]).round(4)
    array([5., 5., 1., 3.])
    """

    family: Callable[[Any], Shape]
    over: Any = None

    def __post_init__(self) -> None:
        if not callable(self.family):
            raise ShapeError(
                f"Union takes a function from a location to a class, found {self.family!r}. For "
                "two classes, write A | B."
            )
        if self.over is not None:
            if not np.iterable(self.over) or not (over := tuple(self.over)):
                raise ShapeError(f"over must be a non-empty list, found {self.over!r}.")
            object.__setattr__(self, "over", over)

    def constraints(self, f: Function) -> list[cp.Constraint]:
        at = f.location() if self.over is None else self.over[f.choice(len(self.over))]
        member = self.family(at)
        if not isinstance(member, Shape):
            raise ShapeError(f"Union's function must return a class, found {member!r}.")
        return branch_constraints(member, f)

    def __repr__(self) -> str:
        over = "" if self.over is None else f", over={list(self.over)}"
        return f"Union({getattr(self.family, '__name__', self.family)}{over})"


class Unimodal(Shape):
    """The functions that rise and then fall, with the mode anywhere. Its mirror has one valley.

    Least squares is exact, and takes linear time (Stout's prefix isotonic regression).

    Examples
    --------
    >>> from decomp import ShapeRegressor, Unimodal
    >>> x = [1, 2, 3, 4, 5]
    >>> ShapeRegressor(Unimodal()).fit(x, [2, 0, 5, 1, 3]).predict(x)
    array([1., 1., 5., 2., 2.])
    """

    def constraints(self, f: Function) -> list[cp.Constraint]:
        at = f.location()
        return (C(1).between(None, at) & -C(1).between(at, None)).constraints(f)

    def latex(self, f: str = "f") -> str:
        return rf"\exists m : (m - x)\,{f}'(x) \ge 0"


class SShaped(Shape):
    """The increasing functions that are convex and then concave, with the inflection anywhere.

    Least squares is exact, by branch and bound on the inflection point.

    Examples
    --------
    >>> from decomp import ShapeRegressor, SShaped
    >>> x = [0, 1, 2, 3, 4, 5]
    >>> ShapeRegressor(SShaped()).fit(x, [2, 2, 3, 8, 10, 8]).predict(x).round(4)
    array([2., 2., 3., 8., 9., 9.])
    """

    def constraints(self, f: Function) -> list[cp.Constraint]:
        at = f.location()
        return (C(1) & C(2).between(None, at) & -C(2).between(at, None)).constraints(f)

    def latex(self, f: str = "f") -> str:
        return rf"{f}' \ge 0,\ \exists m : (m - x)\,{f}''(x) \ge 0"
