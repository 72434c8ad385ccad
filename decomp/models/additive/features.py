"""The terms that are linear in a few coefficients: lines, levels and penalised splines."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from decomp.arrays import Array, Index
from decomp.bases.spline import Spline
from decomp.kernels.splines import normal_equations
from decomp.models.axis import Axis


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


def spline_features(axis: Axis, cells: int) -> Features:
    """A line, and the bends of a quadratic spline, whose squares add up to its roughness.

    With no `cells` there is only the line. Each group is centred, and scaled to a variance of 1.
    """
    x, w = axis.sample.x, axis.sample.w
    distinct = x[axis.sample.tie_ends - 1]
    if len(distinct) == 1:
        return no_features(len(x))
    cells = min(cells, len(distinct) - 1) if len(distinct) > 2 else 0
    basis = ranked_spline(distinct, max(cells, 1))
    G = symmetric(normal_equations(basis.knots, 2, x, x, w / w.sum())[0]).toarray()
    line = basis.sites - G.sum(axis=0) @ basis.sites
    line /= np.sqrt(line @ G @ line)
    T = line[:, None]
    if cells:
        # Bend i raises the slope across cell i: less in a wide one, where few rows could check it.
        slopes = np.tri(cells + 1, cells, -1) * basis.widths(2) ** -0.25
        bends = np.vstack([np.zeros(cells), np.cumsum(slopes * basis.widths(1)[:, None], axis=0)])
        bends -= G.sum(axis=0) @ bends + np.outer(line, line @ G @ bends)
        variance = np.sum(bends * (G @ bends))
        if variance > 1e-14 * np.sum(bends**2):
            T = np.column_stack([line, bends / np.sqrt(variance)])
    group = np.minimum(np.arange(T.shape[1]), 1)
    B, rank = basis.design(x), np.empty(len(x), np.intp)
    rank[axis.order] = np.arange(len(x))
    values = B.data.reshape(-1, 3).take(rank, axis=0)
    return Features(B.indices[3 * rank], values, sparse.csr_array(T), group, basis)


def no_features(rows: int) -> Features:
    return level_features(np.zeros(rows, int), 0)


def symmetric(bands: Array) -> sparse.csc_array:
    """The matrix whose entry (i, i + d) is ``bands[i, d]``."""
    size, width = bands.shape
    upper = sparse.dia_array((bands.T, -np.arange(width)), (size, size)).T
    return (upper + sparse.triu(upper, 1).T).tocsc()


def ranked_spline(x: Array, cells: int) -> Spline:
    """Knots along sorted x: mostly by rank, and partly by distance so that a tail gets some."""
    progress = 0.75 * np.linspace(0, 1, len(x)) + 0.25 * (x - x[0]) / (x[-1] - x[0])
    return Spline(np.interp(np.linspace(0, 1, cells + 1), progress, x), 2)
