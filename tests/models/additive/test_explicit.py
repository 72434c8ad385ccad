import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import norm
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from decomp import (
    Bounded,
    C,
    Categorical,
    DataError,
    F,
    Linear,
    Periodic,
    Positive,
    Quantile,
    Shape,
    ShapeClassifier,
    ShapeError,
    ShapeRegressor,
    Sigma,
    SolverError,
    Through,
)
from decomp.models.additive import finish, program


class StarShaped(Shape):
    def constraints(self, f):
        return [cp.diff(f.values / f.x) >= 0]


class Rising(Shape):
    def constraints(self, f):
        return [cp.diff(f.values) >= 0]


def slopes(x, g):
    return cp.diff(g) / np.diff(x)


def curvatures(x, g):
    return 2 * cp.diff(slopes(x, g)) / (x[2:] - x[:-2])


# Each class beside its constraints on the values g at sorted distinct x, written independently.
CLASSES = [
    (C(1), lambda x, g: [cp.diff(g) >= 0]),
    (-F(1, 2.0), lambda x, g: [slopes(x, g) <= 2]),
    (C(2), lambda x, g: [curvatures(x, g) >= 0]),
    (F(2, 10.0), lambda x, g: [curvatures(x, g) >= -10]),
    (Sigma(1, 1.5), lambda x, g: [cp.abs(slopes(x, g)) <= 1.5]),
    (C(1) & -C(2), lambda x, g: [cp.diff(g) >= 0, curvatures(x, g) <= 0]),
    (Linear(), lambda x, g: [curvatures(x, g) == 0]),
]


def table(n=150, d=3, rho=0.0, seed=0):
    rng = np.random.default_rng(seed)
    Z = np.sqrt(rho) * rng.normal(size=(n, 1)) + np.sqrt(1 - rho) * rng.normal(size=(n, d))
    X = norm.cdf(Z).round(2) + 0.01
    return X, np.sin(4 * X[:, 0]) + X[:, 1] ** 2 + (X[:, -1] > 0.5) + rng.normal(0, 0.2, n)


def joint(X, y, builders, w=None, loss=cp.square):
    f, constraints = cp.Variable(), []
    for column, build in zip(X.T, builders, strict=True):
        x, at = np.unique(column, return_inverse=True)
        g = cp.Variable(len(x))
        f, constraints = f + g[at], constraints + build(x, g)
    cost = (np.ones(len(y)) if w is None else w) @ loss(y - f)
    tolerances = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-10)
    problem = cp.Problem(cp.Minimize(cost), constraints)
    try:
        problem.solve("CLARABEL", **tolerances)
    except cp.SolverError:  # this plain model divides by gaps that can be tiny
        problem.solve("CLARABEL", equilibrate_enable=False, static_regularization_constant=1e-10)
    return f.value


def total(*shapes):
    terms = [shape.on(j) for j, shape in enumerate(shapes)]
    return sum(terms[1:], terms[0])


@pytest.fixture
def backfit_only(monkeypatch):
    monkeypatch.setattr(program, "MOST_VALUES", 0)


@given(
    st.lists(st.sampled_from(CLASSES), min_size=2, max_size=3),
    st.sampled_from([0.0, 0.9, 0.99, 0.999]),
    st.integers(0, 1000),
)
def test_backfitting_solves_the_joint_problem(classes, rho, seed):
    shapes, builders = zip(*classes, strict=True)
    X, y = table(100, len(shapes), rho, seed)
    w = np.random.default_rng(seed).uniform(0.2, 2, len(y))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(program, "MOST_VALUES", 0)
        model = ShapeRegressor(total(*shapes)).fit(X, y, w)
    np.testing.assert_allclose(model.predict(X), joint(X, y, builders, w), atol=1e-4)


@pytest.mark.parametrize("solver", ["clarabel", "osqp"])
def test_a_named_solver_agrees_with_the_kernels(solver):
    X, y = table(rho=0.9)
    shape = total(F(2, 10.0), Linear(), C(1))
    fits = [ShapeRegressor(shape, solver=s).fit(X, y).components(X) for s in ("auto", solver)]
    np.testing.assert_allclose(*fits, atol=1e-4)


