"""Reading what a declaration says from its cvxpy expressions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from decomp.shapes.base import Shape
from decomp.shapes.bounds import DerivativeBound, affine_sides, kernel_of, recognise
from decomp.shapes.constants import Constant
from decomp.shapes.declaration import Declaration
from decomp.shapes.forms import Form, form_of, lipschitz_claim
from decomp.shapes.level import Level, level_of
from decomp.shapes.penalties import Roughness, Variation, roughness_of, variation_of
from decomp.shapes.relaxation import WHOLE, Relaxation
from decomp.shapes.unknown import (
    Choice,
    Claim,
    Units,
    Use,
)


@dataclass(frozen=True, eq=False)
class Findings:
    """What a shape declares. Positions and bounds are in the user's units.

    L has an entry for each of the `constants`. `recognised` holds the bounds on values and
    derivatives among the constraints. Apart from a `variation`, `only_bounds` says that there is
    nothing else, and `linear` that the rest is linear. It is `budgeted` if it has a penalty or a
    curved constraint, and `aligned` if it computes with the coefficients of derivatives. `bends`
    has 1 for a floor on f'' other than 0, -1 for a ceiling, and 0 for any other use of its size.
    `form` says how a joint fit extends from scattered points, and is also the `kernel` if it is the
    whole class. With `arcs`, values at the knots are joined afterwards by parabolas.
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


def read(shape: Shape, declared: Declaration) -> Findings:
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
    return Findings(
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
    """How a constraint that is not a plain bound limits the size of f'': see `Findings`."""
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
