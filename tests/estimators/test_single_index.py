import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.linear_model import RidgeCV
from sklearn.metrics import d2_tweedie_score
from sklearn.utils.estimator_checks import check_estimator

from decomp import Auto, C, DataError, F, Huber, Quantile, ShapeError, SingleIndexRegressor
from tests.estimators.test_regressor import EXEMPT

B = np.array([2, -1, 1, 0.5, 0]) / 2.5


def sample(link, n=1000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 5))
    return X, link(X @ B) + rng.normal(0, 0.2, n)


@pytest.mark.parametrize("link", [np.tanh, np.square, np.sign, lambda t: np.cos(4 * t)])
def test_the_direction_is_found(link):
    model = SingleIndexRegressor(F(1)).fit(*sample(link))
    assert np.linalg.norm(model.coef_) == pytest.approx(1)
    assert np.degrees(np.arccos(abs(model.coef_ @ B))) < 3


def test_the_sign_suits_the_class_and_predictions_keep_it():
    X, y = sample(lambda t: -np.tanh(t))
    model = SingleIndexRegressor(C(1)).fit(X, y)
    assert model.coef_ @ B < -0.99
    new = 3 * X
    assert np.diff(model.predict(new)[np.argsort(new @ model.coef_)]).min() >= -1e-12
    np.testing.assert_allclose(model.components(X)["index"], X @ model.coef_)
    assert SingleIndexRegressor(C(2)).fit(X, (X @ B) ** 2).coef_ @ B > 0.999


def test_row_order_units_and_zero_weights_change_nothing():
    X, y = sample(np.cos, 400)
    w = np.arange(400) % 3
    expected = SingleIndexRegressor(F(2)).fit(X[w > 0], y[w > 0], w[w > 0]).predict(X)
    U = X * [1e-6, 1e6, 1, 60, 1] + [0, 0, 0, 1e5, 0]
    model = SingleIndexRegressor(F(2)).fit(U[::-1], 1e6 * y[::-1], 9 * w[::-1])
    np.testing.assert_allclose(model.predict(U) / 1e6, expected, atol=1e-5)


def test_constant_and_repeated_columns_by_name():
    X, y = sample(np.cos)
    frame = pd.DataFrame(X, columns=list("abcde")).assign(one=1, again=X[:, 0])
    model = SingleIndexRegressor().fit(frame, y)
    assert model.coef_[5] == 0
    assert np.mean((model.predict(frame.iloc[:, ::-1]) - np.cos(X @ B)) ** 2) < 0.002
    assert model.summary().parts["column"].tolist() == list(frame.columns)
    figure = model.plot()
    assert [label.get_text() for label in figure.axes[1].get_yticklabels()] == list(frame.columns)


def test_refusals():
    with pytest.raises(DataError, match="get_dummies"):
        SingleIndexRegressor().fit(pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), [1, 2])
    with pytest.raises(DataError, match="at most 200 columns"):
        SingleIndexRegressor().fit(np.eye(2, 201), [1, 2])
    with pytest.raises(ShapeError, match="one index"):
        SingleIndexRegressor(C(1).on(0)).fit(np.eye(2), [1, 2])


def test_scikit_learn_conventions():
    check_estimator(SingleIndexRegressor(C(1)), expected_failed_checks=EXEMPT, on_skip=None)


def degrees(model):
    return np.degrees(np.arccos(min(abs(model.coef_ @ B), 1)))


@pytest.mark.parametrize("loss", ["huber", "absolute"])
@pytest.mark.parametrize("link", [np.tanh, lambda t: np.cos(2 * t)])
def test_a_robust_loss_finds_the_direction_through_heavy_tails(loss, link):
    X, rng = sample(link)[0], np.random.default_rng(1)
    y = link(X @ B) + 0.2 * rng.standard_cauchy(1000)
    model = SingleIndexRegressor(loss=loss).fit(X, y)
    assert degrees(model) < 4
    assert np.mean((model.predict(X) - link(X @ B)) ** 2) < 0.01


