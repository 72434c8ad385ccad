"""How a declaration restricts the level of f, which matters beside a free intercept."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from decomp.shapes.declaration import Declaration

_FAR = 1e9  # in spreads of y


@dataclass(frozen=True)
class Level:
    """A class that adding a constant can leave.

    If `one_sided`, any function meets those constraints once it is raised or lowered far enough,
    so an intercept would undo them. If `alone`, it says nothing else. `height` is a constant near
    the class, in the user's units.
    """

    one_sided: bool
    alone: bool
    height: float


def level_of(declared: Declaration) -> Level | None:
    """None if the declaration ignores constants. f = 0 must be c = 0."""
    unknown, rng = declared.unknown, np.random.default_rng(0)
    c, other = rng.standard_normal((2, unknown.c.size))
    L = [(constant.given or [1.0])[0] for constant in unknown.record.constants]

    def moves(tree: Any) -> bool:
        if all(use.order or use.method == "variation" for use in unknown.record.uses(tree)):
            return False
        for side in tree.args if _is_cone(tree) else [getattr(tree, "expr", tree)]:
            at, raised, changed = (declared.value(side, L, f) for f in (c, c + 1, other))
            if not (np.abs(raised - at) <= 1e-9 * np.abs(changed - at).max()).all():
                return True
        return False

    fixing = list(filter(moves, declared.constraints))
    penalised = declared.penalty is not None and moves(declared.penalty)
    if not (fixing or penalised):
        return None
    bounds = [b for b in fixing if isinstance(b, cp.constraints.Inequality)]
    one_sided = (len(bounds) == len(fixing) and not penalised) and any(
        all((declared.value(b.expr, L, c + far) <= 0).all() for b in bounds)
        for far in (-_FAR, _FAR)
    )
    heights = []  # at which a flat function just meets a constraint
    for constraint in fixing:
        if not _is_cone(constraint) and constraint.expr.is_affine():
            at, raised = (declared.value(constraint.expr, L, 0 * c + t) for t in (0.0, _FAR))
            moved = np.abs(raised - at) > 0
            heights += (_FAR * at[moved] / (at - raised)[moved]).tolist()
    height = unknown.units.y.unit * float(np.median(heights)) if heights else 0.0
    alone = len(fixing) == len(declared.constraints) and declared.penalty is None
    return Level(one_sided, alone, height)


def _is_cone(tree: Any) -> bool:
    simple = cp.constraints.Inequality | cp.constraints.Equality
    return isinstance(tree, cp.Constraint) and not isinstance(tree, simple)
