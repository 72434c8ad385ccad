import numpy as np
import pandas as pd
import pytest

import decomp
from decomp import Auto, C, DataError, Linear, ShapeClassifier, ShapeRegressor
from decomp.models.additive import pilot
from decomp.smoothing.design import Design
from decomp.smoothing.features import level_features


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((n, 4)), columns=list("abcd"))
    return X.assign(site=rng.choice(list("pqr"), n)), rng


def truth(X):
    return 4 * (X.a - 0.5) * (X.b - 0.5) + X.a + np.sin(5 * X.c) * (X.site == "q")


def pairs_of(model):
    return {term.name for term in model.model_.leading.terms if term.placed.positions[1:]}


def risk(model, f):
    new = table(3000, 99)[0]
    return np.mean((model.predict(new) - f(new)) ** 2)


@pytest.fixture(scope="module")
def fitted():
    X, rng = table(1500)
    y = rng.normal(truth(X), 0.2)
    return X, y, ShapeRegressor().fit(X, y)


def test_a_surface_and_a_curve_by_level_are_found(fitted):
    X, y, model = fitted
    assert pairs_of(model) == {"a:b", "c:site"}
    assert risk(model, truth) < 0.0015 < 0.1 < risk(ShapeRegressor(Auto(0)).fit(X, y), truth)
    np.testing.assert_allclose(model.components(X).sum(axis=1), model.predict(X))


def test_a_pair_leaves_the_main_effects_their_meaning(fitted):
    X, _, model = fitted
    parts, a, b = model.components(X), X.a - X.a.mean(), X.b - X.b.mean()
    np.testing.assert_allclose(parts["a"], a, atol=0.06)
    assert np.std(parts["a:b"] - 4 * a * b) < 0.02


def test_the_expression_pastes_back(fitted):
    X, y, model = fitted
    pasted = ShapeRegressor(eval(repr(model.model_.expression), vars(decomp))).fit(X, y)
    assert pairs_of(pasted) == pairs_of(model)
    for name in ("a", "c", "a:b", "c:site"):
        assert np.std(pasted.components(X)[name] - model.components(X)[name]) < 0.015


def test_interactions_is_the_most_pairs(fitted):
    X, y, _ = fitted
    assert [len(pairs_of(ShapeRegressor(Auto(k)).fit(X, y))) for k in (0, 1)] == [0, 1]


def test_a_column_with_a_class_joins_no_pair(fitted):
    X, y, _ = fitted
    for shape in (C(1), Linear()):
        assert pairs_of(ShapeRegressor(shape.on("a") + Auto()).fit(X, y)) == {"c:site"}


def test_row_order_and_units_do_not_matter(fitted):
    X, y, model = fitted
    other = X.assign(a=1e6 + 300 * X.a, c=X.c / 1000)
    again = ShapeRegressor().fit(other[::-1], 50 * y[::-1] - 7)
    np.testing.assert_allclose((again.predict(other) + 7) / 50, model.predict(X), atol=1e-4)


def test_a_pair_is_zero_at_a_new_level_or_a_missing_value(fitted):
    X, _, model = fitted
    parts = model.components(X[:5].assign(site="new", b=np.nan))
    np.testing.assert_allclose(parts[["a:b", "c:site"]], 0, atol=0.02)


def test_intervals_cover_a_truth_with_pairs(fitted):
    new = table(300, 5)[0]
    low, high = np.transpose(np.asarray(fitted[2].predict_interval(new)))
    assert np.mean((low < truth(new)) & (truth(new) < high)) > 0.85
    assert np.mean(high - low) < 0.25


@pytest.mark.parametrize("mean", [0.0, 0.5], ids=["seen in a main effect", "only in the pair"])
def test_a_pair_may_jump(mean):
    def tariff(X):
        return 3 * (X.a > 0.37) * (X.b - mean)

    X, rng = table(2000)
    model = ShapeRegressor().fit(X, rng.normal(tariff(X), 0.2))
    edge = X[:2].assign(a=[0.36, 0.38], b=0.95)
    assert np.diff(model.predict(edge)) == pytest.approx(3 * (0.95 - mean), abs=0.15)
    assert risk(model, tariff) < 0.003