@pytest.mark.parametrize("loss", ["squared", Huber(1.0, sigma=0.25)], ids=str)
def test_the_link_agrees_with_a_direct_cvxpy_model_along_the_index(loss):
    X, y = sample(np.tanh, 200)
    y[::20] += 2
    model = SingleIndexRegressor(C(1), loss=loss).fit(X, y)
    order, f = np.argsort(X @ model.coef_), cp.Variable(200)
    errors = cp.square(y[order] - f) if loss == "squared" else cp.huber(y[order] - f, 0.25)
    problem = cp.Problem(cp.Minimize(cp.sum(errors)), [cp.diff(f) >= 0])
    best, f.value = problem.solve("CLARABEL"), model.predict(X)[order]
    assert problem.objective.value == pytest.approx(best, rel=1e-6)
    assert np.diff(f.value).min() >= -1e-9


def test_counts_get_a_log_link_and_are_scored_by_their_deviance():
    X = sample(np.tanh)[0]
    mean = np.exp(1 - 1.5 * np.tanh(X @ B))
    y = np.random.default_rng(1).poisson(mean)
    model = SingleIndexRegressor(Auto() & C(1), loss="poisson").fit(X, y)
    assert model.coef_ @ B < -0.995
    assert np.mean(np.log(model.predict(X) / mean) ** 2) < 0.02
    assert model.score(X, y) == pytest.approx(d2_tweedie_score(y, model.predict(X), power=1))
    assert len(model.plot().axes) == 2


def test_several_quantiles_share_an_index():
    X, y = sample(np.tanh)
    model = SingleIndexRegressor(loss=Quantile([0.1, 0.5, 0.9])).fit(X, y)
    assert (y[:, None] < model.predict(X)).mean(axis=0) == pytest.approx([0.1, 0.5, 0.9], abs=0.03)
    assert "index" in model.components(X)
    assert len(model.plot().axes[0].lines) >= 3


def test_an_outlier_at_the_end_bends_neither_index_nor_link():
    rng = np.random.default_rng(0)
    X = rng.random((300, 3))
    y = X[:, 0] + rng.normal(0, 0.3, 300) + 30 * (X[:, 0] == X[:, 0].max())
    model = SingleIndexRegressor().fit(X, y)
    assert model.coef_[0] > 0.97
    assert model.predict([[1, 0.5, 0.5]]) == pytest.approx(1, abs=0.3)
    assert model.predict(X).max() < 2


def test_with_more_columns_than_rows_it_is_about_as_good_as_ridge_regression():
    errors = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1050, 60))
        y = X[:, :3].sum(axis=1) / 2 + rng.normal(size=1050)
        models = SingleIndexRegressor(), RidgeCV(np.geomspace(1, 1e4))
        errors.append(
            [np.mean((m.fit(X[:50], y[:50]).predict(X[50:]) - y[50:]) ** 2) for m in models]
        )
    ours, ridge = np.mean(errors, axis=0)
    assert ours < 1.35 * ridge


def test_doubled_rows_change_nothing():
    X, y = sample(np.cos, 300)
    twice = SingleIndexRegressor().fit(np.tile(X, (2, 1)), np.tile(y, 2))
    assert twice.predict(X) == pytest.approx(SingleIndexRegressor().fit(X, y).predict(X), abs=1e-6)


def test_noise_that_is_correlated_in_time_is_not_followed():
    rng, days = np.random.default_rng(0), np.arange(600)
    X = pd.DataFrame(
        {"day": pd.Timestamp("2020") + pd.to_timedelta(days, "D"), "x": rng.random(600)}
    )
    truth = np.sin(days / 150)
    y = truth + lfilter([0.15], [1, -0.8], rng.normal(size=600))
    found, ignored = (
        np.mean((SingleIndexRegressor(correlation=c).fit(X, y).predict(X) - truth) ** 2)
        for c in ("auto", None)
    )
    assert found < 0.7 * ignored
