"""Minimise c'Gc / 2 - b'c subject to Ac <= h, where G and A are banded, by Mehrotra's method.

Row i of A holds ``V[i]`` from column ``first[i]``, and the rows are in order of `first`. The Newton
matrix G + A'DA is factored by rotations: forming it would round G away beside the binding rows.
"""

import numpy as np

from decomp.arrays import Array, Index, Mask
from decomp.kernels.jit import inner, kernel

_MOST_STEPS = 100
_EQUALITY = 1e14  # weight of an equality, per unit of the mean weight of a coefficient


@inner
def _rotate_in(R: Array, j: int, row: Array, weight: float) -> None:
    """Add a weighted row that starts at column j. R has the pivots, then a unit triangle."""
    width = len(row)
    for a in range(width):
        entry, at = row[a], np.uintp(j + a)
        if entry == 0.0 or weight == 0.0:
            continue
        pivot = R[at, 0] + weight * entry * entry
        inverse = 1.0 / pivot
        kept, share = R[at, 0] * inverse, weight * entry * inverse
        R[at, 0], weight = pivot, weight * kept
        for d in range(1, width - a):
            old, new = R[at, np.uintp(d)], row[np.uintp(a + d)]
            R[at, np.uintp(d)], row[np.uintp(a + d)] = kept * old + share * new, new - entry * old


@inner
def _factor(root: Array, first: Index, V: Array, D: Array, R: Array, row: Array) -> None:
    R[:] = 0.0
    i = 0
    for j in range(len(root)):
        for d in range(len(row)):
            row[d] = root[j, d]
        _rotate_in(R, j, row, 1.0)
        while i < len(first) and first[i] == j:
            for d in range(len(row)):
                row[d] = V[i, d]
            _rotate_in(R, j, row, D[i])
            i += 1


@inner
def _solve(R: Array, x: Array, n: int) -> None:
    width = R.shape[1]
    for j in range(n):
        for d in range(1, width):
            x[np.uintp(j + d)] -= R[j, d] * x[j]
    for j in range(n - 1, -1, -1):
        total = x[np.uintp(j)] / R[np.uintp(j), 0]
        for d in range(1, width):
            total -= R[np.uintp(j), d] * x[np.uintp(j + d)]
        x[np.uintp(j)] = total


@inner
def _row_times(first: Index, V: Array, i: int, x: Array) -> float:
    total = 0.0
    for d in range(V.shape[1]):
        total += V[i, d] * x[np.uintp(first[i] + d)]
    return total


@inner
def _pull(first: Index, V: Array, z: Array, out: Array) -> None:
    """Subtract A'z."""
    for i in range(len(z)):
        for d in range(V.shape[1]):
            out[np.uintp(first[i] + d)] -= V[i, d] * z[i]


@kernel
def minimise(
    root: Array, b: Array, first: Index, V: Array, h: Array, equal: Mask, room: Array, gap: float
) -> tuple[Array, bool]:
    """The minimiser, and whether the duality gap and the Newton decrement fell below `gap`.

    G is root'root, stored by rows as wide as V. `room` is a typical slack of each row. The caller
    checks the constraints.
    """
    (n, width), m = root.shape, len(h)
    c, step, descent = np.zeros(n + width), np.zeros(n + width), np.zeros(n + width)
    R, row, weight = np.empty((n + width, width)), np.empty(width), (root**2).sum()
    s = np.where(equal, 0.0, np.maximum(h, 0.0) + room)
    z = np.where(equal, 0.0, weight / m / (np.abs(h) + room))
    excess, left = s - h, 1.0  # the primal residual, and what share of the first it is
    D, push, ds, dz = np.empty(m), np.empty(m), np.zeros(m), np.zeros(m)
    signed = max(m - equal.sum(), 1)
    for _ in range(_MOST_STEPS):
        total = 0.0
        for i in range(m):
            total += s[i] * z[i]
            D[i] = _EQUALITY * weight / n if equal[i] else z[i] / s[i]
            if equal[i]:
                excess[i] = _row_times(first, V, i, c) - h[i]
        _factor(root, first, V, D, R, row)
        descent[:n] = b
        for j in range(n):
            value = 0.0
            for d in range(width):
                value += root[j, d] * c[np.uintp(j + d)]
            for d in range(width):
                descent[np.uintp(j + d)] -= root[j, d] * value
        _pull(first, V, z, descent)
        if total <= gap and left * weight <= gap:
            step[:] = descent
            _solve(R, step, n)
            if (step * descent).sum() <= gap:
                return c[:n], True

        target, length = 0.0, 1.0
        for corrector in range(2):
            for i in range(m):
                aim = 0.0 if equal[i] else (target - corrector * ds[i] * dz[i]) / z[i] - s[i]
                ds[i], push[i] = aim, D[i] * (excess[i] + aim)
            step[:] = descent
            _pull(first, V, push, step)
            _solve(R, step, n)
            shrinkage = 0.0
            for i in range(m):
                dz[i] = D[i] * _row_times(first, V, i, step) + push[i]
                if not equal[i]:
                    fall = dz[i] / z[i]
                    ds[i] -= s[i] * fall
                    shrinkage = max(shrinkage, -fall, -ds[i] / s[i])
            length = 0.995 / max(shrinkage, 0.995)
            after = 0.0
            for i in range(m):
                after += (s[i] + length * ds[i]) * (z[i] + length * dz[i])
            target = total / signed * (after / total) ** 3 if total > 0 else 0.0
        if not length > 1e-8:
            break
        left *= 1 - length
        for j in range(n):
            c[j] += length * step[j]
        for i in range(m):
            s[i] += length * ds[i]
            z[i] += length * dz[i]
            excess[i] *= 1 - length
    return c[:n], False
