"""The loops of interval estimation.

A sparse design is two arrays with a row for each point: the `columns` it uses, and their `values`.
"""

import numpy as np

from decomp.arrays import Array, Index
from decomp.kernels.jit import kernel


@kernel
def means_and_variances(columns: Index, values: Array, c: Array, V: Array) -> tuple[Array, Array]:
    """Bc, and the diagonal of BVB'."""
    means, variances = np.zeros(len(values)), np.zeros(len(values))
    for i in range(len(values)):
        mean = variance = 0.0
        for j in range(columns.shape[1]):
            row, inner = np.uintp(columns[i, j]), 0.0
            for k in range(columns.shape[1]):
                inner += V[row, np.uintp(columns[i, k])] * values[i, k]
            mean += c[row] * values[i, j]
            variance += inner * values[i, j]
        means[i], variances[i] = mean, max(variance, 0.0)
    return means, variances


@kernel
def convex_floor(
    x: Array, ceiling: Array, first: Index, last: Index, centres: Array, floors: Array
) -> tuple[Array, Array]:
    """For each x, the value and slope of a line that a convex g stays above from there on.

    g is at most `ceiling` at each x, and its mean over the window from x[first] to x[last] is at
    least `floors`. The chord from a ceiling before a window through its floor bounds g beyond it.
    """
    values, slopes = np.full(len(x), -np.inf), np.zeros(len(x))
    for j in range(len(centres)):
        slope = -np.inf
        for i in range(first[j] + 1):
            if x[i] < centres[j]:
                slope = max(slope, (floors[j] - ceiling[i]) / (centres[j] - x[i]))
        if slope > -np.inf:
            for i in range(last[j], len(x)):
                value = floors[j] + slope * (x[i] - centres[j])
                if value > values[i]:
                    values[i], slopes[i] = value, slope
    return values, slopes


@kernel
def kth_largest(centres: Array, sizes: Array, scores: Array, k: int) -> Array:
    """For each point i, the k-th largest ``centres[i, fold] + sizes[i, fold] * scores[fold, j]``.

    Each row of `scores` falls, and ends in -inf. Strides that halve find it without sorting. It is
    quickest if neighbouring points are alike.
    """
    found, taken = np.empty(len(centres)), np.zeros(len(scores), np.intp)
    for i in range(len(centres)):
        # Of the last point's top k, those that still beat all the others can stay.
        others, left = -np.inf, k
        for fold in range(len(scores)):
            others = max(others, centres[i, fold] + sizes[i, fold] * scores[fold, taken[fold]])
        for fold in range(len(scores)):
            stride = 1
            while taken[fold] and (
                centres[i, fold] + sizes[i, fold] * scores[fold, taken[fold] - 1] <= others
            ):
                taken[fold], stride = max(taken[fold] - stride, 0), 2 * stride
            left -= taken[fold]
        while left:
            # Of the folds' next `stride` values, the lot that ends highest is within the top k.
            stride, best, at = max(left // len(scores), 1), -np.inf, 0
            for fold in range(len(scores)):
                j = min(taken[fold] + stride, scores.shape[1]) - 1
                value = centres[i, fold] + sizes[i, fold] * scores[fold, j]
                if value > best:
                    best, at = value, fold
            taken[at] += stride
            left -= stride
        found[i] = np.inf
        for fold in range(len(scores)):
            if taken[fold]:
                value = centres[i, fold] + sizes[i, fold] * scores[fold, taken[fold] - 1]
                found[i] = min(found[i], value)
    return found
