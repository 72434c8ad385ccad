"""Least squares over where a curve has its kinks."""

import numpy as np

from decomp.arrays import Array, Index
from decomp.kernels.jit import inner, kernel

_SWEEPS = 3  # over the kinks so far, after each is added


@kernel
def place_kinks(x: Array, y: Array, w: Array, base: Array, cost: float, most: int) -> Index:
    """The rows at which hinges, added to the functions in the rows of `base`, fit y best.

    Each must lower the squared error by `cost`. One that does not is given the chance to do so
    together with the next. If more than `most` pay, the curve is not made of a few kinks, and none
    is returned.
    """
    n, fixed = len(x), len(base)
    Q, rows = np.empty((fixed + most + 1, n)), np.empty(most + 1, np.intp)
    best, least = rows[:0].copy(), 0.0
    for a in range(fixed):
        for i in range(n):
            Q[a, i] = base[a, i]
        _orthonormalise(Q, a, w)
    for count in range(1, most + 2):
        gain = 0.0
        for turn in range(1 + _SWEEPS * count * (count > 1)):
            j, used = (count - 1 + turn) % count, fixed
            for other in range(count):
                if other != j:
                    for i in range(n):
                        Q[used, i] = max(x[i] - x[rows[other]], 0.0)
                    _orthonormalise(Q, used, w)
                    used += 1
            rows[j], gain = _best_hinge(x, y, w, Q[:used], fixed)
        if count * cost - gain < least:
            best, least = rows[:count].copy(), count * cost - gain
        elif count > len(best) + 1:
            break
    return best if len(best) <= most else best[:0]


@inner
def _orthonormalise(Q: Array, a: int, w: Array) -> None:
    for b in range(a):
        along = _product(Q[a], Q[b], w)
        for i in range(len(w)):
            Q[a, i] -= along * Q[b, i]
    norm = _product(Q[a], Q[a], w)
    scale = 1 / np.sqrt(norm) if norm > 1e-20 else 0.0
    for i in range(len(w)):
        Q[a, i] *= scale


@inner
def _product(a: Array, b: Array, w: Array) -> float:
    total = 0.0
    for i in range(len(w)):
        total += w[i] * a[i] * b[i]
    return total


@inner
def _best_hinge(x: Array, y: Array, w: Array, Q: Array, fixed: int) -> tuple[int, float]:
    """The best row for one more hinge, and what it and the rows of Q after `fixed` explain."""
    n, gain = len(x), 0.0
    along, norm = np.zeros(n), np.zeros(n)
    total = moment = square = 0.0
    for i in range(n - 2, -1, -1):
        gap = x[i + 1] - x[i]
        total += w[i + 1]
        square += gap * (2 * moment + gap * total)
        moment += gap * total
        norm[i] = square * (1 - 1e-9)
    for a in range(-1, len(Q)):
        v = y if a < 0 else Q[a]
        share = -1.0 if a < 0 else _product(v, y, w)
        gain += (a >= fixed) * share**2
        total = moment = 0.0
        for i in range(n - 2, -1, -1):
            total += w[i + 1] * v[i + 1]
            moment += (x[i + 1] - x[i]) * total
            along[i] -= share * moment
            norm[i] -= (a >= 0) * moment**2
    row, best = n // 2, 0.0
    for i in range(3, n - 3):  # nearer an end, a hinge fits single rows
        if norm[i] > 0 and along[i] ** 2 > best * norm[i]:
            row, best = i, along[i] ** 2 / norm[i]
    return row, gain + best
