"""The coordinate-wise order on points: x <= x' when that holds in every column."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from decomp.errors import DataError
from decomp.kernels.jit import kernel

ONE = np.uint64(1)
ROWS_PER_CALL = 1024  # so that Ctrl-C is seen
MOST_EDGES = 50_000_000  # 1.6 GB in a cut; two facing layers of points have n^2 / 4


def cover_edges(x: NDArray) -> tuple[NDArray, NDArray]:
    """Return the pairs (lower, upper) of comparable rows with no third row between them.

    They imply every other comparison. The rows of `x` are distinct and in lexicographic order.
    Memory is n^2 / 8 bytes.
    """
    n = len(x)
    above = np.full((n, (n + 63) // 64), ~np.uint64(0))
    for column in x.T:
        # A stable sort breaks ties by row number, which agrees with the coordinate-wise order.
        _keep_later(above, np.argsort(column, kind="stable"))
    parts = []
    for i in range(0, n, ROWS_PER_CALL):
        parts.append(_minimal(above, i, min(i + ROWS_PER_CALL, n)))
        if sum(len(upper) for _, upper in parts) > MOST_EDGES:
            raise DataError(
                f"The order of these {n:,} rows takes over {MOST_EDGES:,} comparisons to state. "
                "Use fewer rows, or an additive model."
            )
    counts, upper = map(np.concatenate, zip(*parts, strict=True))
    return np.repeat(np.arange(n, dtype=np.int32), counts), upper


@kernel
def _keep_later(above: NDArray, order: NDArray) -> None:
    """Leave in each row's bit set only the rows that follow it in `order`."""
    later = np.zeros(above.shape[1], np.uint64)
    for i in order[::-1]:
        row = above[i]
        for word in range(len(later)):
            row[word] &= later[word]
        later[i >> 6] |= ONE << np.uint64(i & 63)


@kernel
def _minimal(above: NDArray, start: int, stop: int) -> tuple[NDArray, NDArray]:
    """List the minimal members of the bit sets start to stop: how many in each, and which."""
    n, words = above.shape
    counts = np.zeros(stop - start, np.int64)
    found = np.empty((stop - start) * n, np.int32)  # only the pages written to cost memory
    size = 0
    for i in range(start, stop):
        left = above[i].copy()
        for word in range(i >> 6, words):
            while left[word]:
                j = 64 * word + np.int64(trailing_zeros(left[word]))  # type: ignore[call-arg]
                found[size] = j
                size += 1
                counts[i - start] += 1
                left[word] &= left[word] - ONE
                rest, implied = left[word:], above[j, word:]
                for k in range(len(rest)):
                    rest[k] &= ~implied[k]
    return counts, found[:size].copy()
