"""The heaviest upper set of points in the plane, by one sweep and with no graph."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros
from numpy.typing import NDArray

from decomp.kernels.jit import inlined, kernel
from decomp.kernels.sorting import sorted_by

ONE = np.uint64(1)
DEPTH = 5  # of the 64-way tree of bits: room for 2^30 points


class StaircaseCut:
    """Minimum cuts for distinct points in lexicographic order, in one or two columns."""

    def __init__(self, x: NDArray) -> None:
        n = len(x)
        self._rank = np.empty(n, np.int32)
        self._rank[sorted_by(x[:, -1], x[:, 0])[0]] = np.arange(n)  # ties keep their order
        self._tree = np.zeros((DEPTH, n // 64 + 1), np.uint64)

    def restart(self) -> None:
        """Begin a new fit; a sweep has nothing to forget."""

    def __call__(self, points: NDArray, groups: NDArray, gain: NDArray) -> NDArray:
        """Mark, in each slice `groups` of `points`, an upper set of the greatest total gain."""
        return _sweep(self._rank, self._tree, points, groups, gain)


@kernel
def _sweep(
    rank: NDArray, tree: NDArray, points: NDArray, groups: NDArray, gain: NDArray
) -> NDArray:
    # Left to right, each loss is paid from the nearest unspent gains beneath it, which is a
    # maximum flow. Right to left, the staircase rises past each loss not paid from above it.
    upper = np.zeros(len(points), np.bool_)
    unspent = np.empty(len(rank))
    paid_from, ranks = np.empty(len(points), np.int32), np.empty(len(points), np.int32)
    for group in range(len(groups)):
        start, stop = groups[group, 0], groups[group, 1]
        for k in range(start, stop):
            ranks[k] = rank[points[k]]
        for k in range(start, stop):
            r = np.int64(ranks[k])
            if gain[k] > 0:
                unspent[r] = gain[k]
                _insert(tree, r)
            owed = -gain[k]
            while owed > 0:
                r = _predecessor(tree, r)
                if r < 0:
                    break
                unspent[r] -= owed
                owed = -unspent[r]
                if owed >= 0:
                    _remove(tree, r)
            paid_from[k] = r
        step = 0
        for k in range(stop - 1, start - 1, -1):
            r = np.int64(ranks[k])
            upper[k] = paid_from[k] >= step
            if not upper[k]:
                step = max(step, r + 1)
            for level in range(DEPTH):
                r >>= 6
                tree[level, r] = 0
    return upper


@inlined
def _insert(tree: NDArray, r: int) -> None:
    for level in range(DEPTH):
        tree[level, r >> 6] |= ONE << np.uint64(r & 63)
        r >>= 6


@inlined
def _remove(tree: NDArray, r: int) -> None:
    for level in range(DEPTH):
        tree[level, r >> 6] &= ~(ONE << np.uint64(r & 63))
        r >>= 6
        if tree[level, r]:
            break


@inlined
def _predecessor(tree: NDArray, r: int) -> int:
    """Return the largest member below r, or -1."""
    for level in range(DEPTH):
        word = tree[level, r >> 6] & ((ONE << np.uint64(r & 63)) - ONE)
        r >>= 6
        if word:
            r = 64 * r + _top_bit(word)
            for below in range(level - 1, -1, -1):
                r = 64 * r + _top_bit(tree[below, r])
            return r
    return -1


@inlined
def _top_bit(word: np.uint64) -> int:
    return 63 - leading_zeros(np.int64(word))  # type: ignore[call-arg]