def test_terms_that_drift_while_their_sum_stands_still_are_accepted():
    rng = np.random.default_rng(11)
    X = rng.normal(size=(3000, 1)) + 0.08 * rng.normal(size=(3000, 2))
    y = np.sin(7 * np.tanh(X[:, 0])) + (X[:, 1] > 0.3) + 0.2 * rng.normal(size=3000)
    shapes = F(3, 3.0), -C(2)
    model = ShapeRegressor(total(*shapes)).fit(X, y)
    residual = y - model.predict(X)
    for shape, x, term in zip(shapes, X.T, model.components(X).to_numpy().T[1:], strict=True):
        again = ShapeRegressor(shape).fit(x, residual + term).predict(x)
        assert np.sqrt(np.mean((again - term) ** 2)) < 1e-4


def test_unconverged_backfitting_falls_back_or_refuses(monkeypatch):
    X, y = table(rho=0.99)
    model = ShapeRegressor(total(F(1, 4.0), C(1), C(1)))
    expected = model.fit(X, y).predict(X)
    monkeypatch.setattr(finish, "_SWEEPS", 2)
    np.testing.assert_allclose(model.fit(X, y).predict(X), expected, atol=1e-4)
    monkeypatch.setattr(program, "MOST_VALUES", 0)
    with pytest.raises(SolverError, match="did not converge"):
        model.fit(X, y)


@pytest.mark.parametrize(
    ("shape", "build"),
    [
        (Rising(), lambda x, g: [cp.diff(g) >= 0]),
        (C(1) & Bounded(3, 3.4), lambda x, g: [cp.diff(g) >= 0, g >= 3, g <= 3.4]),
        (C(1) & Bounded(1e4, 1e4 + 0.4), lambda x, g: [cp.diff(g) >= 0, g[-1] - g[0] <= 0.4]),
        (C(1) & Positive(), lambda x, g: [cp.diff(g) >= 0, g >= 0]),
        (C(1) & Through(0.5, 2.0), lambda x, g: [cp.diff(g) >= 0]),
    ],
)
def test_declared_and_anchored_terms(shape, build, backfit_only):
    X, y = table(rho=0.5)
    model = ShapeRegressor(total(F(2, 10.0), shape, C(1))).fit(X, y + 100)
    expected = joint(X, y, [CLASSES[3][1], build, CLASSES[0][1]])
    np.testing.assert_allclose(model.predict(X) - 100, expected, atol=2e-4)


def test_an_anchored_component_is_in_its_class():
    X, y = table()
    shape = total(F(2) & Bounded(-5, 5), C(2) & Through(0, 0), F(1) & Bounded(1, 1.5))
    model = ShapeRegressor(shape, cv="half").fit(X, y)
    parts = model.components(X)
    assert abs(parts["x0"].mean()) < 1e-4
    assert model.components([[0.0, 0.0, 0.0]])["x1"][0] == pytest.approx(0, abs=1e-6)
    assert (parts["x2"].min(), parts["x2"].max()) == pytest.approx((1, 1.5), abs=1e-6)
    assert abs(np.mean(y - model.predict(X))) < 1e-6


def test_a_class_that_the_intercept_would_undo_holds_for_the_centred_term():
    X, y = table()
    model = ShapeRegressor(total(F(2, 10.0), StarShaped(), C(1))).fit(X, y)
    counts = np.unique(X[:, 1], return_counts=True)[1]
    builders = [CLASSES[3][1], lambda x, g: [cp.diff(g / x) >= 0, counts @ g == 0], CLASSES[0][1]]
    np.testing.assert_allclose(model.predict(X), joint(X, y, builders), atol=1e-4)
    with pytest.raises(ShapeError, match="only the level"):
        ShapeRegressor(total(Positive(), C(1))).fit(X, y)


def test_one_term_is_the_one_dimensional_fit():
    X, y = table()
    shape = F(1) & Bounded(0.5, 1.5)
    alone = ShapeRegressor(shape).fit(X[:, 2], y)
    model = ShapeRegressor(shape.on(2)).fit(X, y)
    np.testing.assert_allclose(model.predict(X), alone.predict(X[:, 2]))
    assert model.L_["x2"] == alone.L_


