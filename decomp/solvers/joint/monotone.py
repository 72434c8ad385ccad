"""`Monotone`, relaxed or not."""

from functools import cached_property

import numpy as np

from decomp.arrays import Array, Index
from decomp.bases.staircase import Staircase
from decomp.kernels.envelope import tree_order
from decomp.kernels.monotone import MonotoneProjection
from decomp.shapes.tilts import Ramp
from decomp.solvers.joint.base import JointEngine, JointStage, Shifted, Surface


class MonotoneEngine(JointEngine):
    """Its coefficients are the values of f."""

    name = "minimum cuts"

    def __init__(self, stage: JointStage, x: Array, signs: Array) -> None:
        super().__init__(stage, x)
        self.signs, self.leaves = signs, tree_order(x)

    @cached_property
    def _projection(self) -> tuple[MonotoneProjection, Index]:
        rising = self.x * self.signs
        order = np.arange(len(rising)) if self.signs.min() > 0 else np.lexsort(rising.T[::-1])
        return MonotoneProjection(rising.take(order, axis=0)), order

    def solve(self, y: Array, w: Array, L: Array) -> tuple[Array, Array]:
        (project, order), shift = self._projection, self.stage.shift(self.x, L)
        g = np.empty(len(y))
        g[order] = project((y + shift)[order], w[order])
        f = (g - shift).clip(*self.stage.standard_bounds)  # a relaxed class comes with none
        return f, f

    def surface(self, c: Array, w: Array, L: Array) -> Surface:
        rows, g = self.leaves, c + self.stage.shift(self.x, L)
        staircase = Staircase.through(self.x.take(rows, axis=0), g[rows], w[rows], self.signs)
        if all(isinstance(r.by, Ramp) for r in self.stage.relaxations) and (L >= 0).all():
            return Shifted(staircase, self.stage, L, (c.min(), c.max()))  # clipping keeps the class
        return Shifted(staircase, self.stage, L)
