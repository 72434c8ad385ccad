"""The default on tables with copies, identifiers, holes, weights and outliers."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.model_selection import KFold, cross_val_score

from decomp import Auto, Categorical, DataError, Linear, Quantile, ShapeClassifier, ShapeRegressor


def truth(X):
    return np.sin(5 * X[:, 0]) + X[:, 1]


def draw(n, d=3, seed=0, sd=0.3):
    rng = np.random.default_rng(seed)
    X = rng.random((n, d))
    return X, rng.normal(truth(X), sd), rng


def risk(model, d=3):
    new = draw(2000, d, 99)[0]
    return np.mean((model.predict(new) - truth(new)) ** 2)


def test_copies_of_rows_change_nothing():
    X, y, _ = draw(200)
    twice = ShapeRegressor().fit(np.tile(X, (2, 1)), np.tile(y, 2))
    assert risk(twice) < 1.2 * risk(ShapeRegressor().fit(X, y))


@pytest.mark.parametrize("copies", ["bootstrap", "oversampled"])
def test_labels_on_resampled_rows(copies):
    X, _, rng = draw(4000, 5)
    y = rng.random(4000) < expit(1.5 * truth(X) - 2)
    rare = np.flatnonzero(y[:1000])
    at = (
        rng.integers(0, 1000, 1000)
        if copies == "bootstrap"
        else np.r_[:1000, rng.choice(rare, 400)]
    )
    # Oversampling changes the base rate, so the new rows are weighted to match.
    w = np.where(y[1000:], y[at].sum() / len(rare), (~y[at]).sum() / (1000 - len(rare)))
    ours = ShapeClassifier().fit(X[at], y[at]).predict_proba(X[1000:])
    best = expit(1.5 * truth(X[1000:]) - 2 + np.log(w[y[1000:]][0] / w[~y[1000:]][0]))
    losses = [log_loss(y[1000:], p, sample_weight=w) for p in (ours, best)]
    assert losses[0] < losses[1] + 0.025


@pytest.mark.parametrize("grouped", [False, True])
def test_repeated_units_count_as_units(grouped):
    unit, ours, single = np.arange(150).repeat(8), 0.0, 0.0
    for seed in range(5):
        X, y, rng = draw(150, seed=seed, sd=0.4)
        noisy, groups = y[unit] + rng.normal(0, 0.1, 1200), unit if grouped else None
        ours += risk(ShapeRegressor().fit(X[unit], noisy, groups=groups))
        single += risk(ShapeRegressor().fit(X, y))
    assert ours < 1.5 * single


def test_units_whose_rows_differ_in_one_column():
    X, y, rng = draw(100, sd=0.4)
    unit = np.arange(100).repeat(8)
    visits = np.column_stack([X[unit], np.tile(np.arange(8) / 8, 100)])
    model = ShapeRegressor().fit(visits, y[unit] + rng.normal(0, 0.1, 800))
    assert risk(model, 4) < 2 * risk(ShapeRegressor().fit(X, y))


def test_sampling_weights_are_not_taken_for_precisions():
    ours = plain = 0.0
    for seed in range(10):
        X, y, rng = draw(600, seed=seed)
        w = np.where(rng.random(600) < 0.05, 50.0, 1.0)
        ours += risk(ShapeRegressor().fit(X, y, sample_weight=w))
        effective = int(w.sum() ** 2 / (w @ w))
        plain += risk(ShapeRegressor().fit(X[:effective], y[:effective]))
    assert ours < 1.2 * plain


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_an_outlier_at_the_edge_does_not_bend_a_term(loss):
    X, _, rng = draw(300)
    y = rng.normal(X[:, 0], 0.3)
    y[X[:, 0].argmax()] += 30
    assert ShapeRegressor(loss=loss).fit(X, y).predict([[1, 0.5, 0.5]]) == pytest.approx(1, abs=0.3)


def test_skewed_noise_keeps_its_mean():
    X, _, rng = draw(20_000)
    mean = np.exp(X[:, 0])
    y = mean * rng.lognormal(-0.5, 1, len(X))
    fitted = ShapeRegressor().fit(X, y).predict(X)
    assert fitted.mean() == pytest.approx(y.mean())
    assert np.polyfit(mean, fitted, 1)[0] == pytest.approx(np.polyfit(mean, y, 1)[0], abs=0.03)


def test_a_rare_large_effect_is_not_taken_for_outliers():
    X, y, _ = draw(1000)
    X[:, 2] = np.arange(1000) < 4
    model = ShapeRegressor().fit(X, y + 10 * X[:, 2])
    np.testing.assert_allclose(model.predict(X[:4]), truth(X[:4]) + 10, atol=0.5)


def test_counts_that_are_mostly_zeros():
    ours = glm = 0.0
    for seed in range(3):
        X, _, rng = draw(2300, 5, seed)
        y = (rng.random(2300) < 0.1) * np.ceil(rng.lognormal(1 + X[:, 0], 1.2))
        models = ShapeRegressor(loss="poisson"), PoissonRegressor(alpha=1e-4)
        fits = [model.fit(X[:300], y[:300]).predict(X[300:]) for model in models]
        assert fits[0].max() < y.max()
        ours += mean_poisson_deviance(y[300:], fits[0])
        glm += mean_poisson_deviance(y[300:], fits[1])
    assert ours < 1.1 * glm


def test_an_identifier_takes_none_of_the_noise():
    X, y, _ = draw(300)
    frame = pd.DataFrame(X, columns=list("abc")).assign(id=[f"row {i}" for i in range(300)])
    assert not ShapeRegressor().fit(frame, y).components(frame)["id"].any()


def test_missing_values_have_an_effect_that_is_shown():
    X, y, rng = draw(600)
    holes = rng.random(600) < 0.2
    frame = pd.DataFrame(X, columns=list("abc")).assign(c=np.where(holes, np.nan, X[:, 2]))
    model = ShapeRegressor().fit(frame, y + 2 * holes)
    np.testing.assert_allclose(model.predict(frame), truth(X) + 2 * holes, atol=0.25)
    assert "missing values: +1.6" in str(model.summary())


def test_missing_values_elsewhere():
    X, y, _ = draw(100)
    X[0, 2] = np.nan
    ShapeRegressor(Linear().on(0) + Linear().on(1)).fit(X, y).predict(X)
    with pytest.raises(DataError, match="x2"):
        ShapeRegressor(Linear().on(2) + Auto()).fit(X, y)
    with pytest.raises(DataError, match="y"):
        ShapeRegressor().fit(X[1:], np.append(y[2:], np.nan))


@pytest.mark.parametrize("shape", [None, Categorical(shrink=True).on("site") + Auto()])
def test_a_level_that_a_fold_never_saw_has_no_effect(shape):
    X, y, rng = draw(300)
    frame = pd.DataFrame(X, columns=list("abc")).assign(site=[*rng.choice(list("pq"), 299), "r"])
    y += frame["site"] == "p"
    assert cross_val_score(ShapeRegressor(shape), frame, y, cv=KFold(3)).min() > 0.8
    model = ShapeRegressor(shape).fit(frame[:-1], y[:-1])
    assert model.components(frame[-1:])["site"].item() == pytest.approx(0, abs=1e-9)


def test_a_code_far_from_the_other_values():
    X, _, rng = draw(600)
    y = X[:, 0] > 0.5
    X[rng.random(600) < 0.03, 0] = 99999
    assert ShapeClassifier().fit(X, y).score(X, y) > 0.96


def test_a_line_is_held_at_a_far_outlier_in_new_data():
    X, y, _ = draw(300)
    model = ShapeRegressor().fit(X, y)
    assert model.model_.terms[1].method == "linear"
    assert abs(model.predict([[0.5, 1e6, 0.5]])) < 3


def test_a_quantile_of_whole_numbers_follows_the_columns():
    X, _, rng = draw(400)
    y = rng.normal(4 * X[:, 0]).round()
    fitted = ShapeRegressor(loss=Quantile(0.9)).fit(X, y).predict(X)
    assert np.mean(abs(fitted - 4 * X[:, 0] - 1.3)) < 0.3
