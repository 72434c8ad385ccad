"""Rows that are repeated, counted, grouped or correlated."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.metrics import log_loss
from statsmodels.datasets import co2

from decomp import Auto, C, F, ShapeClassifier, ShapeRegressor, Smooth

GRID = np.linspace(0.01, 0.99, 500)


def rmse(model, truth):
    return np.sqrt(np.mean((model.predict(GRID) - truth(GRID)) ** 2))


def autoregressive(rng, n, rho, sd):
    return sd * lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=n + 100))[100:]


def wave(x):
    return np.sin(5 * x)


def wave_and_jump(x):
    return np.sin(5 * x) + (x > 0.6)


@pytest.mark.parametrize("shape", [None, F(1), F(2), Smooth(), [F(2), Smooth()]], ids=repr)
def test_doubled_rows_give_the_fit_of_single_rows(shape):
    rng = np.random.default_rng(0)
    x = rng.random(200)
    y = rng.normal(wave(x), 0.4)
    once, twice = (ShapeRegressor(shape).fit(np.tile(x, k), np.tile(y, k)) for k in (1, 2))
    np.testing.assert_allclose(twice.predict(GRID), once.predict(GRID), atol=1e-6)


@pytest.mark.parametrize("how", ["bootstrap", "oversampled"])
def test_copies_do_not_vouch_for_each_other_in_a_classifier(how):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(1000, 5)), rng.normal(size=(4000, 5))
    y, truth = (rng.random(len(Z)) < expit(Z[:, 0] + np.sin(2 * Z[:, 1]) - 0.5) for Z in (X, new))
    extra = rng.choice(np.flatnonzero(y), 1000 - 2 * y.sum())
    rows = rng.integers(1000, size=1000) if how == "bootstrap" else np.r_[np.arange(1000), extra]
    plain, copied = (ShapeClassifier().fit(X[at], y[at]) for at in (slice(None), rows))
    losses = [log_loss(truth, model.predict_proba(new)) for model in (plain, copied)]
    assert losses[1] < 1.08 * losses[0]


def test_rows_at_one_x_that_share_an_error_are_not_followed():
    rng = np.random.default_rng(0)
    sites = rng.random(1500)
    at = rng.integers(1500, size=4000)
    y = wave_and_jump(sites[at]) + rng.normal(0, 0.4, 1500)[at] + rng.normal(0, 0.05, 4000)
    assert rmse(ShapeRegressor().fit(sites[at], y), wave_and_jump) < 0.07
    assert rmse(ShapeRegressor(F(1)).fit(sites[at], y), wave_and_jump) < 0.13


@pytest.mark.parametrize("shape", [None, F(1), F(2)], ids=repr)
def test_counts_given_as_weights_are_many_rows(shape):
    dose, hits = np.arange(1, 11), np.array([50, 60, 100, 300, 600, 800, 600, 300, 100, 50])
    model = ShapeClassifier(shape).fit(
        np.tile(dose, 2), np.repeat([1, 0], 10), np.r_[hits, 1000 - hits]
    )
    np.testing.assert_allclose(model.predict_proba(dose)[:, 1], hits / 1000, atol=0.05)


def test_labels_at_three_doses_keep_their_shares():
    x, y = np.repeat([1, 2, 3], 50), np.arange(150) >= 75
    found = ShapeClassifier().fit(x, y).predict_proba([1, 2, 3])[:, 1]
    np.testing.assert_allclose(found, [0, 0.5, 1], atol=0.05)


@pytest.mark.parametrize(("shape", "most"), [(None, 0.002), (F(1), 0.006)], ids=repr)
def test_correlated_noise_is_not_taken_for_signal(shape, most):
    x = np.linspace(0, 1, 2000)
    y = wave_and_jump(x) + autoregressive(np.random.default_rng(0), 2000, 0.6, 0.2)
    model = ShapeRegressor(shape).fit(x, y)
    assert rmse(model, wave_and_jump) ** 2 < most
    assert model.model_.leading.rows.dependence.serial.correlation == pytest.approx(0.6, abs=0.06)
    filled = ShapeRegressor(shape, correlation=None).fit(x, y)
    assert filled.score(x, y) > model.score(x, y)


def test_a_short_series_with_a_long_memory_gets_a_slow_trend():
    years, bends = np.arange(1875, 1973), []
    for seed in range(10):
        level = (
            580
            - 0.024 * (years - 1875)
            + autoregressive(np.random.default_rng(seed), 98, 0.78, 1.1)
        )
        slope = np.diff(ShapeRegressor().fit(years, level).predict(years))
        bends.append(np.count_nonzero(np.diff(slope > 0)))
    assert np.median(bends) <= 2


def test_correlation_is_found_along_the_dates_of_a_table():
    rng = np.random.default_rng(0)
    t, a = np.linspace(0, 1, 1500), rng.random(1500)
    X = pd.DataFrame({"a": a, "day": pd.date_range("2020", periods=1500)})
    model = ShapeRegressor().fit(X, t + wave(a) + autoregressive(rng, 1500, 0.7, 0.3))
    assert np.mean((model.predict(X) - t - wave(a)) ** 2) < 0.004


def test_the_fit_to_carbon_dioxide_follows_the_seasons():
    series = co2.load_pandas().data["co2"].dropna()
    assert np.std(ShapeRegressor().fit(series.index, series).predict(series.index) - series) < 0.6


@pytest.mark.parametrize("shape", [None, F(1), Auto() & C(1)], ids=repr)
def test_groups_alone_keep_a_site_from_vouching_for_itself(shape):
    site, risks = np.repeat(np.arange(40), 40), []
    for rng in map(np.random.default_rng, range(4)):
        x = rng.random(40)[site] + rng.normal(0, 0.003, 1600)
        y = x + rng.normal(0, 0.3, 40)[site] + rng.normal(0, 0.1, 1600)
        fits = (ShapeRegressor(shape, correlation=None).fit(x, y, groups=g) for g in (None, site))
        risks.append([rmse(fit, lambda x: x) for fit in fits])
    alone, grouped = np.mean(risks, axis=0)
    assert grouped < min(0.9 * alone, 0.15)


def test_a_missing_value_in_an_unused_column_is_ignored():
    X = pd.DataFrame({"a": GRID, "b": np.where(GRID > 0.5, np.nan, 1.0)})
    np.testing.assert_allclose(
        ShapeRegressor(C(1).on("a")).fit(X, GRID).predict(X), GRID, atol=1e-8
    )


@pytest.mark.filterwarnings("error")
def test_a_code_for_missing_among_separable_labels_gives_no_warning():
    x = np.random.default_rng(0).normal(size=600)
    x[:18] = 99999
    assert ShapeClassifier().fit(x, x > 0).score(x, x > 0) > 0.98


@pytest.mark.parametrize("code", [30, 99999, -1e9])
def test_a_far_code_among_x_leaves_the_curve_and_the_line_alone(code):
    rng = np.random.default_rng(0)
    x = np.r_[np.full(18, code), rng.random(600)]
    model = ShapeRegressor().fit(x, rng.normal(wave(x.clip(0, 1)), 0.3))
    assert rmse(model, wave) < 0.06
    between = np.linspace(0, code, 50)
    assert np.abs(model.predict(between)).max() < 2
    np.testing.assert_allclose(
        model.model_.curve.spline()(between), model.predict(between), atol=1e-6
    )
    line = ShapeRegressor().fit(x, x).predict(between)
    np.testing.assert_allclose(line, between, atol=1e-3 * abs(code))


@pytest.mark.parametrize("size", [5, 30, 60])
def test_an_outlier_at_the_end_of_a_curve_is_not_followed(size):
    rng = np.random.default_rng(0)
    x = np.sort(rng.random(300))
    y = rng.normal(x, 0.3)
    y[-1] += size
    assert ShapeRegressor().fit(x, y).predict([1.0]) == pytest.approx(1, abs=0.4)
