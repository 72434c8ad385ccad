"""Classes written as a user would, through public names only."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import lsq_linear
from sklearn.isotonic import IsotonicRegression

from decomp import C, F, Shape, ShapeError, ShapeRegressor, check_shape, stage_one
from tests.support import cone_fit, fitted, wave


class StarShaped(Shape):
    def constraints(self, f):
        return [cp.diff(f.values / f.x) >= 0]


class SlopeBetween(Shape):
    def __init__(self, low, high):
        self.low, self.high = low, high

    def constraints(self, f):
        return [cp.abs(f.derivative(1) - (self.low + self.high) / 2) <= (self.high - self.low) / 2]


class ConvexByHand(Shape):
    def constraints(self, f):
        return [cp.diff(cp.diff(f.values) / np.diff(f.x)) >= 0]


UNITS = pytest.mark.parametrize(("a", "b"), [(1, 1), (1e-9, 1e9), (1e9, 1e-9)])


@UNITS
def test_star_shaped_is_isotonic_regression_of_the_ratio(a, b):
    x, y, w = wave(200)
    x, y = x + 0.1, -y
    expected = x * IsotonicRegression().fit_transform(x, y / x, sample_weight=w * x**2)
    np.testing.assert_allclose(fitted(StarShaped(), a * x, b * y, w) / b, expected, atol=1e-5)


@UNITS
def test_bounded_slopes_match_bounded_least_squares(a, b):
    x, y, _ = wave(60)
    x, y = np.sort(x), y[np.argsort(x)]
    A = np.tril(np.ones((60, 60))) * np.append(1, np.diff(x))
    bounds = np.append(-np.inf, np.full(59, -3)), np.append(np.inf, np.full(59, 1))
    expected = A @ lsq_linear(A, y, bounds, method="bvls", tol=1e-14).x
    found = fitted(SlopeBetween(-3 * b / a, b / a), a * x, b * y) / b
    np.testing.assert_allclose(found, expected, atol=1e-5)


@UNITS
def test_convexity_by_hand_matches_hinge_regression(a, b):
    x, y, w = wave(300)
    expected = cone_fit(np.vander(x, 2), np.maximum(x[:, None] - x, 0), y, w)
    np.testing.assert_allclose(fitted(ConvexByHand(), a * x, b * y, w) / b, expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_convexity_by_hand_survives_close_points(seed):
    x, y, w = wave(4000, seed)
    np.testing.assert_allclose(fitted(ConvexByHand(), x, y, w), fitted(C(2), x, y, w), atol=1e-3)


def test_a_declared_class_gets_its_L_chosen_in_any_units():
    x, y, _ = wave(150)
    x, shape = x + 0.5, StarShaped().relax(by=lambda x: x**2)
    model, scaled = ShapeRegressor(shape).fit(x, y), ShapeRegressor(shape).fit(1e6 * x, 1e-3 * y)
    assert np.mean((model.predict(x) - y) ** 2) < 0.06
    assert pytest.approx(model.L_ * 1e-3 / 1e12, rel=1e-6) == scaled.L_
    assert len(model.plot().axes) == 3


@pytest.mark.parametrize("k", [1, 2, 3])
def test_relaxing_by_a_power_written_out_gives_F(k):
    x, y, w = wave(80)
    written = C(k).relax(by=lambda x: x**k / [1, 2, 6][k - 1], L=4.0**k)
    expected = fitted(F(k, L=4.0**k), x, y, w)
    np.testing.assert_allclose(fitted(written, x, y, w), expected, atol=1e-4)


def declared(constraints):
    return type("Mine", (Shape,), {"constraints": lambda self, f: constraints(f)})()


def not_dpp(f):
    p = cp.Parameter(value=2.0)
    return [p * p * f.derivative(1) >= 0]


@pytest.mark.parametrize(
    ("constraints", "words"),
    [
        (lambda f: [f.values >= 0, cp.square(f.values) >= 1], "Constraint 2 .* not convex"),
        (not_dpp, "not DPP"),
        (lambda f: [f.values >= 1, f.values <= 0], "empty"),
        (lambda f: [], "interpolates noise"),
        (lambda f: [f.values <= 1e3, f(40) == 0], "interpolates noise"),
        (lambda f: None, "list of cvxpy constraints"),
        (lambda f: [f.x[0] > 0], "list of cvxpy constraints"),
    ],
)
def test_check_shape_names_the_fault(constraints, words):
    with pytest.raises(ShapeError, match=words):
        check_shape(declared(constraints))


@pytest.mark.parametrize(
    "shape", [StarShaped(), StarShaped().relax(by=np.square), F(1), C(4)], ids=repr
)
def test_check_shape_passes_sound_classes(shape):
    assert check_shape(shape).facts["degrees of freedom per row"] < 0.15


def test_dividing_by_an_x_of_zero_is_explained():
    with pytest.raises(ShapeError, match="x of 0"):
        fitted(StarShaped(), [0, 1, 2], [1, 2, 3])


def test_the_stage_one_problem_can_be_solved_by_hand():
    x, y, w = wave(50)
    first = stage_one(F(2), 10 * x, y, w)
    first.L.value = 0.3
    expected = fitted(F(2, L=0.3), 10 * x, y, w, at=first.f.x)
    first.problem.solve(cp.CLARABEL)
    np.testing.assert_allclose(first.f.values.value, expected, atol=1e-3)
    np.testing.assert_allclose(first.solve(), expected, atol=1e-6)
