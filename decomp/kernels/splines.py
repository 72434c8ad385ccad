"""B-splines.

A symmetric banded matrix G is stored by rows: ``G[i, d]`` is the entry (i, i + d).
"""

import numpy as np

from decomp.arrays import Array
from decomp.kernels.jit import inner, kernel


@inner
def _de_boor(knots: Array, degree: int, cell: int, x: float, out: Array) -> None:
    """The B-splines of a degree that are non-zero on ``knots[cell : cell + 2]``, at x."""
    out[0] = 1.0
    for p in range(1, degree + 1):
        carry = 0.0
        for a in range(p):
            left, right = knots[np.uintp(cell + a + 1 - p)], knots[np.uintp(cell + a + 1)]
            share = out[a] / (right - left)
            out[a] = carry + (right - x) * share
            carry = (x - left) * share
        out[p] = carry


def normal_equations(
    knots: Array, degree: int, x: Array, y: Array, w: Array
) -> tuple[Array, Array]:
    """Banded B'WB, and B'Wy, where B is the design matrix at sorted x. y may have several rows."""
    G, b = _normal_equations(knots, degree, x, y.reshape(-1, len(x)), w)
    return G, b if y.ndim > 1 else b[0]


@kernel
def _normal_equations(
    knots: Array, degree: int, x: Array, Y: Array, w: Array
) -> tuple[Array, Array]:
    size = len(knots) - degree - 1
    G, b, B = np.zeros((size, degree + 1)), np.zeros((len(Y), size)), np.empty(degree + 1)
    cell = degree
    for i in range(len(x)):
        while cell < size - 1 and x[i] >= knots[cell + 1]:
            cell += 1
        _de_boor(knots, degree, cell, x[i], B)
        for a in range(degree + 1):
            j, weighted = np.uintp(cell - degree + a), w[i] * B[a]
            for row in range(len(Y)):
                b[row, j] += weighted * Y[row, i]
            for d in range(degree + 1 - a):
                G[j, d] += weighted * B[np.uintp(a + d)]
    return G, b


@kernel
def taylor_pieces(knots: Array, degree: int, c: Array) -> Array:
    """A spline's pieces as a `Curve` holds them, constant beyond both ends."""
    cells = len(c) - degree
    pieces = np.zeros((cells + 2, degree + 1))
    pieces[0, 0], pieces[-1, 0] = c[0], c[-1]
    c, B = c.copy(), np.empty(degree + 1)
    for m in range(degree + 1):
        p = degree - m
        for cell in range(cells):
            _de_boor(knots, p, cell + degree, knots[cell + degree], B)
            for a in range(p + 1):
                pieces[cell + 1, m] += B[a] * c[cell + a]
        for i in range(len(c) - m - 1 if p else 0):
            c[i] = p * (c[i + 1] - c[i]) / (knots[i + degree + 1] - knots[i + m + 1]) / (m + 1)
    return pieces
