"""Isotonic regression of y + L x for many L at once.

As L falls, blocks only merge. So the rows are pooled once, at the largest L, and every smaller L
works on those blocks. A block is a row of sums; on it, f(x) = level - L (x - first x).
"""

import numpy as np

from decomp.arrays import Array, Mask
from decomp.kernels.jit import U, inner, kernel

# Columns of a block. Sums over x are taken about the block's first x, which keeps their digits.
FIRST, LAST, W, WY, WX = range(5)

_CHUNK = 1024


@inner
def _pool_descents(total: Array, weight: Array, end: Array, count: int) -> int:
    """Merge each descending run. It has no branch, which on noisy data is what costs."""
    out = 0
    last_total = run_total = total[0]
    last_weight = run_weight = weight[0]
    for i in range(1, count):
        this_total, this_weight = total[i], weight[i]
        rises = this_total * last_weight > last_total * this_weight
        out += rises
        joined = 1.0 - rises
        run_total = this_total + joined * run_total
        run_weight = this_weight + joined * run_weight
        slot = U(out)
        total[slot], weight[slot], end[slot] = run_total, run_weight, end[i]
        last_total, last_weight = this_total, this_weight
    return out + 1


@kernel
def blocks_of(x: Array, y: Array, w: Array, rows: Mask, sign: float, L: float) -> Array:
    """Blocks of the isotonic fit to ``sign * y + L x`` on the chosen rows, at distinct x."""
    blocks = np.empty((len(x), 5))
    total, weight, end = np.empty(_CHUNK), np.empty(_CHUNK), np.empty(_CHUNK)
    found = np.intp(0)
    for start in range(0, len(x), _CHUNK):
        count = np.intp(0)
        for row in range(start, min(start + _CHUNK, len(x))):
            i, slot = U(row), U(count)
            total[slot], weight[slot], end[slot] = w[i] * (sign * y[i] + L * x[i]), w[i], row
            count += rows[i]
        before = 2 * count
        while count > 1 and 4 * count < 3 * before:
            before, count = count, _pool_descents(total, weight, end, count)
        first = start
        for b in range(count):
            while not rows[first]:
                first += 1
            last = int(end[b])
            sum_y = sum_x = 0.0
            for row in range(first, last + 1):
                i = U(row)
                chosen = w[i] * rows[i]
                sum_y += chosen * y[i]
                sum_x += chosen * (x[i] - x[first])
            blocks[found, FIRST], blocks[found, LAST] = x[first], x[last]
            blocks[found, W], blocks[found, WY], blocks[found, WX] = weight[b], sign * sum_y, sum_x
            found += 1
            first = last + 1
    return merged(blocks[:found], L)


@kernel
def merged(blocks: Array, L: float) -> Array:
    """The blocks at an L no larger than they were made for."""
    out, top = np.empty(blocks.shape), U(0)
    for b in range(len(blocks)):
        for column in range(5):
            out[top, column] = blocks[b, column]
        while top > 0 and _violates(out, top - U(1), top, L):
            absorb(out, top - U(1), top)
            top -= U(1)
        top += U(1)
    return out[:top].copy()


@inner
def _violates(blocks: Array, i: int, j: int, L: float) -> bool:
    """Whether the mean of y + L x fails to rise from block i to the next, j."""
    moved_x = blocks[j, WX] + (blocks[j, FIRST] - blocks[i, FIRST]) * blocks[j, W]
    left, right = blocks[i, WY] + L * blocks[i, WX], blocks[j, WY] + L * moved_x
    return right * blocks[i, W] <= left * blocks[j, W]


@inner
def absorb(blocks: Array, i: int, j: int) -> None:
    """Add the next block, j, to block i."""
    blocks[i, WX] += blocks[j, WX] + (blocks[j, FIRST] - blocks[i, FIRST]) * blocks[j, W]
    blocks[i, LAST] = blocks[j, LAST]
    blocks[i, W] += blocks[j, W]
    blocks[i, WY] += blocks[j, WY]


@kernel
def corners(blocks: Array, L: float) -> tuple[Array, Array]:
    """The x and f at the ends of each block of this L."""
    x, f = np.empty(2 * len(blocks)), np.empty(2 * len(blocks))
    size = 0
    for b in range(len(blocks)):
        x[size], f[size] = blocks[b, FIRST], (blocks[b, WY] + L * blocks[b, WX]) / blocks[b, W]
        x[size + 1], f[size + 1] = blocks[b, LAST], f[size] - L * (blocks[b, LAST] - x[size])
        size += 1 + (blocks[b, LAST] > blocks[b, FIRST])
    return x[:size], f[:size]
