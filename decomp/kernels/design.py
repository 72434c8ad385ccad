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
def add_products(index: np.ndarray, values: Array, h: Array, start: int, G: Array) -> None:
    """Add half of B'HB to G, for each plane from `start` on with those up to it.

    G plus its transpose is then whole.
    """
    weighted = np.empty(len(h))
    for a in range(start, len(index)):
        for i in range(len(h)):
            weighted[i] = h[i] * values[a, i]
        for i in range(len(h)):
            G[U(index[a, i]), U(index[a, i])] += 0.5 * weighted[i] * values[a, i]
        for b in range(a):
            for i in range(len(h)):
                G[U(index[a, i]), U(index[b, i])] += weighted[i] * values[b, i]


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
