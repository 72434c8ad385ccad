import cvxpy as cp
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.interpolate import make_smoothing_spline
from sklearn.model_selection import TimeSeriesSplit
from statsmodels.datasets import nile

from decomp import Bounded, C, F, Periodic, Shape, ShapeError, ShapeRegressor, Smooth
from decomp.bases.curve import Curve
from decomp.data.samples import Sample
from decomp.kernels.simplex import simplex_weights
from decomp.smoothing.jumps import find_steps
from tests.support import derivative, fitted, wave, waves

GRID = np.linspace(0.001, 0.999, 4000)


def noisy(truth, n, sd=0.1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return x, truth(x) + sd * rng.standard_normal(n)


def risk(shape, truth, n, **options):
    return np.mean((fitted(shape, *noisy(truth, n), at=GRID, **options) - truth(GRID)) ** 2)


@given(st.integers(1, 30), st.integers(1, 40), st.integers(0, 10**6))
def test_simplex_weights_match_cvxpy(members, points, seed):
    rng = np.random.default_rng(seed)
    R, price = rng.normal(size=(members, points)) + rng.normal(size=points), rng.random(members)
    w = cp.Variable(members, nonneg=True)
    least = cp.Problem(cp.Minimize(cp.sum_squares(w @ R) + price @ w), [cp.sum(w) == 1])
    found = simplex_weights(R @ R.T + (price[:, None] + price) / 2)
    assert found.min() >= 0
    assert found.sum() == pytest.approx(1)
    assert np.sum((found @ R) ** 2) + price @ found <= least.solve(cp.CLARABEL) + 1e-6


@given(st.integers(0, 10**6))
def test_curves_combine_as_their_values_do(seed):
    rng = np.random.default_rng(seed)
    a, b, w = (Curve(np.sort(rng.random(m)), rng.normal(size=(m + 1, m))) for m in (1, 4, 2))
    x = rng.uniform(-1, 2, 50)
    np.testing.assert_allclose(Curve.combine([a, b], [3, w])(x), 3 * a(x) + w(x) * b(x), atol=1e-10)


def test_steps_are_found_where_they_are_and_not_on_a_smooth_curve():
    def steps(truth):
        x, y = noisy(truth, 2000)
        return find_steps(Sample(np.sort(x), y[np.argsort(x)], np.ones(2000)))

    found = steps(lambda x: np.cos(6 * x) + 0.4 * (x > 0.21) - (x > 0.66))
    assert sorted(s.at for s in found) == pytest.approx([0.21, 0.66], abs=0.003)
    assert not steps(lambda x: np.cos(6 * x))


def test_the_penalised_spline_solves_its_objective():
    x, y = noisy(lambda x: np.sin(9 * x), 150)
    x, y = np.sort(x), y[np.argsort(x)]
    model = ShapeRegressor(Smooth(2)).fit(x, y)
    reference = make_smoothing_spline(x, y, lam=150 / np.ptp(x) * model.L_.iloc[0] ** -4)
    np.testing.assert_allclose(model.predict(x), reference(x), atol=0.03)


@pytest.mark.parametrize(
    "truth",
    [lambda x: np.cos(7 * x) - (x > 0.4), lambda x: np.sin(1 / (x + 0.03)), np.exp],
    ids=["jump on a curve", "uneven", "smooth"],
)
def test_the_default_beats_every_single_class(truth):
    single = min(risk(shape, truth, 3000) for k in (1, 2, 3) for shape in (F(k), -F(k)))
    assert risk(None, truth, 3000) < single


def test_the_default_does_not_fit_noise():
    fits = [fitted(None, *noisy(np.zeros_like, 200, 1.0, seed)) for seed in range(10)]
    assert 200 * np.mean(np.square(fits)) < 2.5  # degrees of freedom; the mean alone has 1


@given(waves())
@example(wave(12, 264722, "clustered"))
@example(wave(10, 12, "skewed"))
def test_the_default_stays_near_the_data_in_gaps_and_beyond(data):
    x, y, w = data
    found = fitted(None, x, y, w, at=np.linspace(x.min() - 5, x.max() + 5, 500))
    assert np.abs(found - y.mean()).max() < 1.5 * np.ptp(y)


def test_the_right_candidate_carries_the_weight():
    class Falling(Shape):
        def constraints(self, f):
            return [f.derivative(1) <= 0]

    x, y = noisy(lambda x: -np.ceil(3 * x), 200)
    model = ShapeRegressor([C(1), Falling(), C(2)]).fit(x, y)
    assert model.summary().parts.set_index("candidate").loc["Falling()", "weight"] > 0.95
    assert list(model.path_["candidate"]) == list(model.L_.index) == ["C(1)", "Falling()", "C(2)"]


def test_a_blend_keeps_what_all_candidates_share():
    x, y = noisy(lambda x: np.sqrt(x) + 0.2 * (x > 0.7), 300)
    shapes = [C(1) & Bounded(0, 1), C(1) & -C(2) & Bounded(0, 1)]
    model = ShapeRegressor(shapes).fit(x, y)
    assert derivative(model, 1, -1, 2).min() > -1e-7
    assert 0 <= model.predict([-9]) <= model.predict([9]) <= 1


def test_a_list_of_one_class_is_that_class():
    x, y, w = wave(80)
    np.testing.assert_allclose(fitted([-C(2)], x, y, w), fitted(-C(2), x, y, w), atol=1e-12)


def test_a_periodic_candidate_can_be_blended():
    x, y = noisy(lambda x: np.sin(40 * np.pi * x), 200)
    model = ShapeRegressor([F(2), F(1) & Periodic(0.05)], cv=3).fit(x, y)
    assert np.mean((model.predict(GRID) - np.sin(40 * np.pi * GRID)) ** 2) < 0.005


def test_components_add_up():
    model = ShapeRegressor().fit(*noisy(lambda x: 5 + np.sin(2 / (x + 0.03)) * np.sqrt(x), 3000))
    parts = model.components(np.linspace(-1, 2, 100))
    np.testing.assert_allclose(parts.drop(columns="f").sum(axis=1), parts["f"])
    assert model.summary().parts["weight"].sum() == pytest.approx(1)
    assert len(model.plot().axes) == 3


@pytest.mark.parametrize(
    "options",
    [{"cv": "half"}, {"cv": TimeSeriesSplit(3)}, {"refit": False}, {"selector": "median_of_means"}],
    ids=str,
)
def test_options_reach_a_list(options):
    assert risk([F(2), Smooth(2)], lambda x: np.sin(6 * x), 400, **options) < 2e-3


@pytest.mark.parametrize("shapes", [[], [F(1), "convex"]], ids=str)
def test_wrong_lists_are_refused(shapes):
    with pytest.raises(ShapeError):
        fitted(shapes, *wave(20))


def test_a_small_shift_that_only_all_the_rows_show_is_found():
    flow = nile.load_pandas().data
    before, after = ShapeRegressor().fit(flow["year"], flow["volume"]).predict([1896, 1901])
    assert before - after > 200


@pytest.mark.parametrize("loss", ["huber", "absolute"])
def test_a_robust_default_ignores_outliers_that_happen_to_be_neighbours(loss):
    for seed in range(12):
        x, y = noisy(lambda x: np.sin(6 * x), 300, 0.15, seed)
        y[:30] += np.random.default_rng(seed).uniform(2, 5, 30)
        assert np.abs(fitted(None, x, y, at=GRID, loss=loss) - np.sin(6 * GRID)).max() < 0.6


def test_a_blend_within_a_list_has_a_path():
    model = ShapeRegressor([F(1), Smooth()]).fit(*noisy(np.sin, 60))
    assert set(model.path_["candidate"]) == {"F(1)", "Smooth(2)"}


def test_least_squares_does_not_spike_at_heavy_tails():
    for rng in map(np.random.default_rng, range(4)):
        x = rng.random(2000)
        found = fitted(None, x, np.sin(6 * x) + 0.1 * rng.standard_t(2.1, 2000), at=GRID)
        assert np.abs(found - np.sin(6 * GRID)).max() < 0.15


def test_least_squares_keeps_the_mean_of_skewed_noise():
    rng = np.random.default_rng(0)
    x = rng.random(20_000)
    found = fitted(None, x, (1 + 3 * x) * rng.lognormal(-0.72, 1.2, len(x)), at=GRID)
    np.testing.assert_allclose(found, 1 + 3 * GRID, rtol=0.1)
