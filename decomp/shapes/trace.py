"""Learning all that the library needs of a shape by running its declaration on a few points."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.bases.ends import steady_terms
from decomp.bases.knots import separated, subdivided, thinned, with_corners
from decomp.bases.lattice import Lattice, Scattered
from decomp.bases.spline import Spline
from decomp.data.points import Frame
from decomp.data.samples import Scale
from decomp.errors import ShapeError
from decomp.shapes.base import CVXPY_LOCK, Picked, Shape, is_built_in
from decomp.shapes.bounds import DerivativeBound, affine_sides, kernel_of, recognise
from decomp.shapes.constants import Constant
from decomp.shapes.declaration import Declaration
from decomp.shapes.forms import Form, form_of, lipschitz_claim
from decomp.shapes.level import Level, level_of
from decomp.shapes.penalties import Roughness, Variation, roughness_of, variation_of
from decomp.shapes.relaxation import WHOLE, Relaxation
from decomp.shapes.scales import measured, relaxation_unit
from decomp.shapes.unknown import (
    Basis,
    Choice,
    Claim,
    Location,
    Units,
    Unknown,
    Use,
    derivative_unit,
)

SMOOTH_CELLS = 1000  # of a basis of degree 2 or more
_MOST_PAIRED = 2_200  # knots, which make five million constraints
MOST_NODES = 2_500  # of a lattice
# Uneven, so that a bound on differences is not mistaken for one on slopes.
_UNEVEN = np.sort(np.append(np.arange(14) * (np.sqrt(5) - 1) / 2 % 1, 1.0))


@dataclass(frozen=True, eq=False)
class Trace:
    """What a shape declares. Positions and bounds are in the user's units.

    L has an entry for each of the `constants`. `recognised` holds the bounds on values and
    derivatives among the constraints; apart from a `variation`, `only_bounds` says that there is
    nothing else, and `linear` that the rest is linear. `bends` has
    1 for a floor on f'' other than 0, -1 for a ceiling, and 0 for any other use of its size. `form`
    says how a joint fit extends from scattered points, and is also the `kernel` if it is the whole
    class. With `arcs`, values at the knots are joined afterwards by parabolas.
    """

    shape: Shape
    constants: tuple[Constant, ...] = ()
    relaxations: tuple[Relaxation, ...] = ()
    uses: tuple[Use, ...] = ()
    claims: tuple[Claim, ...] = ()
    recognised: tuple[DerivativeBound, ...] = ()
    only_bounds: bool = False
    linear: bool = False
    budgeted: bool = False
    paired: bool = False  # its constraints number about the square of the knots
    constrained: bool = False
    penalised: bool = False
    aligned: bool = False
    bends: frozenset[int] = frozenset()
    bounds: tuple[float, float] = WHOLE
    cycle: tuple[float | None, float | None] | None = None
    points: tuple[float, ...] = ()
    points_move: bool = False  # f is also evaluated at points that depend on f.x
    cuts: tuple[float, ...] = ()
    knots: tuple[Any, ...] = ()
    kernel: Any = None
    form: Form | None = None
    arcs: bool = False
    level: Level | None = None
    roughness: Roughness | None = None
    variation: Variation | None = None
    choices: tuple[Choice, ...] = ()  # of a union, in which case the rest holds for every branch

    @property
    def ordinal(self) -> bool:
        """Whether the constraints, if there are any, depend on the order of x alone."""
        signs = all(b.k < 2 and not (b.k and (b.offset or b.relaxed)) for b in self.recognised)
        return not self.constrained or (self.only_bounds and signs and not self.variation)

    @property
    def fixes_level(self) -> bool:
        return self.level is not None

    @property
    def derivative_bounds(self) -> tuple[DerivativeBound, ...]:
        """Every bound on a derivative that holds over the whole range, each with one side."""
        return tuple(b for b in self.recognised if b.k and b.interval == WHOLE)

    @cached_property
    def order(self) -> int:
        return max([1, *(use.order + (use.method == "variation") for use in self.uses)])

    @cached_property
    def degree(self) -> int:
        """The lowest at which constraints on the coefficients hold between the knots too."""
        order = max([1, *(use.order for use in self.uses)])
        return 1 if order == 2 and (self.arcs or not self.bends) else order

    def basis(
        self, x: Array, units: Units, most: float, cells: int = SMOOTH_CELLS, corners: bool = True
    ) -> Spline:
        """The basis for distinct sorted x.

        Up to order 2 it has a knot at each x, or at `most` of them. Otherwise it has about `cells`,
        as it does if the `corners` that a one-sided bound on f'' allows may be rounded.
        """
        kinked = corners and self.degree == 2 and self.bends in ({1}, {-1}) and not self.points_move
        smooth, most = (
            self.degree > 1 and not kinked,
            min(most, _MOST_PAIRED if self.paired else most),
        )
        breaks = thinned(x, int(min(cells, most) if smooth else min(most / self.degree, len(x))))
        if smooth and self.budgeted and self.aligned:
            # It may weigh f.derivative by widths from f.x, which is right where knots are even.
            breaks = thinned(breaks, max(cells // 40, 4))
        if self.cycle:
            breaks = np.union1d(breaks, [0.0, 1.0])
        points, inner = np.array(self.points), np.array(self.cuts)
        if self.points_move and len(breaks) > self.order:
            # Knots at the images of the knots, or the constraints would outnumber the coefficients.
            points = np.array(_run(self.shape, Spline(breaks, 1), units).unknown.record.points)
            if smooth:  # even knots are their own mirror image
                ends = np.append(breaks, units.x.standard(points))
                breaks = np.linspace(ends.min(), ends.max(), cells // 2 * 2 + 1)
                points = np.array(self.points)
        if marked := len(points) + len(inner):
            breaks, inner = np.union1d(breaks, units.x.standard(points)), units.x.standard(inner)
            breaks = np.union1d(breaks, inner[(inner > breaks[0]) & (inner < breaks[-1])])
        if self.order > 1 or marked:
            breaks = separated(breaks, 10.0 ** min(2 * self.order - 16, -10))
        if len(breaks) == 1:
            breaks = np.append(breaks, breaks[0] + 1.0)
        if self.degree > 1:
            breaks = with_corners(subdivided(breaks, 64)) if kinked else subdivided(breaks, cells)
        elif len(breaks) <= self.order:
            breaks = subdivided(breaks, 4)
        return Spline(breaks, self.degree)

    def continued(self, curve: Curve, extrapolate: str) -> Curve:
        """The curve with its tails: constant, linear, or those that keep the declared shape."""
        if extrapolate == "linear":
            degrees = [1, 1]
        elif extrapolate == "auto" and self.order > 1:
            degrees = [self._tail_degree(curve, side) for side in (-1, 1)]
        else:
            return curve
        whole = curve.continued(*degrees)
        for row, side, degree in zip((0, -1), (-1, 1), degrees, strict=True):
            whole.pieces[row, 1 : degree + 1] = steady_terms(curve, side, min(degree, curve.degree))
        return whole

    def _tail_degree(self, curve: Curve, side: int) -> int:
        reaching = (use for use in self.uses if np.isinf(use.interval[side > 0]))
        orders = {u.order for u in reaching if u.method == "derivative" and not u.relaxed} - {0}
        terms, rise = curve.end_terms(side), curve.end_terms(1) - curve.end_terms(-1)
        rise[0] = curve.pieces[-1, 0] - curve.pieces[0, 0]
        for degree in range(min(max(orders, default=1) - 1, curve.degree), 0, -1):
            # Far out, the leading term decides the sign of each lower derivative.
            lower = (m for m in orders if m <= degree)
            if all(terms[degree] * side ** (degree - m) * rise[m - 1] >= 0 for m in lower):
                return degree
        return 0

    def L_units(self, x: Array, units: Units | Frame) -> Array:
        """For each constant, the value in the user's units that counts as 1 in standard units."""
        return self.scales(x, units)[0]

    def scales(self, x: Array, units: Units | Frame) -> Array:
        """The unit (row 0) and the origin (row 1) of each constant. Weights suit squared error."""
        known = {b.constant: b for b in self.recognised if b.k}
        relaxed = {relaxation.constant: relaxation for relaxation in self.relaxations}
        limits = {c.lipschitz.constant: c.lipschitz for c in self.claims if c.lipschitz}
        scales, declared = np.zeros((2, len(self.constants))), None
        if self.choices and self.constants:  # each from a branch that uses it
            each = np.array([branch.scales(x, units) for branch in _some_branches(self, x, units)])
            return each[(each[:, 0] != 1).argmax(axis=0), :, np.arange(len(self.constants))].T
        for j in range(len(self.constants)):
            if j in known:
                scales[0, j] = derivative_unit(units, known[j].orders) / abs(known[j].factor)
            elif isinstance(units, Frame) and j in limits:
                scales[0, j] = units.y.unit / float(np.linalg.norm(units.unit)) / limits[j].factor
            elif j in relaxed:
                scales[0, j] = relaxation_unit(relaxed[j], self.order, x, units)
            elif self.roughness and self.roughness.constant == j and isinstance(units, Units):
                k = 2 if self.roughness.order is None else self.roughness.order
                scales[0, j] = (units.x.unit / (2 * np.pi)) ** (2 * k) / self.roughness.factor
            else:
                with CVXPY_LOCK:
                    declared = declared or _run(
                        self.shape, _trial_basis(x, self.cuts, units), units
                    )
                    scales[:, j] = measured(declared, j)
        return scales


