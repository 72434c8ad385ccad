"""Isotonic regression of y + L x for many L at once.

As L falls, blocks only merge. So the rows are pooled once, at the largest L, and every smaller L
works on those blocks. A block is a row of sums; on it, f(x) = level - L (x - first x).
"""

import numpy as np

from decomp.arrays import Array, Mask
from decomp.kernels.jit import inner, kernel

# Columns of a block. Sums over x are taken about the block's first x, which keeps their digits.
FIRST, LAST, W, WY, WX = range(5)
# Further columns for scoring: the same sums over the held-out rows between FIRST and LAST, and
# the range of held-out rows in the gap before the block.
HELD_W, HELD_WY, HELD_WX, HELD_WXX, HELD_WXY, GAP_START, GAP_END = range(5, 12)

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
        slot = np.uintp(out)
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
            i, slot = np.uintp(row), np.uintp(count)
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
                i = np.uintp(row)
                chosen = w[i] * rows[i]
                sum_y += chosen * y[i]
                sum_x += chosen * (x[i] - x[first])
            blocks[found, FIRST], blocks[found, LAST] = x[first], x[last]
            blocks[found, W], blocks[found, WY], blocks[found, WX] = weight[b], sign * sum_y, sum_x
            found += 1
            first = last + 1
    return blocks[: _merge(blocks, found, L, x, y, w)].copy()


@inner
def _merge(blocks: Array, count: int, L: float, x: Array, y: Array, w: Array) -> int:
    """Pool adjacent violators in place. x, y and w are the held-out rows, if blocks have any."""
    top = 0
    for b in range(1, count):
        top += 1
        if top < b:
            for column in range(blocks.shape[1]):
                blocks[top, column] = blocks[b, column]
        while top > 0:
            i, j = np.uintp(top - 1), np.uintp(top)
            shift = blocks[j, FIRST] - blocks[i, FIRST]
            moved_x = blocks[j, WX] + shift * blocks[j, W]
            left, right = blocks[i, WY] + L * blocks[i, WX], blocks[j, WY] + L * moved_x
            if right * blocks[i, W] > left * blocks[j, W]:
                break
            blocks[i, LAST] = blocks[j, LAST]
            blocks[i, W] += blocks[j, W]
            blocks[i, WY] += blocks[j, WY]
            blocks[i, WX] += moved_x
            if blocks.shape[1] > HELD_W:
                held_x = blocks[j, HELD_WX] + shift * blocks[j, HELD_W]
                blocks[i, HELD_W] += blocks[j, HELD_W]
                blocks[i, HELD_WY] += blocks[j, HELD_WY]
                blocks[i, HELD_WX] += held_x
                blocks[i, HELD_WXX] += blocks[j, HELD_WXX] + shift * (blocks[j, HELD_WX] + held_x)
                blocks[i, HELD_WXY] += blocks[j, HELD_WXY] + shift * blocks[j, HELD_WY]
                _hold(blocks, top - 1, int(blocks[j, GAP_START]), int(blocks[j, GAP_END]), x, y, w)
            top -= 1
    return top + 1


@inner
def _hold(blocks: Array, b: int, start: int, end: int, x: Array, y: Array, w: Array) -> None:
    """Add a range of held-out rows to block b. Rows beyond it count as lying at its ends."""
    first, last = blocks[b, FIRST], blocks[b, LAST]
    total = sum_y = sum_x = sum_xx = sum_xy = 0.0
    for row in range(start, end):
        i = np.uintp(row)
        t = min(max(x[i], first), last) - first
        total += w[i]
        sum_y += w[i] * y[i]
        sum_x += w[i] * t
        sum_xx += w[i] * t * t
        sum_xy += w[i] * t * y[i]
    blocks[b, HELD_W] += total
    blocks[b, HELD_WY] += sum_y
    blocks[b, HELD_WX] += sum_x
    blocks[b, HELD_WXX] += sum_xx
    blocks[b, HELD_WXY] += sum_xy


@kernel
def corners(blocks: Array, L: float) -> tuple[Array, Array]:
    """The x and f at the ends of each block, for an L no larger than the blocks were made for."""
    blocks = blocks.copy()
    x, f = np.empty(2 * len(blocks)), np.empty(2 * len(blocks))
    size = 0
    for b in range(_merge(blocks, len(blocks), L, x, x, x)):
        x[size], f[size] = blocks[b, FIRST], (blocks[b, WY] + L * blocks[b, WX]) / blocks[b, W]
        size += 1
        if blocks[b, LAST] > blocks[b, FIRST]:
            x[size], f[size] = blocks[b, LAST], f[size - 1] - L * (blocks[b, LAST] - x[size - 1])
            size += 1
    return x[:size], f[:size]


@kernel
def held_out_losses(trained: Array, Ls: Array, x: Array, y: Array, w: Array) -> Array:
    """Sum of w (f^2 - 2 y f) over sorted held-out rows, for each of the decreasing Ls."""
    narrow = trained.copy()
    count = _merge(narrow, len(narrow), Ls[0], x, y, w)
    blocks = np.zeros((count, GAP_END + 1))
    row = 0
    for b in range(count):
        for column in range(HELD_W):
            blocks[b, column] = narrow[b, column]
        blocks[b, GAP_START] = row
        while b > 0 and row < len(x) and x[row] < blocks[b, FIRST]:
            row += 1
        blocks[b, GAP_END] = start = row
        last = blocks[b, LAST] if b < count - 1 else np.inf
        while row < len(x) and x[row] <= last:
            row += 1
        _hold(blocks, b, start, row, x, y, w)

    losses = np.empty(len(Ls))
    for at in range(len(Ls)):
        L = Ls[at]
        count = _merge(blocks, count, L, x, y, w)
        loss = end_x = end_f = 0.0
        for block in range(count):
            b = np.uintp(block)
            level = (blocks[b, WY] + L * blocks[b, WX]) / blocks[b, W]
            loss += level * (level * blocks[b, HELD_W] - 2 * blocks[b, HELD_WY])
            loss += L * (L * blocks[b, HELD_WXX] + 2 * blocks[b, HELD_WXY])
            loss -= 2 * L * level * blocks[b, HELD_WX]
            for i in range(int(blocks[b, GAP_START]), int(blocks[b, GAP_END])):
                f = end_f + (level - end_f) * (x[i] - end_x) / (blocks[b, FIRST] - end_x)
                loss += w[i] * f * (f - 2 * y[i])
            end_x = blocks[b, LAST]
            end_f = level - L * (end_x - blocks[b, FIRST])
        losses[at] = loss
    return losses
