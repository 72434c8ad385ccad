from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from decomp.kernels.partitions import mean_lines, segment_chances, segment_lines


@given(st.integers(0, 10**6), st.integers(2, 7))
def test_chances_match_a_sum_over_every_partition(seed, m):
    score, expected, total = np.random.default_rng(seed).normal(0, 3, (m, m)), np.zeros((m, m)), 0
    for inner in (cuts for k in range(m - 1) for cuts in combinations(range(1, m - 1), k)):
        segments = tuple(np.array(list(pairwise([0, *inner, m - 1]))).T)
        expected[segments] += np.exp(score[segments].sum())
        total += np.exp(score[segments].sum())
    assert segment_chances(score) == pytest.approx(expected / total, abs=1e-10)


def test_the_mean_follows_a_ramp_and_its_jump():
    cuts = np.linspace(0, 2, 21)
    ramp, flat = np.minimum(cuts, 1), np.maximum(cuts, 1)  # the density is x, and then 1 / 2
    count, moment = 1e5 * (ramp**2 + flat - 1) / 2, 1e5 * (ramp**3 / 3 + (flat**2 - 1) / 4)
    score, tilt = segment_lines(cuts, count, moment)
    lines = mean_lines(cuts, count, tilt, segment_chances(score - 5)) / 1e5
    assert lines[:, 0] == pytest.approx(np.where(np.arange(20) < 10, cuts[:-1], 0.5), abs=0.01)
    assert 0.1 * (lines @ [1, 0.05]).sum() == pytest.approx(1)
