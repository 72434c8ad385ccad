import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from decomp import (
    Auto,
    Bounded,
    C,
    Categorical,
    DataError,
    F,
    Linear,
    Periodic,
    Shape,
    ShapeIVRegressor,
    ShapeRegressor,
    Sigma,
    Smooth,
    Through,
    WeakInstrumentWarning,
)

GRID = np.linspace(-2, 2, 41)


class Rising(Shape):
    def constraints(self, f):
        return [cp.diff(f.values) >= 0]


def draw(n, f=np.tanh, strength=1.0, seed=0):
    z, hidden, noise = np.random.default_rng(seed).normal(size=(3, n))
    x = strength * z + 0.7 * hidden
    return x, f(x) + 0.5 * hidden + 0.2 * noise, z


def two_sls(x, y, Z, w):
    X, Z = (np.sqrt(w)[:, None] * np.column_stack([np.ones(len(x)), v]) for v in (x, Z))
    return np.linalg.lstsq(Z @ np.linalg.lstsq(Z, X)[0], np.sqrt(w) * y)[0]


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from([Sigma(2, L=0), C(2) & -C(2)]))
def test_a_class_of_lines_is_two_stage_least_squares(seed, count, lines):
    rng = np.random.default_rng(seed)
    Z, hidden, w = rng.normal(size=(400, count)), rng.normal(size=400), rng.uniform(0.5, 2, 400)
    x = Z.sum(axis=1) + hidden
    y = 2 - x + hidden + rng.normal(size=400)
    level, slope = two_sls(x, y, Z, w)
    model = ShapeIVRegressor(lines).fit(x, y, instruments=Z, sample_weight=w)
    assert model.predict(GRID) == pytest.approx(level + slope * GRID, abs=1e-6)


def test_categories_are_dummies_and_two_give_walds_line():
    x, y, z = draw(1000)
    table = pd.DataFrame(
        {"arm": np.array(list("abcd"))[np.digitize(z, [-1, 0, 1])], "high": z > 0.5}
    )
    dummies = pd.get_dummies(table, drop_first=True).to_numpy(float)
    level, slope = two_sls(x, y, dummies, np.ones(1000))
    model = ShapeIVRegressor(Sigma(2, L=0)).fit(x, y, instruments=table)
    assert model.predict(GRID) == pytest.approx(level + slope * GRID, abs=1e-6)
    level, slope = two_sls(x, y, z > 0, np.ones(1000))
    model = ShapeIVRegressor(C(1)).fit(x, y, instruments=z > 0)
    assert model.predict(GRID) == pytest.approx(level + slope * GRID, abs=1e-3)
    assert "a level and a slope only" in str(model.summary())


def test_an_instrument_that_acts_through_its_square_is_used():
    z, hidden = np.random.default_rng(0).normal(size=(2, 3000))
    x = z**2 + hidden
    model = ShapeIVRegressor(Sigma(2, L=0)).fit(x, x + hidden, instruments=z)
    assert np.diff(model.predict([0, 1])) == pytest.approx(1, abs=0.04)


def test_without_smoothing_the_fit_minimises_the_projected_criterion():
    x, y, z = draw(600, np.sin)
    x, cell = x.clip(-3, 3).round(), np.digitize(z, np.linspace(-1.5, 1.5, 11))
    levels, at = np.unique(x, return_inverse=True)
    Q, f = np.linalg.qr(np.eye(12)[cell])[0], cp.Variable(len(levels))
    cp.Problem(cp.Minimize(cp.sum_squares(Q.T @ (y - f[at]))), [cp.diff(f) >= 0]).solve("CLARABEL")
    model = ShapeIVRegressor(C(1), smoothing=0).fit(x, y, instruments=cell.astype(str))
    assert model.predict(levels) == pytest.approx(f.value, abs=2e-3)


