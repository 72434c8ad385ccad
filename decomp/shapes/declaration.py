"""Running a shape's declaration on a basis, and evaluating what it gives."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from decomp.arrays import Array
from decomp.errors import ShapeError
from decomp.shapes.base import Shape, constraints_of, penalty_of
from decomp.shapes.function import function_of
from decomp.shapes.unknown import Unknown

_USE_TUNED = "To have a constant chosen, or to try several, write f.tuned('name', value)."


@dataclass(frozen=True, eq=False)
class Declaration:
    """A shape's constraints and penalty, as cvxpy expressions in an unknown's variables."""

    unknown: Unknown
    constraints: list[cp.Constraint]
    penalty: cp.Expression | None

    @staticmethod
    def of(shape: Shape, unknown: Unknown) -> "Declaration":
        f = function_of(unknown)
        try:
            with np.errstate(all="ignore"):
                constraints, penalty = constraints_of(shape, f), penalty_of(shape, f)
        except TypeError as error:
            if "NoneType" not in str(error):
                raise
            raise ShapeError(f"{shape!r} computes with None: {error}. {_USE_TUNED}") from error
        return Declaration(unknown, [c for c in constraints if _binds(c, shape)], penalty)

    def assign(self, L: Any, c: Array | None = None) -> None:
        """Set the tuned constants and the coefficients of f."""
        for parameter, value in zip(self.unknown.parameters, L, strict=True):
            parameter.save_value(np.array(float(value)))
        if c is not None:
            self.unknown.assign(c)

    def value(self, expression: cp.Expression, L: Any, c: Array) -> Array:
        """An expression as a flat array. It is NaN if it has other variables or parameters."""
        self.assign(L, c)
        with np.errstate(all="ignore"):
            value = expression.value if self.is_explicit(expression) else None
        return np.ravel(np.full(expression.size, np.nan) if value is None else value)

    def is_explicit(self, tree: Any) -> bool:
        """Whether f and the constants decide it, with no further variable."""
        own = {variable.id for variable in self.unknown.variables}
        return all(variable.id in own for variable in tree.variables())


def _binds(constraint: cp.Constraint, shape: Shape) -> bool:
    """Whether it says anything, which an infinite bound does not."""
    if not isinstance(constraint, cp.constraints.Inequality):
        return True
    low, high = constraint.args
    for bound, other, open_end in ((high, low, np.inf), (low, high, -np.inf)):
        if bound.variables() or bound.parameters():
            continue
        if np.isnan(bound.value).all():
            raise ShapeError(f"A bound of {shape!r} is None or NaN. {_USE_TUNED}")
        if np.all(bound.value == open_end):
            return False
        if bound.size > 1 and _is_one_number(other):
            raise ShapeError(f"{shape!r} bounds one number by a list of them. {_USE_TUNED}")
    return True


def _is_one_number(expression: Any) -> bool:
    """cvxpy may have broadcast it."""
    spread = isinstance(expression, cp.atoms.affine.promote.Promote | cp.broadcast_to)
    return (expression.args[0] if spread else expression).size == 1
