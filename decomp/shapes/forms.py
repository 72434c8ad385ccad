"""Recognising the joint classes whose values at scattered points extend to a member."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from decomp.shapes.bounds import DerivativeBound
from decomp.shapes.unknown import Claim, Record


@dataclass(frozen=True)
class Form:
    """`bend` is 1 for convex and -1 for concave; `signs` has each column's direction, or zeros.

    If `relaxed`, these describe f plus its terms. Bounds are always on f.
    """

    bend: int
    signs: tuple[float, ...]
    relaxed: bool = False
    bounded: bool = False

    @property
    def monotone(self) -> bool:
        return any(self.signs)


def form_of(
    claims: Sequence[Claim], bounds: Sequence[DerivativeBound], record: Record, d: int
) -> Form | None:
    """The form that says the same as some claims and bounds on d columns, if there is one."""
    slopes = {bound for bound in bounds if bound.k}
    if slopes:
        signs = {b.orders.index(1): float(b.sign) for b in slopes if b.k == 1 and not b.relaxed}
        if not len(slopes) == len(signs) == d:
            return None
        claims = [*claims, Claim(signs=tuple(signs[j] for j in range(d)))]
    terms = tuple((relaxation.constant, relaxation.sign) for relaxation in record.relaxations)
    if not claims or any(claim.terms != terms for claim in claims):
        return None
    bends, orders = {c.bend for c in claims} - {0}, {c.signs for c in claims} - {()}
    if len(bends) > 1 or len(orders) > 1:
        return None
    form = Form(sum(bends), max(orders, default=(0.0,) * d), bool(terms))
    return replace(form, bounded=len(slopes) < len(set(bounds)))
