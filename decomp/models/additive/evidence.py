"""Ridge penalties by restricted maximum likelihood, through MacKay's fixed-point updates."""

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri

from decomp.arrays import Array, Index, Mask
from decomp.models.additive.ridge import damping

_NEGLIGIBLE = 0.001  # of the variance of y


def tuned_penalty(
    G: Array, b: Array, total: float, rows: int, group: Index, start: Array, tuned: Mask,
    variance: float | None, inflation: float,
) -> Array:  # fmt: skip
    """The penalty of each coefficient, for the loss ``total - 2 b'beta + beta'G beta``.

    Each group of `tuned` coefficients gets one, which is infinite if the group is not needed. The
    others keep their `start`. Odd groups are bends. The noise has the given `variance`,
    or else it is estimated. It counts `inflation` times.
    """
    penalty, slack = start.copy(), damping(G)
    left = max(rows - int(np.count_nonzero(penalty == 0)), 1)
    freedom = np.zeros(group.max() + 1)
    # Plain REML lets groups fit noise by luck: lines when there are many, and bends, which can
    # chase single rows, when rows are few. So each is charged some more degrees of freedom.
    crowding = len(np.unique(group[tuned])) / (4 * left)
    toll = np.resize([0.02, 0.03 + 35 / left], len(freedom)) + crowding
    for _ in range(60):
        kept = np.flatnonzero(np.isfinite(penalty))
        A = G[np.ix_(kept, kept)]
        A[np.diag_indices_from(A)] += (penalty + slack)[kept]
        root = dtrtri(cholesky(A, lower=True, overwrite_a=True, check_finite=False), lower=1)[0]
        beta = root.T @ (root @ b[kept])
        noise = variance or max(total - beta @ b[kept], 1e-13 * total, 1e-26) / left
        noise *= inflation
        used = 1 - (penalty + slack)[kept] * np.einsum("ij,ij->j", root, root)
        before, freedom = freedom, np.bincount(group[kept], used, len(freedom))
        size = np.bincount(group[kept], beta**2, len(freedom))
        with np.errstate(divide="ignore", over="ignore"):
            proposal = np.where(freedom > 0.01, (freedom + toll) * noise / size, np.inf)
        penalty[tuned] = proposal[group[tuned]]
        if np.abs(freedom - before).max() < 0.005:
            break

    # Drop what is both within the noise and a negligible part of the fit.
    same = group[kept, None] == group[kept]
    squares = np.bincount(group[kept], beta * ((G[np.ix_(kept, kept)] * same) @ beta), len(freedom))
    idle = squares < min(
        6 * noise, _NEGLIGIBLE * (G[-1, -1] if variance is None else squares.sum())
    )
    penalty[tuned & idle[group]] = np.inf
    return penalty
