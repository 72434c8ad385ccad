"""A spline of degree k with a penalty on its derivative k, which is constant on each cell."""

import numpy as np

from decomp.arrays import Array
from decomp.kernels.jit import U, inner, kernel
from decomp.kernels.splines import _de_boor, _normal_equations


@kernel
def penalised_fit(
    x: Array, Y: Array, w: Array, breaks: Array, k: int, penalty: Array
) -> tuple[Array, Array, Array, Array, float, float]:
    """For each row y of Y, minimise ``sum(w (y - f(x))^2) + sum(penalty * f^(k)^2)``.

    Gives the coefficients; B'Wy; each fit's f^(k) on each cell; the effective degrees of freedom
    that each cell uses; the determinant terms of the restricted likelihood; and the posterior
    variance of f per unit of noise, averaged over the range of x.
    """
    cells = len(breaks) - 1
    size, knots = cells + k, np.empty(cells + 2 * k + 1)
    for i in range(len(knots)):
        knots[i] = breaks[min(max(i - k, 0), cells)]
    A, moments = _normal_equations(knots, k, x, Y, w)
    D, determinant = _derivative_rows(knots, k)
    for j in range(cells):
        determinant -= np.log(penalty[j])
        for a in range(k + 1):
            for d in range(k + 1 - a):
                A[j + a, d] += penalty[j] * D[j, a] * D[j, a + d]
    determinant += _factor(A)
    C, slopes = moments.copy(), np.zeros((len(Y), cells))
    for row in range(len(Y)):
        _substitute(A, C[row])
        for j in range(cells):
            for a in range(k + 1):
                slopes[row, j] += D[j, a] * C[row, j + a]
    V, used, middle, variance = _band_of_inverse(A), np.empty(cells), np.empty(k + 1), 0.0
    for j in range(cells):
        used[j] = max(1 - penalty[j] * _form(V, j, D[j]), 1e-9)
        _de_boor(knots, k, j + k, (breaks[j] + breaks[j + 1]) / 2, middle)
        variance += (breaks[j + 1] - breaks[j]) * _form(V, j, middle)
    return C[:, :size], moments, slopes, used, determinant, variance / (breaks[-1] - breaks[0])


@inner
def _derivative_rows(knots: Array, k: int) -> tuple[Array, float]:
    """Rows that give f^(k) on each cell, and -2 log of the Jacobian of the change of variables.

    The new variables are those rows, and the lower derivatives at the left end.
    """
    size = len(knots) - k - 1
    D, jacobian = np.zeros((size, k + 1)), 0.0
    for j in range(size):
        D[j, 0] = 1.0
    for m in range(1, k + 1):
        for j in range(size - m):
            scale = (k - m + 1) / (knots[j + k + 1] - knots[j + m])
            for a in range(m, -1, -1):
                D[j, a] = scale * ((D[j + 1, a - 1] if a else 0.0) - D[j, a])
            jacobian += np.log(scale)
    return D, -2 * jacobian


@inner
def _factor(A: Array) -> float:
    """Overwrite banded A with L D L': 1 / D in column 0, then L. Give its log-determinant."""
    size, band = A.shape
    total, floor = 0.0, np.empty(size)
    for i in range(size):
        floor[i] = 1e-14 * A[i, 0] + 1e-300
    for i in range(size):
        pivot = max(A[i, 0], floor[i])
        total += np.log(pivot)
        for d in range(1, min(band, size - i)):
            factor = A[i, d] / pivot
            for e in range(band - d):
                A[U(i + d), e] -= factor * A[i, U(d + e)]
            A[i, d] = factor
        A[i, 0] = 1 / pivot
    return total


@inner
def _substitute(F: Array, b: Array) -> None:
    size, band = F.shape
    for i in range(size):
        for d in range(1, min(band, size - i)):
            b[U(i + d)] -= F[i, d] * b[i]
    for i in range(size - 1, -1, -1):
        b[i] *= F[i, 0]
        for d in range(1, min(band, size - i)):
            b[i] -= F[i, d] * b[U(i + d)]


@inner
def _band_of_inverse(F: Array) -> Array:
    """By Takahashi's recurrence, which needs no entry outside the band."""
    size, band = F.shape
    V = np.zeros(F.shape)
    for i in range(size - 1, -1, -1):
        reach = min(band, size - i)
        for d in range(reach - 1, -1, -1):
            value = 0.0 if d else F[i, 0]
            for e in range(1, reach):
                value -= F[i, e] * V[U(i + min(d, e)), U(abs(d - e))]
            V[i, d] = value
    return V


@inner
def _form(V: Array, start: int, v: Array) -> float:
    """v'Vv, on the rows and columns from `start`."""
    total = 0.0
    for a in range(len(v)):
        for d in range(len(v) - a):
            total += (2 if d else 1) * v[a] * v[a + d] * V[start + a, d]
    return total