def test_missingness_may_act_with_another_column():
    X, rng = table(1000)
    X.loc[rng.random(1000) < 0.3, "a"] = np.nan
    f = np.where(X.a.isna(), 2 * X.b, X.a)
    model = ShapeRegressor().fit(X, rng.normal(f, 0.2))
    assert np.mean((model.predict(X) - f) ** 2) < 0.002


def test_labels_that_no_main_effect_explains():
    X, rng = table(2000)
    p = np.where((X.a > 0.5) ^ (X.site == "p"), 0.85, 0.15)
    model = ShapeClassifier().fit(X, rng.random(2000) < p)
    assert np.mean(abs(model.predict_proba(X)[:, 1] - p)) < 0.05


@pytest.mark.parametrize("loss", ["huber", "absolute", "poisson", "gamma"])
def test_every_loss_finds_pairs(loss):
    X, rng = table(1200)
    f = truth(X)
    draws = {"poisson": rng.poisson(3 * np.exp(f)), "gamma": rng.gamma(8, np.exp(f))}
    model = ShapeRegressor(loss=loss).fit(X, draws.get(loss, f + 0.2 * rng.standard_t(2, 1200)))
    assert {"a:b", "c:site"} <= pairs_of(model)


def test_additive_truths_seldom_get_a_pair():
    found = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(400, 1)) + 0.6 * rng.normal(size=(400, 4))
        y = np.sin(2 * X[:, 0]) + (X[:, 1] > 0) + rng.normal(0, 0.1 + 0.2 * abs(X[:, 2]))
        found += bool(pairs_of(ShapeRegressor().fit(X, y)))
    assert found <= 1


def test_a_pair_does_not_take_the_name_of_a_column():
    X, rng = table(500)
    X = X.rename(columns={"d": "a:b"})
    assert "a:b (2)" in pairs_of(ShapeRegressor().fit(X, rng.normal(truth(X), 0.2)))


def test_a_written_pair_of_too_many_levels_is_refused():
    X = pd.DataFrame({"a": np.arange(900) % 50, "b": np.arange(900) % 47}).astype(str)
    with pytest.raises(DataError, match="merge rare levels"):
        ShapeRegressor(Auto().on("a") + Auto().on("b") + Auto().on("a", "b")).fit(X, X.index)


def test_a_pilot_sample_loses_little(monkeypatch):
    def f(X):
        return truth(X) + 2 * (X.d > 0.4) * X.b + 3 * (X.site == "rare")

    X, rng = table(8000)
    X.loc[:4, "site"], X.loc[5:500, "d"] = "rare", np.nan
    y = rng.normal(f(X), 0.2)
    whole = ShapeRegressor().fit(X, y)
    monkeypatch.setattr(pilot, "PILOT_ROWS", 1500)
    model = ShapeRegressor().fit(X, y)
    assert pairs_of(model) >= {"a:b", "c:site", "b:d"}
    assert risk(model, f) < 1.5 * risk(whole, f)
    np.testing.assert_allclose(model.predict(X[:5]), f(X[:5]), atol=0.5)


def test_the_products_of_a_design_match_dense_algebra(fitted):
    X, _, model = fitted
    terms, h = model.model_.terms, np.random.default_rng(0).random(len(X))
    columns = model.model_.rows.given.X.values
    features = [term.features for term in terms] + [level_features(np.zeros(1), False)]
    planes = [t.features.basis.planes(*(columns[j] for j in t.placed.positions)) for t in terms]
    planes.append(features[-1].basis.planes(np.zeros(len(X))))
    design = Design(features[1:-2], planes[1:-2])
    design.gram(h)
    design = design.rebuilt(features, planes.__getitem__)
    dense = design.matrix().toarray()
    np.testing.assert_allclose(design.gram(h), dense.T * h @ dense, atol=1e-8)
