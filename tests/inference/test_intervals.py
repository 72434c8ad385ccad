import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.exceptions import NotFittedError

from decomp import (
    Bounded,
    C,
    Categorical,
    DataError,
    F,
    Linear,
    Monotone,
    Quantile,
    ShapeError,
    ShapeRegressor,
)
from decomp.kernels.intervals import kth_largest
from problems.catalogue.additive import ADDITIVE_ZIGZAG
from problems.catalogue.curves import KINKS, SAW, SINE, STEPS, ZIGZAG
from problems.coverage import CONDITIONS, coverage
from problems.studies.intervals import additive
from tests.support import wave, waves

KINDS = ["confidence", "simultaneous", "prediction"]


def study(problem, shape, kinds, runs, conditions=CONDITIONS):
    model = ShapeRegressor(shape, progress=False)
    problems = [CONDITIONS[name](problem) for name in conditions]
    rows = [coverage(each, model, 500, run, kinds) for each in problems for run in range(runs)]
    return pd.DataFrame(rows).mean()


@pytest.mark.parametrize(
    ("problem", "shape"),
    [(ZIGZAG, F(1)), (STEPS, F(1)), (SAW, None), (SINE, F(2)), (KINKS, C(2))],
    ids=lambda value: getattr(value, "name", repr(value)),
)
def test_the_mean_is_covered_by_narrow_intervals(problem, shape):
    found = study(problem, shape, KINDS[:2], 15)
    assert found["pointwise"] >= 0.93
    assert not found["near_jump"] < 0.85
    assert found["band"] >= 0.93
    assert found["width"] < 0.1
    assert found["band_width"] < 0.4


@pytest.mark.parametrize("condition", CONDITIONS)
def test_new_rows_are_covered_in_each_third(condition):
    found = study(SAW, F(1), ["prediction"], 20, [condition])
    assert found["prediction"] == pytest.approx(0.95, abs=0.02)
    assert found.filter(like="third").to_numpy() == pytest.approx(0.95, abs=0.05)


def test_additive_components_are_covered():
    rows = [additive(ADDITIVE_ZIGZAG, CONDITIONS["unequal"], 400, None, run) for run in range(10)]
    assert (pd.DataFrame(rows).mean()[["pointwise", "component"]] >= 0.9).all()


def test_prediction_intervals_follow_the_noise():
    rng = np.random.default_rng(0)
    x = rng.random(4000)
    model = ShapeRegressor(F(2)).fit(x, rng.normal(np.sin(4 * x), 0.1 + x))
    widths = np.ptp(model.predict_interval([0.1, 0.9], 0.9, "prediction"), axis=1)
    assert widths == pytest.approx(2 * stats.norm.ppf(0.95) * np.array([0.2, 1.0]), rel=0.15)


def test_on_a_line_the_interval_is_near_the_textbook_one():
    rng = np.random.default_rng(0)
    x = rng.random(2000)
    model = ShapeRegressor(Linear()).fit(x, rng.normal(2 * x, 1))
    textbook = 2 * 1.96 / np.sqrt(2000)
    assert 0.9 < np.ptp(model.predict_interval([0.5])) / textbook < 2


@settings(max_examples=10)
@given(waves(least=40), st.sampled_from([F(1), F(2), None]), st.sampled_from(KINDS[:2]))
def test_intervals_hold_the_fit_and_grow_with_the_level(data, shape, kind):
    model, at = (
        ShapeRegressor(shape, progress=False).fit(*data),
        np.linspace(-1, data[0].max() + 1, 50),
    )
    narrow, wide = (model.predict_interval(at, level, kind) for level in (0.8, 0.99))
    ordered = [wide[:, 0], narrow[:, 0], model.predict(at), narrow[:, 1], wide[:, 1]]
    assert all((a <= b + 1e-9).all() for a, b in itertools.pairwise(ordered))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("design", ["uniform", "tied"])
def test_units_and_row_order_do_not_matter(kind, design):
    x, y, w = wave(200, design=design)
    order = np.random.default_rng(0).permutation(200)
    plain = ShapeRegressor(F(1)).fit(x, y, w).predict_interval(x, kind=kind)
    model = ShapeRegressor(F(1)).fit(1e9 + 1e7 * x[order], 1e-9 * y[order], 1e5 * w[order])
    np.testing.assert_allclose(
        1e9 * model.predict_interval(1e9 + 1e7 * x, kind=kind), plain, atol=1e-5
    )


