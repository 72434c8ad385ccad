import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import KFold, cross_val_score

from decomp import C, DataError, F, ShapeRegressor


def claims(n=60):
    rng = np.random.default_rng(0)
    x, exposure = np.linspace(0, 1, n), rng.uniform(0.5, 20, n)
    return x, rng.poisson(exposure * np.exp(np.sin(5 * x))), exposure


def poisson(shape, **options):
    return ShapeRegressor(shape, loss="poisson", **options)


def test_exposure_is_an_offset_of_the_log_rate():
    x, y, exposure = claims()
    w, f = 1 + x, cp.Variable(len(x))
    cost = w @ (cp.exp(f + np.log(exposure)) - cp.multiply(y, f))
    cp.Problem(cp.Minimize(cost), [cp.diff(f + 2 * x) >= 0]).solve("CLARABEL")
    model = poisson(F(1, L=2.0)).fit(x, y, w, exposure=exposure)
    np.testing.assert_allclose(model.predict(x), np.exp(f.value), rtol=1e-3)
    assert w @ model.predict(x, exposure=exposure) == pytest.approx(w @ y)


@pytest.mark.parametrize("shape", [F(1), F(2), None], ids=repr)
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_exposure_does_not_matter(shape, unit):
    x, y, exposure = claims()
    y[:5] = 0
    counts = [
        poisson(shape).fit(x, y, exposure=e).predict(x, e) for e in (exposure, unit * exposure)
    ]
    np.testing.assert_allclose(*counts, rtol=1e-4)


@pytest.mark.parametrize("shape", [F(1), C(2), F(2), None], ids=repr)
def test_small_counts_are_fitted_beside_huge_ones(shape):
    x = np.linspace(0, 1, 200)
    model = poisson(shape).fit(x, np.round(np.exp(25 * x)))
    np.testing.assert_allclose(model.predict([0.15, 0.9]), np.exp([3.75, 22.5]), rtol=0.02)


def test_exposure_may_be_a_constant_or_durations():
    model = poisson(C(1)).fit([1, 2], [2, 12], exposure=pd.to_timedelta([24, 48], "h"))
    np.testing.assert_allclose(model.predict([1, 2], exposure=10), [20, 60])


def test_the_path_is_the_held_out_deviance():
    x, y, _ = claims()
    y, train, test = y + 1, np.arange(0, 60, 2), np.arange(1, 60, 2)
    model = poisson(F(1, L=[1, 3]), cv=[(train, test)]).fit(x, y)
    fit = poisson(F(1, L=3)).fit(x[train], y[train]).predict(x[test])
    assert model.path_["loss"][1] == pytest.approx(mean_poisson_deviance(y[test], fit), rel=1e-4)


@pytest.mark.parametrize("shape", [C(1), C(2), F(2), None], ids=repr)
def test_zero_counts_give_small_positive_rates(shape):
    x = np.arange(40)
    for y in (np.zeros(40), np.maximum(x - 20, 0)):
        rates = poisson(shape).fit(x, y).predict(x)
        assert np.isfinite(rates).all()
        assert (rates[:5] < 0.2).all()
        assert (rates > 0).all()


@pytest.mark.parametrize(
    ("y", "exposure", "message"),
    [
        ([1, -2, 3], None, "negative in 1 rows"),
        ([1, -2, 3], [1, 2, 3], "negative in 1 rows"),
        ([1, 2, 3], [1, -1, 1], "exposure is negative"),
        ([1, 2, 3], [1, 0, 1], "a count but no exposure"),
        ([0, 0, 0], [0, 0, 0], "zero in every row"),
        ([1, 2, 3], [1, np.nan, 1], "'exposure' is missing"),
        ([1, 2, 3], [1, 1], "exposure has 2 rows"),
        ([1, 2, 3], ["a", "b", "c"], "numbers or durations"),
        (["a", "b", "c"], None, "must hold numbers"),
    ],
)
def test_bad_counts_and_exposures_are_refused(y, exposure, message):
    with pytest.raises(DataError, match=message):
        poisson(C(1)).fit([1, 2, 3], y, exposure=exposure)


def test_exposure_needs_the_poisson_loss():
    with pytest.raises(ValueError, match="exposure is for"):
        ShapeRegressor(C(1)).fit([1, 2], [1, 2], exposure=[1, 1])


def test_counts_are_not_scored_against_rates():
    x, y, exposure = claims()
    model = poisson(F(2)).fit(x, y, exposure=exposure)
    with pytest.raises(DataError, match="fitted with an exposure"):
        model.score(x, y)
    with config_context(enable_metadata_routing=True):
        model.set_fit_request(exposure=True).set_score_request(exposure=True)
        folds, params = KFold(3, shuffle=True, random_state=0), {"exposure": exposure}
        assert cross_val_score(model, x, y, cv=folds, params=params).min() > 0.5
