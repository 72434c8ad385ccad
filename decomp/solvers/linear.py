"""Quadratic programs with linear constraints on the coefficients alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import daqp
import numpy as np
from scipy import sparse

from decomp.arrays import Array, Index
from decomp.solvers.conic import Cones, Conic
from decomp.solvers.verified import solve_conic

_DAQP_OPEN, _DAQP_EQUALITY = 1e30, 5  # its codes
# In standard units: of any row, and of the total over rows in the units of `LinearRows.weights`.
_ROW_ERROR, _TOTAL_ERROR = 1e-9, 1e-6


@dataclass(frozen=True, eq=False)
class LinearRows:
    """``low <= A c <= high``, where `limits` gives both from L. Each row's largest entry is 1.

    Tiny errors in differences of close points add up to large ones in a derivative. `weights` turn
    a row's error into the step that it makes in the derivative one order lower.
    """

    A: sparse.csr_array
    limits: Callable[[Array], tuple[Array, Array]]
    weights: Array

    def hold(self, c: Array, low: Array, high: Array) -> bool:
        values, size = self.A @ c, max(np.abs(c).max(), 1.0)
        errors = np.maximum(np.maximum(low - values, values - high), 0.0) / size
        return bool(errors.max(initial=0) <= _ROW_ERROR and errors @ self.weights <= _TOTAL_ERROR)

    @cached_property
    def dense(self) -> Array:
        return self.A.toarray()


def solve_dense(
    H: Array, b: Array, blocks: Sequence[tuple[LinearRows, Array, Any]]
) -> Array | None:
    """The minimiser of x'Hx - 2 b'x by DAQP, or None unless it meets the optimality conditions.

    Each block has rows, their L, and the matrix from x to the coefficients that they constrain.
    """
    limits = [rows.limits(L) for rows, L, _ in blocks]
    low, high = (np.concatenate(side) for side in zip(*limits, strict=True))
    parts: list[Any] = [rows.dense if M is None else rows.A @ M for rows, _, M in blocks]
    A = np.vstack([part.toarray() if sparse.issparse(part) else part for part in parts])
    scale = float(np.median(H.diagonal())) or 1.0
    H, b = np.ascontiguousarray(H / scale), b / scale
    x, _, flag, info = daqp.solve(
        H, -b, np.ascontiguousarray(A), high.clip(max=_DAQP_OPEN), low.clip(min=-_DAQP_OPEN),
        np.where(low == high, _DAQP_EQUALITY, 0).astype(np.intc), primal_tol=1e-12,
    )  # fmt: skip
    if flag < 1 or not np.isfinite(x).all():
        return None
    x, z = np.array(x), np.array(info["lam"])
    for (rows, _, M), ends in zip(blocks, limits, strict=True):
        if not rows.hold(x if M is None else M @ x, *ends):
            return None
    binding, size = np.flatnonzero(z), max(np.abs(b).max(), 1.0)
    slack = np.where(z > 0, high, low)[binding] - A[binding] @ x
    stationary = np.abs(H @ x - b + z @ A).max() <= 1e-8 * size
    return x if stationary and np.abs(slack * z[binding]).sum() <= 1e-8 * size**2 else None


def solve_generating(
    H: Any, b: Array, rows: LinearRows, L: Array, start: Index, rough: bool
) -> tuple[Array, Index]:
    """The same by Clarabel, for far more rows than coefficients; and the rows that bind.

    From the rows at `start`, it adds for each coefficient the worst row that it leads or ends.
    """
    A, (low, high) = rows.A, rows.limits(L)
    used, P = np.union1d(start, np.flatnonzero(low == high)), sparse.csc_array(H)
    while True:
        equal = low[used] == high[used]
        upper, lower = used[~equal & (high[used] < np.inf)], used[~equal & (low[used] > -np.inf)]
        limits = np.concatenate([high[used[equal]], high[upper], -low[lower]])
        M = sparse.vstack([A[used[equal]], A[upper], -A[lower]], format="csc")
        conic = Conic(P, -b, M, limits, Cones(int(equal.sum()), len(upper) + len(lower)))
        c = solve_conic(conic, np.arange(len(b)), polish=False, rough=rough)[0]
        values, tolerance = A @ c, _ROW_ERROR * (1e3 if rough else 1)
        errors = np.maximum(low - values, values - high)
        binding, errors[used] = used[errors[used] > -_TOTAL_ERROR], 0.0
        if not len(broken := np.flatnonzero(errors > tolerance)):
            return c, binding
        reach = np.minimum(np.abs(low[broken]), np.abs(high[broken]))
        broken = broken[np.argsort(-errors[broken] / (reach + _TOTAL_ERROR))]
        for ends in (A.indptr[broken], A.indptr[broken + 1] - 1):
            used = np.union1d(used, broken[np.unique(A.indices[ends], return_index=True)[1]])
