"""The unknown function, as a declaration sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from numbers import Real
from typing import Any, Self

import cvxpy as cp
import numpy as np
from scipy import sparse

from decomp.arrays import Array, Mask
from decomp.bases.lattice import Lattice, Scattered, kron, product, row_products
from decomp.bases.spline import Spline
from decomp.data.tables import Table
from decomp.errors import ShapeError
from decomp.shapes import pairs
from decomp.shapes.constants import Constant, Multiple, read_candidates
from decomp.shapes.relaxation import WHOLE, Relaxation, evaluate_by
from decomp.shapes.unknown import (
    Choice,
    Claim,
    Location,
    Orders,
    Stretch,
    Units,
    Unknown,
    Use,
    derivative_unit,
)

MOST_ORDER = 6
_ROUNDING = 1e-13  # of x in standard units


@dataclass(frozen=True, eq=False)
class Function:
    """The f that `Shape.constraints` and `Shape.penalty` receive, in the user's units.

    Dates and durations count days. ``-f`` is the mirrored function.

    Attributes
    ----------
    x : ndarray
        Increasing, distinct points that span the data; for several columns, an (m, d) array.
    values : cvxpy.Expression
        f at those points.
    columns : list of str
        The columns' names.
    centres : ndarray
        The middle of each cell between the knots.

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
    terms: tuple[tuple[int, Any, Callable[..., Any]], ...] = ()  # each is sign * L * by(x)
    interval: tuple[float, float] = WHOLE
    scope: tuple[Any, ...] = ()
    picks: tuple[tuple[int, Any], ...] = ()  # the choices of unions that have been made
    idle: bool = False  # in a branch that was not chosen

    @property
    def columns(self) -> list[str]:
        return [column.name for column in self.unknown.columns]

    @property
    def x(self) -> Array:
        sites = self.unknown.sites
        if sites.ndim > 1:
            return self.unknown.user(sites)
        sites, (scale,) = sites[self._inside(sites)], self.unknown.scales
        x = scale.user(sites)
        # Undo the round trip's last bit, so that a test such as f.x <= 0.3 sees the user's 0.3.
        short = np.round(x, 12 - int(np.log10(abs(scale.origin) + scale.unit)))
        return np.where(scale.standard(short) == sites, short, x)

    @property
    def centres(self) -> Array:
        middles = [(s.breaks[1:] + s.breaks[:-1]) / 2 for s in self.unknown.splines]
        if isinstance(self.unknown.basis, Spline):
            return self.unknown.user(middles[0][self._inside(middles[0])])
        return self.unknown.user(self.unknown.units.clamped(product(middles)))  # type: ignore[union-attr]

    @property
    def values(self) -> cp.Expression:
        basis, sites = self.unknown.basis, self.unknown.sites
        rows = self._inside(sites) if sites.ndim == 1 else np.ones(len(sites), bool)
        if not rows.any():
            return _unconstrained()
        if isinstance(basis, Scattered) or basis.degree == 1:
            return self._values(_taken(self.unknown.c, rows), self.x, "values")
        return self._values(basis.design(sites[rows]) @ self.unknown.c, self.x, "values")

    def __call__(self, x: Any) -> cp.Expression:
        """f at a point, or at several. With one column they may lie outside the data."""
        points, u, single = self._located(x)
        design = row_products([s.design(at) for s, at in self._by_column(u)])
        values = self._values(design @ self.unknown.c, points, "call")
        return values[0] if single else values

    def derivative(self, m: int, at: Any = None) -> cp.Expression:
        """Derivative m of f, as ``len(f.x) - m`` numbers. Bounds on them hold between the x too.

        They are divided differences times m! for a piecewise linear f, and B-spline coefficients
        for a smoother one. With `at`, it is the derivative at those points instead, so that
        ``f.derivative(m, at=f.x)`` lines up with ``f.x`` and ``f.values``.
        """
        orders = self._one_column(m, "derivative(m)")
        return self._coefficients(orders, "derivative") if at is None else self._at(orders, at)

    def partial(self, *columns: str | int, at: Any = None) -> cp.Expression:
        """The derivative by each of the columns in turn, or that at the points `at`.

        ``partial(0)`` is the slope in column 0, ``partial(0, 1)`` the cross derivative, and
        ``partial("age", "age")`` the curvature in age. All line up with each other, and a convex
        constraint on slopes and cross derivatives holds everywhere.
        """
        unknown = self.unknown
        positions = [Table(unknown.columns, ()).position(column) for column in columns]
        orders = tuple(positions.count(j) for j in range(len(unknown.columns)))
        if at is not None:
            return self._at(orders, at)
        if not positions:
            return self.values
        if isinstance(unknown.basis, Spline) or not unknown.aligned or self._lacks(orders):
            return self._coefficients(orders, "derivative")
        return self._aligned(orders)

    def norm(self, m: int = 0, p: float = 2) -> cp.Expression:
        """The L^p norm of derivative m over the range of x. p is from 1 to ``np.inf``."""
        orders, p = self._one_column(m, "norm(m, p)"), np.inf if p == "inf" else p
        if not isinstance(p, Real) or not p >= 1:
            raise ShapeError(f"f.norm(m, p) takes a p from 1 to np.inf, found {p!r}.")
        if p == np.inf:
            return cp.norm_inf(self._coefficients(orders, "derivative"))
        if p == 1 and m:
            return self.variation(m - 1)
        values, weights = self._quadrature(orders, "norm", p)
        return cp.norm(cp.multiply(weights ** (1 / p), values), p)

    def variation(self, m: int = 0) -> cp.Expression:
        """The total variation of derivative m over the range of x: all its rises and falls."""
        c = self._coefficients(self._one_column(m, "variation(m)"), "variation")
        return cp.norm1(cp.diff(c)) if c.size > 1 else cp.Constant(0.0)

    def integral(self) -> cp.Expression:
        """The integral of f over the range of x, or over the box that several columns span."""
        values, weights = self._quadrature((0,) * len(self.columns), "integral")
        return weights @ values

    def roughness(
        self,
        order: int | None,
        jumps: bool = False,
        ranked: bool = False,
        adaptive: bool = False,
        kinks: bool = False,
    ) -> cp.Expression:
        """The mean over the range of x of the squared derivative of an order, summed over columns.

        None leaves the order to the data. That, and the options of `Smooth`, apply when the whole
        penalty is a tuned constant times this; otherwise the order is 2, and there are no options.
        """
        m, d = _read_order(2 if order is None else order, "roughness(order)"), len(self.columns)
        volume, total = np.prod([scale.unit for scale in self.unknown.scales]), cp.Constant(0.0)
        for orders in map(tuple, (m * np.eye(d, dtype=int)).tolist()):
            options = order, jumps, ranked, adaptive, kinks
            values, weights = self._quadrature(orders, "roughness", options=options)
            total = total + cp.sum_squares(cp.multiply(np.sqrt(weights / volume), values))
        return total

    def tuned(self, name: str, given: Any = None, signed: bool = False) -> cp.Parameter:
        """A constant for stage two to choose. Within one class, a name is one constant.

        `given` is None to search it, a number to fix it, or a list of candidates. The search is
        over values from 0 up, unless `signed`.
        """
        if not isinstance(name, str):
            raise ShapeError(
                f"f.tuned takes a name first, as in f.tuned('budget'), found {name!r}."
            )
        unknown, given = self.unknown, read_candidates(given, name)
        constant = Constant(name, (given,) if isinstance(given, float) else given, bool(signed))
        if (key := (self.scope, constant)) not in unknown.named:
            nonneg = not signed and min(constant.given or [0.0]) >= 0
            unknown.named[key] = cp.Parameter(name=name, nonneg=nonneg)
            unknown.parameters.append(unknown.named[key])
            unknown.record.constants.append(constant)
        return unknown.named[key]

    def apart(self, key: Any = None) -> Self:
        """The same f, with names for constants that are its own. Equal keys share them."""
        return replace(self, scope=(*self.scope, object() if key is None else key))

    def choice(self, count: int) -> int:
        """Which of `count` branches of a union is being declared. The fit is the best in any."""
        return self._chosen(count, 0)

    def location(self) -> Any:
        """The x that picks the branch of a union over an unknown location."""
        self._one_column(0, "location()")
        return self._chosen(0, Location(np.median(self.unknown.user(self.unknown.sites))))

    def _chosen(self, count: int, meanwhile: Any) -> Any:
        record, picks = self.unknown.record, dict(self.picks)
        place, record.asked = record.asked, record.asked + 1
        if place not in picks and not self.idle:
            record.choices.append(Choice(place, count))
        return picks.get(place, meanwhile)

    def __neg__(self) -> Self:
        terms = tuple((-sign, L, by) for sign, L, by in self.terms)
        return replace(self, sign=-self.sign, terms=terms)

    def plus(self, L: Any, by: Callable[..., Any]) -> Self:
        """The function f + L * by(x). If L is tuned, the fit has this as its decomposition."""
        j, known = self.unknown.index(L), self.unknown.record.relaxations
        if j is not None and all(relaxation.constant != j for relaxation in known):
            known.append(Relaxation(j, by, self.sign, self.interval))
        return replace(self, terms=(*self.terms, (1, L, by)))

    def between(self, low: Any, high: Any) -> Self:
        """f on a sub-interval. None leaves an end open."""
        if not isinstance(self.unknown.basis, Spline):
            raise ShapeError("between() is for one column. In a joint class, select rows by f.x.")
        a = -np.inf if low is None else self._end(low, "high")
        b = np.inf if high is None else self._end(high, "low")
        if a >= b and not any(isinstance(end, Stretch | Location) for end in (low, high)):
            raise ShapeError(f"between(low, high) needs low < high, found {low!r} and {high!r}.")
        self.unknown.record.cuts.extend(end for end in (a, b) if np.isfinite(end))
        return replace(self, interval=(max(a, self.interval[0]), min(b, self.interval[1])))

    def within(self, low: float, high: float) -> list[cp.Constraint]:
        """Constraints for low <= f <= high, which predictions outside the data will respect too."""
        f = self._coefficients((0,) * len(self.columns), "within")
        return [f >= low, f <= high]

    def repeating(self, period: float | None, start: Any) -> list[cp.Constraint]:
        """Constraints that join the two ends; x is wrapped into one period before the fit."""
        unknown = self.unknown
        self._one_column(0, "repeating")
        if self.terms or self.interval != WHOLE:
            raise ShapeError(
                "A periodic class cannot be relaxed or restricted; use A & Periodic()."
            )
        cycle = None if start is None else unknown.columns[0].locate(start), period
        if unknown.record.cycle not in (None, cycle):
            raise ShapeError("A class can have only one period.")
        unknown.record.cycle = cycle
        levels = (unknown.derivative((m,)) for m in range(unknown.splines[0].degree))
        return [level[0] == level[-1] for level in levels]

    def monotone(self, signs: Sequence[float]) -> list[cp.Constraint]:
        """Constraints for f to rise (1) or fall (-1) in each column, on any basis."""
        unknown = self.unknown
        if unknown.tracing:
            return self._claimed(Claim(signs=tuple(self.sign * np.asarray(signs))))
        if not isinstance(unknown.basis, Scattered):
            slopes = (self._coefficients(row, "derivative") for row in _orders(len(signs), 1))
            return [sign * slope >= 0 for sign, slope in zip(signs, slopes, strict=True)]
        if unknown.planes:  # values may be convex, and monotone, with no one function that is both
            return [self.sign * sign * unknown.slopes[:, j] >= 0 for j, sign in enumerate(signs)]
        return pairs.ordered(self.values, unknown.sites * np.asarray(signs))

    def convex(self) -> list[cp.Constraint]:
        """Constraints for f to be convex in all its columns together, on any basis."""
        unknown, d = self.unknown, len(self.columns)
        if unknown.tracing:
            return self._claimed(Claim(bend=self.sign))
        if d == 1 and not isinstance(unknown.basis, Scattered):
            return [self.derivative(2) >= 0]
        if isinstance(unknown.basis, Lattice) and unknown.basis.degree > 1:
            # In standard units, so that the entries are of one size.
            hessian = [self._aligned(m) / derivative_unit(unknown.units, m) for m in _orders(d, 2)]
            return pairs.semidefinite(hessian, d)
        slopes = self.sign * unknown.slopes if unknown.planes else cp.Variable(unknown.slopes.shape)
        return pairs.supported(self.values, unknown.units.y.unit * slopes, unknown.sites)

    def lipschitz(self, L: Any) -> list[cp.Constraint]:
        """Constraints for f to change by at most L per unit of Euclidean distance, on any basis."""
        unknown, d = self.unknown, len(self.columns)
        if d == 1 and not isinstance(unknown.basis, Scattered):
            return [cp.abs(self.derivative(1)) <= L]
        if unknown.tracing and (isinstance(L, Real) or unknown.index(L) is not None):
            limit = Multiple(float(L)) if isinstance(L, Real) else Multiple(1.0, unknown.index(L))
            return self._claimed(Claim(lipschitz=limit))
        if isinstance(unknown.basis, Scattered):
            return pairs.close(self.values, L, self.x)
        return [cp.norm(cp.vstack([self._aligned(row) for row in _orders(d, 1)]), 2, axis=0) <= L]

    def _aligned(self, orders: Orders) -> cp.Expression:
        points = kron([spline.control_points(m) for spline, m in self._by_column(orders)])
        return points @ self._coefficients(orders, "derivative")

    def _claimed(self, claim: Claim) -> list[cp.Constraint]:
        """A trace needs only the meaning of constraints that could number millions."""
        terms = tuple((self.unknown.index(L), sign * self.sign) for sign, L, _ in self.terms)
        return [self.unknown.record.tag(cp.Constant(0.0) <= 0, replace(claim, terms=terms))]

    def _one_column(self, m: int, call: str) -> Orders:
        if len(self.columns) > 1:
            raise ShapeError(
                f"f.{call} is for one column, but this class spans all columns: {self.columns}. "
                "Use f.partial, or give the class one column with .on(...)."
            )
        return (_read_order(m, call),)

    def _by_column(self, entries: Any) -> Any:
        return zip(self.unknown.splines, entries, strict=True)

    def _lacks(self, orders: Orders) -> bool:
        """Whether the basis is too small to have this derivative."""
        return any(orders) and any(m >= len(spline) for spline, m in self._by_column(orders))

    def _whole(self, orders: Orders, method: str, options: tuple[Any, ...] = ()) -> cp.Expression:
        """All the coefficients of a derivative."""
        unknown = self.unknown
        total = self.sign * derivative_unit(unknown.units, orders) * unknown.derivative(orders)
        unknown.record.tag(total, Use(orders, method, self.interval, bool(self.terms), options))
        if not any(orders):
            total = total + self.sign * unknown.units.y.origin
        for sign, L, by in self.terms:
            total = total + L * (sign * unknown.derivative_of(by, orders))
        return total

    def _coefficients(self, orders: Orders, method: str) -> cp.Expression:
        """Those that speak for the interval."""
        if self._lacks(orders):
            return _unconstrained()
        total = self._whole(orders, method)
        if self.interval == WHOLE:
            return total
        rows = self.unknown.splines[0].rows(orders[0], *self._standard_interval())
        return _taken(total, rows) if rows.any() else _unconstrained()

    def _at(self, orders: Orders, at: Any) -> cp.Expression:
        if not any(orders):
            return self(at)
        if self._lacks(orders):
            return _unconstrained()
        _, u, single = self._located(at)
        factors = [s.design(x, m) for (s, m), x in zip(self._by_column(orders), u, strict=True)]
        values = row_products(factors) @ self._whole(orders, "at")
        return values[0] if single else values

    def _quadrature(
        self, orders: Orders, method: str, p: float = 2, options: tuple[Any, ...] = ()
    ) -> tuple[cp.Expression, Array]:
        """A derivative at the nodes of a rule for integrating its power p, and their weights."""
        rules, weights = [], np.ones(1)
        if self._lacks(orders):
            return cp.Constant(np.zeros(1)), weights
        for (spline, m), scale in zip(self._by_column(orders), self.unknown.scales, strict=True):
            rule, widths = spline.quadrature(m, p, *self._standard_interval())
            rules.append(rule)
            weights = np.kron(weights, widths * scale.unit)
        if not len(weights):
            return cp.Constant(np.zeros(1)), np.ones(1)
        return kron(rules) @ self._whole(orders, method, options), weights

    def _values(self, standard: cp.Expression, x: Array, method: str) -> cp.Expression:
        y, use = self.unknown.units.y, Use((0,) * len(self.columns), method, self.interval)
        total = self.sign * y.unit * standard
        self.unknown.record.tag(total, replace(use, relaxed=bool(self.terms)))
        total = total + self.sign * y.origin
        for sign, L, by in self.terms:
            total = total + L * (sign * evaluate_by(by, x))
        return total

    def _located(self, x: Any) -> tuple[Array, Array, bool]:
        """Points as numbers, their columns (rows) in standard units, and whether there is one."""
        unknown, units = self.unknown, self.unknown.units
        # Such as f.x, in which dates are numbers already.
        held = isinstance(x, Location) or (isinstance(x, np.ndarray) and x.dtype == float)
        if isinstance(units, Units):
            points = np.atleast_1d(x)
            if not (held and np.isfinite(points).all()):
                points = np.array([units.column.locate(point) for point in points])
            if not any(np.array_equal(points, own) for own in (self.x, self.centres)):
                unknown.record.points.extend(points.tolist())
            return points, units.x.standard(points)[None], not np.ndim(x)
        if np.ndim(x) not in (1, 2) or np.shape(x)[-1] != len(self.columns):
            raise ShapeError(f"f(point) takes a value for each of {self.columns}, found {x!r}.")
        rows: Any = [x] if np.ndim(x) == 1 else np.asarray(x)
        if not held:
            rows = [[c.locate(at) for c, at in zip(unknown.columns, r, strict=True)] for r in rows]
        points = np.array(rows)
        u = units.standard(points)
        if (outside := (np.abs(units.clamped(u) - u) > 1e3 * _ROUNDING).any(axis=1)).any():
            point = points[outside][0].tolist()
            raise ShapeError(f"f({point}) lies outside the range of the data; move it inside.")
        return points, u.T, np.ndim(x) == 1

    def _end(self, at: Any, side: str) -> float:
        if isinstance(at, Stretch | Location):
            return float(getattr(at, side, at))  # type: ignore[arg-type]
        return self.unknown.columns[0].locate(at)

    def _standard_interval(self) -> Array:
        scale = self.unknown.scales[0]
        return (np.array(self.interval) - scale.origin) / scale.unit

    def _inside(self, u: Array) -> Mask:
        low, high = self._standard_interval()
        return (u >= low - _ROUNDING) & (u <= high + _ROUNDING)


class JointFunction(Function):
    """The `Function` that a class of several columns receives.

    For a declared class, f is multilinear between the nodes of a lattice that spans the data.
    ``f.x`` holds the nodes as rows.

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


def function_of(unknown: Unknown) -> Function:
    return (Function if isinstance(unknown.basis, Spline) else JointFunction)(unknown)


def _read_order(m: Any, call: str) -> int:
    if not isinstance(m, int | np.integer) or not 0 <= m <= MOST_ORDER:
        raise ShapeError(f"f.{call} takes a whole number from 0 to {MOST_ORDER}, found {m!r}.")
    return int(m)


def _orders(d: int, total: int) -> list[Orders]:
    """Every derivative of a total order in d columns."""
    return [
        tuple(columns.count(j) for j in range(d))
        for columns in combinations_with_replacement(range(d), total)
    ]


def _taken(vector: cp.Expression, rows: Mask) -> cp.Expression:
    return vector if rows.all() else sparse.eye_array(len(rows), format="csr")[rows] @ vector


def _unconstrained() -> cp.Expression:
    """Stands in where there is no point to constrain, since cvxpy has no empty vectors."""
    return cp.Variable(2, name="nothing")
