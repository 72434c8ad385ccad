"""Any joint class, through cvxpy."""

import cvxpy as cp
import numpy as np
from scipy import sparse

from decomp.arrays import Array
from decomp.bases.lattice import Scattered
from decomp.data.points import Points
from decomp.shapes.declaration import Declaration
from decomp.shapes.unknown import Unknown
from decomp.solvers.joint.base import JointEngine, JointStage, Surface
from decomp.solvers.verified import CVXPY_LOCK, solve_verified


class GeneralJointEngine(JointEngine):
    """Compiles the class's constraints with each L a Parameter. Its coefficients are values of f.

    A built-in class has them at the points, and its `kernel` extends them. Any other class
    has them on the stage's lattice.
    """

    def __init__(self, stage: JointStage, x: Array, kernel: JointEngine | None) -> None:
        super().__init__(stage, x)
        self.kernel, lattice = kernel, stage.lattice
        self.name = "OSQP, then Clarabel if needed" if stage.solver == "osqp" else "Clarabel"
        self.design, self.ties = (
            sparse.eye_array(len(x), format="csr"),
            sparse.csr_array((1, len(x))),
        )
        if lattice is not None:
            self.name += f", on a {' x '.join(str(len(axis)) for axis in lattice.axes)} lattice"
            self.design = lattice.design(x)
            # Nodes with little or no data follow their neighbours.
            steps = [lattice.differences([j], divided=False) for j in range(x.shape[1])]
            on_nodes = np.isin(self.design.data, [0.0, 1.0]).all()
            self.ties = sparse.vstack(steps) * np.sqrt(1e-8 if on_nodes else 1e-2)
        with CVXPY_LOCK, np.errstate(all="ignore"):
            planes = bool(stage.form and stage.form.bend)
            basis = Scattered(x) if lattice is None else lattice
            self.unknown = Unknown(basis, stage.frame, aligned=stage.trace.aligned, planes=planes)
            self.constraints = Declaration.of(stage.shape, self.unknown).constraints
        self._data = np.empty(0)

    def solve(self, y: Array, w: Array, L: Array) -> tuple[Array, Array]:
        if not np.array_equal(self._data, [y, w]):
            self._data, c, B = np.array([y, w]), self.unknown.c, self.design
            gram = (B.T @ sparse.diags_array(w) @ B + self.ties.T @ self.ties).tocsc()
            with CVXPY_LOCK:
                objective = cp.quad_form(c, gram, assume_PSD=True) - 2 * (B.T @ (w * y)) @ c
                self._problem = cp.Problem(cp.Minimize(objective), self.constraints)
        found = self._solved(self._problem, L)
        return found, self.design @ found

    def solve_directly(self, rows: Points, L: Array) -> Array:
        """The coefficients under the stage's loss, as one cvxpy problem."""
        c = self.unknown.c
        with CVXPY_LOCK:
            total = rows.w @ self.stage.loss.expression(rows.y, self.design[rows.at] @ c)
            objective = cp.Minimize(total + cp.sum_squares(self.ties @ c))
            problem = cp.Problem(objective, self.constraints)
        return self._solved(problem, L)

    def surface(self, c: Array, w: Array, L: Array) -> Surface:
        if self.kernel is not None:
            return self.kernel.surface(c, w, L)
        assert self.stage.lattice is not None
        return self.stage.lattice.surface(c)

    def _solved(self, problem: cp.Problem, L: Array) -> Array:
        for parameter, value in zip(self.unknown.parameters, L, strict=True):
            parameter.value = value
        return solve_verified(problem, [self.unknown.c], self.stage.solver)[0]
