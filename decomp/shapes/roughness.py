"""Recognising a penalty that is a tuned multiple of a squared derivative."""

from dataclasses import dataclass

import numpy as np

from decomp.shapes.declaration import Declaration
from decomp.shapes.function import function_of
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
    (own,), rng = options, np.random.default_rng(0)
    plain, ratios = function_of(unknown).roughness(own[0]), []
    for size in (1.0, 2.0, 5.0):
        L, c = np.full(len(unknown.parameters), size), size * rng.standard_normal(unknown.c.size)
        ratios.append(declared.value(penalty, L, c)[0] / declared.value(plain, L, c)[0] / size)
    if not np.ptp(ratios) < 1e-9 * ratios[0]:
        return None
    return Roughness(*own, j, float(f"{ratios[0]:.12g}"))  # type: ignore[call-arg]
