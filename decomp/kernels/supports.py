"""Planes that touch convex data from below."""

import numpy as np
from scipy.optimize import nnls

from decomp.arrays import Array

SLACKS = 10.0 ** np.arange(-10, 3)


def supporting_slopes(x: Array, g: Array, wanted: Array, signs: Array) -> Array:
    """At each point, the subgradient of the values `g` that is nearest to the `wanted` slope.

    It has the given sign in each column where that is not 0. Values that are convex only to a
    solver's tolerance are given the least slack that admits a plane.
    """
    bounds, slopes = -np.diag(signs)[signs != 0], wanted.copy()
    for i, slope in enumerate(slopes):
        steps = np.vstack([x - x[i], bounds])
        room = np.append(g - g[i], np.zeros(len(bounds))) - steps @ slope
        for slack in SLACKS:
            change = _shortest(steps, room + slack)
            if (steps @ change <= room + 2 * slack).all():
                slope += change
                break
    return np.where(signs * slopes < 0, 0.0, slopes)


def _shortest(A: Array, b: Array) -> Array:
    """The shortest v with A v <= b, by Lawson and Hanson's reduction to NNLS."""
    if b.min() >= 0:
        return np.zeros(A.shape[1])
    target = np.append(np.zeros(A.shape[1]), -1.0)
    binding = nnls(np.vstack([A.T, b]), target, maxiter=50 * len(b))[0] > 0
    # Solving the binding rows keeps the digits that the reduction loses when v is long.
    return np.linalg.lstsq(A[binding], b[binding])[0]
