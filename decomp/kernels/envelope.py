"""The greatest value among the points below a query, by branch and bound on a k-d tree."""

import numpy as np

from decomp.arrays import Array, Index
from decomp.kernels.jit import inlined, kernel

LEAF = 8


def tree_order(x: Array) -> Index:
    """An order of points in which halves, quarters and so on are compact."""
    order, columns = np.arange(len(x)), x.T.astype(float, order="C")
    for level in range(_depth(len(x))):
        _halve(columns, order, level)
    return order


@kernel
def _halve(columns: Array, order: Index, level: int) -> None:
    """Split each part of this level at its median in one column, by Hoare's selection."""
    d, n = columns.shape
    key, halves = columns[level % d], 2 << level
    for part in range(0, halves, 2):
        low, middle = -(-part * n // halves), -(-(part + 1) * n // halves)
        high = -(-(part + 2) * n // halves) - 1
        while low < high:
            # A scrambled choice of pivot, since sorted and folded columns are common.
            pivot, i, j = key[low + (low + high) * 40503 % (high - low + 1)], low, high
            while i <= j:
                while key[i] < pivot:
                    i += 1
                while key[j] > pivot:
                    j -= 1
                if i <= j:
                    order[i], order[j] = order[j], order[i]
                    for a in range(d):
                        columns[a, i], columns[a, j] = columns[a, j], columns[a, i]
                    i, j = i + 1, j - 1
            low, high = (i if j < middle else low), (j if middle < i else high)


class Envelope:
    """Values `g` at points `x` that are in `tree_order`, or the negatives of such points."""

    def __init__(self, x: Array, g: Array) -> None:
        leaves = 1 << _depth(len(x))
        starts = -(-np.arange(leaves + 1) * len(x) // leaves)
        levels = [np.minimum.reduceat(np.column_stack([x, -g]), starts[:-1])]
        while len(levels[-1]) > 1:
            levels.append(np.minimum(levels[-1][::2], levels[-1][1::2]))
        # Node k has children 2k and 2k + 1, and holds the least of each column and of -g.
        self._tree = np.vstack([levels[-1], *levels[::-1]]), starts, np.column_stack([x, -g])

    def __call__(self, queries: Array, prices: Array, floor: Array) -> Array:
        """The maximum of `floor` and of ``g - prices @ (x - query)+`` over the points."""
        return _search(*self._tree, queries, prices, floor)


def _depth(n: int) -> int:
    return ((n - 1) // LEAF).bit_length()


@kernel
def _search(
    nodes: Array, starts: Index, points: Array, queries: Array, prices: Array, floor: Array
) -> Array:
    leaves, result = len(starts) - 1, np.empty(len(queries))
    stack, bounds = np.empty(64, np.int64), np.empty(64)
    for q in range(len(queries)):
        best, size = floor[q], 1
        stack[0], bounds[0] = 1, np.inf
        while size:
            size -= 1
            node = stack[size]
            if bounds[size] <= best:
                continue
            if node >= leaves:
                for i in range(starts[node - leaves], starts[node - leaves + 1]):
                    best = max(best, _value(points, i, queries, q, prices))
                continue
            left = _value(nodes, 2 * node, queries, q, prices)
            right = _value(nodes, 2 * node + 1, queries, q, prices)
            stack[size], bounds[size] = 2 * node + (right <= left), min(left, right)
            stack[size + 1], bounds[size + 1] = 2 * node + (right > left), max(left, right)
            size += 2
        result[q] = best
    return result


@inlined
def _value(rows: Array, i: int, queries: Array, q: int, prices: Array) -> float:
    d = len(prices)
    value = -rows[i, d]
    for a in range(d):
        value -= prices[a] * max(rows[i, a] - queries[q, a], 0.0)
    return value
