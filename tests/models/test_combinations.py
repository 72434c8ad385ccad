"""Combined features, against models written directly in cvxpy or statsmodels."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from statsmodels.api import MixedLM

from decomp import Auto, C, Categorical, F, Linear, Monotone, ShapeRegressor, Smooth

N, STEP = 120, 1 / 119


@pytest.fixture
def table():
    """Each of a and b takes every value of an even grid, so differences stand for derivatives."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "a": STEP * np.arange(N),
            "b": STEP * rng.permutation(N),
            "c": rng.normal(size=N),
            "g": rng.choice(["u", "v"], N),
        }
    )
    return X, rng.normal(np.sin(5 * X["a"]) + 2 * X["a"] + X["b"] ** 2 + 0.5 * X["c"], 0.2)


def least(y, f, constraints=(), penalty=0.0):
    cp.Problem(cp.Minimize(cp.sum_squares(y - f) / N + penalty), list(constraints)).solve(
        cp.CLARABEL
    )
    return f.value


def roughness(g):
    return cp.sum_squares(cp.diff(g, 2) / STEP**2) * STEP


def test_a_monotone_smoothing_spline(table):
    (X, y), g = table, cp.Variable(N)
    found = ShapeRegressor(C(1) & Smooth(strength=1e-4)).fit(X["a"], y).predict(X["a"])
    np.testing.assert_allclose(
        found, least(y, g, [cp.diff(g) >= 0], 1e-4 * roughness(g)), atol=5e-3
    )


def test_a_spline_beside_a_monotone_term(table):
    (X, y), g, h = table, cp.Variable(N), cp.Variable(N)
    model = ShapeRegressor(Smooth(strength=1e-4).on("a") + C(1).on("b")).fit(X, y)
    f = g + h[np.argsort(np.argsort(X["b"].to_numpy()))]
    np.testing.assert_allclose(
        model.predict(X), least(y, f, [cp.diff(h) >= 0], 1e-4 * roughness(g)), atol=5e-3
    )


def test_the_strength_that_is_reported_gives_the_fit_again(table):
    X, y = table
    tuned = ShapeRegressor(Smooth(), correlation=None).fit(X["a"], y)
    fixed = ShapeRegressor(Smooth(strength=tuned.tuned_["strength"])).fit(X["a"], y)
    np.testing.assert_allclose(fixed.predict(X["a"]), tuned.predict(X["a"]), atol=0.03)


def test_a_line_beside_the_default_is_least_squares_on_what_the_rest_leave(table):
    X, y = table
    parts = ShapeRegressor(Linear().on("c") + Auto()).fit(X, y).components(X)
    rest, slope, level = (
        parts.drop(columns="c").sum(axis=1).to_numpy(),
        cp.Variable(),
        cp.Variable(),
    )
    expected = least(y, rest + slope * X["c"].to_numpy() + level)
    np.testing.assert_allclose(parts.sum(axis=1), expected, atol=1e-4)
    assert slope.value == pytest.approx(0.5, abs=0.06)


def test_a_monotone_surface_beside_a_line(table):
    (X, y), g = table, cp.Variable(N)
    points = X[["a", "b"]].to_numpy()
    low, high = np.nonzero((points[:, None] <= points).all(axis=2))
    model = ShapeRegressor(Monotone().on("a", "b") + Linear().on("c")).fit(X, y)
    expected = least(y, g + cp.Variable() * X["c"].to_numpy(), [g[low] <= g[high]])
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-4)


def test_a_curve_for_each_level(table):
    (X, y), g, h = table, cp.Variable(N), cp.Variable(N)
    model, u = ShapeRegressor(C(1).on("a", by="g")).fit(X, y), 1.0 * (X["g"] == "u").to_numpy()
    f = cp.multiply(u, g) + cp.multiply(1 - u, h)
    np.testing.assert_allclose(
        model.predict(X), least(y, f, [cp.diff(g) >= 0, cp.diff(h) >= 0]), atol=1e-4
    )


def test_a_coefficient_that_varies(table):
    (X, y), g = table, cp.Variable(N)
    model = ShapeRegressor(F(1, L=2.0).on("a", by="c")).fit(X, y)
    f = cp.multiply(X["c"].to_numpy(), g) + cp.Variable()
    np.testing.assert_allclose(model.predict(X), least(y, f, [cp.diff(g) >= -2 * STEP]), atol=1e-4)


def test_shrunken_levels_are_random_effects():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=400), "site": rng.integers(50, size=400)})
    y = rng.normal(X["x"] + rng.normal(0, 0.5, 50)[X["site"]])
    model = ShapeRegressor(Linear().on("x") + Categorical(shrink=True).on("site")).fit(X, y)
    reference = MixedLM(y, np.column_stack([np.ones(400), X["x"]]), X["site"]).fit()
    np.testing.assert_allclose(model.predict(X), reference.fittedvalues, atol=0.02)


def test_a_list_of_sums_has_the_weights_of_least_held_out_error(table):
    X, y = table
    sums = [
        F(1, L=4.0).on("a") + Linear().on("c"),
        Linear().on("a") + C(1).on("b") + Linear().on("c"),
    ]
    splits = [(np.arange(N) % 4 != k, np.arange(N) % 4 == k) for k in range(4)]
    fits = np.array(
        [
            [ShapeRegressor(s).fit(X[train], y[train]).predict(X) for train, _ in splits]
            for s in sums
        ]
    )
    held_out, w = fits[:, np.arange(N) % 4, np.arange(N)].T, cp.Variable(2, nonneg=True)
    # Each pays three standard errors of its held-out loss, by the jackknife.
    price = 3 * np.sqrt(
        ((held_out.T - y) ** 2).sum(axis=1).min() * 3 * fits.var(axis=1).mean(axis=1)
    )
    least(y, held_out @ w, [cp.sum(w) == 1], price @ w / N)
    each = np.transpose([ShapeRegressor(s).fit(X, y).predict(X) for s in sums])
    np.testing.assert_allclose(
        ShapeRegressor(sums, cv=splits).fit(X, y).predict(X), each @ w.value, atol=1e-3
    )
