"""Recognising the joint classes whose values at scattered points extend to a member."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

import cvxpy as cp
import numpy as np

from decomp.shapes.bounds import DerivativeBound, affine_sides
from decomp.shapes.constants import Multiple
from decomp.shapes.declaration import Declaration
from decomp.shapes.unknown import Claim, Record


@dataclass(frozen=True)
class Form:
    """`bend` is 1 for convex and -1 for concave; `signs` has each column's direction, or zeros.

    If `entire` is 1 or -1, that times f is entirely monotone, in the directions in which it rises.
    If `relaxed`, these describe f plus its terms. Bounds are always on f.
    """

    bend: int
    signs: tuple[float, ...]
    relaxed: bool = False
    bounded: bool = False
    entire: int = 0
    lipschitz: Multiple | None = None

    @property
    def monotone(self) -> bool:
        return any(self.signs)


def form_of(
    claims: Sequence[Claim], bounds: Sequence[DerivativeBound], record: Record, d: int
) -> Form | None:
    """The form that says the same as some claims and bounds on d columns, if there is one."""
    terms = tuple((relaxation.constant, relaxation.sign) for relaxation in record.relaxations)
    stated, bounded = {b for b in bounds if b.k}, any(not b.k for b in bounds)
    if any(claim.terms != terms for claim in claims) or any(terms or b.relaxed for b in stated):
        return None
    bends, orders = {c.bend for c in claims} - {0}, {c.signs for c in claims} - {()}
    slopes = {b.orders.index(1): float(b.sign) for b in stated if b.k == 1}
    if len(slopes) == d:
        orders.add(tuple(slopes[j] for j in range(d)))
    limits = {claim.lipschitz for claim in claims} - {None}
    if len(bends) > 1 or len(orders) > 1 or len(limits) > 1:
        return None
    signs = max(orders, default=(0.0,) * d)
    if limits:
        alone = not (bends or orders or stated or terms)
        return Form(0, signs, bounded=bounded, lipschitz=limits.pop()) if alone else None
    crossed = [b for b in stated if b.k > 1]
    if any(max(b.orders) > 1 for b in stated) or any(
        b.k == 1 and b.sign != signs[b.orders.index(1)] for b in stated
    ):
        return None
    if not crossed:
        return Form(sum(bends), signs, bool(terms), bounded) if bends or orders else None
    for entire in (1, -1):
        agree = all(
            b.sign == entire * prod(np.power(entire * np.array(signs), b.orders)) for b in crossed
        )
        if agree and len(crossed) == 2**d - 1 - d and not (bends or bounded):
            return Form(0, signs, entire=entire)
    return None


def lipschitz_claim(declared: Declaration, constraints: Sequence[cp.Constraint]) -> Claim | None:
    """If together they say ``f[i] - f[j] <= L * distance`` for every pair of nodes, and no more."""
    unknown = declared.unknown
    x, count = unknown.user(unknown.sites), len(unknown.parameters)
    sides = [affine_sides(declared, constraint) for constraint in constraints]
    tuned = {unknown.index(p) for constraint in constraints for p in constraint.parameters()}
    if not sides or not all(sides) or len(tuned) > 1 or None in tuned:
        return None
    rows = cp.hstack([cp.vec(side, order="C") for own in sides for side in own])
    if rows.size < len(x) * (len(x) - 1) or any(
        use.method != "values" or use.relaxed for use in unknown.record.uses(rows)
    ):
        return None
    # If a row is a (c[i] - c[j]), its values at the powers of the index give a, i and j.
    none, index = np.zeros(count), np.arange(len(x), dtype=float)
    rest, noise = declared.value(rows, none, 0 * index), np.random.default_rng(0).random(len(x))
    p1, p2, p3, tried = (
        declared.value(rows, none, c) - rest for c in (*(index**m for m in (1, 2, 3)), noise)
    )
    reach = -declared.value(rows, none + 1, 0 * index)
    if (rest.any() and tuned) or reach[p1 == 0].min(initial=0) < 0 or tried[p1 == 0].any():
        return None
    p1, p2, p3, tried, reach = (each[p1 != 0] for each in (p1, p2, p3, tried, reach))
    apart = np.sign(p1) * np.sqrt(np.abs(4 * p3 / p1 - 3 * (p2 / p1) ** 2))
    i, j = (
        np.nan_to_num((p2 / p1 + s * apart) / 2).round().clip(0, len(x) - 1).astype(int)
        for s in (1, -1)
    )
    if (i == j).any() or not np.allclose(tried * (i - j) / p1, noise[i] - noise[j], atol=1e-6):
        return None
    limits = reach * (i - j) / p1 * unknown.units.y.unit / np.linalg.norm(x[i] - x[j], axis=1)
    every = {pair for pair in product(range(len(x)), repeat=2) if pair[0] != pair[1]}
    if set(zip(i.tolist(), j.tolist(), strict=True)) != every or np.ptp(limits) > 1e-6 * limits[0]:
        return None
    return Claim(lipschitz=Multiple(float(f"{np.median(limits):.12g}"), *tuned))
