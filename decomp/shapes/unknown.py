"""The cvxpy variables behind a `Function`, and the record of what a declaration asks of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from decomp.arrays import Array
from decomp.bases.lattice import Lattice, Scattered, kron
from decomp.bases.spline import Spline
from decomp.data.columns import Column
from decomp.data.points import Frame
from decomp.data.samples import Scale
from decomp.errors import DataError
from decomp.shapes.constants import Constant, Multiple
from decomp.shapes.relaxation import WHOLE, Relaxation, constant_derivative, evaluate_by

Basis = Spline | Lattice | Scattered
Orders = tuple[int, ...]  # of a derivative, by each column


@dataclass(frozen=True)
class Units:
    """The maps between the user's x and f and the standard ones in which problems are solved."""

    x: Scale = field(default_factory=Scale)
    y: Scale = field(default_factory=Scale)
    column: Column = field(default_factory=lambda: Column("x"))


def scales_of(units: Units | Frame) -> list[Scale]:
    """The scale of each column."""
    return [units.x] if isinstance(units, Units) else list(map(Scale, units.origin, units.unit))


def derivative_unit(units: Units | Frame, orders: Orders) -> float:
    """What a derivative of 1 in standard units is in the user's."""
    x_units = [scale.unit**m for scale, m in zip(scales_of(units), orders, strict=True)]
    return float(units.y.unit / np.prod(x_units))


@dataclass(frozen=True)
class Use:
    """One use of a derivative of f: by which method of `Function`, where, and whether relaxed."""

    orders: Orders
    method: str
    interval: tuple[float, float] = WHOLE
    relaxed: bool = False
    options: tuple[Any, ...] = ()

    @property
    def order(self) -> int:
        return max(self.orders)


@dataclass(frozen=True)
class Claim:
    """That f, plus its `terms`, is convex (`bend` 1) or concave, monotone, or Lipschitz."""

    bend: int = 0
    signs: tuple[float, ...] = ()
    terms: tuple[tuple[int | None, int], ...] = ()  # each constant, and its sign
    lipschitz: Multiple | None = None


@dataclass(frozen=True)
class Choice:
    """What picks a branch of a union: one of `count` options, or with none, a location."""

    place: int
    count: int = 0


class Location(float):
    """A value of x as the library holds it, so that for dates it counts days."""


@dataclass(frozen=True)
class Stretch:
    """Some location from `low` to `high`. An interval that it ends is as short as it can be."""

    low: float
    high: float


@dataclass
class Record:
    """What running a declaration has shown. Positions are in the user's units."""

    constants: list[Constant] = field(default_factory=list)
    relaxations: list[Relaxation] = field(default_factory=list)
    points: list[float] = field(default_factory=list)  # f is evaluated here
    cuts: list[float] = field(default_factory=list)  # a sub-interval ends here
    cycle: tuple[float | None, float | None] | None = None  # start and period
    knots: list[Any] = field(default_factory=list)  # that its parts ask of a lattice
    choices: list[Choice] = field(default_factory=list)  # that matter, and are still to be made
    asked: int = 0  # how many choices there have been in all
    # Keyed by id, since == on expressions makes a constraint. Each is held, so that no id recurs.
    tags: dict[int, tuple[Any, Use | Claim]] = field(default_factory=dict)

    def tag(self, node: Any, meaning: Use | Claim) -> Any:
        self.tags[id(node)] = node, meaning
        return node

    def uses(self, tree: Any) -> list[Use]:
        """The uses of f within a constraint or an expression."""
        found = (self.tags[id(node)][1] for node in nodes(tree) if id(node) in self.tags)
        return list(dict.fromkeys(use for use in found if isinstance(use, Use)))

    def claim(self, constraint: cp.Constraint) -> Claim | None:
        meaning = self.tags.get(id(constraint), (None, None))[1]
        return meaning if isinstance(meaning, Claim) else None


def nodes(tree: Any) -> Iterator[Any]:
    waiting, seen = [tree], set()
    while waiting:
        if id(node := waiting.pop()) not in seen:
            seen.add(id(node))
            yield node
            waiting += node.args


