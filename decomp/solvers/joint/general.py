"""Any joint class, from its declaration."""

import cvxpy as cp
import numpy as np
from scipy import sparse

from decomp.arrays import Array
from decomp.bases.lattice import Lattice, Scattered
from decomp.data.points import Points
from decomp.solvers.joint.base import JointEngine, JointStage, Surface
from decomp.solvers.program import Program


def lattice_ties(lattice: Lattice, x: Array) -> sparse.csr_array:
    """Rows whose small squares make nodes with little or no data follow their neighbours."""
    steps = [lattice.differences([j], divided=False) for j in range(x.shape[1])]
    return sparse.vstack(steps, format="csr") * np.sqrt(1e-8 if lattice.holds(x) else 1e-2)


class GeneralJointEngine(JointEngine):
    """Its coefficients are values of f.

    A class with a form has them at the points, and its `kernel` extends them. Any other class has
    them on the stage's lattice.
    """

    def __init__(self, stage: JointStage, x: Array, kernel: JointEngine | None) -> None:
        super().__init__(stage, x)
        self.kernel, lattice = kernel, stage.lattice
        self.design = sparse.eye_array(len(x), format="csr")
        self.ties, self._note = sparse.csr_array((1, len(x))), ""
        if lattice is not None:
            self._note = f", on a {' x '.join(str(len(axis)) for axis in lattice.axes)} lattice"
            self.design = lattice.design(x)
            self.ties = lattice_ties(lattice, x)
        self.program = Program([(stage, lattice or Scattered(x))], stage.solver)
        self.name = self.program.name + self._note
        self._w, self._gram = np.empty(0), sparse.csr_array((0, 0))

    def solve(self, y: Array, w: Array, L: Array) -> tuple[Array, Array]:
        B = self.design
        if not np.array_equal(self._w, w):
            self._w, self._gram = w, B.T @ sparse.diags_array(w) @ B + self.ties.T @ self.ties
        found = self.program.solve_quadratic(self._gram, (w * y) @ B, [L], n=self.rows or w.sum())
        self.name = self.program.name + self._note
        return found, B @ found

    def solve_directly(self, rows: Points, L: Array) -> Array:
        """The coefficients under the stage's loss, as one cvxpy problem."""

        def objective(c: list[cp.Variable]) -> cp.Expression:
            total = rows.w @ self.stage.loss.expression(rows.y, self.design[rows.at] @ c[0])
            return total + cp.sum_squares(self.ties @ c[0])

        (found,) = self.program.solve(objective, [L], n=rows.w.sum())
        self.name = self.program.name + self._note
        return found

    def surface(self, c: Array, w: Array, L: Array) -> Surface:
        if self.kernel is not None:
            return self.kernel.surface(c, w, L)
        assert self.stage.lattice is not None
        return self.stage.lattice.surface(c)
