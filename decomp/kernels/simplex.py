"""Quadratic minimisation over weights that are non-negative and sum to one."""

import numpy as np

from decomp.arrays import Array
from decomp.kernels.coarsening import solve_banded
from decomp.kernels.jit import kernel


@kernel
def simplex_weights(G: Array) -> Array:
    """The w on the simplex that minimises w'Gw, by Wolfe's nearest-point method.

    G is symmetric, and need only be convex along the simplex. So a linear term l'w can be added
    as (l_i + l_j) / 2.
    """
    size = len(G)
    w, used, count = np.zeros(size), np.empty(size, np.intp), 1
    used[0] = 0
    for j in range(size):
        if G[j, j] < G[used[0], used[0]] - 1e-11 * abs(G[j, j]):
            used[0] = j
    w[used[0]] = 1.0
    for _ in range(4 * size):
        pull, value = np.zeros(size), 0.0
        for a in range(count):
            for i in range(size):
                pull[i] += G[used[a], i] * w[used[a]]
        for j in range(size):
            value += w[j] * pull[j]
        entering, least = -1, value
        for j in range(size):
            if w[j] == 0 and pull[j] < least - 1e-11 * abs(value):
                entering, least = j, pull[j]
        if entering < 0:
            break
        used[count] = entering
        count += 1
        while count > 1:
            # The best point on the plane through those in use, as steps away from the first.
            o, m = used[0], count - 1
            H, target = np.zeros((m, m)), np.empty(m)
            for a in range(m):
                i = used[a + 1]
                target[a] = G[o, o] - G[i, o]
                for b in range(a, m):
                    H[a, b - a] = G[i, used[b + 1]] - G[o, used[b + 1]] + target[a]
                H[a, 0] += 1e-13 * abs(G[o, o]) + 1e-9 * abs(H[a, 0])
            solve_banded(H, target)
            first, step, leaving = 1.0, 1.0, -1
            for a in range(m):
                first -= target[a]
            for a in range(count):
                now, then = w[used[a]], target[a - 1] if a else first
                if then < 0 and now / (now - then) < step:
                    step, leaving = now / (now - then), a
            for a in range(count):
                w[used[a]] += step * ((target[a - 1] if a else first) - w[used[a]])
            if leaving < 0:
                break
            count -= 1
            w[used[leaving]], used[leaving] = 0.0, used[count]
    return w
