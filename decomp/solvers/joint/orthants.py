"""The entirely monotone functions, exactly, at scattered points.

They are the constants plus positive multiples of indicators of upper orthants, and the corners need
only lie on the lattice of the data's values (Fang, Guntuboyina and Sen, arXiv:1903.01395).
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.optimize import nnls
from sklearn.utils import gen_batches

from decomp.arrays import Array, Index, Mask
from decomp.solvers.joint.base import JointEngine, JointStage, Surface

MOST_CORNERS = 30_000_000  # of the lattice that each round scans
_ADDED = 64  # corners in a round


@dataclass(frozen=True)
class Orthants:
    """A constant, plus a height for each corner that ``x * signs`` lies above."""

    level: float
    corners: Array
    heights: Array
    signs: Array

    def __call__(self, u: Array) -> Array:
        batches = gen_batches(len(u), 10_000)
        rises = [_above(u[rows] * self.signs, self.corners) @ self.heights for rows in batches]
        return self.level + np.concatenate(rises)


class OrthantEngine(JointEngine):
    """Its coefficients are the values of f. It adds the corners that would lower the loss."""

    name = "non-negative least squares with column generation"

    def __init__(self, stage: JointStage, x: Array, signs: Array, sign: int) -> None:
        super().__init__(stage, x)
        self.signs, self.sign = signs, sign
        self.axes, ranks = zip(
            *(np.unique(c, return_inverse=True) for c in (x * signs).T), strict=True
        )
        self.ranks = np.column_stack(ranks)
        self._corners = np.empty((0, len(signs)), np.intp)

    def solve(self, y: Array, w: Array, L: Array) -> tuple[Array, Array]:
        f = self.surface(y, w, L)(self.x)
        return f, f

    def surface(self, c: Array, w: Array, L: Array) -> Surface:
        share, least = w / w.sum(), np.inf
        y, root = self.sign * (c - share @ c), np.sqrt(share)
        while True:
            B = _above(self.ranks, self._corners).astype(float)
            means, heights = share @ B, np.empty(0)
            if len(means):
                heights = nnls(root[:, None] * (B - means), root * y, maxiter=50 * len(means))[0]
            residual, level = y - (B - means) @ heights, share @ c - self.sign * means @ heights
            self._corners, heights = self._corners[heights > 0], heights[heights > 0]
            loss = share @ residual**2
            new = self._promising(share * residual) if loss < least else self._corners[:0]
            if not len(new):
                corners = np.column_stack(list(map(np.take, self.axes, self._corners.T)))
                return Orthants(level, corners, self.sign * heights, self.signs)
            self._corners, least = np.unique(np.vstack([self._corners, new]), axis=0), loss

    def _promising(self, pulls: Array) -> Index:
        """Among the corners whose orthants hold a positive total, the best of each slab."""
        totals = np.zeros([len(axis) for axis in self.axes])
        totals[tuple(self.ranks.T)] = pulls
        for j in range(totals.ndim):
            np.cumsum(np.flip(totals, j), axis=j, out=np.flip(totals, j))
        flat = totals.ravel()
        starts = np.unique(np.linspace(0, flat.size, _ADDED + 1).astype(int))
        best = np.array([a + flat[a:b].argmax() for a, b in pairwise(starts)])
        return np.column_stack(np.unravel_index(best[flat[best] > 1e-12], totals.shape))


def _above(x: np.ndarray, corners: np.ndarray) -> Mask:
    return np.logical_and.reduce([a[:, None] >= b for a, b in zip(x.T, corners.T, strict=True)])
