"""Stage one as a cvxpy problem, for those who want to read it or solve it themselves."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from decomp.arrays import Array
from decomp.data.tables import read_data
from decomp.errors import DataError
from decomp.models.axis import Axis
from decomp.models.posed import PosedEngine
from decomp.settings import Settings
from decomp.shapes.base import Shape
from decomp.shapes.function import Function
from decomp.solvers.verified import solve_verified


@dataclass(frozen=True, eq=False)
class StageOne:
    """Least squares in a class, as cvxpy sees it. Made by `stage_one`.

    Attributes
    ----------
    problem : cvxpy.Problem
        Its variables are f's coefficients and derivatives, in standard units.
    f : Function
        After a solve, ``f.values.value`` is the fit at ``f.x``, in the data's units.
    parameters : list of cvxpy.Parameter
        Each L, in the data's units.

    Examples
    --------
    >>> from decomp import F, stage_one
    >>> stage_one(F(1), [0, 1], [3, 0]).problem.is_dpp()
    True
    """

    problem: cp.Problem
    f: Function
    parameters: list[cp.Parameter]

    @property
    def L(self) -> cp.Parameter | None:
        """The first L, if the class has one."""
        return self.parameters[0] if self.parameters else None

    def solve(self, solver: str = "clarabel") -> Array:
        """The fit at ``f.x`` for the current L, rescaled and verified as in `ShapeRegressor`."""
        variables = self.f.unknown.variables
        for variable, value in zip(
            variables, solve_verified(self.problem, variables, solver), strict=True
        ):
            variable.value = value
        return np.asarray(self.f.values.value)


def stage_one(shape: Shape, x: Any, y: Any, sample_weight: Any = None) -> StageOne:
    """The least-squares problem of one class on one covariate, with L as a Parameter.

    Parameters
    ----------
    shape : Shape
    x, y, sample_weight : array of shape (n,)

    Returns
    -------
    StageOne
        A fixed L is already set; any other starts at its first candidate, or 0.

    Examples
    --------
    >>> from decomp import F, stage_one
    >>> first = stage_one(F(1), [0, 1], [3, 0])
    >>> first.L.value = 1.0
    >>> _ = first.problem.solve(solver="CLARABEL")
    >>> first.f.values.value.round(4)
    array([2., 1.])
    """
    data = read_data(x, y, sample_weight)
    data.X.require_known()
    if len(data.X.columns) > 1:
        raise DataError(f"stage_one takes one column of x, found {len(data.X.columns)}.")
    axis, stage = Axis.of(data, Settings()).stage(shape)
    sample = axis.sample.pooled()
    engine = PosedEngine(stage, sample, stage.trace.basis(sample.x, stage.units, len(sample)))
    unknown = engine.unknown
    for L, constant in zip(unknown.parameters, stage.trace.constants, strict=True):
        L.value = (constant.given or [0.0])[0]
    return StageOne(engine.problem, Function(unknown), list(unknown.parameters))
