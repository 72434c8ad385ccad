import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from decomp import (
    Bounded,
    C,
    DataError,
    F,
    Periodic,
    Shape,
    ShapeIVRegressor,
    ShapeRegressor,
    Sigma,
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
