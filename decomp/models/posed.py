"""Stage one as a cvxpy problem whose objective a model may replace."""

from collections.abc import Sequence

import cvxpy as cp
import numpy as np
from scipy import sparse

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.bases.knots import separated
from decomp.bases.spline import Spline
from decomp.data.samples import Sample
from decomp.errors import SolverError
from decomp.shapes.declaration import Declaration
from decomp.shapes.unknown import Unknown
from decomp.solvers.base import Engine, Stage
from decomp.solvers.verified import CVXPY_LOCK, solve_verified

_GAPS = (1e-6, 1e-5, 5e-5)
_FEW_CELLS = 250


class PosedEngine(Engine):
    """Compiles the class's constraints once, with each L a Parameter.

    The data enter through the normal equations, so the problem's size is that of the basis.
    """

    def __init__(self, stage: Stage, sample: Sample, basis: Spline) -> None:
        super().__init__(stage)
        self.name = "OSQP, then Clarabel if needed" if stage.solver == "osqp" else "Clarabel"
        self._pose(sample, basis)

    def _pose(self, sample: Sample, basis: Spline) -> None:
        with CVXPY_LOCK, np.errstate(all="ignore"):
            self.basis, self.unknown = basis, Unknown(basis, self.stage.units)
            constraints = Declaration.of(self.stage.trace.shape, self.unknown).constraints
        self.constraints = constraints + self.unknown.links
        self.update(sample)

    def update(self, sample: Sample) -> None:
        self.sample = sample
        with CVXPY_LOCK:
            self.problem = cp.Problem(cp.Minimize(self.objective(sample)), self.constraints)

    def objective(self, sample: Sample) -> cp.Expression:
        G, b = self.basis.normal_equations(sample)
        offsets = range(1 - G.shape[1], G.shape[1])
        gram = sparse.diags_array([G[: len(b) - abs(d), abs(d)] for d in offsets], offsets=offsets)
        c = self.unknown.c
        return cp.quad_form(c, gram.tocsc(), assume_PSD=True) - 2 * b @ c

    @property
    def polishes(self) -> bool:
        return True

    def fit(self, L: Array, rough: bool = False) -> Curve:
        for parameter, value in zip(self.unknown.parameters, L, strict=True):
            parameter.value = value
        try:
            polish, variables = self.polishes and not rough, self.unknown.variables
            c = solve_verified(self.problem, variables, self.stage.solver, polish, rough)[0]
        except SolverError:
            if not self._coarsen():
                raise
            return self.fit(L, rough)
        return self.stage.curve(self.basis, c, L)

    def _coarsen(self) -> bool:
        """Pose a problem that is easier to solve and nearly the same, if there is one."""
        breaks, degree = self.basis.breaks, self.basis.degree
        # Very close knots are the usual trouble, and they add next to nothing to the basis.
        # Those at the ends stay, since a fit may follow single points there.
        inner = breaks[5:-5]
        if gap := next((g for g in _GAPS if np.diff(inner).min(initial=1.0) <= g / 2), None):
            basis = Spline(np.unique(np.r_[breaks[:5], separated(inner, gap), breaks[-5:]]), degree)
            self.name = f"Clarabel, with knots closer than {gap:g} of the range merged"
        else:  # or else there are far more knots than rows to hold them
            basis = self.stage.trace.basis(self.sample.x, self.stage.units, np.inf, _FEW_CELLS)
            if len(basis) > len(self.basis) / 2 or len(self.sample) > _FEW_CELLS:
                return False
            self.name = f"Clarabel, on {len(basis.breaks)} knots"
        self._pose(self.sample, basis)
        return True

    def losses(self, Ls: Array, tests: Sequence[Sample]) -> Array:
        return self.losses_of(lambda L: self.fit(L, rough=True), Ls, tests)


class PosedLossEngine(PosedEngine):
    """Any class under any loss, as one cvxpy problem."""

    def objective(self, sample: Sample) -> cp.Expression:
        c = self.unknown.c
        total = sample.w @ self.stage.loss.expression(sample.y, self.basis.design(sample.x) @ c)
        pooled = sample.pooled()
        if self.basis.interpolates(pooled.x):
            return total
        return total + self.basis.stiffness(pooled) @ cp.square(cp.diff(c))