_BUILT_IN: dict[Shape, Trace] = {}


def trace(shape: Shape, x: Array, units: Units | Frame) -> Trace:
    """Trace a shape on x in standard units, in any order: one column, or (n, d) with a `Frame`."""
    if not isinstance(shape, Shape):
        hint = (
            f"; write {shape.__name__}(...)"
            if isinstance(shape, type)
            else "; give a class, such as C(1) or F(2)"
        )
        raise ShapeError(f"Expected a shape, found {shape!r}{hint}.")
    keep = isinstance(units, Units) and is_built_in(shape)
    if keep and shape in _BUILT_IN:
        return _BUILT_IN[shape]
    found = trace_branch(shape, x, units)
    if found.choices:
        return _common(found, list(_some_branches(found, x, units)))
    if keep and not (found.cuts or found.points or found.cycle):
        if len(_BUILT_IN) > 256:
            _BUILT_IN.clear()
        _BUILT_IN[shape] = found
    return found


def trace_branch(shape: Shape, x: Array, units: Units | Frame) -> Trace:
    """The trace with the first option for any choice that is still to be made."""
    units = replace(units, y=Scale(0.0, units.y.unit))  # so that f = 0 is exactly c = 0
    with CVXPY_LOCK, np.errstate(all="ignore"):
        declared = _run(shape, _trial_basis(x, (), units), units)
        first = declared.unknown.record
        if first.cuts or first.points:
            # Again, with points in every sub-interval. Fixed points are those that both runs name.
            declared = _run(shape, _trial_basis(x, first.cuts, units, again=True), units)
        found = _read(shape, declared)
    fixed = tuple(sorted(set(first.points) & set(found.points)))
    return replace(found, points=fixed, points_move=len(fixed) < len(set(found.points)))