@pytest.mark.parametrize(
    ("shape", "k"),
    [
        (C(1), 1),
        (F(1), 1),
        (Sigma(1, L=0.5), 1),
        (C(2) & C(1), 2),
        (F(2, L=[0.1, 1]), 2),
        (Sigma(2, L=0.2), 2),
        (F(3, L=0.3), 3),
        (C(4), 4),
        (Rising().relax(by=np.positive, L=[0, 0.1]), 1),
    ],
    ids=repr,
)
def test_every_class_holds(shape, k):
    x, y, z = draw(1000, lambda x: np.sin(1.5 * x))
    model = ShapeIVRegressor(shape, cv=2).fit(x, y, instruments=z)
    assert (np.diff(model.predict(GRID), k) / 0.1**k).min() >= -model.L_ - 1e-4
    assert np.ptp(model.predict(GRID)) > 0.1


def test_bounds_points_and_periods_hold():
    x, y, z = draw(3000, np.sin)
    model = ShapeIVRegressor(Bounded(-0.5, 0.5) & Through(1, 0.3)).fit(x, y, instruments=z)
    assert model.predict([1]) == pytest.approx(0.3)
    assert np.abs(model.predict(GRID)).max() <= 0.5
    model = ShapeIVRegressor(Sigma(2, L=2) & Periodic(2 * np.pi)).fit(x, y, instruments=z)
    assert model.predict(GRID + 20 * np.pi) == pytest.approx(np.sin(GRID), abs=0.15)


@pytest.mark.parametrize("shape", [None, C(1)])
def test_the_error_falls_where_the_plain_fits_bias_stays(shape):
    errors = []
    for n in (300, 30_000):
        x, y, z = draw(n)
        fits = ShapeIVRegressor(shape).fit(x, y, instruments=z), ShapeRegressor(C(1)).fit(x, y)
        errors.append([np.mean((fit.predict(GRID) - np.tanh(GRID)) ** 2) for fit in fits])
    (few, plain_few), (many, plain_many) = errors
    assert many < few / 4
    assert plain_many > max(plain_few / 2, 30 * many)


def test_weak_instruments_are_reported():
    x, y, z = draw(500, strength=0.02)
    with pytest.warns(WeakInstrumentWarning, match="first-stage F"):
        model = ShapeIVRegressor(C(1)).fit(x, y, instruments=z)
    assert model.first_stage_F_ < 10
    assert "weak instruments" in str(model.summary())


def test_with_one_linear_instrument_F_is_the_squared_robust_t():
    x, y, z = draw(500, strength=0.3)
    model = ShapeIVRegressor(C(1), instrument_df=1).fit(x, y, instruments=z)
    z = z - z.mean()
    slope = z @ x / (z @ z)
    variance = np.sum((z * (x - x.mean() - slope * z)) ** 2) / (z @ z) ** 2 * 500 / 498
    assert model.first_stage_F_ == pytest.approx(slope**2 / variance)


@pytest.mark.parametrize("shape", [None, F(1)])
def test_row_order_units_and_the_scale_of_weights_do_not_matter(shape):
    (x, y, z), rng = draw(500), np.random.default_rng(1)
    x, y, Z = x.round(1), y.round(), np.column_stack([z, rng.normal(size=500) + z])
    w, rows, model = rng.integers(0, 3, 500), rng.permutation(500), ShapeIVRegressor(shape, cv=3)
    expected = model.fit(x, y, Z, w).predict(GRID)
    model.fit(1.7e9 + 1e5 * x[rows], 1e-9 * y[rows], Z[rows] * [-1e9, 1e-9] + [5, 0], 1e6 * w[rows])
    assert 1e9 * model.predict(1.7e9 + 1e5 * GRID) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("shape", "panels"), [([Rising(), C(2)], 3), (F(1, L=[0, 1]), 3), (C(1), 2)]
)
def test_it_clones_pickles_and_plots(shape, panels):
    x, y, z = draw(300)
    when = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(x, "D"), name="$when$")
    model = ShapeIVRegressor(shape, cv=2)
    copy = pickle.loads(pickle.dumps(clone(model).fit(when, y, instruments=z)))
    assert copy.predict(when) == pytest.approx(model.fit(x, y, z).predict(x), abs=1e-5)
    assert copy.components(when)["f"].tolist() == copy.predict(when).tolist()
    assert len(copy.plot().axes) == panels


