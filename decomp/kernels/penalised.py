"""Banded least squares with a roughness penalty."""

import numpy as np

from decomp.arrays import Array
from decomp.kernels.coarsening import solve_banded
from decomp.kernels.jit import kernel

_REACH = 3  # cells on each side over which roughness is averaged


@kernel
def solve_penalised(G: Array, B: Array, D: Array, strength: float, rounds: int) -> Array:
    """For each row b of B, the c that minimises c'Gc - 2 b'c + strength * sum(weight * (D c)^2).

    Row j of D acts on ``c[j : j + k + 1]``. Weights start at 1. In each of `rounds`, they become
    the inverse of the first fit's roughness nearby, so that sharp features are penalised less.
    """
    cells, band = D.shape
    weight, rough, C = np.empty(cells), np.zeros(cells), np.empty(B.shape)
    for j in range(cells):
        weight[j] = strength
    for remaining in range(rounds, -1, -1):
        A = G.copy()
        for j in range(cells):
            for a in range(band):
                for d in range(band - a):
                    A[j + a, d] += weight[j] * D[j, a] * D[j, a + d]
        for row in range(1 if remaining else len(B)):
            for i in range(len(A)):
                C[row, i] = B[row, i]
            solve_banded(A.copy(), C[row])
        mean = 1e-20
        for j in range(cells):
            value = 0.0
            for a in range(band):
                value += D[j, a] * C[0, j + a]
            rough[j] = value**2
            mean += rough[j] / cells
        for j in range(cells):
            near = total = 0.0
            for i in range(max(j - _REACH, 0), min(j + _REACH + 1, cells)):
                near += (_REACH + 1 - abs(i - j)) ** 2 * rough[i]
                total += (_REACH + 1 - abs(i - j)) ** 2
            weight[j] = strength / (near / total / mean + 0.02)
    return C