def _some_branches(found: Trace, x: Array, units: Units | Frame) -> Iterator[Trace]:
    """Every option of each choice, and two of each location."""
    if not found.choices:
        yield found
        return
    choice, shape = found.choices[0], found.shape
    base, picks = (shape.base, shape.picks) if isinstance(shape, Picked) else (shape, ())
    values: Any = range(choice.count)
    if isinstance(units, Units) and not choice.count:
        values = map(Location, units.x.user(x.min() + np.ptp(x) * np.array([0.382, 0.618])))
    for value in values:
        branch = trace_branch(Picked(base, (*picks, (choice.place, value))), x, units)
        yield from _some_branches(branch, x, units)


def _common(found: Trace, branches: list[Trace]) -> Trace:
    """What holds for a whole union, with a basis that suits every branch."""

    def shared(name: str) -> tuple[Any, ...]:
        return tuple(
            v for v in getattr(found, name) if all(v in getattr(b, name) for b in branches)
        )

    if any((b.constants, b.cycle) != (found.constants, found.cycle) for b in branches):
        raise ShapeError(f"All classes in {found.shape!r} must have the same constants and period.")
    lows, highs = zip(*(branch.bounds for branch in branches), strict=True)
    located = any(not choice.count for choice in found.choices)
    return Trace(
        found.shape,
        found.constants,
        found.relaxations,
        tuple(use for branch in branches for use in branch.uses),
        shared("claims"),
        shared("recognised"),
        constrained=True,
        penalised=found.penalised,
        bends=frozenset().union(*(branch.bends for branch in branches)),
        bounds=(min(lows), max(highs)),
        cycle=found.cycle,
        points=shared("points") if located else sum((b.points for b in branches), ()),
        cuts=shared("cuts") if located else sum((b.cuts for b in branches), ()),
        knots=found.knots,
        level=next((branch.level for branch in branches if branch.level), None),
        roughness=found.roughness,
        choices=found.choices,
    )


