"""Least squares under |f'| <= L, by dynamic programming.

The derivative of the best cost so far, as a function of the newest value, is increasing and
piecewise linear. Its segments lie on two stacks, one on each side of its zero. A segment's slope is
the weight that has arrived since its birth, so adding a row rewrites nothing. Neighbouring segments
are tied into bundles, which lets the zero pass many at once.
"""

import numpy as np

from decomp.arrays import Array
from decomp.kernels.jit import kernel


@kernel
def lipschitz_fit(x: Array, y: Array, w: Array, L: float) -> Array:
    """Fitted values at strictly increasing x."""
    n = len(x)
    reach = y.max() - y.min() + 1.0  # no step that binds is longer than this
    sums = np.zeros((6 * n + 8, 2))  # a node's length, and its sum of length * weight at birth
    tree = np.zeros((6 * n + 8, 3), np.int32)  # its left and right parts, and count of segments
    stacks = np.empty((2, 3 * n + 8), np.int32)
    height = np.ones(2, np.intp)
    for side in range(2):
        stacks[side, 0], sums[side, 0], tree[side, 2] = side, reach, 1
    unused, spare = 2, -1  # untied bundles are chained through tree[:, 0] for reuse

    f = np.empty(n)
    zero, total = y[0], 0.0
    for i in range(n):
        total += w[i]
        side = 1 if y[i] > zero else 0
        other, direction = 1 - side, 2.0 * side - 1.0
        needed = w[i] * abs(y[i] - zero)
        while needed > 0:
            node = stacks[side, height[side] - 1]
            rise = max(total * sums[node, 0] - sums[node, 1], w[i] * sums[node, 0])
            if rise > needed and tree[node, 2] > 1:
                stacks[side, height[side] - 1] = tree[node, side]
                stacks[side, height[side]] = tree[node, other]
                height[side] += 1
                tree[node, 0], spare = spare, node
                continue
            if rise > needed:
                for column in range(2):
                    sums[unused, column] = sums[node, column] * (needed / rise)
                    sums[node, column] -= sums[unused, column]
                node, tree[unused, 2] = unused, 1
                unused += 1
            else:
                height[side] -= 1
            needed -= rise
            zero += direction * sums[node, 0]
            while height[other] > 1 and tree[node, 2] >= tree[stacks[other, height[other] - 1], 2]:
                height[other] -= 1
                below = stacks[other, height[other]]
                if spare < 0:
                    bundle, unused = unused, unused + 1
                else:
                    bundle, spare = spare, tree[spare, 0]
                tree[bundle, other], tree[bundle, side] = below, node
                tree[bundle, 2] = tree[below, 2] + tree[node, 2]
                for column in range(2):
                    sums[bundle, column] = sums[below, column] + sums[node, column]
                node = bundle
            stacks[other, height[other]] = node
            height[other] += 1
        f[i] = zero
        if i + 1 < n:
            step = min(L * (x[i + 1] - x[i]), reach)
            for side in range(2):
                sums[unused, 0], sums[unused, 1], tree[unused, 2] = step, step * total, 1
                stacks[side, height[side]] = unused
                height[side] += 1
                unused += 1

    for i in range(n - 2, -1, -1):
        step = L * (x[i + 1] - x[i])
        f[i] = min(max(f[i], f[i + 1] - step), f[i + 1] + step)
    return f
