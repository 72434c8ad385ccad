"""Quadratic programs with linear constraints on the coefficients alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import daqp
import numpy as np
from scipy import sparse

from decomp.arrays import Array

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
