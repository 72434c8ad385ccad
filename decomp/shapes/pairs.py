"""Constraints that tie together the values of a function of several columns."""

from itertools import combinations_with_replacement
from typing import Any

import cvxpy as cp
import numpy as np

from decomp.arrays import Array
from decomp.kernels.dominance import cover_edges


def ordered(values: cp.Expression, x: Array) -> list[cp.Constraint]:
    """A value is at least that of every point below it in all columns."""
    order = np.lexsort(x.T[::-1])
    lower, upper = (order[ends] for ends in cover_edges(x[order]))
    return [values[lower] <= values[upper]] if len(lower) else []


def supported(values: cp.Expression, slopes: cp.Expression, x: Array) -> list[cp.Constraint]:
    """Through each value passes a plane that is below all others."""
    i, j = np.nonzero(~np.eye(len(x), dtype=bool))
    if not len(i):
        return []
    return [values[i] + cp.sum(cp.multiply(slopes[i], x[j] - x[i]), axis=1) <= values[j]]


def close(values: cp.Expression, L: Any, x: Array) -> list[cp.Constraint]:
    """Two values differ by at most L times the distance between their points."""
    i, j = np.nonzero(~np.eye(len(x), dtype=bool))
    return [values[i] - values[j] <= L * np.linalg.norm(x[i] - x[j], axis=1)] if len(i) else []


def semidefinite(upper: list[cp.Expression], d: int) -> list[cp.Constraint]:
    """Each of many symmetric matrices is semidefinite. `upper` has a vector for each entry."""
    if d == 2:
        a, b, c = upper
        return [cp.SOC(a + c, cp.vstack([2 * b, a - c]), axis=0)]
    at = np.zeros((d, d), int)
    for entry, (i, j) in enumerate(combinations_with_replacement(range(d), 2)):
        at[i, j] = at[j, i] = entry
    entries = cp.vstack(upper)[at.ravel()]
    return [cp.reshape(entries[:, j], (d, d), order="C") >> 0 for j in range(upper[0].size)]