@pytest.mark.parametrize(
    ("z", "message"),
    [
        (None, "Pass the instruments"),
        (np.arange(5), "5 rows but x has 50"),
        (np.ones(50), "constant"),
        (np.full(50, np.nan), "instruments.*missing"),
        (np.arange(50).astype(str), "Merge rare categories"),
        (pd.Series(np.arange(50), np.arange(50)[::-1]), "different orders"),
    ],
)
def test_bad_instruments_are_named(z, message):
    x, y, _ = draw(50)
    with pytest.raises(DataError, match=message):
        ShapeIVRegressor(C(1)).fit(pd.Series(x), y, instruments=z)


@pytest.mark.parametrize("options", [{"instrument_df": 0}, {"smoothing": -1}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ShapeIVRegressor(**options).fit(*draw(50))


@pytest.mark.parametrize("shape", [None, F(2), Sigma(2), C(3)], ids=str)
@pytest.mark.parametrize("far", [None, 1e3], ids=["skewed", "outlier"])
def test_a_skewed_or_outlying_x_is_solved(shape, far):
    u, y, z = draw(1000, lambda u: np.log1p(np.exp(1.5 * u)))
    x = np.exp(1.5 * u) if far is None else np.append(u[1:], far)
    y, z = (v if far is None else np.roll(v, -1) for v in (y, z))
    middle = np.quantile(x, [0.2, 0.5, 0.8])
    model = ShapeIVRegressor(shape).fit(x, y, instruments=z)
    assert (np.diff(model.predict(middle)) > 0).all()


def market(n, seed=0):
    """A price that moves with an exogenous income, a cost, and the error."""
    cost, income, hidden, noise = np.random.default_rng(seed).normal(size=(4, n))
    price = cost + 0.6 * income + 0.6 * hidden
    X = pd.DataFrame({"price": price, "income": income})
    return X, pd.DataFrame({"cost": cost, "income": income}), 0.5 * hidden + 0.2 * noise


def test_lines_with_exogenous_columns_are_two_stage_least_squares():
    X, Z, error = market(600)
    region = np.resize(list("abc"), 600)
    X, Z, y = X.assign(region=region), Z.assign(region=region), X @ [-1, 2] + error
    shape = Linear().on("price") + Linear().on("income") + Categorical().on("region")
    model = ShapeIVRegressor(shape).fit(X, y, instruments=Z)
    U, V = (pd.get_dummies(table).to_numpy(float) for table in (X, Z))
    beta = np.linalg.lstsq(V @ np.linalg.lstsq(V, U)[0], y)[0]
    assert model.predict(X) == pytest.approx(U @ beta, abs=1e-6)
    z, x = (v - V[:, 1:] @ np.linalg.lstsq(V[:, 1:], v)[0] for v in (V[:, 0], U[:, 0]))
    variance = np.sum((z * (x - z * (z @ x) / (z @ z))) ** 2) * 600 / 595
    assert model.first_stage_F_ == pytest.approx((z @ x) ** 2 / variance)
    assert model.summary().facts["exogenous"] == "income, region"
    assert len(model.plot().axes) == 3


def test_a_class_beside_an_exogenous_line_agrees_with_a_direct_cvxpy_model():
    X, Z, error = market(800)
    X["price"] = X["price"].clip(-3, 3).round()
    y = (np.sin(X["price"]) + X["income"] + error).to_numpy()
    cell = np.digitize(Z["cost"], np.linspace(-1.5, 1.5, 11))
    levels, at = np.unique(X["price"], return_inverse=True)
    Q = np.linalg.qr(np.column_stack([np.eye(12)[cell], X["income"]]))[0]
    f = cp.Variable(len(levels))
    fit = f[at] + cp.Variable() * X["income"].to_numpy()
    cp.Problem(cp.Minimize(cp.sum_squares(Q.T @ (y - fit))), [cp.diff(f) >= 0]).solve("CLARABEL")
    model = ShapeIVRegressor(C(1).on("price") + Linear().on("income"), smoothing=0)
    model.fit(X, y, instruments=Z.assign(cost=cell.astype(str)))
    assert model.predict(X) == pytest.approx(fit.value, abs=3e-3)


def test_a_fixed_penalty_agrees_with_a_direct_cvxpy_model():
    x, y, z = draw(800, np.sin)
    cell, (t, h) = (
        np.digitize(z, [-1, -0.5, 0, 0.5, 1]),
        np.linspace(*np.sort(x)[[0, -1]], 200, retstep=True),
    )
    Q, f = np.linalg.qr(np.eye(6)[cell])[0], cp.Variable(len(t))
    B = np.maximum(1 - np.abs(x[:, None] - t) / h, 0)
    penalty = 0.01 * cp.sum_squares(cp.diff(f, 2) / h**2) / (len(t) - 1)
    cp.Problem(cp.Minimize(cp.sum_squares(Q.T @ y - Q.T @ B @ f) / 800 + penalty)).solve("CLARABEL")
    model = ShapeIVRegressor(Smooth(2, strength=0.01)).fit(x, y, instruments=cell.astype(str))
    assert model.predict(t) == pytest.approx(f.value, abs=5e-3)


@pytest.mark.parametrize(
    "shape",
    [None, (Auto() & C(1)).on("price") + Smooth().on("income"), F(2).on("price") + Auto()],
    ids=repr,
)
def test_curves_of_both_kinds_of_column_are_recovered(shape):
    X, Z, error = market(4000)
    truth = np.tanh(X["price"]) + np.sin(2 * X["income"])
    model = ShapeIVRegressor(shape).fit(X, truth + error, instruments=Z)
    assert np.mean((model.predict(X) - truth) ** 2) < 0.006  # a plain fit has 0.065


def test_each_endogenous_column_needs_an_instrument_of_its_own():
    X, Z, error = market(1000)
    with pytest.raises(DataError, match=r"need 2 instruments.*both X and the instruments"):
        ShapeIVRegressor().fit(X, error, instruments=Z["cost"])
    lines, rng = Linear().on("price") + Linear().on("income"), np.random.default_rng(1)
    both = pd.DataFrame({"strong": X.sum(axis=1), "idle": rng.normal(size=1000)})
    with pytest.warns(WeakInstrumentWarning):  # each column alone has an F in the hundreds
        ShapeIVRegressor(lines).fit(X, error, instruments=both)


def test_groups_cluster_the_first_stage():
    rng, site = np.random.default_rng(0), np.arange(30).repeat(50)
    z, x = rng.normal(size=30)[site], rng.normal(size=30)[site] + rng.normal(size=1500)
    y = x + rng.normal(size=1500)
    with pytest.warns(WeakInstrumentWarning):
        model = ShapeIVRegressor(F(1)).fit(x, y, instruments=z, groups=site)
    assert ShapeIVRegressor().fit(x, y, z).first_stage_F_ > 4 * model.first_stage_F_
    for split in model.model_.inner.rows.splits:
        held = site[model.model_.rows]
        assert not set(held[split.train]) & set(held[split.test])
    with pytest.warns(WeakInstrumentWarning):
        model = ShapeIVRegressor(instrument_df=1).fit(x, y, instruments=z, groups=site)
    z, x = z - z.mean(), x - x.mean()
    totals = np.bincount(site, z * (x - z * (z @ x) / (z @ z)))
    variance = totals @ totals * 30 / 29 * 1499 / 1498
    assert model.first_stage_F_ == pytest.approx((z @ x) ** 2 / variance)


def test_doubled_rows_add_no_strength():
    x, y, z = draw(300)
    once, twice = (ShapeIVRegressor(F(2)).fit(*np.tile([x, y, z], k)) for k in (1, 2))
    assert twice.first_stage_F_ == pytest.approx(once.first_stage_F_)
    assert twice.predict(GRID) == pytest.approx(once.predict(GRID), abs=1e-6)