def test_each_term_finds_its_own_L():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.uniform(0, 10, 1500), "b": rng.random(1500)})
    X["b"] = 0.6 * X["b"] + 0.04 * X["a"]
    y = (X["a"] > 5) - 0.2 * X["a"] - (X["b"] > 0.5) + 4 * X["b"] + rng.normal(0, 0.05, 1500)
    model = ShapeRegressor(F(1).on("a") + (-F(1)).on("b")).fit(X, y)
    np.testing.assert_allclose(model.L_[["a", "b"]], [0.2, 4], rtol=0.1)
    assert list(model.path_.columns) == ["term", "L", "loss"]
    parts = model.components(X)
    assert list(parts.columns) == ["intercept", "a", "b"]
    np.testing.assert_allclose(parts.mean(), [y.mean(), 0, 0], atol=1e-9)
    np.testing.assert_allclose(parts.sum(axis=1), model.predict(X[["b", "a"]]))
    with pytest.raises(DataError, match="lacks the columns"):
        model.predict(X[["a"]])


def test_the_held_out_loss_is_that_of_refitting_each_fold():
    X, y = table(300)
    cv = KFold(3)
    model = ShapeRegressor(total(F(1, [0, 4, 50]), Linear(), C(1)), cv=cv).fit(X, y)
    assert model.L_["x0"] == 4
    assert model.path_["L"].tolist() == [0, 4, 50]
    fixed = ShapeRegressor(total(F(1, 4), Linear(), C(1)))
    folds = [(fixed.fit(X[train], y[train]).predict(X), test) for train, test in cv.split(X)]
    loss = np.mean([(f[test] - y[test]) ** 2 for f, test in folds])
    assert model.summary().facts["held-out loss"] == pytest.approx(loss, rel=0.01)
    averaged = model.set_params(refit=False).fit(X, y).predict(X)
    inner = (abs(X[:, 1] - 0.5) < 0.4).nonzero()
    np.testing.assert_allclose(averaged[inner], np.mean([f for f, _ in folds], 0)[inner], atol=1e-6)


@pytest.mark.parametrize("shape", [None, total(F(2), C(2), F(1))])
@pytest.mark.parametrize(
    "options",
    [
        {"cv": "half", "refit": False},
        {"cv": TimeSeriesSplit(3)},
        {"cv": GroupKFold(3)},
        {"selector": "median_of_means"},
        {"loss": "huber"},
        {"loss": "absolute"},
    ],
)
def test_options(shape, options):
    X, y = table(300)
    groups = np.arange(300) % 7 if isinstance(options.get("cv"), GroupKFold) else None
    model = ShapeRegressor(shape, **options).fit(X, y, groups=groups)
    X, y = table(300, seed=1)
    assert np.median(abs(model.predict(X) - y)) < 0.19  # the noise alone gives 0.135


@pytest.mark.parametrize("shape", [None, total(F(2), C(2), F(1))])
def test_row_order_units_weights_and_threads_change_nothing(shape):
    X, y = table(300, rho=0.5)
    y, w = y.round(1), np.arange(300) % 4
    expected = ShapeRegressor(shape).fit(X[w > 0], y[w > 0], w[w > 0]).predict(X)
    order = np.random.default_rng(0).permutation(300)
    U = X * [1e-9, 1e9, 3600] + [0, 0, 1.7e9]
    model = ShapeRegressor(shape, n_jobs=2).fit(U[order], 1e9 * y[order] - 5e9, 1e-7 * w[order])
    predicted = pickle.loads(pickle.dumps(model)).predict(U)
    np.testing.assert_allclose(predicted / 1e9 + 5, expected, atol=1e-5)


