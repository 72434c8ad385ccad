import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.isotonic import IsotonicRegression

from decomp import Bounded, Monotone, ShapeRegressor
from tests.joint_support import cloud, clouds, monotone_reference, pairs_around
from tests.support import fitted


@given(clouds(60), st.integers(0, 99), st.sampled_from([0, 1, 5]))
def test_the_fit_is_exact_and_its_predictions_stay_in_the_class(data, seed, size):
    X, y, w = data
    rng = np.random.default_rng(seed)
    signs, L = rng.choice([-1, 1], X.shape[1]), size * rng.random(X.shape[1])
    model = ShapeRegressor(Monotone(signs).relax(L=L)).fit(X, y, w)
    shift = X * signs @ L
    assert_allclose(
        model.predict(X), monotone_reference(X * signs, y + shift, w) - shift, atol=1e-4
    )
    a, b = pairs_around(X * signs, margin=0.2)
    for low in (a, np.resize(X * signs, a.shape)):
        high = np.maximum(low, b)
        rise = model.predict(high * signs) - model.predict(low * signs)
        assert (rise + (high - low) @ L >= -1e-9).all()


@pytest.mark.parametrize("solver", ["clarabel", "osqp"])
@pytest.mark.parametrize(
    "shape",
    [
        -Monotone([1, -1, 1]),
        (-Monotone()).relax(L=[2, 0, 1]),
        Monotone().relax(by=lambda x: x[:, 0] ** 2, L=3),
        Bounded(0.2, 1) & Monotone(),
    ],
    ids=repr,
)
def test_the_kernel_matches_the_class_s_own_constraints(shape, solver):
    X, y, w = cloud(80, 3)
    at = np.vstack([X, pairs_around(X, 50)[0]])
    assert_allclose(
        fitted(shape, X, y, w, at), fitted(shape, X, y, w, at, solver=solver), atol=1e-6
    )


def test_one_column_is_isotonic_regression():
    X, y, w = cloud(500, 1)
    expected = IsotonicRegression().fit(X, y, w).predict(X)
    assert_allclose(fitted(Monotone(), X, y, w), expected, atol=1e-12)


def test_directions_go_by_name_position_or_word():
    X, y, _ = cloud(50)
    table, expected = pd.DataFrame(X, columns=["a", "b"]), fitted(Monotone(), X * [1, -1], y)
    for directions in ({"b": -1}, {1: "decreasing"}, ["increasing", -1]):
        assert_allclose(fitted(Monotone(directions), table, y), expected)


def test_values_that_differ_by_rounding_tie():
    X = [[0.1 + 0.2, 0], [0.3, 1], [0, 0], [1, 1]]
    assert_allclose(fitted(Monotone(), X, [3, 1, 0, 5]), [2, 2, 0, 5])


@pytest.mark.parametrize("lattice", [False, True])
def test_each_column_gets_the_l_that_it_needs(lattice):
    rng = np.random.default_rng(0)
    X = np.indices((30, 30)).reshape(2, -1).T / 29 if lattice else rng.random((900, 2))
    y = 2 * X[:, 1] ** 2 - 3 * X[:, 0] + 0.1 * rng.standard_normal(900)
    model = ShapeRegressor(Monotone().relax()).fit(X * [100, 1], y)
    assert model.L_[0] == pytest.approx(0.03, rel=0.1)
    assert model.L_[1] < 0.3
    assert list(model.path_) == ["L_x0", "L_x1", "loss"]
    assert model.path_["loss"].min() == pytest.approx(0.01, rel=0.3)


def test_given_candidates_are_used_as_given():
    X, y, _ = cloud(100)
    model = ShapeRegressor(Monotone().relax(L=[[0, 3, 50], 0.5])).fit(X, y)
    assert model.path_.iloc[:, :2].to_numpy().tolist() == [[0, 0.5], [3, 0.5], [50, 0.5]]
    assert model.L_.tolist() == [3, 0.5]


def test_points_with_no_comparable_row_are_predicted_well():
    X, at = np.random.default_rng(0).random((2, 500, 8))
    error = fitted(Monotone(), X, X.sum(axis=1), at=at) - at.sum(axis=1)
    assert error.std() < 0.4 * at.sum(axis=1).std()
