from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from decomp import (
    C,
    DataError,
    F,
    Linear,
    Monotone,
    Periodic,
    Shape,
    ShapeError,
    Smooth,
    shape_test,
)
from problems.coverage import CONDITIONS
from problems.studies import correlated, inference
from problems.studies.shape_tests import DIP, NULLS, rejection
from tests.support import waves


def rate(problem, condition, n, runs):
    return np.mean([rejection(problem, condition, n, run)["rejects"] for run in range(runs)])


@pytest.mark.parametrize("problem", NULLS, ids=lambda problem: problem.name)
def test_the_level_holds(problem):
    assert np.mean([rate(problem, each, 100, 40) for each in CONDITIONS.values()]) <= 0.065


def test_the_dip_is_found_in_a_hundred_rows():
    assert rate(DIP, CONDITIONS["normal"], 100, 150) >= 0.8


@given(waves(least=30), st.sampled_from([C(1), -C(2)]), st.sampled_from([1e-9, 1e9]))
def test_units_and_row_order_do_not_matter(data, shape, unit):
    x, y, w = data
    order = np.random.default_rng(0).permutation(len(x))
    moved = shape_test(shape, 50 + 7 * x[order], unit * (y[order] + 30), 1e-6 * w[order])
    assert moved.pvalue == pytest.approx(shape_test(shape, x, y, w).pvalue, rel=1e-4)


def test_the_verdict_does_not_hang_on_the_seed():
    x, y = DIP.sample(300)
    assert all(shape_test(C(1), x, y, random_state=seed).pvalue < 0.01 for seed in range(10))
    assert all(
        shape_test(C(1), x, x + y - DIP.truth(x), random_state=s).pvalue > 0.2 for s in range(10)
    )


def test_a_mirror_tests_the_negated_data():
    x, y = DIP.sample(200)
    assert shape_test(-C(1), x, -y).pvalue == pytest.approx(shape_test(C(1), x, y).pvalue)


def test_a_declared_cone_gives_the_pvalue_of_the_built_in_one():
    class Rising(Shape):
        def constraints(self, f):
            return [cp.diff(f.values) >= 0]

    x, y = DIP.sample(150)
    assert shape_test(Rising(), x, y).pvalue == pytest.approx(
        shape_test(C(1), x, y).pvalue, rel=0.05
    )


@pytest.mark.parametrize(
    ("shape", "inside", "outside"),
    [
        (C(2), np.square, np.sqrt),
        (C(3), lambda x: 4 * x**3, lambda x: -20 * (x - 0.5) ** 3),
        (C(1) & -C(2), np.sqrt, np.square),
        (F(1, L=2.0), lambda x: -2 * x, lambda x: -3 * x),
        (F(2, L=4.0), lambda x: -2 * x**2, lambda x: -4 * x**2),
    ],
    ids=["C(2)", "C(3)", "intersection", "F(1)", "F(2)"],
)
def test_members_pass_and_others_fail(shape, inside, outside):
    rng = np.random.default_rng(0)
    x, noise = rng.random(1000), rng.normal(0, 0.1, 1000)
    assert shape_test(shape, x, inside(x) + noise).pvalue > 0.05
    assert shape_test(shape, x, outside(x) + noise).pvalue < 1e-4


def test_violations_are_where_the_truth_falls_and_keep_their_dates():
    x, y = DIP.sample(1000)
    days = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(100 * x, "D"), name="$day$")
    result = shape_test(C(1), days, y)
    first = result.violations.iloc[0]
    assert pd.Timestamp("2020-01-15") < first["start"] < pd.Timestamp("2020-02-10") < first["end"]
    assert first["end"] < pd.Timestamp("2020-03-05")
    assert result.plot().axes[0].get_xlabel() == r"\$day\$"
    assert shape_test(C(1), x, x).violations.empty


def test_the_lower_bound_is_under_the_true_slope_and_near_it():
    rng = np.random.default_rng(0)
    x = 10 * rng.random(500)
    bounds = [shape_test(C(1), x, rng.normal(-3 * x, 1)).lower_bound() for _ in range(20)]
    assert np.mean(np.array(bounds) > 3) <= 0.1
    assert min(bounds) > 2.8
    assert shape_test(C(1), x, rng.normal(x, 1)).lower_bound() == 0


@pytest.mark.parametrize(
    ("shape", "reason"),
    [
        (F(1), "L is not fixed"),
        (F(1, L=[1, 2]), "L is not fixed"),
        (None, "way to fit"),
        ([C(1), C(2)], "way to fit"),
        (Smooth(), "way to fit"),
        (Monotone(), "one column"),
        (C(1).on(0) + C(2).on(0), "one column"),
        (C(2) & Periodic(0.5), "periodic"),
    ],
    ids=str,
)
def test_what_cannot_be_tested_is_refused_with_the_reason(shape, reason):
    with pytest.raises(ShapeError, match=reason):
        shape_test(shape, *DIP.sample(50))


def test_degenerate_data():
    x, y = DIP.sample(50)
    assert shape_test(C(1), x, np.ones(50)).pvalue == 1
    with pytest.raises(DataError, match="at least 20 rows"):
        shape_test(C(1), x[:10], y[:10])
    with pytest.raises(ValueError, match="n_splits"):
        shape_test(C(1), x, y, n_splits=0)


def test_a_run_of_equal_labels_in_a_sparse_tail_is_not_a_violation():
    def rejects(seed):
        rng = np.random.default_rng(seed)
        x = np.append(rng.random(999), 1000.0)
        return shape_test(C(1), x, rng.random(1000) < 0.15).pvalue <= 0.05

    assert np.mean([rejects(seed) for seed in range(200)]) <= 0.065


@pytest.mark.parametrize("condition", inference.CONDITIONS[3:], ids=lambda own: own.name)
def test_the_level_holds_for_groups_labels_and_counts(condition):
    runs = [inference.rejection(inference.NULLS[0], condition, 200, run) for run in range(30)]
    assert pd.DataFrame(runs)["rejects"].mean() <= 0.1
    assert inference.rejection(replace(inference.WAVE, shape=C(1)), condition, 500, 0)["rejects"]


def test_the_level_holds_under_serial_correlation():
    runs = [correlated.rejection(correlated.NULLS[0], "AR(1) 0.55", 300, r) for r in range(30)]
    assert pd.DataFrame(runs)["rejects"].mean() <= 0.1


def test_the_level_holds_under_sampling_weights():
    def rejects(seed):
        rng = np.random.default_rng(seed)
        x, w = rng.random(1000), 1 / rng.uniform(0.01, 1, 1000)
        return shape_test(C(1), x, rng.normal(size=1000), w).pvalue <= 0.05

    assert np.mean([rejects(seed) for seed in range(80)]) <= 0.075


def test_a_term_is_tested_given_the_others():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.random(500)})
    X["dose"] = X["age"] + rng.normal(0, 0.3, 500)
    y = rng.normal(0.2 * X["dose"] - 2 * X["age"], 0.1)
    assert shape_test(C(1), X["dose"], y).pvalue < 1e-6
    assert shape_test(C(1).on("dose"), X, y).pvalue > 0.5
    assert shape_test(-C(1).on("dose") + Linear().on("age"), X, y).pvalue < 1e-6
    with pytest.raises(DataError, match="say which one"):
        shape_test(C(1), X, y)
