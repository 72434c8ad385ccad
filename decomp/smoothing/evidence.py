"""The penalties of several terms by restricted likelihood, through MacKay's fixed-point updates."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.lapack import dtrtri

from decomp.arrays import Array, Index, Mask

# Plain restricted likelihood lets a group fit noise by luck. A prior on each variance counts as so
# many more degrees of freedom in its update: a little for any group, so that an idle one reaches
# zero; and more for bends when rows are few, since they can chase single rows.
_ANY_GROUP, _BENDS_BY_ROWS = 0.025, 35.0
_SIZES = 4.0 ** np.arange(1, 7)  # the sums of squares that a new group may add, in noise variances
_REVIVAL = 2.0  # times its expectation, the squared score at which a dropped group is tried again
_NEGLIGIBLE = 0.001  # of the variance of y, in a group that is also within the noise


def tuned_penalty(
    G: Array, b: Array, total: float, rows: int, group: Index, bends: Mask, start: Array,
    tuned: Mask, variance: float | None, inflation: Array,
) -> tuple[Array, Array]:  # fmt: skip
    """Penalties and degrees of freedom, for the loss total - 2 b'beta + beta'G beta.

    Each group of `tuned` coefficients gets one penalty, which is infinite if the group is not
    needed; one that starts so is tried again if its score asks. The others keep their
    `start`. The noise has the given `variance`, or else that is estimated. For each
    coefficient it counts `inflation` times.
    """
    penalty, slack = start.copy(), damping(G)
    left, count = max(rows - int(np.count_nonzero(penalty == 0)), 1), group.max() + 1
    crowding = len(np.unique(group[tuned])) / (4 * left)  # among many groups, some are lucky
    prior = _ANY_GROUP + crowding + bends * _BENDS_BY_ROWS / left
    edf, stride, last = np.zeros(count), np.ones(len(b)), np.zeros(len(b))
    absent = np.flatnonzero(tuned & np.isinf(start))
    for turn in range(60):
        kept = np.flatnonzero(np.isfinite(penalty))
        if not len(kept):
            return penalty, np.zeros(len(b))
        A = G.take(kept, 0).take(kept, 1).T
        A[np.diag_indices_from(A)] += (penalty + slack)[kept]
        root = cholesky(A, lower=True, overwrite_a=True, check_finite=False)
        root = dtrtri(root, lower=1, overwrite_c=1)[0]
        beta = root.T @ (root @ b[kept])
        noise = inflation * (variance or max(total - beta @ b[kept], 1e-13 * total, 1e-26) / left)
        used = 1 - (penalty + slack)[kept] * np.einsum("ij,ij->j", root, root)
        before, edf = edf, np.bincount(group[kept], used, count)
        size = np.bincount(group[kept], beta**2, count)[group]
        live = tuned & (edf[group] > 0.01) & (size > 0)
        step = np.zeros(len(b))
        step[live] = np.log((edf[group] + prior)[live] * noise[live] / size[live] / penalty[live])
        # The updates crawl, so one that keeps its direction is lengthened.
        stride, last = np.where(step * last > 0, np.minimum(1.6 * stride, 10), 1.0), step
        penalty[live] *= np.exp(step + ((stride - 1) * step).clip(-1, 1))[live]
        penalty[tuned & ~live] = np.inf
        if turn == 1 and len(absent):  # the score test of each dropped group
            cross, own = G[np.ix_(kept, absent)], group[absent]
            spare = np.diag(G)[absent] - np.sum((root @ cross) ** 2, axis=0)
            shown = np.bincount(own, (b[absent] - beta @ cross) ** 2)[own]
            expected = np.bincount(own, np.maximum(spare, slack[absent]))[own]
            due = shown > _REVIVAL * noise[absent] * expected
            penalty[absent[due]] = expected[due]
            if due.any():
                continue
        if turn and np.all(np.abs(edf - before) < 0.03 * np.sqrt(np.abs(edf)) + 0.005):
            break
    same = group[kept, None] == group[kept]
    squares = np.bincount(group[kept], beta * ((G[np.ix_(kept, kept)] * same) @ beta), count)
    whole = G[-1, -1] if variance is None else squares.sum()
    penalty[tuned & (squares[group] < np.minimum(6 * noise, _NEGLIGIBLE * whole))] = np.inf
    return penalty, np.where(np.isfinite(penalty), np.bincount(kept, used, len(b)), 0.0)


def forward_selection(
    G: Array, score: Array, penalty: Array, groups: Sequence[slice], noise: Sequence[float],
    bars: Sequence[float],
) -> list[int]:  # fmt: skip
    """Which of some dropped `groups` to add, one by one while a log Bayes factor clears its bar.

    `score` is minus half the gradient of the penalised loss. The coefficients of a group have one
    prior variance, over whose size its factor is averaged. Each sees its own `noise` variance.
    """
    kept, new = np.flatnonzero(np.isfinite(penalty)), np.r_[tuple(groups)]
    root = cholesky(G[np.ix_(kept, kept)] + np.diag((penalty + damping(G))[kept]), lower=True)
    shared = solve_triangular(
        root, np.column_stack([G[np.ix_(kept, new)], score[kept]]), lower=True
    )
    S = G[np.ix_(new, new)] - shared[:, :-1].T @ shared[:, :-1]
    q = score[new] - shared[:, -1] @ shared[:, :-1]
    ends = np.cumsum([0, *(own.stop - own.start for own in groups)])
    left, chosen = {k: slice(*ends[k : k + 2]) for k in range(len(groups))}, list[int]()
    for bar in bars[: len(groups)]:
        found = []
        for k, own in left.items():
            information, V = np.linalg.eigh(S[own, own])
            information = np.maximum(information, 0.0)
            sizes = _SIZES / (information.sum() + 1e-6 * np.trace(G[groups[k], groups[k]]) + 1e-300)
            ratio = np.outer(sizes, information)
            gains = np.outer(sizes, (q[own] @ V) ** 2 / noise[k]) / (1 + ratio)
            logs = np.sum(gains - np.log1p(ratio), axis=1) / 2
            found.append((np.logaddexp.reduce(logs) - np.log(len(logs)), -k, sizes[logs.argmax()]))
        factor, k, size = max(found)
        if not factor > bar:
            break
        own = left.pop(-k)
        gain = np.linalg.solve(S[own, own] + np.eye(len(q[own])) / size, S[own]).T
        S, q = S - gain @ S[own], q - gain @ q[own]
        chosen.append(-k)
    return chosen


def damping(G: Array) -> Array:
    """What to add to the diagonal so that collinear and empty features can be solved for."""
    return 1e-10 * np.abs(np.diag(G)) + 1e-13 * np.diag(G).max()
