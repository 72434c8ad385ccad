"""Banded least squares on the sequences whose k-th differences vanish outside a few rows.

From coefficients d_0 = c, level m + 1 is ``diff(d_m) / W[m]``, and u = diff(d_{k-1}). The c whose u
is zero outside given rows have a local, non-negative basis: discrete B-splines, built here by
summing k - 1 times. In that basis the problem has the same form, with its own W, so it can be
coarsened again.
"""

import numpy as np

from decomp.arrays import Array, Index
from decomp.kernels.jit import U, inner, kernel


@inner
def local_basis(W: Array, rows: Index, shift: Array, N: Array, first: Index) -> tuple[Array, Array]:
    """Fill in the basis N; give its widths, and a small c whose u is `shift` outside `rows`.

    ``N[i, a]`` is basis function ``first[i] + a`` at coefficient i. The last result's u on `rows`
    is whatever keeps it small; it is empty if `shift` is.
    """
    k, size, shifted = len(W) + 1, W.shape[1], len(shift) > 0
    offset, coarse = np.zeros(size * shifted), np.zeros((k - 1, len(rows) + k))
    passed = 0
    for i in range(size):
        first[i], N[i, 0] = passed, 1.0
        if passed < len(rows) and rows[passed] == i:
            passed += 1
        elif i < len(shift):
            offset[i + 1] = offset[i] + shift[i]

    for m in range(k - 2, -1, -1):
        terms, length = k - 1 - m, size - m - 1
        sums = np.zeros((3, len(rows) + k))
        mass, scale, run = sums[0], sums[1], sums[2]
        for a in range(terms):
            for i in range(length):
                coarse[m, U(first[i] + a)] += N[i, a] * W[m, i]
        for i in range(length * shifted):
            mass[U(first[i])] += offset[i] * W[m, i]
        for j in range(len(rows) + terms):
            scale[j] = 1.0 / coarse[m, j]
        partial = 0.0
        for i in range(length + 1):
            width = W[m, i] if i < length else 0.0
            above, cancelled = 1.0, 0.0
            for a in range(terms):
                j = U(first[i] + a)
                share = run[j] * scale[j]
                run[j] += N[i, a] * width
                N[i, a], above = above - share, share
                cancelled += mass[j] * share
            N[i, terms] = above
            if shifted:
                if i > 0 and first[i] != first[i - 1]:
                    partial = 0.0
                offset[i], partial = partial - cancelled, partial + offset[i] * width
    return coarse, offset


@inner
def residual(G: Array, b: Array, c: Array, out: Array) -> Array:
    """b - G c, written to `out`."""
    for i in range(len(b)):
        out[i] = b[i] - G[i, 0] * c[i]
    for d in range(1, G.shape[1]):
        for i in range(len(b) - d):
            out[i] -= G[i, d] * c[U(i + d)]
        for i in range(len(b) - d):
            out[U(i + d)] -= G[i, d] * c[i]
    return out


@inner
def project(G: Array, g: Array, N: Array, first: Index) -> tuple[Array, Array]:
    """Banded N'GN, and N'g."""
    size, k = N.shape
    coarse = first[-1] + k
    half = np.zeros((coarse, 2 * k))  # N'(upper half of G)N; entry (j, l) is at [j, l - j + k - 1]
    small_g, v = np.zeros(coarse), np.empty(2 * k + 1)
    for i in range(size):
        for a in range(k):
            v[a] = 0.5 * G[i, 0] * N[i, a]
        v[k] = 0.0
        for d in range(1, min(G.shape[1], size - i)):
            ahead = first[U(i + d)] - first[i]
            for a in range(min(k, k + 1 - ahead)):
                v[U(ahead + a)] += G[i, d] * N[U(i + d), a]
        for a in range(k):
            j, value = U(first[i] + a), N[i, a]
            small_g[j] += value * g[i]
            for e in range(k + 1):
                half[j, U(e - a + k - 1)] += value * v[e]
    small_G = np.zeros((coarse, k + 1))
    for j in range(coarse):
        for d in range(min(k + 1, coarse - j)):
            small_G[j, d] = half[j, U(d + k - 1)] + (half[U(j + d), U(k - 1 - d)] if d < k else 0.0)
    return small_G, small_g


@kernel
def expand(N: Array, first: Index, small: Array, c: Array) -> None:
    """Add N times `small` to c."""
    for i in range(len(c)):
        value = 0.0
        for a in range(N.shape[1]):
            value += N[i, a] * small[U(first[i] + a)]
        c[i] += value


@inner
def differences(W: Array, c: Array) -> Array:
    """The u of c."""
    d = c.copy()
    for m in range(len(W) + 1):
        for i in range(len(c) - m - 1):
            d[i] = (d[i + 1] - d[i]) / (W[m, i] if m < len(W) else 1.0)
    return d[: len(c) - len(W) - 1]


@kernel
def solve_banded(G: Array, g: Array) -> None:
    """Overwrite g with the solution of G a = g, and G with its factor."""
    size, band = G.shape
    floor = np.empty(size)
    for i in range(size):
        floor[i] = 1e-15 * G[i, 0]
    for i in range(size):
        # A direction lost to rounding is left where it is; the next round's residual sees to it.
        G[i, 0] = 1.0 / G[i, 0] if G[i, 0] > floor[i] else 0.0
        for d in range(1, min(band, size - i)):
            factor = G[i, d] * G[i, 0]
            g[U(i + d)] -= factor * g[i]
            for e in range(band - d):
                G[U(i + d), e] -= factor * G[i, U(d + e)]
    for i in range(size - 1, -1, -1):
        value = g[i]
        for d in range(1, min(band, size - i)):
            value -= G[i, d] * g[U(i + d)]
        g[i] = value * G[i, 0]
