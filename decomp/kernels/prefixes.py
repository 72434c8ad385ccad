"""Isotonic regression of every prefix at once (Stout, 2008)."""

import numpy as np

from decomp.arrays import Array
from decomp.kernels.jit import kernel


@kernel
def explained_by_prefixes(y: Array, w: Array) -> Array:
    """Entry j is the weighted sum of squares of the isotonic fit to the first j rows."""
    explained = np.zeros(len(y) + 1)
    sums, weights, starts = np.empty(len(y)), np.empty(len(y)), np.empty(len(y), np.intp)
    blocks = 0
    for i in range(len(y)):
        total, weight, start = w[i] * y[i], w[i], i
        while blocks and sums[blocks - 1] * weight >= total * weights[blocks - 1]:
            blocks -= 1
            total, weight, start = total + sums[blocks], weight + weights[blocks], starts[blocks]
        sums[blocks], weights[blocks], starts[blocks] = total, weight, start
        blocks += 1
        explained[i + 1] = explained[start] + total * total / weight
    return explained
