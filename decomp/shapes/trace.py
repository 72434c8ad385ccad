"""Learning all that the library needs of a shape by running its declaration on a few points."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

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
from decomp.shapes.declaration import Declaration
from decomp.shapes.findings import Findings, read
from decomp.shapes.scales import measured, relaxation_unit
from decomp.shapes.unknown import (
    Basis,
    Location,
    Units,
    Unknown,
    derivative_unit,
)

SMOOTH_CELLS = 1000  # of a basis of degree 2 or more
_MOST_PAIRED = 2_200  # knots, which make five million constraints
MOST_NODES = 2_500  # of a lattice
# Uneven, so that a bound on differences is not mistaken for one on slopes.
_UNEVEN = np.sort(np.append(np.arange(14) * (np.sqrt(5) - 1) / 2 % 1, 1.0))


class Trace(Findings):
    """What a shape declares, and the basis, the tails and the scales that follow from that."""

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

    def continued(self, curve: Curve, extrapolate: str, spiky: bool = True) -> Curve:
        """The curve with its tails: constant, linear, or those that keep the declared shape.

        Those of a curve that may be `spiky` at its ends ignore the spike.
        """
        if extrapolate == "linear":
            degrees = [1, 1]
        elif extrapolate == "auto" and self.order > 1:
            degrees = [self._tail_degree(curve, side) for side in (-1, 1)]
        else:
            return curve
        whole = curve.continued(*degrees)
        if not spiky:
            return whole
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
                digits = np.clip(2 * k * np.log10(units.x.unit / (2 * np.pi)), -300, 300)
                scales[0, j] = 10**digits / self.roughness.factor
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
        found = Trace(**vars(read(shape, declared)))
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
