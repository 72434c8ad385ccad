"""The fused lasso in linear time, by dynamic programming (Johnson, 2013)."""

import numpy as np

from decomp.arrays import Array
from decomp.kernels.jit import kernel


@kernel
def fused(y: Array, w: Array, price: float) -> Array:
    """The f that minimises ``w @ (y - f)**2 / 2 + price * abs(diff(f)).sum()``, for a price > 0.

    The least cost of the rows so far, given the last value, has a piecewise linear derivative. Its
    corners are held in a queue with both ends open, each with the change in slope and intercept.
    """
    n = len(y)
    corner, d_slope, d_level = np.empty((3, 2 * n + 2))
    low, high, f = np.empty((3, n))
    left, right = n + 1, n
    for i in range(n):
        carried = price if i else 0.0
        limit = price if i < n - 1 else 0.0
        slope, level = w[i], -w[i] * y[i] - carried
        while left <= right and slope * corner[left] + level <= -limit:
            slope, level = slope + d_slope[left], level + d_level[left]
            left += 1
        low[i] = (-limit - level) / slope
        top_slope, top_level = w[i], -w[i] * y[i] + carried
        while left <= right and top_slope * corner[right] + top_level >= limit:
            top_slope, top_level = top_slope - d_slope[right], top_level - d_level[right]
            right -= 1
        high[i] = (limit - top_level) / top_slope
        left, right = left - 1, right + 1
        corner[left], d_slope[left], d_level[left] = low[i], slope, level + limit
        corner[right], d_slope[right], d_level[right] = high[i], -top_slope, limit - top_level
    f[n - 1] = low[n - 1]
    for i in range(n - 2, -1, -1):
        f[i] = min(max(f[i + 1], low[i]), high[i])
    return f


@kernel
def spending(f: Array, w: Array) -> tuple[float, float]:
    """The total variation of such a fit, and the rate at which it falls as the price rises."""
    total, rate, weight, entered = 0.0, 0.0, 0.0, 0.0
    for i in range(len(f)):
        weight += w[i]
        step = f[i + 1] - f[i] if i < len(f) - 1 else 0.0
        if step != 0.0 or i == len(f) - 1:
            total, rate = total + abs(step), rate + (entered - np.sign(step)) ** 2 / weight
            weight, entered = 0.0, np.sign(step)
    return total, rate
