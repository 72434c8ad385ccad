"""Passes over sorted rows that merge them into weighted means."""

from decomp.arrays import Array, Index, Mask
from decomp.kernels.jit import kernel


@kernel
def snap_ties(x: Array) -> int:
    """Equate, in place, sorted x >= 0 that differ by rounding; count the distinct values."""
    distinct = 1
    for i in range(1, len(x)):
        if x[i] - x[i - 1] <= 1e-15 * x[i] + 1e-280:  # a slope over less could overflow
            x[i] = x[i - 1]
        else:
            distinct += 1
    return distinct


@kernel
def pool(x: Array, y: Array, w: Array, rows: Mask, ends: Index, out: Array) -> int:
    """Write the mean x, mean y and total weight of the chosen rows in each bin that holds any.

    Bin b stops before row ``ends[b]``. The result is the count of columns filled.
    """
    count = start = 0
    for end in ends:
        total = sum_x = sum_y = 0.0
        for i in range(start, end):
            weight = w[i] * rows[i]
            total += weight
            sum_x += weight * (x[i] - x[start])  # so that tied x keep their exact value
            sum_y += weight * y[i]
        if total > 0:
            out[0, count] = x[start] + sum_x / total
            out[1, count] = sum_y / total
            out[2, count] = total
            count += 1
        start = end
    return count
