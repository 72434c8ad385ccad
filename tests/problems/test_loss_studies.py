import numpy as np

from decomp import F, ShapeClassifier
from decomp.studies.noises import student_t, unequal
from problems.catalogue.curves import SINE, ZIGZAG
from problems.responses import counts, labels
from problems.studies import classification, quantiles, robust


def test_quantiles_cover_their_level():
    coverage = quantiles.trial(SINE, unequal(), F(1), run=0)
    np.testing.assert_allclose(list(coverage.values()), quantiles.LEVELS, atol=0.05)


def test_huber_beats_squared_loss_under_heavy_tails():
    risks = [
        sum(robust.trial(ZIGZAG, student_t(2.1), F(1), loss, run)["risk"] for run in range(3))
        for loss in ("huber", "squared")
    ]
    assert risks[0] < risks[1] / 2


def test_the_classifier_nears_the_true_probabilities():
    assert 0 < classification.trial(labels(SINE), 5000, ShapeClassifier(F(2)), 0)["excess"] < 0.003


def test_counts_have_the_stated_mean():
    problem = counts(SINE)
    x, y = problem.sample(20_000)
    assert abs(np.mean(y / np.exp(problem.truth(x))) - 1) < 0.03
