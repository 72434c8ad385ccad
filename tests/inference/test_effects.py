"""Coefficients, jumps, functionals and summaries."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from decomp import (
    Auto,
    C,
    Categorical,
    DataError,
    Linear,
    Quantile,
    ShapeClassifier,
    ShapeError,
    ShapeIVRegressor,
    ShapeRegressor,
    SingleIndexRegressor,
    Smooth,
)
from problems.coverage import covered
from problems.studies import inference


def table(n=400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.random(n), "b": 50 * rng.random(n), "c": rng.choice(list("uvw"), n)})
    return X, np.sin(5 * X["a"]) + 0.01 * X["b"] + 0.3 * (X["c"] == "v"), rng


@pytest.mark.parametrize("condition", inference.CONDITIONS, ids=lambda condition: condition.name)
def test_a_linear_model_has_the_robust_errors_of_statsmodels(condition):
    pytest.importorskip("statsmodels")
    found = inference.linear_model(condition, 1000, 0)
    assert found["ratio_of_errors"] == pytest.approx(1, abs=0.02)
    assert found["gap_in_errors"] < 0.01


def test_weighted_contrasts_are_those_of_least_squares_with_hc2_errors():
    X, f, rng = table()
    y, w = rng.normal(f, 0.1 + X["a"]), rng.uniform(0.2, 5, len(X))
    found = ShapeRegressor(Linear().on("b") + Categorical().on("c")).fit(X, y, w).coefficients()
    A = np.column_stack([np.ones(len(X)), X["b"], X["c"] == "v", X["c"] == "w"])
    solve = np.linalg.solve(A.T * w @ A, A.T * w)
    squares = (y - A @ solve @ y) ** 2 / (1 - np.diag(A @ solve))
    assert list(found.index) == ["b", "c[v]", "c[w]"]
    np.testing.assert_allclose(found["estimate"], (solve @ y)[1:], rtol=1e-5)
    np.testing.assert_allclose(found["std_error"], np.sqrt(solve**2 @ squares)[1:], rtol=0.01)


def test_collinear_columns_have_no_standard_error():
    X, f, rng = table()
    X["twice"] = 2 * X["b"]
    shape = Linear().on("a") + Linear().on("b") + Linear().on("twice")
    errors = ShapeRegressor(shape).fit(X, rng.normal(f, 0.2)).coefficients()["std_error"]
    assert np.isinf(errors).tolist() == [False, True, True]


def test_terms_without_an_effect_are_seldom_significant():
    rows = [inference.term(inference.CONDITIONS[j], 200, run) for j in (1, 3) for run in range(20)]
    found = pd.DataFrame(rows).mean()
    assert found["coefficient"] >= 0.85
    assert max(found["rejects"], found["rejects_linear"]) <= 0.15


def test_a_jump_has_intervals_for_its_date_and_size():
    rows = [
        inference.jump(inference.JUMPING[0], inference.CONDITIONS[0], 500, r) for r in range(20)
    ]
    assert (pd.DataFrame(rows).mean()[["place", "size", "band"]] >= 0.85).all()
    days = pd.date_range("2020-01-01", periods=300)
    y = np.random.default_rng(0).normal(1e3 * (days >= "2020-06-01"), 50)
    (row,) = ShapeRegressor().fit(days, y).jumps().itertuples()
    assert pd.Timestamp("2020-05-31") <= row.location_low < row.location_high <= days[152]
    assert row.size_low < 1000 < row.size_high
    assert ShapeRegressor().fit(days, np.arange(300.0) + y % 10).jumps().empty


def test_functionals_are_covered():
    rows = [inference.functional(inference.CONDITIONS[1], 300, run) for run in range(15)]
    assert (pd.DataFrame(rows).mean() >= 0.85).all()


def test_the_difference_along_a_line_has_the_interval_of_its_slope():
    X, f, rng = table()
    model = ShapeRegressor(Linear().on("b") + Auto(interactions=0)).fit(X, rng.normal(f, 0.2))
    row = model.coefficients().loc["b"]
    found = np.array(model.estimate(lambda f: f(80) - f(10), term="b")) / 70
    np.testing.assert_allclose(found, row[["estimate", "low", "high"]], atol=row["std_error"] / 2)
    np.testing.assert_allclose(model.spline("a")(X["a"]), model.components(X)["a"], atol=1e-9)
    with pytest.raises(ValueError, match="choose a curve"):
        model.spline()
    with pytest.raises(ShapeError, match="not a curve"):
        model.estimate(lambda f: f(1), term="c")
    with pytest.raises(DataError, match="NaN"):
        model.estimate(lambda f: np.nan, term="a")


@pytest.mark.parametrize("shape", [C(1), Auto() & C(1)], ids=str)
def test_draws_keep_the_declared_shape(shape):
    rng = np.random.default_rng(0)
    x, grid = rng.random(300), np.linspace(0.02, 0.98, 50)
    y = rng.normal(np.maximum(x - 0.6, 0), 0.1)
    model = ShapeRegressor(shape).fit(x, y)
    assert model.estimate(lambda f: np.diff(f(grid)).min(), 0.99)[1] > -1e-4
    widths = [
        np.ptp(m.predict_interval(grid), axis=1).mean() for m in (model, ShapeRegressor().fit(x, y))
    ]
    assert widths[0] < widths[1]


def test_labels_and_quantiles_get_an_interval_each():
    rng = np.random.default_rng(0)
    x, grid = rng.random(1500), np.linspace(0.05, 0.95, 40)
    y = rng.normal(np.sin(4 * x), 0.5)
    ends = ShapeRegressor(loss=Quantile([0.16, 0.84])).fit(x, y).predict_interval(grid)
    assert covered(ends[:, 0], np.sin(4 * grid) - 0.5).mean() > 0.8
    assert covered(ends[:, 1], np.sin(4 * grid) + 0.5).mean() > 0.8
    model = ShapeClassifier().fit(x, np.where(rng.random(1500) < expit(4 * x - 2), "yes", "no"))
    assert covered(model.predict_interval(grid), expit(4 * grid - 2)).mean() > 0.8
    model.fit(x, np.digitize(y, [0, 0.7]))
    ends, p = model.predict_interval(grid), model.predict_proba(grid)
    assert ((ends[..., 0] <= p) & (p <= ends[..., 1])).all()


def test_curves_by_level_surfaces_and_missing_values_are_covered():
    X, _, rng = table(1000)
    X["d"] = rng.random(1000)
    f = np.sin(4 * X["a"]) * (X["c"] == "u") + X["b"] / 50 * X["d"]
    X["e"] = np.where(X["d"] > 0.8, np.nan, rng.random(1000))
    shape = Smooth().on("a", by="c") + Categorical().on("c") + Smooth().on("b", "d") + Auto()
    model = ShapeRegressor(shape).fit(X, rng.normal(f, 0.2))
    ends = model.predict_interval(X)
    assert covered(ends, f).mean() > 0.9
    assert np.ptp(ends, axis=1).mean() < 0.2
    assert not model.predict_interval(X, term="a:c=u")[X["c"] != "u"].any()


def test_the_summary_reads_as_an_analysts():
    X, f, rng = table(600)
    X["idle"] = rng.random(600)
    y = rng.poisson(np.exp(f + 1) / 3) * 3
    model = ShapeRegressor(loss="poisson").fit(X, y, groups=np.arange(600) // 4)
    summary = model.summary()
    assert summary.facts["dispersion"] == pytest.approx(3, rel=0.2)
    assert summary.facts["deviance explained"] == pytest.approx(model.score(X, y))
    assert summary.facts["groups"] == "150"
    assert summary.parts["sd"].is_monotonic_decreasing
    p = summary.parts.set_index("term")["p_value"]
    assert p["a"] < 1e-10 < 0.01 < p["idle"]
    assert "Auto() & C(1)" in str(ShapeRegressor(C(1)).fit(X["b"], y).summary())


def test_a_refit_forgets_the_posterior_and_a_pickle_leaves_it_out():
    X, f, rng = table()
    model = ShapeRegressor().fit(X["a"], rng.normal(f, 0.2))
    ends = model.predict_interval([0.5])
    assert b"Posterior" not in pickle.dumps(model)
    assert model.fit(X["a"], rng.normal(f + 10, 0.2)).predict_interval([0.5])[0, 0] > ends[0, 1]


def test_a_line_with_instruments_has_the_errors_of_two_stage_least_squares():
    z, hidden, noise = np.random.default_rng(0).normal(size=(3, 1000))
    x = z + hidden
    y = 2 * x - hidden + noise * np.abs(z)
    row = ShapeIVRegressor(Linear(), instrument_df=1).fit(x, y, z).coefficients().iloc[0]
    z, x, y = z - z.mean(), x - x.mean(), y - y.mean()
    slope = z @ y / (z @ x)
    assert row["estimate"] == pytest.approx(slope, rel=1e-4)
    error = np.linalg.norm(z * (y - slope * x)) / (z @ x)
    assert row["std_error"] == pytest.approx(error, rel=0.01)


def test_instrumented_and_single_index_curves_are_covered():
    found = []
    for seed in range(8):
        rng, grid = np.random.default_rng(seed), np.linspace(-2, 2, 20)
        z, hidden, noise = X = rng.normal(size=(3, 500))
        y = 2 * np.tanh((z + hidden / 2) / 2) - hidden / 2 + noise / 4
        ends = ShapeIVRegressor().fit(z + hidden / 2, y, z).predict_interval(grid)
        f = np.tanh([0.8, -0.6, 0] @ X)
        model = SingleIndexRegressor().fit(X.T, rng.normal(f, 0.2))
        direction = model.coefficients()[["low", "high"]].to_numpy()
        hits = covered(ends, 2 * np.tanh(grid / 2)), covered(model.predict_interval(X.T), f)
        found.append([*map(np.mean, hits), covered(direction, np.array([0.8, -0.6, 0])).mean()])
    assert (np.mean(found, axis=0) > 0.85).all()
