import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score

from decomp import DataError, ShapeClassifier, ShapeRegressor


def test_steps_curves_lines_and_useless_columns():
    rng = np.random.default_rng(0)
    X, new = rng.random((2, 1500, 4))

    def truth(X):
        return np.floor(3 * X[:, 0]) + np.sin(6 * X[:, 1]) - X[:, 2]

    model = ShapeRegressor().fit(X, truth(X) + rng.normal(0, 0.1, len(X)))
    assert [term.method for term in model.model_.terms] == ["spline", "spline", "linear", "flat"]
    assert model.model_.terms[0].shape.jumps
    assert np.mean((model.predict(new) - truth(new)) ** 2) < 0.002
    assert not model.components(new)["x3"].any()


def test_a_small_real_table_is_not_overfitted():
    X, y = load_diabetes(return_X_y=True)
    cv = KFold(5, shuffle=True, random_state=0)
    ours, line = (
        -cross_val_score(model, X, y, cv=cv, scoring="neg_mean_squared_error").mean()
        for model in (ShapeRegressor(), LinearRegression())
    )
    assert ours < 1.02 * line


@pytest.fixture
def mixed():
    rng, n = np.random.default_rng(0), 400
    X = pd.DataFrame(
        {
            "$cost$": rng.random(n),
            "intercept": rng.random(n) < 0.5,
            "site": rng.choice(["a", "<b>", "c"], n),
            "day": pd.Timestamp("2020", tz="UTC") + pd.to_timedelta(rng.integers(0, 99, n), "D"),
            "same": 7.0,
        }
    )
    X["cents"], X["SITE"] = 5 - 100 * X["$cost$"], X["site"].str.upper()
    f = X["$cost$"] ** 2 + X["intercept"] + (X["site"] == "a") + (X["day"].dt.month > 2)
    return X, f, f + rng.normal(0, 0.1, n)


def test_columns_of_every_kind(mixed):
    X, f, y = mixed
    model = ShapeRegressor().fit(X, y)
    assert np.mean((model.predict(X) - f) ** 2) < 0.001
    notes = model.summary().parts.set_index("term")["note"]
    assert notes[notes != ""].to_dict() == {
        "same": "constant",
        "cents": "repeats $cost$",
        "SITE": "repeats site",
    }
    np.testing.assert_allclose(model.components(X).sum(axis=1), model.predict(X))
    assert "<b>" not in model.summary()._repr_html_()


def test_plots_name_each_term(mixed):
    X, _, y = mixed
    for model in (ShapeRegressor().fit(X, y), ShapeClassifier().fit(X, y > y.median())):
        figure = model.plot()
        figure.canvas.draw()
        assert [ax.get_xlabel() for ax in figure.axes] == [r"\$cost\$", *X.columns[1:]]


def test_one_categorical_column():
    rng = np.random.default_rng(0)
    site = rng.choice(list("abc"), 300)
    model = ShapeRegressor().fit(site, 2.0 * (site == "b") + rng.normal(0, 0.1, 300))
    np.testing.assert_allclose(model.predict(list("abc")), [0, 2, 0], atol=0.05)


def test_exact_data_are_fitted_exactly():
    X = np.random.default_rng(0).random((200, 3))
    y = X @ [1, -2, 0] + 3
    np.testing.assert_allclose(ShapeRegressor().fit(X, y).predict(X), y, atol=1e-6)


@settings(max_examples=40)
@given(
    st.sampled_from([1, 2, 3, 8, 31, 60]),
    st.sampled_from([2, 3, 12]),
    st.sampled_from([0.3, 3.0, 15.0]),
    st.sampled_from([0, 1, 9]),
    st.sampled_from(["squared", "huber", "absolute", "poisson"]),
    st.integers(0, 1000),
)
@example(60, 2, 15.0, 0, "poisson", 1)
def test_awkward_tables_get_a_sane_fit(n, d, skew, digits, loss, seed):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(0, skew, (n, d)).round(digits)
    y = rng.poisson(seed % 3 * (1 + (X[:, 0] > 1)))
    fitted = ShapeRegressor(loss=loss).fit(X, y).predict(X)
    assert np.all(abs(fitted - y.mean()) <= 2 * np.ptp(y) + 1e-3)


def test_size_limits():
    with pytest.raises(DataError, match="at most 500 columns"):
        ShapeRegressor().fit(np.eye(3, 501), [1, 2, 3])
    X = pd.DataFrame({"x": np.arange(4002), "id": (np.arange(4002) // 2).astype(str)})
    with pytest.raises(DataError, match="'id' has 2,001"):
        ShapeRegressor().fit(X, X["x"])
