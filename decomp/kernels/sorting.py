"""Sorting rows by x, which is most of the time of an order-1 fit."""

import numpy as np

from decomp.arrays import Array, Index
from decomp.kernels.jit import kernel

_SMALL = 24  # rows in a bucket that are left to insertion


def sorted_by(x: Array, y: Array) -> tuple[Index, Array, Array]:
    """The order of x, and x and y in that order. Quicker than an argsort and two gathers."""
    order, x, y = np.arange(len(x)), x.copy(), y.copy()
    _bucket_sort(x, y, order, np.empty_like(x), np.empty_like(y), np.empty_like(order))
    return order, x, y


@kernel
def _bucket_sort(x: Array, y: Array, row: Index, x0: Array, y0: Array, row0: Index) -> None:
    """Deal crowded ranges into even buckets, then finish by insertion. x0, y0, row0 are spare."""
    crowded, ends = np.empty((len(x) // _SMALL + 1, 2), np.intp), np.empty(2050, np.intp)
    crowded[0, 0], crowded[0, 1], count = 0, len(x), 1
    while count:
        count -= 1
        start, size = crowded[count, 0], crowded[count, 1] - crowded[count, 0]
        low = high = x[start]
        for i in range(size):
            at = np.uintp(start + i)
            x0[i], y0[i], row0[i] = x[at], y[at], row[at]
            low, high = min(low, x[at]), max(high, x[at])
        if low == high:
            continue
        buckets, width = min(size, 2048) if size < 8192 else 512, high - low
        for b in range(buckets + 2):
            ends[b] = 0
        for i in range(size):
            ends[np.uintp((x0[i] - low) / width * buckets) + np.uintp(1)] += 1
        ends[0] = start
        for b in range(buckets + 1):
            if ends[b + 1] > _SMALL:
                crowded[count, 0], crowded[count, 1] = ends[b], ends[b] + ends[b + 1]
                count += 1
            ends[b + 1] += ends[b]
        for i in range(size):
            bucket = np.uintp((x0[i] - low) / width * buckets)
            at = np.uintp(ends[bucket])
            x[at], y[at], row[at] = x0[i], y0[i], row0[i]
            ends[bucket] += 1
    for i in range(1, len(x)):
        this_x, this_y, this_row, j = x[i], y[i], row[i], i
        while j > 0 and x[j - 1] > this_x:
            x[j], y[j], row[j] = x[j - 1], y[j - 1], row[j - 1]
            j -= 1
        x[j], y[j], row[j] = this_x, this_y, this_row
