"""Rows that are copies of each other, and weights that are counts of rows."""

from collections.abc import Sequence

import numpy as np

from decomp.arrays import Array, Index

_FEWEST = 20  # distinct x; with fewer, rows that agree may as well be exact measurements
_MOST_COUNTED = 200_000  # rows into which counts are written out


def resolve_repeats(
    keys: Sequence[Array], y: Array, w: Array, counted: bool
) -> tuple[Index, Array] | None:
    """Rows and weights that are independent draws, if the given ones are not.

    Rows come sorted by their `keys`, the covariates. Copies become one row with their total weight.
    If weights may have been `counted`, a table with a row for each outcome at each x becomes a row
    for each count.
    """
    tied = np.all([_same(key) for key in keys], axis=0)
    if not tied.any():
        return None
    point = np.cumsum(np.append(0, ~tied))
    order = np.lexsort([y, point])
    first = np.flatnonzero(np.append(True, ~(tied & _same(y[order]))))
    copies, ties = len(y) - len(first), int(tied.sum())
    tabled = counted and not copies and 2 * ties > point[-1]
    counts = as_counts(w) if tabled and len(np.unique(y)) * point[-1] < 2 * len(y) else None
    if counts is not None:
        copied = np.ceil(counts * min(_MOST_COUNTED / counts.sum(), 1.0)).astype(np.intp)
        return np.arange(len(y)).repeat(copied), (counts / copied).repeat(copied)
    if not copies or point[-1] < _FEWEST or not _beyond_chance(y, tied, point, first):
        return None
    return order[first], np.add.reduceat(w[order], first)


def as_counts(w: Array, most: float = 1e15) -> Index | None:
    """Unequal weights as whole numbers: themselves, or else the smallest in their ratios."""
    if not np.ptp(w):
        return None
    if w.sum() <= most and np.array_equal(w, w.round()):
        return w.astype(np.intp)
    ratios = w / w.min()
    distinct = np.unique(ratios)[:100]
    multiples = np.outer(np.arange(1, min(most / ratios.sum(), 1000) + 1), distinct)
    whole = (np.abs(multiples - multiples.round()) < 1e-7).all(axis=1)
    counts = (whole.argmax() + 1) * ratios if whole.any() else ratios + 0.5
    return counts.round().astype(np.intp) if np.allclose(counts, counts.round(), 0, 1e-7) else None


def _same(values: Array) -> np.ndarray:
    return (values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))


def _beyond_chance(y: Array, tied: np.ndarray, point: Index, first: Index) -> bool:
    """Whether pairs of rows at one x agree in y far more often than those at neighbouring x."""
    sizes, runs = np.bincount(point), np.diff(first, append=len(y))
    pairs, agreeing = sizes @ (sizes - 1) / 2, runs @ (runs - 1) / 2
    # The chance that a row at one x agrees with a row at the next.
    values = np.unique(y, return_inverse=True)[1]
    cells, counts = np.unique(values * (len(sizes) + 1) + point, return_counts=True)
    beside = np.flatnonzero(np.diff(cells) == 1)
    chance = (counts[beside] @ counts[beside + 1] + 0.5) / (sizes[1:] @ sizes[:-1] + 1)
    expected = pairs * chance
    many = agreeing > 3 * expected + 3 * np.sqrt(expected) + 2
    return bool(many or pairs - agreeing < (pairs - expected) / 3 - 2)
