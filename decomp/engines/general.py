"""Stage one through cvxpy, for any class."""

from collections.abc import Sequence

import cvxpy as cp
import numpy as np
from scipy import sparse

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.bases.spline import Spline
from decomp.data.samples import Sample
from decomp.engines.base import Engine, Stage
from decomp.engines.verified import CVXPY_LOCK, solve_verified
from decomp.errors import EmptyClassError
from decomp.shapes.base import constraints_of
from decomp.shapes.function import Function, Unknown


class GeneralEngine(Engine):
    """Compiles the class's constraints once, with each L a Parameter.

    The data enter through the normal equations, so the problem's size is that of the basis.
    """

    def __init__(self, stage: Stage, sample: Sample, basis: Spline) -> None:
        super().__init__(stage)
        self.basis = basis
        self.name = "OSQP, then Clarabel if needed" if stage.solver == "osqp" else "Clarabel"
        with CVXPY_LOCK, np.errstate(all="ignore"):
            self.unknown = Unknown(basis, stage.units)
            constraints = constraints_of(stage.survey.shape, Function(self.unknown))
        self.constraints = constraints + self.unknown.links
        self.update(sample)

    def update(self, sample: Sample) -> None:
        with CVXPY_LOCK:
            self.problem = cp.Problem(cp.Minimize(self.objective(sample)), self.constraints)

    def objective(self, sample: Sample) -> cp.Expression:
        G, b = self.basis.normal_equations(sample)
        offsets = range(1 - G.shape[1], G.shape[1])
        gram = sparse.diags_array([G[: len(b) - abs(d), abs(d)] for d in offsets], offsets=offsets)
        c = self.unknown.c
        return cp.quad_form(c, gram.tocsc(), assume_PSD=True) - 2 * b @ c

    def fit(self, L: Array, polish: bool = True) -> Curve:
        for parameter, value in zip(self.unknown.parameters, L, strict=True):
            parameter.value = value
        c = solve_verified(self.problem, self.unknown.variables, self.stage.solver, polish)[0]
        return self.stage.survey.curve(self.basis, c, L / self.stage.L_units)

    def losses(self, Ls: Array, tests: Sequence[Sample]) -> Array:
        losses = np.full((len(Ls), len(tests)), np.inf)
        for row, L in zip(losses, Ls, strict=True):
            try:
                row[:] = self.scores(self.fit(L, polish=False), tests)
            except EmptyClassError:
                continue  # another L may leave room
        return losses
