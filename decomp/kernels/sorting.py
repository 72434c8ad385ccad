"""Sorting rows by x, which is much of the time of an order-1 fit."""

import numpy as np

from decomp.arrays import Array, Index
from decomp.kernels.jit import U, inner, kernel

_SMALL = 24  # rows in a bucket that are left to insertion
_BUCKETS = 8192

Rows = tuple[Array, Array, Index]


def sorted_by(x: Array, y: Array) -> tuple[Index, Array, Array]:
    """The order of x, and x and y in that order. Quicker than an argsort and two gathers."""
    n = len(x)
    out, spare = ((np.empty(n), np.empty(n), np.empty(n, np.intp)) for _ in range(2))
    _bucket_sort((np.require(x, float, "CW"), np.require(y, float, "CW"), np.arange(n)), out, spare)
    return out[2], out[0], out[1]


@kernel
def _bucket_sort(source: Rows, out: Rows, spare: Rows) -> None:
    """Deal crowded ranges into even buckets, then finish by insertion."""
    x, y, row = out
    crowded, ends = np.empty((len(x) // _SMALL + 1, 2), np.intp), np.empty(_BUCKETS + 2, np.intp)
    start, size, count = np.intp(0), len(x), 0  # a literal start would compile `_deal` twice
    while True:
        for b in range(_deal(source, size, out, start, ends)):
            if ends[b] - start > _SMALL:
                crowded[count, 0], crowded[count, 1] = start, ends[b] - start
                count += 1
            start = ends[b]
        if not count:
            break
        count -= 1
        source, start, size = spare, crowded[count, 0], crowded[count, 1]
        for i in range(size):
            at = U(start + i)
            spare[0][i], spare[1][i], spare[2][i] = x[at], y[at], row[at]
    for i in range(1, len(x)):
        if x[i - 1] > x[i]:
            this_x, this_y, this_row, j = x[i], y[i], row[i], U(i)
            while j > 0 and x[j - U(1)] > this_x:
                x[j], y[j], row[j] = x[j - U(1)], y[j - U(1)], row[j - U(1)]
                j -= U(1)
            x[j], y[j], row[j] = this_x, this_y, this_row


@inner
def _deal(source: Rows, size: int, out: Rows, start: int, ends: Index) -> int:
    """Move the first rows to `out` from `start` on; count the buckets, or 0 if all x are tied."""
    x, y, row = source
    low = high = x[0]
    for i in range(size):
        low, high = min(low, x[i]), max(high, x[i])
    buckets, width = min(2 * size, _BUCKETS) if size < _BUCKETS else 512, high - low or 1.0
    for b in range(buckets + 2):
        ends[b] = 0
    for i in range(size):
        ends[U(int((x[i] - low) / width * buckets) + 1)] += 1
    ends[0] = start
    for b in range(buckets + 1):
        ends[b + 1] += ends[b]
    for i in range(size):
        bucket = U(int((x[i] - low) / width * buckets))
        at = U(ends[bucket])
        out[0][at], out[1][at], out[2][at] = x[i], y[i], row[i]
        ends[bucket] += 1
    return buckets + 1 if high > low else 0


@kernel
def by_group(order: Index, group: Index) -> Index:
    """The rows in `order`, group by group. `group` never falls from one row to the next."""
    out, free = np.empty_like(order), np.empty(group[-1] + 1, np.intp)
    for i in range(len(group) - 1, -1, -1):
        free[group[i]] = i
    for i in order:
        out[free[group[i]]] = i
        free[group[i]] += 1
    return out
