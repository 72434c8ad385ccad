"""Finding where a curve jumps."""

import numpy as np

from decomp.arrays import Array
from decomp.kernels.jit import kernel


@kernel
def evidence(x: Array, y: Array, w: Array, rho: float, least: float) -> tuple[Array, float]:
    """Squared z-scores of a step before each row, on top of a cubic; and that of a quintic.

    The noise is autoregressive. Whitened, a step is a spike of rho and a step of 1 - rho.
    Its variance is measured here, but is at `least` so large.
    """
    n = len(x)
    basis, rest = np.zeros((7, n)), y.copy()  # orthonormal polynomials, by their recurrence
    for i in range(n):
        basis[1, i] = 1.0
        rest[i] -= rho * y[max(i - 1, 0)]
    smooth = before = 0.0
    for p in range(1, 7):
        norm = centre = along = 0.0
        for i in range(n):
            norm += w[i] * basis[p, i] ** 2
            centre += w[i] * basis[p, i] ** 2 * (x[i] - x[0])
            along += w[i] * basis[p, i] * rest[i]
        before, centre = np.sqrt(norm), centre / norm
        smooth += (p > 4) * along**2 / norm
        for i in range(n):
            basis[p, i] /= before
            rest[i] -= (p <= 4) * along / before * basis[p, i]
            if p < 6:
                basis[p + 1, i] = (x[i] - x[0] - centre) * basis[p, i] - before * basis[p - 1, i]

    gain, overlap = np.zeros(n), np.zeros(4)
    along = weight = squares = best = 0.0
    for i in range(n - 1, -1, -1):
        along += w[i] * rest[i]
        squares += w[i] * rest[i] ** 2
        weight += w[i]
        norm = (1 - rho) ** 2 * (weight - w[i]) + w[i]
        for p in range(4):
            overlap[p] += w[i] * basis[p + 1, i]
            norm -= ((1 - rho) * overlap[p] + rho * w[i] * basis[p + 1, i]) ** 2
        if n // 4 <= i <= n - n // 4 and norm > 1e-9 * weight:
            gain[i] = ((1 - rho) * along + rho * w[i] * rest[i]) ** 2 / norm
            best = max(best, gain[i])
    variance = max(squares - best, 0.0) / (n - 5) + 1e-20
    variance = max(variance, least)
    return gain / variance, smooth / variance
