"""Stage one from the declaration itself, for any class of one column."""

from collections.abc import Sequence
from functools import partial

import cvxpy as cp
import numpy as np

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.bases.knots import separated
from decomp.bases.spline import Spline
from decomp.data.samples import Sample
from decomp.errors import SolverError
from decomp.solvers.base import Engine, Stage
from decomp.solvers.program import Program

_GAPS = (1e-6, 1e-5, 5e-5)
_FEWEST_CELLS = 10


class GeneralEngine(Engine):
    """Least squares through the normal equations, so the problem's size is that of the basis."""

    def __init__(self, stage: Stage, sample: Sample, basis: Spline) -> None:
        super().__init__(stage)
        self._note = ""
        self._pose(sample, basis)

    def _pose(self, sample: Sample, basis: Spline) -> None:
        self.basis, self.program = basis, Program([(self.stage, basis)], self.stage.solver)
        self.name = self.program.name + self._note
        self.update(sample)

    def update(self, sample: Sample) -> None:
        self.sample, self._equations = sample, self.basis.normal_equations(sample)

    def coefficients(self, L: Array, rough: bool) -> Array:
        n = self.penalty_scale * self.sample.w.sum()
        return self.program.solve_banded(*self._equations, L, n, rough)

    def fit(self, L: Array, rough: bool = False) -> Curve:
        try:
            c = self.coefficients(L, rough)
        except SolverError:
            if not self._coarsen():
                raise
            return self.fit(L, rough)
        self.name = self.program.name + self._note
        return self.tamed(self.stage.curve(self.basis, c, L), self.sample.x)

    def _coarsen(self) -> bool:
        """Pose a problem that is easier to solve and nearly the same, if there is one."""
        breaks, degree = self.basis.breaks, self.basis.degree
        # Very close knots are the usual trouble, and they add next to nothing to the basis.
        # Those at the ends stay, since a fit may follow single points there.
        inner = breaks[5:-5]
        if gap := next((g for g in _GAPS if np.diff(inner).min(initial=1.0) <= g / 2), None):
            basis = Spline(np.unique(np.r_[breaks[:5], separated(inner, gap), breaks[-5:]]), degree)
            self._note = f", with knots closer than {gap:g} of the range merged"
        else:  # or else there are far more knots than can be solved for at this order
            cells = len(breaks) // 4
            if cells < _FEWEST_CELLS or degree == 1:
                return False
            basis = self.stage.trace.basis(self.sample.x, self.stage.units, np.inf, cells, False)
            if len(basis) >= len(self.basis):
                return False
            self._note = f", on {len(basis.breaks)} knots"
        self._pose(self.sample, basis)
        return True

    def losses(self, Ls: Array, tests: Sequence[Sample]) -> Array:
        return self.losses_of(lambda L: self.fit(L, rough=True), Ls, tests)


class ExpressionEngine(GeneralEngine):
    """Any class under any loss, as one cvxpy problem."""

    def update(self, sample: Sample) -> None:
        self.sample, self._objective = sample, partial(total_loss, self.stage, self.basis, sample)

    def coefficients(self, L: Array, rough: bool) -> Array:
        return self.program.solve(self._objective, [L], n=self.sample.w.sum(), rough=rough)[0]


def total_loss(stage: Stage, basis: Spline, sample: Sample, c: list[cp.Variable]) -> cp.Expression:
    """The stage's loss summed over rows, and the tie-break where the data do not decide."""
    total = sample.w @ stage.loss.expression(sample.y, basis.design(sample.x) @ c[0])
    pooled = sample.pooled()
    if basis.interpolates(pooled.x):
        return total
    return total + basis.stiffness(pooled) @ cp.square(cp.diff(c[0]))
