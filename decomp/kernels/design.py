"""Products with a sparse design B, held as planes.

Plane a puts ``values[a, i]`` in row i and column ``index[a, i]``.
"""

import numpy as np

from decomp.arrays import Array
from decomp.kernels.jit import U, kernel

_BLOCK = 256


@kernel
def spline_planes(knots: Array, degree: int, x: Array) -> tuple[np.ndarray, Array]:
    """The B-splines at x, in any order. They are held constant beyond the knots."""
    index, values = np.empty((degree + 1, len(x)), np.int32), np.empty((degree + 1, len(x)))
    first, last = degree, len(knots) - degree - 2
    cell, at = np.empty(_BLOCK, np.int32), np.empty(_BLOCK)
    B, carry = np.empty((degree + 1, _BLOCK)), np.empty(_BLOCK)
    inverse = np.zeros((degree + 1, len(knots)))  # of the width of p cells from each knot on
    for p in range(1, degree + 1):
        for k in range(len(knots) - p):
            inverse[p, k] = 1 / (knots[k + p] - knots[k]) if knots[k + p] > knots[k] else 0.0
    # Each step of the bisection, and of de Boor's recurrence, runs over a block of rows.
    for start in range(0, len(x), _BLOCK):
        n, width = min(_BLOCK, len(x) - start), last - first + 1
        for i in range(n):
            at[i], cell[i], B[0, i] = min(max(x[U(start + i)], knots[0]), knots[-1]), first, 1.0
        while width > 1:
            half = width >> 1
            for i in range(n):
                cell[i] += half * (knots[U(cell[i] + half)] <= at[i])
            width -= half
        for p in range(1, degree + 1):
            carry[:] = 0.0
            for a in range(p):
                for i in range(n):
                    k = cell[i] + a + 1 - p
                    share = B[a, i] * inverse[p, U(k)]
                    B[a, i] = carry[i] + (knots[U(k + p)] - at[i]) * share
                    carry[i] = (at[i] - knots[U(k)]) * share
            for i in range(n):
                B[p, i] = carry[i]
        for a in range(degree + 1):
            for i in range(n):
                index[a, U(start + i)], values[a, U(start + i)] = cell[i] - degree + a, B[a, i]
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
