import numpy as np
import pytest
from hypothesis import given
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from decomp import Bounded, F, SearchWarning, ShapeRegressor, Sigma
from decomp.selection.search import Grid, search
from decomp.selection.selectors import Mean, MedianOfMeans
from tests.support import fitted, wave, waves


def held_out(make, L, x, y, w, splits):
    errors = [(y[b] - fitted(make(L), x[a], y[a], w[a], at=x[b])) ** 2 @ w[b] for a, b in splits]
    return sum(errors) / sum(w[b].sum() for _, b in splits)


@pytest.mark.parametrize("make", [lambda L: F(1, L), lambda L: -F(1, L), lambda L: F(2, L)])
@pytest.mark.parametrize("cv", [KFold(3, shuffle=True, random_state=0), TimeSeriesSplit(2)])
@given(data=waves(least=30))
def test_the_path_is_the_held_out_loss_of_fits_at_each_L(make, cv, data):
    x, y, w = data
    candidates = [-1.0, 0.0, 0.7, 5.0, 40.0]
    model = ShapeRegressor(make(candidates), cv=cv).fit(x, y, w)
    expected = [held_out(make, L, x, y, w, list(cv.split(x))) for L in candidates]
    assert list(model.path_["L"]) == candidates
    np.testing.assert_allclose(model.path_["loss"], expected, rtol=1e-6)
    assert expected[candidates.index(model.L_)] == pytest.approx(min(expected))


def test_default_folds_are_dealt_along_x():
    x, y, w = wave(53)
    fold = np.argsort(np.argsort(x)) % 5
    splits = [(fold != j, fold == j) for j in range(5)]
    path = ShapeRegressor(F(1)).fit(x, y, w).path_
    assert len(path) >= 100
    for L, loss in path.to_numpy()[::20]:
        assert loss == pytest.approx(held_out(lambda L: F(1, L), L, x, y, w, splits))


def test_the_half_split_without_a_refit_uses_half_of_the_rows():
    x = np.arange(40.0)
    y = np.random.default_rng(0).random(40) + x
    found = fitted(F(1, L=[0, 1]), x, y, cv="half", refit=False)
    assert np.isclose(found, y, rtol=1e-12).sum() == 20
    assert not np.allclose(found, fitted(F(1), x, y, cv="half", refit=False, random_state=1))


def test_groups_reach_the_splitter():
    x, y, w = wave(60)
    groups = np.arange(60) % 4
    model = ShapeRegressor(F(1, L=[1, 5]), cv=GroupKFold(4)).fit(x, y, w, groups=groups)
    splits = [(groups != j, groups == j) for j in range(4)]
    assert model.path_["loss"][0] == pytest.approx(held_out(lambda L: F(1, L), 1, x, y, w, splits))
    alone = ShapeRegressor(F(1, L=[1, 5])).fit(x, y, w, groups=groups)
    np.testing.assert_allclose(alone.path_["loss"], model.path_["loss"])


@pytest.mark.parametrize("shape", [F(1), F(2), F(3), Sigma(1)], ids=repr)
def test_the_candidates_grow_to_reach_a_fast_wave(shape):
    rng = np.random.default_rng(0)
    x = rng.random(6000)
    model = ShapeRegressor(shape).fit(x, np.sin(300 * x) + 0.1 * rng.standard_normal(6000))
    assert model.path_["L"].min() == 0 < model.L_ < model.path_["L"].max()
    assert np.mean((model.predict(x) - np.sin(300 * x)) ** 2) < 0.005


@pytest.mark.parametrize(("slope", "signed"), [(-3, False), (2, True)])
def test_L_is_refined_to_the_slope_between_steps(slope, signed):
    rng = np.random.default_rng(0)
    x = rng.random(20_000)
    y = np.ceil(3 * x) + slope * x + 0.05 * rng.standard_normal(len(x))
    model = ShapeRegressor(F(1, signed=signed)).fit(x, y)
    assert pytest.approx(-slope, abs=0.03) == model.L_


def test_a_loss_that_never_turns_is_reported():
    def falling(Ls, blocks):
        return -np.log1p(Ls), np.ones(1)

    with pytest.warns(SearchWarning):
        search(falling, [Grid()], Mean(), 100)


def test_the_tournament_is_not_each_candidates_own_median():
    losses = np.array([[1.0, 5.0, 9.0], [2.0, 6.0, 0.0]])
    assert np.median(losses, axis=1).argmin() == 1
    np.testing.assert_array_equal(MedianOfMeans().criterion(losses), [0, 1])
    assert MedianOfMeans().blocks(100) == 20


def test_median_of_means_matches_its_definition():
    x, y, _ = wave(400)
    x, y, candidates = np.sort(x), y[np.argsort(x)], np.linspace(0, 12, 7)
    train, test = np.arange(1, 400, 2), np.arange(0, 400, 2)
    errors = [y[test] - fitted(F(1, L), x[train], y[train], at=x[test]) for L in candidates]
    means = np.square(errors).reshape(7, -1, 8).mean(axis=1)
    worst = np.median(means[:, None] - means[None], axis=2).max(axis=1)
    model = ShapeRegressor(F(1, candidates), cv=[(train, test)], selector="median_of_means")
    assert candidates[worst.argmin()] == model.fit(x, y).L_


@pytest.mark.parametrize("shape", [F(1), F(3), F(1) & Bounded(-1, 1), None], ids=repr)
def test_the_worker_count_changes_nothing(shape):
    x, y, w = wave(150)
    np.testing.assert_array_equal(fitted(shape, x, y, w), fitted(shape, x, y, w, n_jobs=2))


@pytest.mark.parametrize("shape", [Sigma(1), Sigma(2)], ids=repr)
def test_binning_the_search_does_not_let_L_run_high(shape):
    rng, grid = np.random.default_rng(0), np.linspace(0, 1, 2000)

    def truth(x):
        return np.exp(-400 * (x - 0.5) ** 2)

    steepest = np.abs(np.diff(truth(grid), shape.k)).max() / grid[1] ** shape.k
    for x in rng.random((10, 2000)):
        assert 2 * steepest > ShapeRegressor(shape).fit(x, rng.normal(truth(x), 0.15)).L_
