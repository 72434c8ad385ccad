"""Rewriting a declaration so that cvxpy's own variables are of order 1, and checking its answer.

cvxpy bounds a square or a logarithm by a cone that holds the number 1. Unless the argument is near
1 too, that cone is so thin that solvers cannot tell its inside from its outside.
"""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms import Pnorm, QuadForm
from cvxpy.atoms.elementwise.huber import HuberAtom
from cvxpy.atoms.elementwise.power import Power

from decomp.arrays import Array
from decomp.shapes.declaration import Declaration
from decomp.shapes.scales import typical

_RELATIVE = 1e-5  # by which a budget may be overspent: interior-point methods stop about there


def conditioned(tree: Any, declared: Declaration, L: Array, c: Array) -> Any:
    """An equal constraint or expression, whose curved atoms have arguments near 1 at c."""
    args = [conditioned(arg, declared, L, c) if arg.variables() else arg for arg in tree.args]
    power = float(tree.p.value) if isinstance(tree, Power) else None
    if power == 2 and isinstance(args[0], Pnorm) and args[0].p == 2 and args[0].size == 1:
        return conditioned(cp.sum_squares(tree.args[0].args[0]), declared, L, c)
    if isinstance(tree, Power | cp.quad_over_lin | QuadForm | HuberAtom | cp.log):
        values = declared.value(tree.args[0], L, c)
        size = np.sqrt(np.sum(values**2) / tree.size)
        if 0 < size < np.inf and all(arg.is_constant() for arg in args[1:]):
            if isinstance(tree, HuberAtom):
                return size**2 * cp.huber(args[0] / size, tree.M.value / size)
            atom = tree.copy([args[0] / size, *args[1:]])
            return atom + np.log(size) if isinstance(tree, cp.log) else size ** (power or 2) * atom
    changed = any(new is not old for new, old in zip(args, tree.args, strict=True))
    return tree.copy(args) if changed else tree


def broken(declared: Declaration, L: Array, c: Array) -> str | None:
    """What the first constraint that the fit breaks says, evaluated in the user's units."""
    jitter = np.random.default_rng(0).standard_normal((2, len(c))) * max(np.abs(c).max(), 1.0)
    for j, constraint in enumerate(declared.constraints):
        equal = isinstance(constraint, cp.constraints.Equality)
        if not (equal or isinstance(constraint, cp.constraints.Inequality)):
            continue
        at = declared.value(constraint.expr, L, c)
        excess = np.abs(at) if equal else at
        if not (excess > 0).any():
            continue
        # What the solver's tolerance, or else rounding, does to it; and how large it can be.
        error = 1e-7 if constraint.expr.is_affine() else 1e-14
        noise = [np.abs(declared.value(constraint.expr, L, c + error * e) - at) for e in jitter]
        flat, wave = (
            declared.value(constraint.expr, L, f) for f in (0 * c, typical(declared.unknown))
        )
        size = np.nan_to_num([np.abs(flat - at).max(), 1e-2 * np.abs(flat - wave).max()], posinf=0)
        if (over := excess > np.max(noise) + _RELATIVE * size.max()).any():
            return f"constraint {j + 1} of the class is broken by {excess[over].max():.3g}"
    return None
