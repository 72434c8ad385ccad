import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from decomp import C, DataError, F, ShapeError, SingleIndexRegressor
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
