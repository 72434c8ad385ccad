"""Products with a sparse design B, held as planes.

Plane a puts ``values[a, i]`` in row i and column ``index[a, i]``.
"""

import numpy as np

from decomp.arrays import Array
from decomp.kernels.jit import U, kernel
from decomp.kernels.splines import _de_boor


@kernel
def spline_planes(knots: Array, degree: int, x: Array) -> tuple[np.ndarray, Array]:
    """The B-splines at x, in any order. They are held constant beyond the knots."""
    index, values = np.empty((degree + 1, len(x)), np.int32), np.empty((degree + 1, len(x)))
    B, last = np.empty(degree + 1), len(knots) - degree - 2
    for i in range(len(x)):
        at, cell, width = min(max(x[i], knots[0]), knots[-1]), degree, last - degree + 1
        while width > 1:
            cell += (width >> 1) * (knots[U(cell + (width >> 1))] <= at)
            width -= width >> 1
        _de_boor(knots, degree, cell, at, B)
        for a in range(degree + 1):
            index[a, i], values[a, i] = cell - degree + a, B[a]
    return index, values


@kernel
def add_products(
    index: np.ndarray, values: Array, h: Array, start: int, stop: int, G: Array
) -> None:
    """Add B'HC to G. B has the planes before `stop`, and C those of them from `start` on.

    C's columns are the last of B's. Three or four of its planes share each pass over the rows.
    """
    n, shift = len(h), G.shape[0] - G.shape[1]
    at, w = np.empty((n, 4), np.uint32), np.empty((n, 4))
    for a in range(start, stop, 4):
        count = min(stop - a, 4)
        for k in range(count):
            for i in range(n):
                at[i, k], w[i, k] = index[a + k, i] - shift, h[i] * values[a + k, i]
        for b in range(stop):
            for i in range(n):
                row, v = U(index[b, i]), values[b, i]
                G[row, at[i, 0]] += v * w[i, 0]
                if count > 1:
                    G[row, at[i, 1]] += v * w[i, 1]
                if count > 2:
                    G[row, at[i, 2]] += v * w[i, 2]
                if count > 3:
                    G[row, at[i, 3]] += v * w[i, 3]


@kernel
def times(index: np.ndarray, values: Array, c: Array, out: Array) -> None:
    """Add B c to `out`."""
    for a in range(len(index)):
        for i in range(len(out)):
            out[i] += values[a, i] * c[U(index[a, i])]


@kernel
def transposed_times(index: np.ndarray, values: Array, r: Array, size: int) -> Array:
    """B' r."""
    out = np.zeros(size)
    for a in range(len(index)):
        for i in range(len(r)):
            out[U(index[a, i])] += values[a, i] * r[i]
    return out
