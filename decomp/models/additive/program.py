"""The additive model as one cvxpy problem, which is its definition."""

import cvxpy as cp
import numpy as np

from decomp.models.additive.backfit import Backfit
from decomp.models.additive.engines import anchoring
from decomp.models.posed import PosedEngine
from decomp.solvers.choose import basis_for
from decomp.solvers.verified import CVXPY_LOCK, solve_verified

MOST_VALUES = 3000  # distinct x over all classes; the factorisation is nearly dense


def size(fit: Backfit) -> int:
    return sum(len(block.cells.site) for block in fit.blocks.values())


def solve_jointly(fit: Backfit) -> None:
    """Put the verified minimiser in `fit`."""
    ridge, rows, used = fit.ridge, fit.rows, np.flatnonzero(fit.w)
    engines = []
    for block in fit.blocks.values():
        sample = block.cells.pooled(rows.y, fit.w)
        basis = basis_for(block.stage, sample.x)
        engines.append(PosedEngine(block.stage, sample, basis))
    with CVXPY_LOCK:
        beta = cp.Variable(len(ridge.kept))
        f = ridge.design.matrix()[used][:, ridge.kept] @ beta
        cost = cp.sum_squares(cp.multiply(np.sqrt(ridge.penalty[ridge.kept] + 1e-9), beta))
        variables = [beta]
        constraints: list[cp.Constraint] = []
        for block, engine in zip(fit.blocks.values(), engines, strict=True):
            for parameter, value in zip(engine.unknown.parameters, block.L, strict=True):
                parameter.value = value
            f += engine.basis.design(block.covariate.x[used]) @ engine.unknown.c
            pull, held = anchoring(engine)
            cost, constraints = cost + pull, constraints + engine.constraints + held
            if not engine.basis.interpolates(engine.sample.x):
                stiffness = engine.basis.stiffness(engine.sample)
                cost += stiffness @ cp.square(cp.diff(engine.unknown.c))
            variables += engine.unknown.variables
        cost += fit.w[used] @ rows.settings.loss.expression(rows.y[used], f)
        problem = cp.Problem(cp.Minimize(cost), constraints)
    solved = solve_verified(problem, variables, rows.settings.solver)
    found = {variable.id: value for variable, value in zip(variables, solved, strict=True)}

    ridge.beta[ridge.kept] = found[beta.id]
    fit.values[0] = ridge.design.times(ridge.beta)
    for (j, block), engine in zip(fit.blocks.items(), engines, strict=True):
        c, stage = found[engine.unknown.c.id], block.stage
        block.curve = stage.curve(engine.basis, c, block.L)
        fit.term(j)[:] = block.curve(block.covariate.x)
