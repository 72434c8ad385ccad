"""Sums over all the ways to cut a line into segments."""

import numpy as np

from decomp.arrays import Array
from decomp.kernels.jit import kernel


@kernel
def segment_chances(score: Array) -> Array:
    """The chance of each segment (i, j), i < j, if a partition has the log-weight of its scores."""
    m = len(score)
    before, after, terms = np.zeros(m), np.zeros(m), np.empty(m)
    for j in range(1, m):
        for i in range(j):
            terms[i] = before[i] + score[i, j]
        before[j] = _log_sum(terms[:j])
    for i in range(m - 2, -1, -1):
        for j in range(i + 1, m):
            terms[j] = score[i, j] + after[j]
        after[i] = _log_sum(terms[i + 1 :])
    chance = np.zeros((m, m))
    for i in range(m):
        for j in range(i + 1, m):
            log = before[i] + score[i, j] + after[j] - after[0]
            if log > -30:
                chance[i, j] = np.exp(log)
    return chance


@kernel
def _log_sum(terms: Array) -> float:
    top, total = -np.inf, 0.0
    for term in terms:
        top = max(top, term)
    for term in terms:
        if term > top - 35:
            total += np.exp(term - top)
    return top + np.log(total)


@kernel
def segment_lines(cuts: Array, count: Array, moment: Array) -> tuple[Array, Array]:
    """Each segment's log-evidence for a linear density, and that line's tilt, from -1 to 1.

    `count` and `moment` are the sums of 1 and of x below each cut. Half the prior is on no tilt.
    """
    m = len(cuts)
    score, tilt = np.zeros((m, m)), np.zeros((m, m))
    for i in range(m):
        for j in range(i + 1, m):
            k, width = count[j] - count[i], cuts[j] - cuts[i]
            if k < 1e-9:
                continue
            seen = 6 * ((moment[j] - moment[i]) / k - cuts[i]) / width - 3
            shrink = k / (k + 6)
            t = min(max(seen * shrink, -1.0), 1.0)
            # The series is the divergence of a tilted density from a flat one.
            s = t * t
            gain = k * t * seen / 3 - (k + 6) * s / 6 + k * s * s * (1 / 60 + s / 105)
            odds = gain + 0.5 * np.log(1 - shrink)
            either = odds if odds > 30 else np.log(1 + np.exp(odds))
            score[i, j] = k * np.log(k / width) - 0.5 * np.log(4 * k + 4) + either
            tilt[i, j] = t * np.exp(odds - either)
    return score, tilt


@kernel
def mean_lines(cuts: Array, count: Array, tilt: Array, chance: Array) -> Array:
    """The expected line in each cell, as its value at the left cut and its slope."""
    m = len(cuts)
    lines = np.zeros((m - 1, 2))
    for i in range(m - 1):
        value = slope = 0.0  # at cut i, summed over the segments that start there and reach cell j
        for j in range(m - 1, i, -1):
            width = cuts[j] - cuts[i]
            height = chance[i, j] * (count[j] - count[i]) / width
            value += height * (1 - tilt[i, j])
            slope += height * 2 * tilt[i, j] / width
            lines[j - 1, 0] += value + slope * (cuts[j - 1] - cuts[i])
            lines[j - 1, 1] += slope
    return lines