def test_bounds_hold_for_the_mean():
    x, y, _ = wave(200)
    ends = ShapeRegressor(F(1) & Bounded(-0.9, 0.9)).fit(x, y).predict_interval(x)
    assert np.abs(ends).max() == pytest.approx(0.9)


@pytest.mark.parametrize("effect", [0.0, 0.3])
def test_new_rows_of_categories_seen_once_are_covered(effect):
    rng = np.random.default_rng(0)
    site = np.append(np.arange(400), 400 + np.arange(600) // 100)
    X = pd.DataFrame({"x": rng.random(1000), "site": site.astype(str)})
    mean = X["x"].to_numpy() + effect * rng.standard_normal(406)[site]
    y, new = mean + 0.1 * rng.standard_normal((2, 1000))
    model = ShapeRegressor().fit(X, y)
    low, high = model.predict_interval(X, 0.9, kind="prediction").T
    covered = (low < new) & (new < high)
    assert covered[:400].mean() > 0.85
    assert 0.85 < covered[400:].mean() < 0.95
    with pytest.raises(DataError, match="rare categories"):
        model.set_params(shape=Categorical().on("site")).fit(X[:403], y[:403]).predict_interval(
            X[:3], kind="prediction"
        )


def test_numeric_codes_give_the_interval_of_their_labels():
    x, y, _ = wave(100)
    codes = np.append(np.arange(99) % 3, 7)
    model = ShapeRegressor(F(1).on("x") + Categorical().on("site"))
    tables = [pd.DataFrame({"x": x, "site": site}) for site in (codes, codes.astype(str))]
    ends = [model.fit(X, y).predict_interval(X, kind="prediction") for X in tables]
    np.testing.assert_allclose(*ends, atol=1e-9)


@given(st.integers(0, 10**6), st.integers(1, 30))
def test_the_conformal_quantile_is_that_of_a_sort(seed, k):
    rng = np.random.default_rng(seed)
    centres, sizes, scores = rng.normal(size=(4, 3)), rng.random((4, 3)), rng.normal(size=(3, 10))
    table = np.column_stack([-np.sort(-scores), np.full(3, -np.inf)])
    ends = (centres[..., None] + sizes[..., None] * scores).reshape(4, -1)
    np.testing.assert_allclose(kth_largest(centres, sizes, table, k), np.sort(ends)[:, -k])


@pytest.mark.parametrize("kind", KINDS)
def test_plots_shade_the_interval(kind):
    figure = ShapeRegressor(F(1)).fit(*wave(100)).plot(kind, 0.9)
    assert f"90% {kind}" in figure.axes[0].get_legend_handles_labels()[1]


def test_what_would_not_be_valid_is_refused():
    x, y, _ = wave(60)
    X, model = np.column_stack([x, x[::-1]]), ShapeRegressor(F(1))
    with pytest.raises(NotFittedError):
        model.predict_interval(x)
    with pytest.raises(ValueError, match="level must lie"):
        model.fit(x, y).predict_interval(x, 95)
    with pytest.raises(ValueError, match="kind must be"):
        model.predict_interval(x, kind="credible")
    with pytest.raises(DataError, match="at least 99 rows"):
        model.predict_interval(x, 0.99, "prediction")
    with pytest.raises(ShapeError, match="at most 5 columns"):
        ShapeRegressor(Monotone()).fit(np.tile(X, 3), y).predict_interval(np.tile(X, 3))
    with pytest.raises(ShapeError, match="one for each quantile"):
        ShapeRegressor(loss=Quantile([0.1, 0.9])).fit(x, y).predict_interval(x, kind="prediction")


def test_a_component_needs_only_its_own_column():
    X, y = ADDITIVE_ZIGZAG.sample(200)
    X = pd.DataFrame(X, columns=list("abcde"))
    model = ShapeRegressor().fit(X, y)
    for alone in (X["b"], X[["b"]], list(X["b"])):
        np.testing.assert_array_equal(
            model.predict_interval(alone, term="b"), model.predict_interval(X, term="b")
        )
    with pytest.raises(DataError, match="lacks the columns"):
        model.predict_interval(X[["a"]], term="b")
