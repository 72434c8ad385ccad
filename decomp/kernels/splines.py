"""B-splines and piecewise polynomials.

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
    """A spline's pieces as `evaluate` reads them, constant beyond both ends."""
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


@kernel
def evaluate(breaks: Array, pieces: Array, x: Array) -> Array:
    """A piecewise polynomial at x, in any order.

    Piece j covers ``breaks[j - 1] <= x < breaks[j]`` and holds Taylor coefficients about its left
    end; piece 0 is about ``breaks[0]``.
    """
    # A table over equal cells narrows each search, most often to one or two pieces.
    cells, last = min(32 * len(breaks), len(x) // 2, 1 << 19), np.uintp(len(breaks) - 1)
    density = cells / (breaks[-1] - breaks[0]) if len(breaks) > 1 else 0.0
    table = np.zeros(cells + 2, np.uint32)
    for point in breaks:
        table[min(int((point - breaks[0]) * density), cells) + 1] += 1
    for cell in range(cells + 1):
        table[cell + 1] += table[cell]

    out, one = np.empty(len(x)), np.uintp(1)
    for i in range(len(x)):
        at = np.uintp(min(max((x[i] - breaks[0]) * density, 0.0), cells))
        low, high = np.uintp(table[at]), np.uintp(table[at + one])
        while high - low > one:
            middle = (low + high) >> one
            if x[i] >= breaks[middle]:
                low = middle + one
            else:
                high = middle
        low += np.uintp((low < high) & (x[i] >= breaks[min(low, last)]))  # no branch to guess
        t, value = x[i] - breaks[max(low, one) - one], 0.0
        for m in range(pieces.shape[1] - 1, -1, -1):
            value = value * t + pieces[low, np.uintp(m)]
        out[i] = value
    return out


@kernel
def add_product(
    breaks: Array, out: Array, a_breaks: Array, a: Array, b_breaks: Array, b: Array
) -> None:
    """Add the product of two piecewise polynomials to `out`, whose breaks include theirs."""
    terms = np.empty((2, max(a.shape[1], b.shape[1])))
    i = j = 0
    for row in range(len(out)):
        x = breaks[max(row - 1, 0)]
        while row and i < len(a_breaks) and a_breaks[i] <= x:
            i += 1
        while row and j < len(b_breaks) and b_breaks[j] <= x:
            j += 1
        shift_taylor(a[i], x - a_breaks[max(i - 1, 0)], terms[0])
        shift_taylor(b[j], x - b_breaks[max(j - 1, 0)], terms[1])
        for p in range(a.shape[1]):
            for q in range(b.shape[1]):
                out[row, p + q] += terms[0, p] * terms[1, q]


@kernel
def shift_taylor(taylor: Array, by: float, out: Array) -> None:
    """Taylor coefficients about a point further on."""
    for p in range(len(taylor)):
        out[p] = taylor[p]
    for low in range(len(taylor) - 1):
        for p in range(len(taylor) - 2, low - 1, -1):
            out[p] += by * out[p + 1]
