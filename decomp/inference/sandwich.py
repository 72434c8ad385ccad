"""The covariance of X's for scores s, when rows may share their noise."""

import numpy as np
from scipy import sparse
from scipy.signal import lfilter

from decomp.arrays import Array, Index
from decomp.inference.scores import Scores
from decomp.noise.dependence import Serial

_ENTRIES = 2_000_000  # of a dense block


def totals(codes: Index, values: Array) -> sparse.csr_array:
    """The matrix that adds up the rows of each code, times their `values`."""
    return sparse.csr_array((values, (codes, np.arange(len(codes)))))


def clustered(scores: Scores, B: sparse.csr_array, at: Index, hat: Array) -> Array:
    """From the totals of each group. Row i has the basis functions ``B[at[i]]``.

    A fit draws the residuals of a group towards zero by its block H of the hat matrix, B hat B' h.
    The first terms of the series for (1 - H)^(-1/2) undo that, as Bell and McCaffrey's CR2 does.
    """
    groups = scores.rows.dependence.groups
    assert groups is not None
    count = groups.max() + 1

    def by_group(s: Array) -> sparse.csr_array:
        return sparse.csr_array((s, (groups, at)), (count, B.shape[0])) @ B

    U = by_group(scores.values)
    if count > 100 * scores.edf or count * B.shape[1] > 10 * _ENTRIES:
        return (U.T @ U).toarray() / max(1 - scores.edf / count, 0.5)
    U = step = U.toarray()
    index, values = (part.reshape(B.shape[0], -1)[at] for part in (B.indices, B.data))
    for power in (1, 2, 3):
        fitted = ((step @ hat)[groups[:, None], index] * values).sum(axis=1)
        step = by_group(scores.h * fitted).toarray() * (1 - 0.5 / power)
        U = U + step
    return U.T @ U


def serial_factor(scores: Scores) -> float:
    """The variance of the total at one time, over what independent rows would give."""
    dependence, n = scores.rows.dependence, len(scores.r)
    assert dependence.serial is not None
    assert dependence.time is not None
    sums = np.bincount(dependence.time, scores.values)
    # Each degree of freedom takes a long-run variance out of the residuals.
    left = max(1 - dependence.serial.inflation * scores.edf / len(sums), 0.5)
    seen = (sums @ sums) / (scores.values @ scores.values + 1e-300) if len(sums) < n else 1.0
    return float(seen * (1 - scores.edf / n) / left)


def equivalent_correlation(serial: Serial) -> float:
    """That of the AR(1) noise with the same long-run variance."""
    return (serial.inflation - 1) / (serial.inflation + 1)


def serial_excess(scores: Scores, B: sparse.csr_array) -> Array:
    """What autoregressive noise adds to the covariance of independent rows."""
    dependence, v = scores.rows.dependence, scores.variance
    assert dependence.serial is not None
    assert dependence.time is not None
    rho, time = equivalent_correlation(dependence.serial), dependence.time
    A = totals(time, v / np.sqrt(np.bincount(time, v))[time]) @ B
    lagged, state = np.zeros((B.shape[1],) * 2), np.zeros((1, B.shape[1]))
    for start in range(0, A.shape[0], step := _ENTRIES // B.shape[1] + 1):
        block = A[start : start + step]
        past, state = lfilter([0, rho], [1, -rho], block.toarray(), axis=0, zi=state)
        lagged += block.T @ past
    factor = serial_factor(scores)
    return factor * (lagged + lagged.T) + (factor - 1) * (A.T @ A).toarray()
