"""The unknown function of several columns, as a joint class's `constraints` method sees it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import cvxpy as cp
import numpy as np

from decomp.arrays import Array
from decomp.bases.lattice import Lattice
from decomp.data.points import Frame
from decomp.errors import ShapeError
from decomp.shapes.relaxation import Relaxation


@dataclass
class JointUnknown:
    """The values of f at `sites`, in standard units, and what the constraints have asked of it."""

    frame: Frame
    sites: Array
    lattice: Lattice | None = None  # whose nodes are the sites
    parameters: list[cp.Parameter] = field(default_factory=list)
    relaxations: list[tuple[Relaxation, int]] = field(default_factory=list)  # each with its sign
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def __post_init__(self) -> None:
        self.c = cp.Variable(len(self.sites), name="c")


@dataclass(frozen=True, eq=False)
class JointFunction:
    """The f that `JointShape.constraints` receives. Everything is in the user's units.

    For a declared class, f is multilinear between the nodes of a lattice that spans the data.

    Attributes
    ----------
    columns : list of str
        The columns' names.
    x : ndarray of shape (m, d)
        The nodes.
    values : cvxpy.Expression of shape (m,)
        f at the nodes.

    Examples
    --------
    >>> from decomp import JointShape, ShapeRegressor
    >>> class Anchored(JointShape):
    ...     def constraints(self, f):
    ...         return [f.partial(0) <= 1, f([0, 0]) == 1]
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> ShapeRegressor(Anchored()).fit(X, [0, 2, 5, 2]).predict(X).round(4)
    array([1., 2., 2., 2.])
    """

    unknown: JointUnknown
    sign: int = 1
    terms: tuple[tuple[cp.Expression, Any], ...] = ()

    @property
    def columns(self) -> list[str]:
        return self.unknown.frame.names

    @property
    def x(self) -> Array:
        return self.unknown.frame.user(self.unknown.sites)

    @property
    def values(self) -> cp.Expression:
        return self._in_units(self.unknown.c, self.x)

    def partial(self, *columns: str | int) -> cp.Expression:
        """The derivative by each of the columns in turn, as differences on the lattice.

        ``partial(0)`` is the slope in column 0, ``partial(0, 1)`` the cross derivative, and
        ``partial("age", "age")`` the curvature in age. Bounds on the first two hold everywhere.
        """
        frame = self.unknown.frame
        positions = [frame.position(column) for column in columns]
        if not positions:
            return self.values
        D = self._lattice.differences(positions) / np.prod(frame.unit[positions])
        if not D.shape[0]:
            return cp.Variable(2)  # too few nodes to constrain, and cvxpy has no empty vectors
        total = self.sign * frame.y.unit * D @ self.unknown.c
        for L, by in self.terms:
            total = total + L * (D @ evaluate_joint_by(by, self.x))
        return total

    def __call__(self, point: Any) -> cp.Expression:
        """f at one point, given as a value for each column, within the range of the data."""
        frame = self.unknown.frame
        if np.shape(point) != (len(self.columns),):
            raise ShapeError(f"f(point) takes a value for each of {self.columns}, found {point!r}.")
        x = np.array([[c.locate(at) for c, at in zip(frame.columns, point, strict=True)]])
        u = frame.standard(x)
        if (frame.clamped(u) != u).any():
            raise ShapeError(f"f({point!r}) lies outside the range of the data; move it inside.")
        return self._in_units(self._lattice.design(u) @ self.unknown.c, x)[0]

    def __neg__(self) -> "JointFunction":
        return replace(self, sign=-self.sign, terms=tuple((-L, by) for L, by in self.terms))

    def between(self, low: Any, high: Any) -> NoReturn:
        raise ShapeError("between() is for one column. In a joint class, select rows by f.x.")

    def parameter(self, relaxation: Relaxation) -> cp.Parameter:
        """A new L, which the two-stage solver will set."""
        self.unknown.relaxations.append((relaxation, self.sign))
        self.unknown.parameters.append(cp.Parameter(name=f"L{len(self.unknown.relaxations)}"))
        return self.unknown.parameters[-1]

    def plus(self, L: cp.Expression, by: Any) -> "JointFunction":
        """The function f + L * by(x)."""
        return replace(self, terms=(*self.terms, (L, by)))

    def within(self, low: float, high: float) -> list[cp.Constraint]:
        """Constraints for low <= f <= high, which predictions outside the data will respect too."""
        if not self.terms:
            (a, b), known = sorted([self.sign * low, self.sign * high]), self.unknown.bounds
            self.unknown.bounds = max(a, known[0]), min(b, known[1])
        ends = ((1, low), (-1, high))
        return [side * (self.values - end) >= 0 for side, end in ends if np.isfinite(end)]

    @property
    def _lattice(self) -> Lattice:
        assert self.unknown.lattice is not None  # only built-in classes get scattered sites
        return self.unknown.lattice

    def _in_units(self, standard: cp.Expression, x: Array) -> cp.Expression:
        total = self.sign * self.unknown.frame.y.user(standard)
        for L, by in self.terms:
            total = total + L * evaluate_joint_by(by, x)
        return total


def evaluate_joint_by(by: Callable[..., Any], x: Array) -> Array:
    """A relaxation's function at the rows of x, checked."""
    with np.errstate(all="ignore"):
        values = np.asarray(by(x.copy()), dtype=float)
    if values.shape != (len(x),) or not np.isfinite(values).all():
        raise ShapeError(
            "For a joint class, relax(by=...) needs a NumPy function that gives one finite number "
            "for each row of an (n, d) array, such as lambda x: x[:, 0] * x[:, 1]."
        )
    return values
