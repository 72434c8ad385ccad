"""The unknown function, as a class's `constraints` method sees it."""

from dataclasses import dataclass, field, replace
from typing import Any

import cvxpy as cp
import numpy as np

from decomp.arrays import Array
from decomp.bases.spline import Spline
from decomp.data.columns import Column
from decomp.data.samples import Scale
from decomp.errors import ShapeError
from decomp.shapes.relaxation import Power, Relaxation


@dataclass(frozen=True)
class Units:
    """The maps between the user's x and f and the standard ones in which problems are solved."""

    x: Scale = field(default_factory=Scale)
    y: Scale = field(default_factory=Scale)
    column: Column = field(default_factory=lambda: Column("x"))


@dataclass(frozen=True)
class Request:
    """One use of f in a class's constraints: of which derivative, relaxed by what, and where."""

    order: int
    sign: int
    relaxed_by: tuple[Any, ...]
    interval: tuple[float, float]


@dataclass
class Record:
    """What running a class's constraints has shown about it. Positions are in the user's units."""

    requests: list[Request] = field(default_factory=list)
    relaxations: list[tuple[Relaxation, int]] = field(default_factory=list)  # each with its sign
    points: list[float] = field(default_factory=list)  # f is evaluated here
    cuts: list[float] = field(default_factory=list)  # a sub-interval ends here
    bounds: tuple[float, float] = (-np.inf, np.inf)
    cycle: tuple[float | None, float | None] | None = None  # start and period


class Unknown:
    """The cvxpy variables of a spline, in standard units.

    Each derivative that is differenced again is a variable of its own, scaled by its distance from
    the nearer end. Solvers get plain high differences wrong, and call the result optimal.
    """

    def __init__(self, basis: Spline, units: Units) -> None:
        self.basis, self.units = basis, units
        self.c = cp.Variable(len(basis), name="c")
        self.variables = [self.c]
        self.links: list[cp.Constraint] = []
        self.parameters: list[cp.Parameter] = []
        self.record = Record()
        self._levels: list[cp.Expression] = [self.c]

    def derivative(self, m: int) -> cp.Expression:
        if m == 0:
            return self.c
        while len(self._levels) < m:
            j, x = len(self._levels), self.basis.sites
            reach = np.minimum(x[j:] - x[0], x[-1] - x[:-j]) / 10
            if self.units.x.periodic:  # a cycle has no ends
                reach[:] = 0.1
            self.variables.append(cp.Variable(len(reach), name=f"d{j}"))
            level = cp.multiply(reach**-j, self.variables[-1])
            step = cp.diff(self._levels[-1]) - cp.multiply(self.basis.widths(j), level)
            self.links.append(cp.multiply(reach ** (j - 1), step) == 0)
            self._levels.append(level)
        return cp.multiply(1 / self.basis.widths(m), cp.diff(self._levels[m - 1]))


