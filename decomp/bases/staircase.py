"""A monotone function of several columns through values at scattered points."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from sklearn.utils import gen_batches

from decomp.arrays import Array
from decomp.kernels.envelope import Envelope

STEEPNESS = 3.0  # of the guide, as a multiple of the overall slope


@dataclass(frozen=True)
class Staircase:
    """Passes through `g` at `x`, which is in `tree_order`, and rises in each column of x * signs.

    A monotone function lies between the greatest value below a point and the least value above it.
    That leaves a wide gap near the edges and in many columns. So the point's place in the gap comes
    from a guide: the mean of the same two envelopes, with ramps of slope `prices` for their steps.
    """

    x: Array
    g: Array
    signs: Array
    prices: Array

    @staticmethod
    def through(x: Array, g: Array, w: Array, signs: Array) -> "Staircase":
        x = x * signs
        # The ridge shares the slope evenly among collinear columns.
        centred = np.sqrt(w / w.sum())[:, None] * (x - np.average(x, axis=0, weights=w))
        root = np.linalg.cholesky(centred.T @ centred + 1e-9 * np.eye(len(signs)))
        moments = centred.T @ (np.sqrt(w / w.sum()) * g)
        return Staircase(x, g, signs, STEEPNESS * nnls(root.T, np.linalg.solve(root, moments))[0])

    def __call__(self, x: Array) -> Array:
        below, above = Envelope(self.x, self.g), Envelope(-self.x, -self.g)
        forbidden, f = np.full(len(self.signs), 1e300), np.empty(len(x))
        for rows in gen_batches(len(x), 20_000):
            q = x[rows] * self.signs
            floor = np.full(len(q), -np.inf)
            guide = (below(q, self.prices, floor) - above(-q, self.prices, floor)) / 2
            f[rows] = -above(-q, forbidden, -below(q, forbidden, guide))
        return f
