import cvxpy as cp
import numpy as np
import pytest

from decomp import Bounded, C, F, Shape, ShapeRegressor, SolverError
from decomp.solvers import verified
from tests.support import fitted, wave


def lying(honest):
    def attempts(*arguments):
        for _, x, s, z in honest(*arguments):
            yield "Solved", x + np.linspace(1, -1, len(x)), s + 1, 0 * z

    return attempts


def test_a_wrong_answer_marked_optimal_is_refused(monkeypatch):
    monkeypatch.setattr(verified, "_attempts", lying(verified._attempts))
    with pytest.raises(SolverError, match="verification"):
        fitted(C(1), *wave(30), solver="clarabel")


def test_a_failed_attempt_is_retried(monkeypatch):
    x, y, w = wave(30)
    attempts = ({"max_iter": 0}, *verified._CLARABEL_ATTEMPTS)
    monkeypatch.setattr(verified, "_CLARABEL_ATTEMPTS", attempts)
    expected = fitted(C(2), x, y, w)
    np.testing.assert_allclose(fitted(C(2), x, y, w, solver="clarabel"), expected, atol=1e-6)


@pytest.mark.parametrize("k", [1, 2])
def test_osqp_is_as_accurate_as_the_kernel(k):
    x, y, w = wave(600)
    expected = fitted(-C(k), x, y, w)
    np.testing.assert_allclose(fitted(-C(k), x, y, w, solver="osqp"), expected, atol=1e-4)


def test_constraints_are_built_once_for_all_folds():
    calls = []

    class Counted(Shape):
        def constraints(self, f):
            calls.append(1)
            return [f.derivative(1) >= 0, f.integral() <= 9]

    model = ShapeRegressor(Counted().relax(by=lambda x: x), cv=3).fit(*wave(60))
    assert len(model.path_) > 10
    assert len(calls) == 1 + 1 + 1  # the trace, the folds and the refit


@pytest.mark.parametrize(
    ("bounds", "expected"), [((1, 2), [1, 1, 1]), ((-1e12, 1e12), [1.5e-9, 1.5e-9, 3e-9])]
)
def test_bounds_far_from_the_scale_of_y(bounds, expected):
    found = fitted(C(1) & Bounded(*bounds), [1, 2, 3], [2e-9, 1e-9, 3e-9])
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_curved_constraints_in_any_units(scale):
    class Ball(Shape):
        def constraints(self, f):
            return [cp.norm(f.values) <= scale]

    y = scale * np.array([3.0, 4.0])
    np.testing.assert_allclose(fitted(Ball(), [0, 1], y), y / 5, rtol=1e-4)
    with pytest.raises(SolverError, match="only linear"):
        fitted(Ball(), [0, 1], y, solver="osqp")


def test_a_large_declared_class_is_close_to_exact():
    x, y, w = wave(30_000)
    exact = fitted(F(1, L=6.0), x, y, w)
    capped = fitted(F(1, L=6.0) & Bounded(-9, 9), x, y, w)
    assert np.sqrt(np.mean((capped - exact) ** 2)) < 1e-2 * y.std()
