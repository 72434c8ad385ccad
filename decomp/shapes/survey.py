"""Learning what a class needs by running its constraints once on a few points."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import factorial

import numpy as np

from decomp.arrays import Array
from decomp.bases.arcs import arcs
from decomp.bases.curve import Curve
from decomp.bases.knots import separated, subdivided, thinned, with_corners
from decomp.bases.spline import Spline
from decomp.errors import ShapeError
from decomp.shapes.bands import Band, band_of
from decomp.shapes.base import Shape, constraints_of
from decomp.shapes.function import Function, Record, Request, Units, Unknown, evaluate_by
from decomp.shapes.relaxation import Power

SMOOTH_CELLS = 1000  # of a basis of degree 2 or more


@dataclass(frozen=True)
class Survey:
    """A class, and the basis and continuation that follow from how it uses f."""

    shape: Shape
    record: Record
    band: Band | None = None

    @cached_property
    def order(self) -> int:
        return max([1, *(request.order for request in self.record.requests)])

    @cached_property
    def _curvature_limits(self) -> list[Request]:
        return [r for r in self.record.requests if r.order == 2 and Power(2) in r.relaxed_by]

    @cached_property
    def _has_arcs(self) -> bool:
        """Whether a floor on f'' is all there is, so that any values can be joined in the class."""
        requests, record = self.record.requests, self.record
        alone = len(requests) == len(record.relaxations) == 1 and not (record.cuts or record.cycle)
        return alone and bool(self._curvature_limits)

    @cached_property
    def degree(self) -> int:
        """The lowest at which constraints on the coefficients hold between the knots too."""
        if self.order == 2 and (self._has_arcs or not self._curvature_limits):
            return 1
        return self.order

    def basis(self, x: Array, units: Units, most: float, cells: int = SMOOTH_CELLS) -> Spline:
        """The basis for distinct sorted x.

        Up to order 2 it has a knot at each x, or at `most` of them. Otherwise it has about `cells`.
        """
        kinked = self.degree == 2 and len({r.sign for r in self._curvature_limits}) == 1
        smooth = self.degree > 1 and not kinked
        breaks = thinned(x, cells if smooth else int(min(most / self.degree, len(x))))
        marks = units.x.standard(np.array(self.record.points + self.record.cuts))
        if self.record.cycle:
            breaks = np.union1d(breaks, [0.0, 1.0])
        if len(marks):
            breaks = np.union1d(breaks, marks[: len(self.record.points)])
            breaks = np.union1d(breaks, marks[(marks > breaks[0]) & (marks < breaks[-1])])
        if self.order > 1 or len(marks):
            breaks = separated(breaks, 10.0 ** min(2 * self.order - 16, -10))
        if len(breaks) == 1:
            breaks = np.append(breaks, breaks[0] + 1.0)
        if self.degree > 1:
            breaks = with_corners(subdivided(breaks, 64)) if kinked else subdivided(breaks, cells)
        elif len(breaks) <= self.order:
            breaks = subdivided(breaks, 4)
        return Spline(breaks, self.degree)

    def curve(self, basis: Spline, c: Array, L: Array) -> Curve:
        """The member of the class with these coefficients."""
        if self._has_arcs:
            return arcs(basis.breaks, c, L[0], self.record.requests[0].sign)
        return basis.curve(c)

    def continued(self, curve: Curve, extrapolate: str) -> Curve:
        """The curve with its tails: constant, linear, or those that keep the declared shape."""
        if extrapolate == "linear":
            return curve.continued(1, 1)
        if extrapolate != "auto" or self.order == 1:
            return curve
        return curve.continued(self._tail_degree(curve, -1), self._tail_degree(curve, 1))

    def _tail_degree(self, curve: Curve, side: int) -> int:
        reaching = (r for r in self.record.requests if np.isinf(r.interval[side > 0]))
        orders = {r.order for r in reaching if r.order and not r.relaxed_by}
        terms, rise = curve.end_terms(side), curve.end_terms(1) - curve.end_terms(-1)
        rise[0] = curve.pieces[-1, 0] - curve.pieces[0, 0]
        for degree in range(min(max(orders, default=1) - 1, curve.degree), 0, -1):
            # Far out, the leading term decides the sign of each lower derivative.
            lower = (m for m in orders if m <= degree)
            if all(terms[degree] * side ** (degree - m) * rise[m - 1] >= 0 for m in lower):
                return degree
        return 0

    def L_units(self, x: Array, units: Units) -> Array:
        """For each relaxation, the L in the user's units that counts as 1 in standard units."""
        return np.array([self._L_unit(r.by, x, units) for r, _ in self.record.relaxations])

    def _L_unit(self, by: Callable[..., Array], x: Array, units: Units) -> float:
        if isinstance(by, Power):
            return units.y.unit / units.x.unit**by.k
        u = x[:: max(len(x) // 500, 1)]
        values = evaluate_by(by, units.x.user(u))
        powers = np.vander(u, self.order + 1, increasing=True)
        rest = values - powers[:, :-1] @ np.linalg.lstsq(powers[:, :-1], values)[0]
        size = np.abs(values).max()
        # Scaled so that x^k / k! itself would come out near its exact unit.
        spread = np.ptp(rest) * factorial(self.order) * 4 ** (self.order - 1)
        return units.y.unit / (spread if spread > 1e-11 * size else size or 1.0)


def survey(shape: Shape, x: Array, units: Units) -> Survey:
    """Survey a class on data whose x, in standard units, may be in any order."""
    if not isinstance(shape, Shape):
        hint = (
            f"; write {shape.__name__}(...)"
            if isinstance(shape, type)
            else "; give a class, such as C(1) or F(2)"
        )
        raise ShapeError(f"Expected a shape, found {shape!r}{hint}.")
    if band_of(shape):
        return _survey_band(shape)
    spread = np.linspace(x.min(), max(x.max(), x.min() + 1e-6), 16)
    sites = np.unique(x[:: max(len(x) // 500, 1)])
    return Survey(shape, _run(shape, separated(np.union1d(spread, sites), 1e-10), units))


@lru_cache(256)
def _survey_band(shape: Shape) -> Survey:
    return Survey(shape, _run(shape, np.linspace(0, 1, 16), Units()), band_of(shape))


def _run(shape: Shape, sites: Array, units: Units) -> Record:
    unknown = Unknown(Spline(sites, 1), units)
    with np.errstate(all="ignore"):
        constraints_of(shape, Function(unknown))
    return unknown.record
