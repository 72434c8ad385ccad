"""Classes of functions of all columns together."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import cvxpy as cp
import numpy as np

from decomp.data.tables import Table
from decomp.errors import ShapeError
from decomp.shapes.base import Shape
from decomp.shapes.constants import read_candidates
from decomp.shapes.function import Function
from decomp.shapes.tilts import Tilt, per_column, read_per_column


class JointShape(Shape):
    """A class of functions of all columns. A subclass writes `constraints`, `penalty`, or both.

    They receive a `JointFunction`. The algebra is that of any `Shape`, and a shape that is not tied
    to one column, such as `Bounded`, joins in too.

    Attributes
    ----------
    knots : int, optional
        The most knots on each column of the lattice. By default the data's own values are used if
        they form a lattice, and otherwise there are about ten rows to a node.

    Examples
    --------
    >>> from decomp import JointShape, ShapeRegressor
    >>> class Supermodular(JointShape):
    ...     def constraints(self, f):
    ...         return [f.partial(0, 1) >= 0]
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> ShapeRegressor(Supermodular()).fit(X, [0, 3, 3, 2]).predict(X).round(4)
    array([1., 2., 2., 3.])
    """

    knots: int | None = None

    @property
    def joint(self) -> bool:
        return True


@dataclass(frozen=True, repr=False)
class Monotone(JointShape):
    """The functions that rise, or fall, in each column while the others are held.

    ``Monotone().relax()`` is the class of f for which ``f + L_1 x_1 + ... + L_d x_d`` is monotone.
    It holds every Lipschitz function. ``Auto() & Monotone()`` gives a smoother monotone fit.

    Parameters
    ----------
    directions : list or dict, optional
        1 or "increasing", or -1 or "decreasing", for each column. A dict is keyed by name or
        position. The default, also for a column that a dict leaves out, is increasing.

    Examples
    --------
    >>> from decomp import Monotone, ShapeRegressor
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> ShapeRegressor(Monotone([1, -1])).fit(X, [1, 3, 6, 5]).predict(X).round(4)
    array([2., 2., 6., 5.])
    """

    directions: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "directions", read_per_column(self.directions, _read_direction))

    def constraints(self, f: Function) -> list[cp.Constraint]:
        directions = per_column(self.directions, Table(f.unknown.columns, ()), "direction")
        return f.monotone([sign or 1.0 for sign in directions])

    def default_relaxation(self) -> Tilt:
        return Tilt(monotone=True, directions=self.directions)

    def latex(self, f: str = "f") -> str:
        sign = "" if self.directions is None else "s_j "
        return rf"{sign}\partial_j {f} \ge 0"

    def __hash__(self) -> int:
        return hash(Monotone)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({'' if self.directions is None else self.directions})"


@dataclass(frozen=True, repr=False)
class Convex(JointShape):
    """The convex functions of all columns. ``-Convex()`` is the concave ones.

    ``Convex().relax()`` is the class of f for which ``f + L |x|^2 / 2`` is convex. It holds every
    function with a bounded Hessian.

    Examples
    --------
    >>> from decomp import Convex, ShapeRegressor
    >>> X = [[0, 0], [0, 2], [2, 0], [2, 2], [1, 1]]
    >>> ShapeRegressor(Convex()).fit(X, [0, 0, 0, 0, 5]).predict(X).round(4)
    array([1., 1., 1., 1., 1.])
    """

    def constraints(self, f: Function) -> list[cp.Constraint]:
        return f.convex()

    def default_relaxation(self) -> Tilt:
        return Tilt(bend=1)

    def latex(self, f: str = "f") -> str:
        return rf"\nabla^2 {f} \succeq 0"


@dataclass(frozen=True, repr=False)
class EntirelyMonotone(JointShape):
    """The functions whose slopes, and cross derivatives of every order, are all non-negative.

    They are shaped like distribution functions. The least-squares fit is exact, and its risk
    depends on the number of columns only through a logarithm (Fang, Guntuboyina and Sen).

    Examples
    --------
    >>> from decomp import EntirelyMonotone, ShapeRegressor
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> ShapeRegressor(EntirelyMonotone()).fit(X, [0, 4, 4, 4]).predict(X).round(4)
    array([1., 3., 3., 5.])
    """

    def constraints(self, f: Function) -> list[cp.Constraint]:
        d = len(f.columns)
        return [f.partial(*some) >= 0 for m in range(d) for some in combinations(range(d), m + 1)]

    def latex(self, f: str = "f") -> str:
        return rf"\partial_S {f} \ge 0"


@dataclass(frozen=True, repr=False)
class Lipschitz(JointShape):
    """The functions that change by at most L per unit of Euclidean distance, in the data's units.

    Parameters
    ----------
    L : float or list of float, optional
        A fixed value, or candidates. By default L is searched.

    Examples
    --------
    >>> from decomp import Lipschitz, ShapeRegressor
    >>> X = [[0, 0], [3, 4]]
    >>> ShapeRegressor(Lipschitz(1.0)).fit(X, [0, 9]).predict(X).round(4)
    array([2., 7.])
    """

    L: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "L", read_candidates(self.L))

    def constraints(self, f: Function) -> list[cp.Constraint]:
        return f.lipschitz(f.tuned("L", self.L))

    def latex(self, f: str = "f") -> str:
        return rf"\|\nabla {f}\| \le {f'{self.L:g}' if isinstance(self.L, float) else 'L'}"


def _read_direction(direction: Any) -> int | None:
    known = {1: 1, -1: -1, "increasing": 1, "decreasing": -1, None: None}
    if direction is False or not (direction is None or np.isscalar(direction)):
        direction = repr(direction)
    if direction not in known:
        raise ShapeError(
            f"A direction is 1, -1, 'increasing' or 'decreasing', found {direction!r}. For a "
            "column with no known direction, use Monotone().relax(L={...}) to give it an L."
        )
    return known[direction]
