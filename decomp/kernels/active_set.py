"""Minimise c'Gc / 2 - b'c with bounds on the k-th differences u of c, for any k >= 2.

A row's `side` is -1 or 1 when it is held at its lower or upper bound, and 0 when it is free. Each
round frees the most promising row of every stretch and solves on the free rows alone.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from decomp.arrays import Array, Index
from decomp.kernels.coarsening import (
    differences,
    expand,
    local_basis,
    project,
    residual,
    solve_banded,
)
from decomp.kernels.jit import inner, kernel

# Breaches of the optimality conditions are measured against the sums that cancel in them.
_NEGLIGIBLE, _SETTLED, _ACCEPTABLE = 1e-17, 1e-13, 1e-9
_WORK = 200_000  # rows times rounds between returns to Python, where Ctrl-C is seen
_STENCIL = np.unique(np.outer([-1, 0, 1], np.round(1.6 ** np.arange(13)))).astype(np.intp)


class Work(NamedTuple):
    """Room for a basis and two vectors. Fresh memory would cost as much as a pass."""

    N: Array
    first: Index
    pull: Array
    size: Array


@register_jitable
def _workspace(W: Array) -> Work:
    n = W.shape[1]
    return Work(np.empty((n, len(W) + 1)), np.empty(n, np.intp), np.empty(n), np.empty(n))


def minimise(
    G: Array, b: Array, W: Array, low: Array, high: Array, c: Array, u: Array, side: Array
) -> bool:
    """Solve in place from any c, its u, and a guess at `side`; True if the result is optimal."""
    if len(u) > 1500 and high[0] == np.inf and _by_working_sets(G, b, W, low, high, c, u, side):
        return True
    limit = max(_WORK // len(c), 8)
    for call in range(1 + 20_000 // limit):
        breach = _rounds(G, b, W, low, high, c, u, side, call > 0, limit)
        if breach >= 0:
            return breach < _ACCEPTABLE
    return False


def _by_working_sets(
    G: Array, b: Array, W: Array, low: Array, high: Array, c: Array, u: Array, side: Array
) -> bool:
    """Settle the rows near the promising ones first, so that few passes touch every row."""
    # A very long problem starts from a fine grid, which is itself solved in this way.
    nested = len(u) > 200_000
    stride = 32 if nested else len(u) // 400
    stencil = np.append(_STENCIL[abs(_STENCIL) < len(u) / 200], np.arange(-32, 33)[: 65 * nested])
    near, work = side == 0, _workspace(W)
    near[::stride] = True
    for _ in range(12):
        rows = np.flatnonzero(near)
        if 3 * len(rows) > len(u):
            break
        small_W, small_G, small_b = _restrict(G, b, W, low, high, c, u, side, rows, work)
        step, small_u, small_side = np.zeros(len(small_b)), u[rows], side[rows]
        small = small_G, small_b, small_W, low[rows], high[rows], step, small_u, small_side
        if nested:
            minimise(*small)
        else:
            _rounds(*small, False, 30)
        expand(work.N, work.first, step, c)
        u[rows], side[rows] = small_u, small_side
        promising, violation, slope = _promising(G, b, W, c, side, work)
        if violation == 0:
            return slope < _SETTLED
        near = np.zeros(len(u), bool)
        near.put(promising[:, None] + stencil, True, mode="clip")
    return False


@kernel
def _promising(
    G: Array, b: Array, W: Array, c: Array, side: Array, work: Work
) -> tuple[Index, float, float]:
    """Free rows and each stretch's worst violator; the worst breach on held rows, and on free."""
    pull, size = residual(G, b, c, work.pull), work.size
    for i in range(len(c)):
        size[i] = abs(b[i]) + G[i, 0] * (abs(c[i]) + 1e-3)
    k, slope = len(W) + 1, 0.0
    for m in range(k):
        total = total_size = 0.0
        for i in range(len(c) - 1, m - 1, -1):
            total += pull[i]
            total_size += size[i]
            if i == m or (m == k - 1 and side[i - k] == 0):
                slope = max(slope, abs(total) / total_size)
                total = total_size = 0.0  # it should vanish here, and restarting sheds rounding
            else:
                width = W[m, i - m - 1] if m < k - 1 else 1.0
                pull[i], size[i] = total * width, total_size * width

    rows = np.empty(len(side), np.intp)
    count, best, violation = 0, 0.0, 0.0
    for j in range(len(side)):
        if side[j] == 0:
            rows[count], best = j, 0.0
            count += 1
            continue
        gain = -side[j] * pull[j + k] - _NEGLIGIBLE * size[j + k]
        if gain <= 0 or side[j] != side[j - 1]:
            best = 0.0
        if gain > best:
            count += best == 0
            rows[count - 1], best = j, gain
            violation = max(violation, gain / size[j + k])
    return rows[:count], violation, slope


