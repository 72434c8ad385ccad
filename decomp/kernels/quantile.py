"""Least pinball loss under bounds on the slope, by dynamic programming.

The best cost so far, as a function of the newest value, is convex and piecewise linear. Its kinks
lie in two heaps, one on each side of its minimum, each with the change of slope there. Heap 0 holds
minus the positions, so that both have the kink nearest the minimum on top.
"""

from heapq import heappop, heappush

import numpy as np

from decomp.arrays import Array
from decomp.kernels.jit import kernel


@kernel
def quantile_fit(x: Array, y: Array, w: Array, q: float, L: float, two_sided: bool) -> Array:
    """Fitted values at sorted x, with f' >= -L, and also f' <= L if two-sided.

    Of all the optimal fits, this one is midway between the lowest and the highest.
    """
    n = len(x)
    reach = y.max() - y.min()  # no step that binds is longer than this
    steps = np.zeros((2, n))  # how far f may fall, and rise, on the way to each row
    for i in range(1, n):
        steps[0, i] = min(L * (x[i] - x[i - 1]), reach)
        steps[1, i] = steps[0, i] if two_sided or x[i] == x[i - 1] else np.inf

    heaps = [[(np.inf, np.inf)], [(np.inf, np.inf)]]
    offset, f = np.zeros(2), np.empty((2, n))
    for i in range(n):
        offset[0] += steps[0, i]
        if steps[1, i] < np.inf:
            offset[1] += steps[1, i]
        else:
            heaps[1] = [(np.inf, np.inf)]
        side = 1 if y[i] > -(heaps[0][0][0] + offset[0]) else 0
        near, far = heaps[side], heaps[1 - side]
        heappush(near, ((2 * side - 1) * y[i] - offset[side], w[i]))
        rest, dust = w[i] * (q if side else 1 - q), 1e-9 * w[i] * min(q, 1 - q)
        while rest > dust:
            key, change = heappop(near)
            if change > rest + dust:
                heappush(near, (key, change - rest))
                change = rest
            rest -= change
            key = -key - offset[0] - offset[1]
            if far[0][0] - key <= 1e-15 * abs(key):
                far[0] = (far[0][0], far[0][1] + change)  # rejoin a kink that was split
            else:
                heappush(far, (key, change))
        f[0, i], f[1, i] = -(heaps[0][0][0] + offset[0]), heaps[1][0][0] + offset[1]

    for i in range(n - 1, 0, -1):
        for side in range(2):
            after = f[side, i]
            f[side, i - 1] = min(max(f[side, i - 1], after - steps[1, i]), after + steps[0, i])
    for i in range(n):
        f[0, i] = (f[0, i] + f[1, i]) / 2
    return f[0]
