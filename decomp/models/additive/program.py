"""A sum as one cvxpy problem, which is its definition."""

from typing import Any

import cvxpy as cp
import numpy as np

from decomp.models.additive.anchors import PULL
from decomp.models.additive.backfit import Backfit
from decomp.models.additive.blocks import CurveBlock, PenalisedBlock
from decomp.models.additive.engines import anchoring
from decomp.solvers.choose import basis_for
from decomp.solvers.program import Program

MOST_VALUES = 3000  # distinct x over all classes; the factorisation is nearly dense


def size(fit: Backfit) -> float:
    """The count of values under constraints; infinite if some term cannot be solved here."""
    sizes = (
        len(b.cells.site)
        if isinstance(b, CurveBlock)
        else len(b.penalty)
        if isinstance(b, PenalisedBlock)
        else np.inf
        for b in fit.blocks.values()
    )
    return sum(sizes)


def solve_jointly(fit: Backfit) -> None:
    """Put the verified minimiser in `fit`."""
    ridge, rows, used = fit.ridge, fit.rows, np.flatnonzero(fit.w)
    blocks: list[Any] = list(fit.blocks.values())
    samples = [
        b.cells.pooled(*b.slot.weighted(fit.y, fit.w)) if isinstance(b, CurveBlock) else None
        for b in blocks
    ]
    bases = [
        basis_for(b.stage, s.x) if s else b.basis for b, s in zip(blocks, samples, strict=True)
    ]
    designs = [
        basis.design(b.slot.axis.x) if s else b.design.matrix()
        for b, s, basis in zip(blocks, samples, bases, strict=True)
    ]
    own: dict[int, cp.Variable] = {}

    def objective(c: list[cp.Variable]) -> tuple[cp.Expression, list[cp.Constraint]]:
        f: Any = 0 if rows.offset is None else rows.offset[used]
        cost: Any = 0
        held: list[cp.Constraint] = []
        if len(ridge.kept):
            own[-1] = beta = cp.Variable(len(ridge.kept))
            f = f + ridge.design.matrix()[used][:, ridge.kept] @ beta
            cost = (ridge.penalty[ridge.kept] + 1e-9) @ cp.square(beta)
        for j, (block, sample, basis) in enumerate(zip(blocks, samples, bases, strict=True)):
            if sample is None:
                own[j] = beta = cp.Variable(len(block.penalty))
                held.append(c[j] == block.features.T @ beta)
                cost += (block.penalty + PULL * (np.arange(beta.size) == 0)) @ cp.square(beta)
            else:
                pull, level = anchoring(block.stage, basis, sample, c[j])
                cost, held = cost + pull * (block.slot.multiplier is None), held + level
                if not basis.interpolates(sample.x):
                    cost += basis.stiffness(sample) @ cp.square(cp.diff(c[j]))
            values, m = designs[j][used] @ own.get(j, c[j]), block.slot.multiplier
            f = f + (values if m is None else cp.multiply(m[used], values))
        return cost + fit.w[used] @ rows.loss.expression(fit.y[used], f), held

    parts = [(b.slot.stage, basis) for b, basis in zip(blocks, bases, strict=True)]
    program = Program(parts, rows.settings.solver)
    solved = program.solve(objective, [block.L for block in blocks], n=fit.w.sum())
    if len(ridge.kept):
        ridge.beta[ridge.kept] = own[-1].value
    fit.values[0] = ridge.design.times(ridge.beta)
    for j, (key, block) in enumerate(zip(fit.blocks, blocks, strict=True)):
        block.name, m = program.name, block.slot.multiplier
        if j in own:
            block.beta = own[j].value
        else:
            block.curve = block.stage.curve(bases[j], solved[j], block.L)
        values = designs[j] @ (block.beta if j in own else solved[j])
        fit.term(key)[:] = values if m is None else m * values