def test_lines_and_levels_are_ordinary_regression():
    X, y = table()
    frame = pd.DataFrame({"x": X[:, 0], "site": np.where(X[:, 2] > 0.5, "north", "south")})
    frame["code"] = (3 * X[:, 1]).astype(int)
    dummies = pd.get_dummies(frame, columns=["site", "code"], drop_first=True, dtype=float)
    shape = Linear().on("x") + Categorical().on("site") + Categorical().on("code")
    model = ShapeRegressor(shape).fit(frame, y)
    expected = LinearRegression().fit(dummies, y).predict(dummies)
    np.testing.assert_allclose(model.predict(frame), expected, atol=1e-8)
    for unseen in ({"site": "east"}, {"code": 7}):
        with pytest.raises(DataError, match="never saw"):
            model.predict(frame.assign(**unseen))

    counts = np.random.default_rng(0).poisson(np.exp(y))
    expected = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12).fit(dummies, counts)
    model = ShapeRegressor(shape, loss="poisson").fit(frame, counts)
    np.testing.assert_allclose(model.predict(frame), expected.predict(dummies), rtol=1e-5)


def test_logistic_lines_are_logistic_regression():
    X, y = table()
    labels = np.random.default_rng(0).random(len(y)) < expit(2 * y - 2)
    expected = LogisticRegression(C=1e12, tol=1e-12).fit(X, labels).predict_proba(X)
    model = ShapeClassifier(total(Linear(), Linear(), Linear())).fit(X, labels)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=0.01)


@pytest.mark.parametrize(("jointly", "excess"), [(True, 1e-6), (False, 1e-4)])
def test_quantiles_reach_the_joint_minimum(jointly, excess, monkeypatch):
    X, y = table(rho=0.5)
    monkeypatch.setattr(program, "MOST_VALUES", 1000 * jointly)
    shapes, builders = zip(CLASSES[3], CLASSES[2], CLASSES[0], strict=True)
    ours = ShapeRegressor(total(*shapes), loss=Quantile(0.8)).fit(X, y).predict(X)
    best = joint(X, y, builders, loss=lambda r: cp.abs(r) + 0.6 * r)
    ours, best = (np.sum(abs(y - f) + 0.6 * (y - f)) for f in (ours, best))
    assert ours == pytest.approx(best, rel=excess)


def test_a_trend_and_a_season_on_one_date_column():
    rng = np.random.default_rng(0)
    days = np.arange(400)
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=400)})
    season = np.sin(2 * np.pi * days / 7)
    shape = C(2).on("day") + (Sigma(1, L=1.0) & Periodic("7D")).on("day")
    model = ShapeRegressor(shape).fit(X, (days / 200) ** 2 + season + rng.normal(0, 0.1, 400))
    np.testing.assert_allclose(model.components(X)["day (2)"], season, atol=0.05)


def test_extrapolation():
    X, y = table()
    model, far = ShapeRegressor(total(F(1, 3.0), C(2), Linear())), [[5.0] * 3, [9.0] * 3]
    for option, moves in [("auto", [0, 1, 1]), ("constant", [0, 0, 0]), ("linear", [1, 1, 1])]:
        parts = model.set_params(extrapolate=option).fit(X, y).components(far)
        assert (parts.diff().iloc[1, 1:] != 0).tolist() == moves
    with pytest.raises(DataError, match="outside the fitted range"):
        model.set_params(extrapolate="raise").fit(X, y).predict(far)


def test_refusals():
    frame = pd.DataFrame({"a": [1, 2, 3], "b": list("xyz")})
    for other in (-F(1), C(2), Linear()):
        with pytest.raises(ShapeError, match="can be any function"):
            ShapeRegressor(C(1).on("a") + other.on("a")).fit(frame, [1, 2, 3])
    with pytest.raises(DataError, match="no column 'c'"):
        ShapeRegressor(C(1).on("a") + C(1).on("c")).fit(frame, [1, 2, 3])
    with pytest.raises(DataError, match=r"Categorical\(\).on\('b'\)"):
        ShapeRegressor(C(1).on("a") + C(1).on("b")).fit(frame, [1, 2, 3])


def test_terms_can_be_subtracted_and_summed():
    assert F(1).on(0) - C(2).on(1) == F(1).on(0) + (-C(2)).on(1)
    assert sum(F(2).on(j) for j in (0, 1)) == F(2).on(0) + F(2).on(1)
    with pytest.raises(ShapeError, match="its column"):
        F(1).on(0) - C(2)
