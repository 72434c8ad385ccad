"""`Convex`, mirrored, monotone or relaxed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from decomp.arrays import Array
from decomp.bases.facets import SAME_POINT, Facets
from decomp.data.points import Points, pool_at
from decomp.data.samples import Scale
from decomp.kernels.convex import project_convex
from decomp.kernels.misfits import Misfit, Pinball, Squares
from decomp.losses import Quantile
from decomp.shapes.tilts import Bowl
from decomp.solvers.joint.base import JointEngine, JointStage, Shifted, Surface


@dataclass(frozen=True)
class Rescaled:
    """Facets that were fitted in units of their own."""

    facets: Facets
    corner: Array
    spread: Array
    y: Scale

    def __call__(self, u: Array) -> Array:
        return self.y.user(self.facets((u - self.corner) / self.spread))


class ConvexEngine(JointEngine):
    """Its coefficients are the values of f.

    A relaxation by the squared norm goes to the kernel as a curvature, so that a large L costs f
    no digits. Any other is added to y.
    """

    name = "interior point with constraint generation"

    def __init__(
        self, stage: JointStage, x: Array, bend: int, signs: Array, tick: Callable[[int], object]
    ) -> None:
        super().__init__(stage, x)
        self.bend, self.signs, self.tick = bend, bend * signs, tick
        self.bowl = any(isinstance(relaxation.by, Bowl) for relaxation in stage.relaxations)
        self.corner = stage.frame.top * (self.signs < 0)
        self.spread = np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1.0)
        points = (x - self.corner) / self.spread
        # Slopes between points that differ by little more than rounding would have no bound.
        i, j = KDTree(points).query_pairs(SAME_POINT, output_type="ndarray").T
        close = sparse.coo_array((np.ones(len(i)), (i, j)), (len(x), len(x)))
        self.at = connected_components(close, directed=False)[1]
        self.points = points[np.unique(self.at, return_index=True)[1]]

    def solve(self, y: Array, w: Array, L: Array) -> tuple[Array, Array]:
        z, w, scale, curvature = self._standard(y, w, L)
        f = self._fitted(Squares(z, w / w.mean()), scale, curvature, L)
        return f, f

    def solve_quantile(self, loss: Quantile, rows: Points, L: Array) -> Array:
        """The coefficients, by one run of the kernel where reweighting would take over ten."""
        y = rows.y + np.broadcast_to(self._shift(L), len(self.x))[rows.at]
        scale, curvature = self._units(loss.scale(y, rows.w), L)
        q, w = loss.q if self.bend > 0 else 1 - loss.q, rows.w * len(self.points) / rows.w.sum()
        misfit = Pinball.of(q, self.at[rows.at], scale.standard(y), w)
        return self._fitted(misfit, scale, curvature, L)

    def surface(self, c: Array, w: Array, L: Array) -> Surface:
        z, _, scale, curvature = self._standard(c, w, L)
        box = (np.outer([0, 1], self.stage.frame.top) - self.corner) / self.spread
        facets = Facets.through(self.points, z, curvature, self.signs, box)
        surface = Rescaled(facets, self.corner, self.spread, scale)
        return surface if self.bowl else Shifted(surface, self.stage, L)

    def _fitted(self, misfit: Misfit, scale: Scale, curvature: Array, L: Array) -> Array:
        limits = np.sort(scale.standard(self.stage.standard_bounds))  # none if relaxed
        fitted = project_convex(self.points, misfit, curvature, self.signs, limits, self.tick)
        return scale.user(fitted[self.at]) - self._shift(L)

    def _shift(self, L: Array) -> Array | float:
        return 0.0 if self.bowl else self.stage.shift(self.x, L)

    def _standard(self, y: Array, w: Array, L: Array) -> tuple[Array, Array, Scale, Array]:
        """Pooled y of a convex problem and unit scale, its weights, its scale and its curvature."""
        y, w = pool_at(self.at, y + self._shift(L), w)
        scale, curvature = self._units(Scale.of_spread(y, w), L)
        return scale.standard(y), w, scale, curvature

    def _units(self, scale: Scale, L: Array) -> tuple[Scale, Array]:
        """From the scale of y: that of the kernel's problem, and its curvature."""
        frame = self.stage.frame
        origin = (
            scale.origin
            if self.stage.relaxations
            else np.clip(scale.origin, *self.stage.standard_bounds)
        )
        # A flat fit's spread is only the solver's error.
        unit = max(scale.unit, abs(origin - scale.origin), 1e-6)
        curvature = (
            sum(L[r.constant] for r in self.stage.relaxations if self.bowl)
            * (frame.unit * self.spread) ** 2
            / frame.y.unit
            / unit
        )
        return Scale(origin, self.bend * unit), curvature
