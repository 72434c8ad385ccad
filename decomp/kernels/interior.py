"""Minimise c'Gc / 2 - b'c with bounds or prices on Ac, for banded G and A: Mehrotra's method.

Row i of A holds ``V[i]`` from column ``first[i]``, and the rows are in order of `first`. The Newton
matrix G + A'DA is factored by rotations: forming it would round G away beside the binding rows.
"""

import numpy as np

from decomp.arrays import Array, Index
from decomp.kernels.jit import inlined, inner, kernel

BOUND, EQUALITY, ABSOLUTE = range(3)  # a row is at most h, is h, or adds its size to a total
_MOST_STEPS = 100
_NEARLY = 0.995  # of the way to the boundary
_EQUALITY = 1e14  # weight of an equality, per unit of the mean weight of a coefficient


@inlined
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


@inlined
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
    root: Array,
    b: Array,
    first: Index,
    V: Array,
    h: Array,
    kind: Index,
    room: Array,
    price: float,
    budget: float,
    gap: float,
) -> tuple[Array, bool]:
    """The minimiser, and whether the duality gap and the Newton decrement fell below `gap`.

    G is root'root, stored by rows as wide as V. `room` is a typical slack of each row. The ABSOLUTE
    rows cost `price` each, or if there is a positive `budget`, their sum is held to that. The
    caller checks the constraints.

    A row's value is h - s + t, where t is 0 unless it is ABSOLUTE. s has the multiplier z, and t
    has y = 2 price - z. The price of a budget is the multiplier of what is `unspent`.
    """
    (n, width), m = root.shape, len(h)
    c, step, descent, response = np.zeros((4, n + width))
    R, row, weight = np.empty((n + width, width)), np.empty(width), (root**2).sum()
    s, z, t, y, ds, dz, dt, dy, D, push, lean, excess = np.zeros((12, m))
    count = (kind == ABSOLUTE).sum()
    typical = (room * (kind == ABSOLUTE)).sum()
    if budget > 0:
        price = weight / min(budget, typical)
    for i in range(m):
        if kind[i] == BOUND:
            s[i], z[i] = max(h[i], 0.0) + room[i], weight / m / (abs(h[i]) + room[i])
            excess[i] = s[i] - h[i]
        elif kind[i] == ABSOLUTE:
            s[i] = t[i] = (budget / 4 if budget > 0 else min(weight / price, typical)) / count
            z[i] = y[i] = price
    unspent, pairs = budget / 2, max((kind == BOUND).sum() + 2 * count + (budget > 0), 1)
    left = 1.0 if (kind != ABSOLUTE).any() else 0.0  # the share of the first primal residual
    for _ in range(_MOST_STEPS):
        total = unspent * price
        for i in range(m):
            total += s[i] * z[i] + t[i] * y[i]
            push[i] = z[i]
            if kind[i] == BOUND:
                D[i] = z[i] / s[i]
            elif kind[i] == EQUALITY:
                D[i], excess[i] = _EQUALITY * weight / n, _row_times(first, V, i, c) - h[i]
            else:
                D[i], push[i] = 1 / (s[i] / z[i] + t[i] / y[i]), (z[i] - y[i]) / 2
                lean[i] = (t[i] / y[i] - s[i] / z[i]) * D[i]
        _factor(root, first, V, D, R, row)
        descent[:n] = b
        for j in range(n):
            value = 0.0
            for d in range(width):
                value += root[j, d] * c[np.uintp(j + d)]
            for d in range(width):
                descent[np.uintp(j + d)] -= root[j, d] * value
        _pull(first, V, push, descent)
        if total <= gap and left * weight <= gap:
            step[:] = descent
            _solve(R, step, n)
            if (step * descent).sum() <= gap:
                return c[:n], True
        stiffness = 1.0
        if budget > 0:  # how c, and what is spent, respond to the price
            response[:] = 0.0
            _pull(first, V, lean, response)
            _solve(R, response, n)
            stiffness = unspent / price
            for i in range(m):
                if kind[i] == ABSOLUTE:
                    stiffness += 4 * s[i] / z[i] * t[i] / y[i] * D[i]
                    stiffness -= lean[i] * _row_times(first, V, i, response)

        target, length, d_unspent, d_price = 0.0, 1.0, 0.0, 0.0
        for corrector in range(2):
            for i in range(m):
                if kind[i] != EQUALITY:
                    ds[i] = (target - corrector * ds[i] * dz[i]) / z[i] - s[i]
                if kind[i] == ABSOLUTE:
                    dt[i] = (target - corrector * dt[i] * dy[i]) / y[i] - t[i]
                push[i] = D[i] * (excess[i] + ds[i] - dt[i])
            step[:] = descent
            _pull(first, V, push, step)
            _solve(R, step, n)
            shrinkage = 0.0
            if budget > 0:
                over = d_unspent = (target - corrector * d_unspent * d_price) / price - unspent
                for i in range(m):
                    if kind[i] == ABSOLUTE:
                        moved = _row_times(first, V, i, step) + ds[i] - dt[i]
                        over += ds[i] + dt[i] + lean[i] * moved
                d_price = over / stiffness
                d_unspent -= unspent * d_price / price
                step += d_price * response
                shrinkage = max(-d_price / price, -d_unspent / unspent)
            for i in range(m):
                dz[i] = D[i] * _row_times(first, V, i, step) + push[i]
                if kind[i] == ABSOLUTE:
                    dy[i] = (1 - lean[i]) * d_price - dz[i]
                    dz[i] += (1 + lean[i]) * d_price
                    dt[i] -= t[i] * dy[i] / y[i]
                    shrinkage = max(shrinkage, -dy[i] / y[i], -dt[i] / t[i])
                if kind[i] != EQUALITY:
                    fall = dz[i] / z[i]
                    ds[i] -= s[i] * fall
                    shrinkage = max(shrinkage, -fall, -ds[i] / s[i])
            length = _NEARLY / max(shrinkage, _NEARLY)
            after = (unspent + length * d_unspent) * (price + length * d_price)
            for i in range(m * (1 - corrector)):
                after += (s[i] + length * ds[i]) * (z[i] + length * dz[i])
                after += (t[i] + length * dt[i]) * (y[i] + length * dy[i])
            # Aiming far below the gap that is asked for would only cost digits.
            target = max(total * (after / total) ** 3, gap / 10) / pairs if total > 0 else 0.0
        if not length > 1e-8:
            break
        left *= 1 - length
        unspent, price = unspent + length * d_unspent, price + length * d_price
        for j in range(n):
            c[j] += length * step[j]
        for i in range(m):
            s[i], z[i] = s[i] + length * ds[i], z[i] + length * dz[i]
            t[i], y[i] = t[i] + length * dt[i], y[i] + length * dy[i]
            excess[i] *= 1 - length
    return c[:n], False
