"""Exact least squares, or quantile regression, over convex functions of several columns.

Point i has a value f_i and a slope b_i, and the pair (i, j) asks that the plane at i pass below
point j. Few of the n^2 pairs matter, so an interior-point method starts from near neighbours and
takes in violated pairs as it runs. It stops only when every pair holds and the optimality
conditions are met.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from decomp.arrays import Array, Index
from decomp.errors import SolverError
from decomp.kernels.convex_newton import Iterate, NewtonSystem
from decomp.kernels.jit import fast
from decomp.kernels.misfits import Misfit

NEIGHBOURS = 8
NEW_PAIRS = 3  # for each point, in each iteration
MAX_ITERATIONS = 500
GAP = 1e-14  # mean of slack times multiplier
VIOLATION = 1e-9
RESIDUAL = 1e-6
FLAT = 1e-9  # less spread than this, in some direction, is rounding
START_GAP = 0.1


def project_convex(
    x: Array,
    misfit: Misfit,
    curvature: Array,
    signs: Array,
    limits: Array,
    tick: Callable[[int], object] = int,
) -> Array:
    """The f at `x` of least `misfit`, among those for which g = f + curvature @ x^2 / 2 is convex.

    The rows of `x` are distinct. Its columns, and the misfit's y and weights, are of unit scale.
    Where `signs` is +1 or -1, g must also rise or fall in that column. f lies between the two
    `limits`, which may be infinite. `tick` is told of each iteration.
    """
    n, y = len(x), misfit.y
    if np.ptp(y) == 0 and (n == 1 or curvature.min() >= 0):
        return np.full(n, y[0]).clip(*limits)
    centred = x - x.mean(axis=0)
    whiten = _whitening(centred)
    u = centred @ whiten
    bowl, tilt = centred**2 @ curvature / 2, (centred * curvature) @ np.linalg.inv(whiten).T
    bounds = -(np.diag(signs) @ whiten)[signs != 0]
    norms = np.linalg.norm(bounds, axis=1)
    room = (signs * x * curvature)[:, signs != 0] / norms
    z = _anchored(_start(misfit, u, x, curvature, bounds / norms[:, None], room), limits)
    columns, matrix = u.T.copy(), np.empty((n + 1, n + 1))
    for _ in range(MAX_ITERATIONS):
        gap, size = z.gap, max(1.0, np.abs(z.f).max())
        tolerance = VIOLATION * size + 1e-14 * np.abs(bowl).max()
        g, slopes = z.f[:n] + bowl, z.b[:n] + tilt
        i, j, depth = _violated(columns, g, slopes, z.i, z.j, max(gap, tolerance))
        if len(i):
            offset, slack = (x[j] - x[i]) ** 2 @ curvature / 2, np.maximum(depth, np.sqrt(gap))
            z = z.with_rows(i, j, u[j] - u[i], offset, slack, gap / slack)
        system = NewtonSystem(z)
        if not len(i) and gap <= GAP * size and system.residual <= RESIDUAL * size:
            return z.f[:n].clip(*limits)
        try:
            z = system.advanced(matrix, GAP / 10)
        except np.linalg.LinAlgError:
            break
        tick(1)
    raise SolverError(
        f"The convex fit did not meet its optimality conditions (gap {gap:.1e}, residual "
        f"{system.residual:.1e}). Spread very skewed columns more evenly, as by a logarithm."
    )


def _whitening(centred: Array) -> Array:
    """An invertible matrix that gives the columns unit spread in each direction that has any."""
    n, d = centred.shape
    _, spread, axes = np.linalg.svd(np.vstack([centred, np.zeros((d, d))]), full_matrices=False)
    spread /= np.sqrt(n)
    return axes.T / np.where(spread > FLAT, spread, 1.0)


def _start(
    misfit: Misfit, u: Array, x: Array, curvature: Array, bounds: Array, room: Array
) -> Iterate:
    """A flat function, with rows for each point's neighbours and for the bounds on its slope."""
    n, d = u.shape
    near = KDTree(u).query(u, min(NEIGHBOURS + 1, n))[1][:, 1:]
    j = np.hstack([near, np.repeat(np.arange(n)[:, None], len(bounds), axis=1)])
    step = np.hstack([u[near] - u[:, None], np.broadcast_to(bounds, (n, *bounds.shape))])
    offset = np.hstack([(x[near] - x[:, None]) ** 2 @ curvature / 2, room]).ravel()
    rows = _centred(np.repeat(np.arange(n), j.shape[1]), j.ravel(), step.reshape(-1, d), offset)
    return Iterate(misfit, np.zeros(n + 1), np.zeros((n + 1, d)), *rows)


def _anchored(z: Iterate, limits: Array) -> Iterate:
    """Add the limits on f, as rows against one more point, which its weight holds at 0."""
    n, d = len(z.f) - 1, z.b.shape[1]
    points, anchor = np.arange(n), np.full(n, n)
    i, j = np.r_[anchor, points, n], np.r_[points, anchor, n]  # every point needs a row of its own
    offset = np.repeat([-limits[0], limits[1], 1.0], [n, n, 1])
    kept = np.isfinite(offset)
    return z.with_rows(*_centred(i[kept], j[kept], np.zeros((kept.sum(), d)), offset[kept]))


def _centred(i: Index, j: Index, step: Array, offset: Array) -> tuple[np.ndarray, ...]:
    slack = np.sqrt(START_GAP) + np.abs(offset)
    return i, j, step, offset, slack, START_GAP / slack


@fast
def _violated(
    columns: Array, g: Array, slopes: Array, rows_i: Index, rows_j: Index, tol: float
) -> tuple[Index, Index, Array]:
    """Find, for each plane, the points farthest below it that no row holds yet."""
    d, n = columns.shape
    pairs, depth = np.empty((2, NEW_PAIRS * n), np.int64), np.empty(NEW_PAIRS * n)
    below = np.empty(n + 1)  # the anchor may be a row's j
    size = row = 0
    for i in range(n):
        for j in range(n):
            below[j] = g[i] - g[j]
        for a in range(d):
            slope, column, here = slopes[i, a], columns[a], columns[a, i]
            for j in range(n):
                below[j] += slope * (column[j] - here)
        while row < len(rows_i) and rows_i[row] == i:
            below[rows_j[row]] = 0.0
            row += 1
        count = 0
        for j in range(n):
            count += below[j] > tol
        for _ in range(min(count, NEW_PAIRS)):
            worst, deepest = 0, 0.0
            for j in range(n):
                if below[j] > deepest:
                    worst, deepest = j, below[j]
            pairs[0, size], pairs[1, size], depth[size] = i, worst, deepest
            below[worst] = 0.0
            size += 1
    return pairs[0, :size], pairs[1, :size], depth[:size]
