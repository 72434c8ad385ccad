"""The Lipschitz functions of several columns, exactly, at scattered points."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.utils import gen_batches

from decomp.arrays import Array, Index
from decomp.errors import EmptyClassError
from decomp.solvers.conic import Cones, Conic
from decomp.solvers.joint.base import JointEngine, JointStage, Surface
from decomp.solvers.verified import solve_conic

_BATCH = 1_000_000  # distances at a time
_BROKEN = 1e-8  # in spreads of y
_NEIGHBOURS = 6  # about as many as a triangulation of the plane has


@dataclass(frozen=True)
class Tent:
    """Midway between the least and the greatest Lipschitz function through values at points."""

    x: Array
    values: Array
    stretch: Array  # the slope allowed along each column

    def __call__(self, u: Array) -> Array:
        f = np.empty(len(u))
        for rows in gen_batches(len(u), max(_BATCH // len(self.x), 1)):
            reach = cdist(u[rows] * self.stretch, self.x * self.stretch)
            f[rows] = ((self.values + reach).min(axis=1) + (self.values - reach).max(axis=1)) / 2
        return f


class LipschitzEngine(JointEngine):
    """Its coefficients are the values of f. It adds the pairs that a fit breaks until none is."""

    name = "Clarabel with constraint generation"

    def __init__(self, stage: JointStage, x: Array) -> None:
        super().__init__(stage, x)
        self.points, n = x * stage.frame.unit / stage.frame.unit.max(), len(x)
        near = KDTree(self.points).query(self.points, range(1, min(_NEIGHBOURS + 1, n) + 1))[1]
        self._near = np.arange(n).repeat(near.shape[1]), near.ravel()
        self._binding = np.empty(0, np.intp)

    def solve(self, y: Array, w: Array, L: Array) -> tuple[Array, Array]:
        n, slope = len(y), self._slope(L)
        if slope <= 0:
            if slope < 0:
                raise EmptyClassError(
                    "The class is empty: a Lipschitz constant must be at least 0."
                )
            f = np.full(n, np.average(y, weights=w)).clip(*self.stage.standard_bounds)
            return f, f
        i, j = self._near
        pairs = np.union1d(np.where(y[i] > y[j], i * n + j, j * n + i)[i != j], self._binding)
        while True:
            f, slack = self._solved(y, w, slope, pairs)
            new = np.setdiff1d(self._broken(f, slope), pairs)
            if not len(new):
                self._binding = pairs[slack < _BROKEN]
                return f, f
            pairs = np.append(pairs, new)

    def surface(self, c: Array, w: Array, L: Array) -> Surface:
        return Tent(self.x, c, self._slope(L) * self.stage.frame.unit / self.stage.frame.unit.max())

    def _slope(self, L: Array) -> float:
        form, frame = self.stage.form, self.stage.frame
        assert form is not None and form.lipschitz is not None
        return form.lipschitz.at(L) * frame.unit.max() / frame.y.unit

    def _solved(self, y: Array, w: Array, slope: float, pairs: Index) -> tuple[Array, Array]:
        """The fit under ``f[i] - f[j] <= slope * distance`` for the pairs i n + j, and slacks."""
        n, (i, j) = len(y), np.divmod(pairs, len(y))
        eye, (low, high) = sparse.eye_array(n, format="csr"), self.stage.standard_bounds
        reach = slope * np.linalg.norm(self.points[i] - self.points[j], axis=1)
        ends = [(sign, end) for sign, end in ((-1, low), (1, high)) if np.isfinite(end)]
        A = sparse.vstack([eye[i] - eye[j], *(sign * eye for sign, _ in ends)], format="csc")
        b = np.concatenate([reach, *(np.full(n, sign * end) for sign, end in ends)])
        conic = Conic(sparse.diags_array(w, format="csc"), -w * y, A, b, Cones(nonneg=len(b)))
        f = solve_conic(conic, np.arange(n), polish=False)[0] if len(b) else y
        return f, reach - f[i] + f[j]

    def _broken(self, f: Array, slope: float) -> Index:
        """For each point, the pairs above and below it that are too steep by the greatest ratio."""
        n, found = len(f), []
        for rows in gen_batches(n, max(_BATCH // n, 1)):
            i, rise = np.arange(n)[rows], f[rows, None] - f
            steep = rise / (slope * cdist(self.points[rows], self.points) + _BROKEN)
            down, up = steep.argmax(axis=1), steep.argmin(axis=1)
            found += [(i * n + down)[steep.max(axis=1) > 1], (up * n + i)[steep.min(axis=1) < -1]]
        return np.concatenate(found)
