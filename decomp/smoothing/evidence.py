"""The penalties of several terms by restricted likelihood, through MacKay's fixed-point updates."""

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri

from decomp.arrays import Array, Index, Mask

# Plain restricted likelihood lets a group fit noise by luck. A prior on each variance counts as so
# many more degrees of freedom in its update: a little for any group, so that an idle one reaches
# zero; and more for bends when rows are few, since they can chase single rows.
_ANY_GROUP, _BENDS_BY_ROWS = 0.025, 35.0
_NEGLIGIBLE = 0.001  # of the variance of y, in a group that is also within the noise


def tuned_penalty(
    G: Array, b: Array, total: float, rows: int, group: Index, bends: Mask, start: Array,
    tuned: Mask, variance: float | None, inflation: Array,
) -> tuple[Array, Array]:  # fmt: skip
    """Penalties and degrees of freedom, for the loss total - 2 b'beta + beta'G beta.

    Each group of `tuned` coefficients gets one penalty, which is infinite if the group is not
    needed. The others keep their `start`. The noise has the given `variance`, or else that is
    estimated. For each coefficient it counts `inflation` times.
    """
    penalty, slack = start.copy(), damping(G)
    left, count = max(rows - int(np.count_nonzero(penalty == 0)), 1), group.max() + 1
    crowding = len(np.unique(group[tuned])) / (4 * left)  # among many groups, some are lucky
    prior = _ANY_GROUP + crowding + bends * _BENDS_BY_ROWS / left
    edf = np.zeros(count)
    for _ in range(60):
        kept = np.flatnonzero(np.isfinite(penalty))
        if not len(kept):
            return penalty, np.zeros(len(b))
        A = G[np.ix_(kept, kept)]
        A.flat[:: len(kept) + 1] += (penalty + slack)[kept]
        root = dtrtri(cholesky(A, lower=True, overwrite_a=True, check_finite=False), lower=1)[0]
        beta = root.T @ (root @ b[kept])
        noise = inflation * (variance or max(total - beta @ b[kept], 1e-13 * total, 1e-26) / left)
        used = 1 - (penalty + slack)[kept] * np.einsum("ij,ij->j", root, root)
        before, edf = edf, np.bincount(group[kept], used, count)
        size = np.bincount(group[kept], beta**2, count)[group]
        with np.errstate(divide="ignore", over="ignore"):
            proposal = np.where(edf[group] > 0.01, (edf[group] + prior) * noise / size, np.inf)
        penalty[tuned] = proposal[tuned]
        if np.abs(edf - before).max() < 0.01:
            break
    same = group[kept, None] == group[kept]
    squares = np.bincount(group[kept], beta * ((G[np.ix_(kept, kept)] * same) @ beta), count)
    whole = G[-1, -1] if variance is None else squares.sum()
    penalty[tuned & (squares[group] < np.minimum(6 * noise, _NEGLIGIBLE * whole))] = np.inf
    return penalty, np.where(np.isfinite(penalty), np.bincount(kept, used, len(b)), 0.0)


def damping(G: Array) -> Array:
    """What to add to the diagonal so that collinear and empty features can be solved for."""
    return 1e-10 * np.abs(np.diag(G)) + 1e-13 * np.diag(G).max()