@dataclass(frozen=True, eq=False)
class Function:
    """The f that `Shape.constraints` receives. Everything is in the user's units.

    Dates and durations count days. ``-f`` is the mirrored function.

    Attributes
    ----------
    x : ndarray
        Increasing, distinct points that span the data.
    values : cvxpy.Expression
        f at those points.

    Examples
    --------
    >>> from decomp import Shape, ShapeRegressor
    >>> class Gentle(Shape):
    ...     def constraints(self, f):
    ...         return [f.derivative(1) <= 1, f(0) == 0]
    >>> ShapeRegressor(Gentle()).fit([0, 1, 2], [0, 5, 5]).predict([1, 2]).round(4)
    array([1., 2.])
    """

    unknown: Unknown
    sign: int = 1
    terms: tuple[tuple[cp.Expression, Any], ...] = ()
    interval: tuple[float, float] = (-np.inf, np.inf)

    @property
    def x(self) -> Array:
        sites, scale = self.unknown.basis.sites, self.unknown.units.x
        sites = sites[self._within(sites, sites)]
        x = scale.user(sites)
        # Undo the round trip's last bit, so that a test such as f.x <= 0.3 sees the user's 0.3.
        short = np.round(x, 12 - int(np.log10(abs(scale.origin) + scale.unit)))
        return np.where(scale.standard(short) == sites, short, x)

    @property
    def values(self) -> cp.Expression:
        basis, c = self.unknown.basis, self.unknown.c
        rows = self._within(basis.sites, basis.sites)
        if not rows.any():
            return self._unconstrained()
        picked = (
            c[np.flatnonzero(rows)] if basis.degree == 1 else basis.design(basis.sites[rows]) @ c
        )
        return self._in_units(picked, self.x)

    def derivative(self, m: int) -> cp.Expression:
        """Derivative m of f, as ``len(f.x) - m`` numbers. Bounds on them hold between the x too.

        They are divided differences times m! for a piecewise linear f, and B-spline coefficients
        for a smoother one.
        """
        if not isinstance(m, int | np.integer) or not 0 <= m <= 6:
            raise ShapeError(f"f.derivative(m) takes a whole number from 0 to 6, found {m!r}.")
        self._note(m)
        basis, units = self.unknown.basis, self.unknown.units
        left, right = basis.supports(m)
        if basis.degree == 1:
            rows = self._within(left, right) if m else self._within(basis.sites, basis.sites)
        else:
            low, high = self._standard_interval()
            rows = (right > low + 1e-13) & (left < high - 1e-13)
        if not rows.any():
            return self._unconstrained()
        standard = (
            self.unknown.derivative(m) if m else self.unknown.c + units.y.origin / units.y.unit
        )
        total = self.sign * units.y.unit / units.x.unit**m * standard
        for L, by in self.terms:
            total = total + L * self._derivative_of(by, m)
        return total if rows.all() else total[np.flatnonzero(rows)]

    def __call__(self, x: Any) -> cp.Expression:
        """f at a point, or at several. They may lie outside the data."""
        units = self.unknown.units
        points = np.array([units.column.locate(point) for point in np.atleast_1d(x)])
        self.unknown.record.points.extend(points.tolist())
        values = self._in_units(
            self.unknown.basis.design(units.x.standard(points)) @ self.unknown.c, points
        )
        return values if np.ndim(x) else values[0]

    def __neg__(self) -> "Function":
        return replace(self, sign=-self.sign, terms=tuple((-L, by) for L, by in self.terms))

    def between(self, low: Any, high: Any) -> "Function":
        """f on a sub-interval. None leaves an end open."""
        locate = self.unknown.units.column.locate
        a, b = -np.inf if low is None else locate(low), np.inf if high is None else locate(high)
        if a >= b:
            raise ShapeError(f"between(low, high) needs low < high, found {low!r} and {high!r}.")
        self.unknown.record.cuts.extend(end for end in (a, b) if np.isfinite(end))
        return replace(self, interval=(max(a, self.interval[0]), min(b, self.interval[1])))

    def parameter(self, relaxation: Relaxation) -> cp.Parameter:
        """A new L, which the two-stage solver will set."""
        count = len(self.unknown.parameters)
        self.unknown.record.relaxations.append((relaxation, self.sign))
        self.unknown.parameters.append(cp.Parameter(name=f"L{count + 1}" if count else "L"))
        return self.unknown.parameters[-1]

    def plus(self, L: cp.Expression, by: Any) -> "Function":
        """The function f + L * by(x)."""
        return replace(self, terms=(*self.terms, (L, by)))

    def within(self, low: float, high: float) -> list[cp.Constraint]:
        """Constraints for low <= f <= high, which predictions outside the data will respect too."""
        record, f = self.unknown.record, self.derivative(0)
        if not self.terms and np.isinf(self.interval).all():
            a, b = sorted([self.sign * low, self.sign * high])
            record.bounds = max(a, record.bounds[0]), min(b, record.bounds[1])
        return [f >= low] * (low > -np.inf) + [f <= high] * (high < np.inf)

    def repeating(self, period: float | None, start: Any) -> list[cp.Constraint]:
        """Constraints that join the two ends; x is wrapped into one period before the fit."""
        if self.terms or np.isfinite(self.interval).any():
            raise ShapeError(
                "A periodic class cannot be relaxed or restricted; use A & Periodic()."
            )
        unknown = self.unknown
        cycle = None if start is None else unknown.units.column.locate(start), period
        if unknown.record.cycle not in (None, cycle):
            raise ShapeError("A class can have only one period.")
        unknown.record.cycle = cycle
        levels = map(unknown.derivative, range(unknown.basis.degree))
        return [level[0] == level[-1] for level in levels]

    def _note(self, order: int) -> None:
        relaxed_by = tuple(by for _, by in self.terms)
        self.unknown.record.requests.append(Request(order, self.sign, relaxed_by, self.interval))

    def _standard_interval(self) -> Array:
        scale = self.unknown.units.x
        return (np.array(self.interval) - scale.origin) / scale.unit

    def _within(self, left: Array, right: Array) -> np.ndarray:
        low, high = self._standard_interval()
        return (left >= low - 1e-13) & (right <= high + 1e-13)

    def _unconstrained(self) -> cp.Expression:
        """Stands in where the sub-interval holds no point, since cvxpy has no empty vectors."""
        return cp.Variable(2)

    def _in_units(self, standard: cp.Expression, x: Array) -> cp.Expression:
        self._note(0)
        total = self.sign * self.unknown.units.y.user(standard)
        for L, by in self.terms:
            total = total + L * evaluate_by(by, x)
        return total

    def _derivative_of(self, by: Any, m: int) -> Array:
        basis, scale = self.unknown.basis, self.unknown.units.x
        if isinstance(by, Power) and m >= by.k:
            return np.full(len(basis) - m, float(m == by.k))
        values = basis.coefficients(evaluate_by(by, scale.user(basis.sites)))
        for j in range(1, m + 1):
            values = np.diff(values) / (basis.widths(j) * scale.unit)
        return values


def evaluate_by(by: Any, x: Array) -> Array:
    """A relaxation's function at x, checked."""
    with np.errstate(all="ignore"):
        values = np.asarray(by(x.copy()), dtype=float)
    if values.shape != x.shape or not np.isfinite(values).all():
        raise ShapeError(
            "relax(by=...) needs a NumPy function that gives one finite number for each x from "
            f"{x.min():g} to {x.max():g}."
        )
    return values
