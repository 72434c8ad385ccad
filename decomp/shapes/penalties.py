"""Recognising the penalties and budgets that have their own solver, however they are spelled."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from decomp.shapes.constants import Multiple
from decomp.shapes.declaration import Declaration
from decomp.shapes.function import MOST_ORDER, function_of
from decomp.shapes.relaxation import WHOLE


@dataclass(frozen=True)
class Roughness:
    """The penalty ``L[constant] * factor * f.roughness(order, jumps, ranked, adaptive, kinks)``."""

    order: int | None
    jumps: bool
    ranked: bool
    adaptive: bool
    kinks: bool
    constant: int
    factor: float = 1.0


@dataclass(frozen=True)
class Variation:
    """``f.variation(order)`` is at most `size` if that is a `budget`, or else has that price."""

    order: int
    budget: bool
    size: Multiple


def roughness_of(declared: Declaration) -> Roughness | None:
    unknown, penalty = declared.unknown, declared.penalty
    if penalty is None or len(penalty.parameters()) != 1:
        return None
    uses, j = unknown.record.uses(penalty), unknown.index(penalty.parameters()[0])
    options = {use.options or (use.order, False, False, False, False) for use in uses}
    shared = any(unknown.index(p) == j for c in declared.constraints for p in c.parameters())
    if j is None or shared or len(options) != 1:
        return None
    if any(u.method not in ("roughness", "norm") or u.interval != WHOLE or u.relaxed for u in uses):
        return None
    ((order, jumps, ranked, adaptive, kinks),) = options
    factor = _multiple(declared, penalty, function_of(unknown).roughness(order))
    return Roughness(order, jumps, ranked, adaptive, kinks, j, factor) if factor else None


def variation_of(declared: Declaration, tree: Any) -> Variation | None:
    """From the penalty, or from a constraint."""
    unknown, budget = declared.unknown, isinstance(tree, cp.constraints.Inequality)
    uses, tuned = unknown.record.uses(tree), list(map(unknown.index, tree.parameters()))
    if unknown.sites.ndim > 1 or not uses or len(tuned) > 1 or None in tuned:
        return None
    if any(use.interval != WHOLE or use.relaxed for use in uses) or not tree.is_dcp():
        return None
    if not budget and isinstance(tree, cp.Constraint):
        return None
    spent, limit = tree.args if budget else (tree, cp.Constant(1.0))
    if spent.size > 1 or limit.variables() or (budget and spent.parameters()):
        return None
    for m in range(uses[0].order, min(uses[0].order + 2, MOST_ORDER + 1)):
        if factor := _multiple(declared, spent, function_of(unknown).variation(m)):
            most = _multiple(declared, limit, cp.Constant(1.0))
            if most:
                return Variation(m, budget, Multiple(most / factor if budget else factor, *tuned))
    return None


def _multiple(declared: Declaration, found: cp.Expression, plain: cp.Expression) -> float | None:
    """The positive ratio of the two at any f, per unit of any tuned constant, if they have one."""
    unknown, rng, ratios = declared.unknown, np.random.default_rng(0), []
    u = unknown.sites.reshape(unknown.c.size, -1).sum(axis=1)
    # Noise is dominated by the closest points, so smooth functions are tried too.
    for size, c in enumerate([rng.standard_normal(len(u)), np.sin(3 * u), np.cos(20 * u)], 1):
        L = np.full(len(unknown.parameters), float(size))
        ratio = declared.value(found, L, size * c)[0] / declared.value(plain, L, size * c)[0]
        ratios.append(ratio / size ** len(found.parameters()))
    return float(f"{ratios[0]:.12g}") if np.ptp(ratios) < 1e-6 * ratios[0] else None
