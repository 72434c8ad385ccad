"""Recognising the constraints that bound a derivative, however they are spelled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import BinaryOperator
from scipy import sparse

from decomp.arrays import Array
from decomp.bases.lattice import Lattice, kron
from decomp.shapes.declaration import Declaration
from decomp.shapes.function import MOST_ORDER
from decomp.shapes.relaxation import WHOLE
from decomp.shapes.unknown import Orders, Unknown, derivative_unit, nodes

_SAME = 1e-6  # relative error of rows that are the same, but for the rounding of close x


@dataclass(frozen=True)
class DerivativeBound:
    """``sign * f^(k) >= -at(L)`` on an interval, and also ``<= at(L)`` if two-sided.

    Only a kernel is two-sided, or has a non-zero `slope`, which adds ``slope * f' >= 0`` to an
    unrelaxed bound of order 2. With several columns, `partial` has the order in each.
    """

    k: int
    sign: int = 1
    constant: int | None = None
    factor: float = 1.0
    offset: float = 0.0
    two_sided: bool = False
    slope: int = 0
    interval: tuple[float, float] = WHOLE
    partial: Orders = ()

    @property
    def relaxed(self) -> bool:
        return self.constant is not None or self.offset != 0

    @property
    def orders(self) -> Orders:
        return self.partial or (self.k,)

    def at(self, L: Array) -> Array:
        """The bound in the user's units, at one vector of constants or at each row of several."""
        tuned = np.zeros(L.shape[:-1]) if self.constant is None else L[..., self.constant]
        return self.offset + self.factor * tuned

    def rows(self, unknown: Unknown) -> sparse.csr_array:
        """The matrix from coefficients to the bounded numbers, in standard units."""
        D = unknown.differences(self.orders)
        if self.interval == WHOLE:
            return D
        scale = unknown.scales[0]
        low, high = (np.array(self.interval) - scale.origin) / scale.unit
        return D[unknown.splines[0].rows(self.k, low, high)]


def recognise(declared: Declaration, constraint: cp.Constraint) -> list[DerivativeBound] | None:
    """The bounds that are all that a constraint says, if there are such. f = 0 must be c = 0."""
    sides = affine_sides(declared, constraint)
    found = [_bound(declared, side) for side in sides]
    return [bound for bound in found if bound] if found and all(found) else None


def kernel_of(bounds: Sequence[DerivativeBound]) -> DerivativeBound | None:
    """The one bound that says the same as these, if there is one."""
    bounds = sorted(set(bounds), key=lambda bound: (bound.k, -bound.sign))
    if not 1 <= len(bounds) <= 2 or any(not b.k or b.interval != WHOLE for b in bounds):
        return None
    first, last = bounds[0], bounds[-1]
    if first is last:
        return first
    if last == replace(first, sign=-1):
        return replace(first, two_sided=True) if min(first.offset, first.factor) >= 0 else None
    if (first.k, last.k) == (1, 2) and not (first.relaxed or last.relaxed):
        return replace(last, slope=first.sign)
    return None


def affine_sides(declared: Declaration, constraint: cp.Constraint) -> list[cp.Expression]:
    """Affine expressions that are all at most 0 just when the constraint holds, or none."""
    if isinstance(constraint, cp.constraints.Equality | cp.constraints.Zero):
        sides = [constraint.expr, -constraint.expr]
    elif isinstance(constraint, cp.constraints.Inequality):
        low, high = constraint.args
        sides = [a - b for a, b in product(_peeled(low, cp.max), _peeled(high, cp.min))]
    else:
        sides = [-constraint.expr] if isinstance(constraint, cp.constraints.NonNeg) else []
    affine = all(side.is_affine() and not _scales_f(side) for side in sides)
    return sides if affine and declared.is_explicit(constraint) else []


