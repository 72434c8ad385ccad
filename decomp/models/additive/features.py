"""The terms that are linear in a few coefficients: lines, levels and penalised splines."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from decomp.arrays import Array, Index
from decomp.bases.spline import Spline

STRETCH = 1.0


@dataclass(frozen=True)
class Features:
    """The functions ``B @ T``, for the B of `decomp.kernels.design`.

    Columns of T with the same `group` share a ridge penalty: 0 for a line or levels, 1 for bends.
    """

    first: Index
    values: Array
    T: sparse.csr_array
    group: Index
    basis: Spline | None = None


def level_features(codes: Index, count: int) -> Features:
    """An indicator for each level. One level makes an intercept."""
    values = np.broadcast_to([1.0, 0.0, 0.0], (len(codes), 3))
    return Features(codes, values, sparse.eye_array(count + 2, count).tocsr(), np.zeros(count, int))


def spline_features(x: Array, w: Array, cells: int) -> Features:
    """A line, and bends whose squared coefficients add up to the roughness of a quadratic spline.

    With no `cells` there is only the line. Each group is centred, and scaled to a variance of 1.
    """
    distinct = np.unique(x)
    if len(distinct) == 1:
        return level_features(np.zeros(len(x), int), 0)
    cells = min(cells, len(distinct) - 1) if len(distinct) > 2 else 0
    basis = Spline(_breaks(distinct, max(cells, 1)), 2)
    B = basis.design(x)
    G = (B.T @ B.multiply(w[:, None] / w.sum())).toarray()
    line = basis.sites - G.sum(axis=0) @ basis.sites
    line /= np.sqrt(line @ G @ line)
    T = line[:, None]
    if cells:
        # Bend i raises the slope across cell i.
        slopes = np.tri(cells + 1, cells, -1) * basis.widths(2) ** ((1 - STRETCH) / 2)
        bends = np.vstack([np.zeros(cells), np.cumsum(slopes * basis.widths(1)[:, None], axis=0)])
        bends -= G.sum(axis=0) @ bends + np.outer(line, line @ G @ bends)
        variance = np.sum(bends * (G @ bends))
        if variance > 1e-14 * np.sum(bends**2):
            T = np.column_stack([line, bends / np.sqrt(variance)])
    group = np.minimum(np.arange(T.shape[1]), 1)
    return Features(B.indices[::3], B.data.reshape(-1, 3), sparse.csr_array(T), group, basis)


def _breaks(distinct: Array, cells: int) -> Array:
    """Spread mostly by rank, and partly by distance so that a sparse tail gets some."""
    distance = (distinct - distinct[0]) / (distinct[-1] - distinct[0])
    progress = 0.75 * np.linspace(0, 1, len(distinct)) + 0.25 * distance
    return np.interp(np.linspace(0, 1, cells + 1), progress, distinct)
