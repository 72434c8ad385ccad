"""Piecewise polynomials.

Piece j covers ``breaks[j - 1] <= x < breaks[j]`` and holds Taylor coefficients about its left end.
Piece 0 is about ``breaks[0]``.
"""

import numpy as np

from decomp.arrays import Array
from decomp.kernels.jit import U, kernel

_BATCH = 256


@kernel
def evaluate(breaks: Array, pieces: Array, x: Array, out: Array) -> None:
    """Write the values at x, in any order, to `out`, which may be x itself."""
    # A table over equal cells narrows each search, most often to one piece.
    cells = min(32 * len(breaks), len(x) // 2, 1 << 19) if 1 < len(breaks) < 16 * len(x) else 0
    origin, table, one = breaks[0], np.zeros(cells + 2, np.uint32), U(1)
    density = cells / (breaks[-1] - origin) if cells else 0.0
    for b in range(len(breaks) if cells else 0):
        table[U(min(int((breaks[b] - origin) * density), cells) + 1)] += 1
    for cell in range(cells):
        table[cell + 1] += table[cell]
    table[-1] = len(breaks)

    # A batch takes each step of its searches together: no branch to guess, and reads overlap.
    lows, highs, unsure = np.empty(_BATCH, U), np.empty(_BATCH, U), np.empty(_BATCH, U)
    for start in range(0, len(x), _BATCH):
        batch, count = x[start : start + _BATCH], U(0)
        for i in range(len(batch)):
            at = U(int(min(max(0.0, (batch[i] - origin) * density), cells)))
            lows[i], highs[i], unsure[count] = table[at], table[at + one], i
            count += U(highs[i] > lows[i])
        while count:
            left = U(0)
            for a in range(count):
                j = unsure[a]
                middle = (lows[j] + highs[j]) >> one
                past = U(batch[j] >= breaks[middle])
                lows[j] += past * (middle + one - lows[j])
                highs[j], unsure[left] = middle + past * (highs[j] - middle), j
                left += U(highs[j] > lows[j])
            count = left
        for i in range(len(batch)):
            low = lows[i]
            t, value = batch[i] - breaks[max(low, one) - one], pieces[low, -1]
            for m in range(pieces.shape[1] - 2, -1, -1):
                value = value * t + pieces[low, U(m)]
            out[U(start + i)] = value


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