def _peeled(side: cp.Expression, extreme: type) -> list[cp.Expression]:
    """The expressions of which this is the greatest, or the least."""
    if isinstance(side, cp.abs | cp.norm_inf) and extreme is cp.max:
        return [side.args[0], -side.args[0]] if getattr(side, "axis", None) is None else [side]
    return _peeled(side.args[0], extreme) if type(side) is extreme and side.axis is None else [side]  # type: ignore[attr-defined]


def _scales_f(side: cp.Expression) -> bool:
    """Whether a constant that may change multiplies f or another such constant."""
    products = (node.args for node in nodes(side) if isinstance(node, BinaryOperator))
    return (
        any(all(arg.parameters() or arg.variables() for arg in args) for args in products)
        or not side.is_dpp()
    )


def _bound(declared: Declaration, side: cp.Expression) -> DerivativeBound | None:
    """Its rows must be multiples of a derivative's, all of one sign, at random coefficients."""
    unknown, count = declared.unknown, len(declared.unknown.parameters)
    draws = np.random.default_rng(0).standard_normal((3, unknown.c.size))
    none, flat = np.zeros(count), np.zeros(unknown.c.size)
    rest = declared.value(side, none, flat)
    if not np.isfinite(rest).all():
        return None
    # So large that a bound far from the scale of y does not round them away.
    draws *= max(np.abs(rest).max() / unknown.units.y.unit, 1.0)
    linear = np.array([declared.value(side, none, c) - rest for c in draws])
    for bound, rows in _candidates(declared, side):
        if rows.shape[0] != side.size:
            continue
        D = derivative_unit(unknown.units, bound.orders) * (rows @ draws.T).T
        multiple = (linear * D).sum(axis=0) / (D * D).sum(axis=0)
        same = np.abs(linear - multiple * D) <= _SAME * np.abs(linear).max(axis=0)
        if not same.all() or abs(np.sign(multiple).sum()) < side.size:
            continue
        # So that a plain bound keeps its every digit.
        multiple = np.where(np.abs(np.abs(multiple) - 1) < 1e-9, np.sign(multiple), multiple)
        used = [j for j in map(unknown.index, side.parameters()) if j is not None]
        offset = _uniform(-rest / np.abs(multiple))
        if offset is None or len(used) > 1:
            return None
        bound = replace(bound, sign=-int(np.sign(multiple[0])), offset=offset)
        if not used:
            return bound
        size = max(np.abs(rest).max(), 1.0)
        moved = declared.value(side, size * np.eye(count)[used[0]], flat)
        factor = _uniform((rest - moved) / size / np.abs(multiple))
        if factor is None:
            return None
        return replace(bound, constant=used[0], factor=factor) if factor else bound
    return None


def _candidates(
    declared: Declaration, side: cp.Expression
) -> Iterator[tuple[DerivativeBound, sparse.csr_array]]:
    unknown, uses = declared.unknown, declared.unknown.record.uses(side)
    if any(use.method not in ("derivative", "values", "within", "at") for use in uses):
        return
    for use in uses:
        if unknown.sites.ndim > 1:
            bound = DerivativeBound(sum(use.orders), partial=use.orders)
            rows = bound.rows(unknown)
            if isinstance(unknown.basis, Lattice) and bound.k:
                pairs = zip(unknown.splines, use.orders, strict=True)
                rows = kron([spline.control_points(m) for spline, m in pairs]) @ rows
            yield bound, rows
        elif use.method == "at":
            (spline,), bound = unknown.splines, DerivativeBound(use.order)
            yield bound, spline.design(spline.sites, use.order) @ bound.rows(unknown)
        else:  # the derivative may have been differenced by hand
            for k in range(use.order, min(MOST_ORDER + 1, unknown.c.size)):
                bound = DerivativeBound(k, interval=use.interval)
                if (rows := bound.rows(unknown)).shape[0] < side.size:
                    break
                yield bound, rows


def _uniform(values: Array) -> float | None:
    """The one number that all are, without the digits that rounding has touched."""
    middle = float(np.median(values))
    if not np.ptp(values) <= _SAME * abs(middle):
        return None
    return (float(f"{middle:.14g}") if np.ptp(values) else middle) + 0.0
