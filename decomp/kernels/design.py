"""Products with a design matrix B that has three adjacent entries for each term and row.

Term j puts ``values[j, i]`` in row i, from column ``first[j, i]`` on. Terms come in column order.
"""

import numpy as np

from decomp.arrays import Array, Index
from decomp.kernels.jit import U, kernel


@kernel
def add_gram(first: np.ndarray, values: Array, h: Array, rows: Index, G: Array) -> None:
    """Add B'HB over the given rows to the blocks of G on and above the diagonal."""
    for j in range(len(first)):
        for k in range(j, len(first)):
            for row in rows:
                i = U(row)
                at = U(first[k, i])
                u, v, w = values[k, i, 0], values[k, i, 1], values[k, i, 2]
                for a in range(3):
                    line, scale = U(first[j, i] + a), h[i] * values[j, i, a]
                    G[line, at] += scale * u
                    G[line, at + U(1)] += scale * v
                    G[line, at + U(2)] += scale * w


@kernel
def times(first: np.ndarray, values: Array, terms: Index, c: Array) -> Array:
    """B c, over some terms."""
    out = np.zeros(first.shape[1])
    for j in terms:
        for i in range(len(out)):
            at, B = U(first[j, i]), values[j, i]
            out[i] += B[0] * c[at] + B[1] * c[at + U(1)] + B[2] * c[at + U(2)]
    return out


@kernel
def transposed_times(first: np.ndarray, values: Array, terms: Index, r: Array, size: int) -> Array:
    """B' r, over some terms."""
    out = np.zeros(size)
    for j in terms:
        for i in range(len(r)):
            for a in range(3):
                out[U(first[j, i] + a)] += values[j, i, a] * r[i]
    return out