@dataclass(eq=False)
class Unknown:
    """The coefficients of f on a basis, in standard units.

    If `lifted`, each derivative of a spline that is differenced again is a variable of its own,
    scaled by its distance from the nearer end. Interior-point solvers get plain high differences
    wrong, and call the result optimal. If `budgeted`, the declaration limits the derivatives' size,
    so the highest is a variable too, and all are scaled evenly. If `aligned`, all partial
    derivatives have the same rows. With `planes`, scattered values come with supporting planes.
    """

    basis: Basis
    units: Units | Frame
    lifted: bool = True
    budgeted: bool = False
    aligned: bool = True
    planes: bool = False
    tracing: bool = False

    def __post_init__(self) -> None:
        self.c = cp.Variable(self.basis.size, name="c")
        self.variables = [self.c]
        self.links: list[cp.Constraint] = []
        self.parameters: list[cp.Parameter] = []
        self.named: dict[Any, cp.Parameter] = {}
        self.record = Record()
        self.scales = scales_of(self.units)
        self.columns = (self.units.column,) if isinstance(self.units, Units) else self.units.columns
        self.slopes = cp.Variable((self.basis.size, len(self.scales)), name="slopes")
        self._levels: list[cp.Expression] = [self.c]
        self._sizes = [np.ones(self.basis.size)]  # of each level, per unit of its variable

    @property
    def splines(self) -> tuple[Spline, ...]:
        if isinstance(self.basis, Scattered):
            raise DataError(
                f"The class needs a lattice, which can have at most a few columns, found "
                f"{len(self.scales)}. Use fewer columns, or an additive model."
            )
        return (self.basis,) if isinstance(self.basis, Spline) else self.basis.splines

    @property
    def sites(self) -> Array:
        """The point that each coefficient stands for."""
        return self.basis.sites if isinstance(self.basis, Spline) else self.basis.nodes

    def user(self, u: Array) -> Array:
        return self.units.x.user(u) if isinstance(self.units, Units) else self.units.user(u)

    def index(self, L: Any) -> int | None:
        """Which tuned constant L is, if it is one."""
        return next((j for j, parameter in enumerate(self.parameters) if parameter is L), None)

    def differences(self, orders: Orders) -> sparse.csr_array:
        """The matrix from the coefficients of f to those of a derivative."""
        if not any(orders):
            return sparse.eye_array(self.basis.size, format="csr")
        return kron([s.differences(m) for s, m in zip(self.splines, orders, strict=True)])

    def derivative(self, orders: Orders) -> cp.Expression:
        """The coefficients of a derivative."""
        if not any(orders):
            return self.c
        if not (self.lifted and isinstance(self.basis, Spline)):
            return self.differences(orders) @ self.c
        (m,), x = orders, self.basis.sites
        while (j := len(self._levels)) < m + self.budgeted:
            reach = np.minimum(x[j:] - x[0], x[-1] - x[:-j]) / 10
            if self.budgeted or self.scales[0].periodic:  # a cycle has no ends
                reach[:] = 0.1
            self.variables.append(cp.Variable(len(reach), name=f"d{j}"))
            self._sizes.append(reach**-j)
            level = cp.multiply(self._sizes[-1], self.variables[-1])
            step = cp.diff(self._levels[-1]) - cp.multiply(self.basis.widths(j), level)
            self.links.append(cp.multiply(reach ** (j - 1), step) == 0)
            self._levels.append(level)
        if self.budgeted:
            return self._levels[m]
        return cp.multiply(1 / self.basis.widths(m), cp.diff(self._levels[m - 1]))

    def assign(self, c: Array) -> None:
        """Give every variable the value that it has for these coefficients."""
        for j, (variable, size) in enumerate(zip(self.variables, self._sizes, strict=True)):
            c = np.diff(c) / self.splines[0].widths(j) if j else c
            variable.save_value(c / size)

    def coefficients(self, values: Sequence[Array]) -> Array:
        """Those of f, from a solver's values of the `variables`.

        A budget was met by the highest derivative, so f is its integral: differences of the
        solver's own coefficients would magnify their errors.
        """
        if not self.budgeted:
            return values[0]
        c = values[-1] * self._sizes[-1]
        for j in range(len(values) - 1, 0, -1):
            c = np.append(0.0, np.cumsum(c * self.splines[0].widths(j)))
            c += np.mean(values[j - 1] * self._sizes[j - 1] - c)
        return c

    def derivative_of(self, by: Callable[..., Any], orders: Orders) -> Array:
        """The coefficients of a derivative of a known function, in the user's units."""
        x = self.user(self.sites)
        m = orders[0] if x.ndim == 1 else 0
        if m and (constant := constant_derivative(by, m, x)) is not None:
            return np.full(len(x) - m, constant)
        if m > 1 and m == self.splines[0].degree:
            # An interpolant's top derivative rings on uneven knots, so each cell gets its own.
            (scale,), ends = self.scales, self.splines[0].breaks
            step = (
                np.maximum(np.diff(ends), np.finfo(float).eps ** (1 / (m + 2)) * np.ptp(ends)) / m
            )
            start = np.minimum(ends[:-1], ends[-1] - m * step)
            values = [evaluate_by(by, scale.user(start + j * step)) for j in range(m + 1)]
            return np.diff(values, m, axis=0)[0] / (step * scale.unit) ** m
        c = self.basis.coefficients(evaluate_by(by, x))
        return (
            self.differences(orders) @ c * derivative_unit(self.units, orders) / self.units.y.unit
        )