@kernel
def _restrict(
    G: Array, b: Array, W: Array, low: Array, high: Array, c: Array, u: Array, side: Array,
    rows: Index, work: Work,
) -> tuple[Array, Array, Array]:  # fmt: skip
    """Move c and u so that rows outside `rows` sit on their bounds; give the problem on `rows`.

    Its basis is left in `work`.
    """
    off = 0
    for j in range(len(u)):
        off += u[j] != (high[j] if side[j] > 0 else low[j])
    for j in rows:
        off -= u[j] != (high[j] if side[j] > 0 else low[j])
    shift, passed = np.zeros(len(u) if off else 0), 0  # mostly they all sit there already
    for j in range(len(shift)):
        if passed < len(rows) and rows[passed] == j:
            passed += 1
        else:
            bound = high[j] if side[j] > 0 else low[j]
            shift[j], u[j] = bound - u[j], bound
    small_W, offset = local_basis(W, rows, shift, work.N, work.first)
    if len(shift):
        moved = differences(W, offset)
        for j in rows:
            u[j] += moved[j]
        for i in range(len(c)):
            c[i] += offset[i]
    small_G, small_b = project(G, residual(G, b, c, work.pull), work.N, work.first)
    return small_W, small_G, small_b


@inner
def _descend(
    G: Array, b: Array, W: Array, low: Array, high: Array, start: Array, side: Array, greedy: bool
) -> tuple[Array, Array]:
    """From c = 0 with u = `start` and all rows free, hold rows until the optimum is feasible.

    The greedy way holds every violating row at once. The other walks from `start` and holds the
    first to block, which is slower and cannot raise the objective.
    """
    rows, feasible, work = np.empty(len(side), np.intp), start.copy(), _workspace(W)
    for j in range(len(side)):
        rows[j] = j
    while True:
        c, u = np.zeros(len(b)), start.copy()
        small_W, small_G, small = _restrict(G, b, W, low, high, c, u, side, rows, work)
        solve_banded(small_G, small)
        change = differences(small_W, small)
        step = np.empty(len(rows))
        shortest = np.inf
        for a in range(len(rows)):
            j = rows[a]
            u[j] += change[a]
            step[a] = np.inf
            if u[j] < low[j] or u[j] > high[j]:
                bound = low[j] if u[j] < low[j] else high[j]
                step[a] = 0.0 if greedy else max(0.0, (bound - feasible[j]) / (u[j] - feasible[j]))
                shortest = min(shortest, step[a])
        if shortest == np.inf:
            expand(work.N, work.first, small, c)
            return c, u
        count = 0
        for a in range(len(rows)):
            j = rows[a]
            feasible[j] += shortest * (u[j] - feasible[j])
            if step[a] <= shortest:
                side[j] = -1 if u[j] < low[j] else 1
            else:
                rows[count] = j
                count += 1
        rows = rows[:count]


@kernel
def _rounds(
    G: Array, b: Array, W: Array, low: Array, high: Array, c: Array, u: Array, side: Array,
    warm: bool, limit: int,
) -> float:  # fmt: skip
    """Improve c in place; give the breach left at the end, or -1 if `limit` rounds were too few.

    If `warm`, c is already feasible.
    """
    greedy, stalls, work = np.bool_(True), 0, _workspace(W)
    for _ in range(limit):
        rows, violation, slope = _promising(G, b, W, c, side, work)
        if len(low) and low[0] == high[0]:  # no row can move
            rows, violation = rows[:0], 0.0
        if stalls == 2 or (warm and violation == 0 and slope < _SETTLED):
            return max(violation, slope)
        small_W, small_G, small_b = _restrict(G, b, W, low, high, c, u, side, rows, work)
        count = len(rows)
        small_low, small_high = np.empty(count), np.empty(count)
        start, small_side = np.empty(count), np.zeros(count)
        for a in range(count):
            small_low[a], small_high[a], start[a] = low[rows[a]], high[rows[a]], u[rows[a]]
        step, small_u = _descend(
            small_G, small_b, small_W, small_low, small_high, start, small_side, greedy
        )
        after, gain, changed = residual(small_G, small_b, step, np.empty(len(step))), 0.0, False
        for a in range(len(step)):
            gain += (small_b[a] + after[a]) * step[a]
        for a in range(count):
            changed |= small_side[a] != side[rows[a]]
        if warm and not (changed and gain > 0):
            if greedy:
                greedy = False
                continue
            stalls += 1  # what the multipliers promise may be rounding; the step still refines c
        expand(work.N, work.first, step, c)
        for a in range(count):
            u[rows[a]], side[rows[a]] = small_u[a], small_side[a]
        warm = greedy = True
    return -1.0