def _run(shape: Shape, basis: Basis, units: Units | Frame) -> Declaration:
    with CVXPY_LOCK:
        return Declaration.of(shape, Unknown(basis, units, lifted=False, tracing=True))


def _trial_basis(x: Array, cuts: Any, units: Units | Frame, again: bool = False) -> Basis:
    if isinstance(units, Frame):
        d = x.shape[1]
        knots = next((m for m in (6, 4, 3, 2) if m**d <= MOST_NODES / (1 + 9 * (m > 3))), 0)
        axis = np.linspace(0, 1, knots) ** 1.2
        return (
            Lattice(tuple(top * axis if top else axis for top in units.top))
            if knots
            else (Scattered(x[:2]))
        )
    low, high = x.min(), max(x.max(), x.min() + 1e-4)
    sites = np.append(low + (high - low) * _UNEVEN, x[:: max(len(x) // 250, 1)])
    if again or len(cuts):
        ends = np.union1d([low, high], units.x.standard(np.array(cuts)).clip(low, high))
        # No site but the ends recurs, so that points that follow f.x are told from fixed ones.
        inner = np.interp(np.arange(len(ends) - 1)[:, None] + _UNEVEN**1.1, range(len(ends)), ends)
        sites = np.append(inner, (sites[1:] * 0.618 + sites[:-1] * 0.382))
    return Spline(separated(np.unique(sites), 1e-6), 1)


def _read(shape: Shape, declared: Declaration) -> Trace:
    """Sort the constraints into claims, bounds, a budget for a variation, and others."""
    unknown, record, penalty = declared.unknown, declared.unknown.record, declared.penalty
    uses: list[Use] = []
    claims: list[Claim] = []
    recognised: list[DerivativeBound] = []
    held: list[DerivativeBound] = []  # outside the data too
    others: list[cp.Constraint] = []
    bends: set[int] = set()
    d, variation = len(unknown.scales), None if penalty is None else variation_of(declared, penalty)
    for constraint in declared.constraints:
        own = record.uses(constraint)
        if claim := record.claim(constraint):
            claims.append(claim)
        elif own and (bounds := recognise(declared, constraint)):
            recognised += bounds
            held += bounds * (unknown.sites.ndim > 1 or own[0].method == "within")
        elif penalty is None and not variation and (found := variation_of(declared, constraint)):
            variation = found
        else:
            others.append(constraint)
            uses += [replace(u, relaxed=u.relaxed or bool(constraint.parameters())) for u in own]
            bends |= _bends(declared, constraint)
    if d > 1 and (claim := lipschitz_claim(declared, others)):
        claims, others, uses = [*claims, claim], [], []
    priced = [] if penalty is None else record.uses(penalty)
    priced = [Use((variation.order,), "variation")] if variation else priced
    aligned = any(use.method == "derivative" for use in uses + priced)
    stated = recognised + [bound for claim in claims for bound in _implied(claim, d)]
    uses += [Use(b.orders, "derivative", b.interval, b.relaxed) for b in stated]
    uses += [replace(use, relaxed=True) for use in priced]
    bends |= {b.sign for b in stated if b.k == 2 and b.relaxed} | {
        0 for u in priced if u.order == 2
    }

    curved = d > 1 and any(claim.bend or claim.lipschitz for claim in claims)
    only_bounds = not (others or curved or any(claim.terms for claim in claims))
    kernel: Any = None
    form = None
    if isinstance(unknown.units, Units):
        kernel = kernel_of(stated) if only_bounds and penalty is None and not variation else None
    elif penalty is None and (claims or not record.knots):
        on_values = all(u.method in ("values", "within") for c in others for u in record.uses(c))
        form = form_of(claims, recognised, record, d) if on_values else None
        kernel = None if others or any(b.constant is not None for b in recognised) else form
    simple = cp.constraints.Inequality | cp.constraints.Equality
    nonlinear = not all(isinstance(c, simple) and c.expr.is_affine() for c in others)
    return Trace(
        shape,
        _constants(declared),
        tuple(record.relaxations),
        tuple(dict.fromkeys(uses)),
        tuple(claims),
        tuple(dict.fromkeys(stated)),
        only_bounds=only_bounds,
        linear=not curved and all(affine_sides(declared, constraint) for constraint in others),
        budgeted=bool(priced) or nonlinear,
        paired=sum(constraint.size for constraint in others) > unknown.c.size**2 / 4 > 25,
        constrained=bool(declared.constraints),
        penalised=penalty is not None,
        aligned=aligned,
        bends=frozenset(bends),
        bounds=_range(held),
        cycle=record.cycle,
        points=tuple(record.points),
        cuts=tuple(record.cuts),
        knots=tuple(record.knots),
        kernel=kernel,
        form=form,
        arcs=bool(
            kernel and not form and kernel.k == 2 and kernel.relaxed and not kernel.two_sided
        ),
        level=level_of(declared),
        roughness=roughness_of(declared),
        variation=variation,
        choices=tuple(record.choices),
    )


def _constants(declared: Declaration) -> tuple[Constant, ...]:
    """Names that recur are numbered."""
    unknown, constants = declared.unknown, declared.unknown.record.constants
    weights = [] if declared.penalty is None else declared.penalty.parameters()
    names, priced = [constant.name for constant in constants], list(map(unknown.index, weights))
    numbers = (str(names[: j + 1].count(n)) * (names.count(n) > 1) for j, n in enumerate(names))
    return tuple(
        replace(constant, name=constant.name + number, weight=j in priced)
        for j, (constant, number) in enumerate(zip(constants, numbers, strict=True))
    )


def _range(bounds: list[DerivativeBound]) -> tuple[float, float]:
    """The fixed bounds on all values."""
    fixed = [b for b in bounds if not b.k and b.constant is None and b.interval == WHOLE]
    low, high = (min((b.offset for b in fixed if b.sign == s), default=np.inf) for s in (1, -1))
    return 0.0 - low, high


def _implied(claim: Claim, d: int) -> Iterator[DerivativeBound]:
    if claim.terms or claim.lipschitz:
        return
    for j, unit in enumerate(np.eye(d, dtype=int)):
        k, sign = (2, claim.bend) if claim.bend else (1, int(claim.signs[j]))
        yield DerivativeBound(k, sign, partial=tuple((k * unit).tolist()) if d > 1 else ())


def _bends(declared: Declaration, constraint: cp.Constraint) -> set[int]:
    """How a constraint that is not a plain bound limits the size of f'': see `Trace`."""
    unknown = declared.unknown
    uses = [use for use in unknown.record.uses(constraint) if use.order == 2]
    if not uses or unknown.sites.ndim > 1:
        return set()
    affine = isinstance(constraint, cp.constraints.Inequality) and constraint.expr.is_affine()
    if not affine or any(use.method != "derivative" for use in uses):
        return {0}
    L, u = np.ones(len(unknown.parameters)), unknown.sites
    flat, bowl = (declared.value(constraint.expr, L, c) for c in (0 * u, u**2))
    if (bowl < flat).all() or (bowl > flat).all():
        return {int(np.sign(flat - bowl)[0])} if flat.any() else set()
    return {0}
