"""Stage one as a cvxpy problem, for any model."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from decomp import (
    Auto,
    C,
    Categorical,
    F,
    Linear,
    Monotone,
    Shape,
    ShapeError,
    Smooth,
    Unimodal,
    stage_one,
)
from tests.support import fitted, wave


class Budget(Shape):
    def constraints(self, f):
        return [f.variation(0) <= f.tuned("budget")]


@pytest.mark.parametrize("scale", [1, 1e5])
def test_the_value_and_the_duals_are_its_own_and_in_the_user_s_units(scale):
    x, y, _ = wave(50)
    y, f = y[np.argsort(x)], cp.Variable(50)
    plain = cp.Problem(cp.Minimize(cp.mean(cp.square(f - y))), [cp.tv(f) <= 2])
    plain.solve(cp.CLARABEL)
    first = stage_one(Budget(), np.sort(x), scale * y)
    first.L.value = 0.5 * scale
    first.solve() if scale > 1 else first.problem.solve(cp.CLARABEL)
    first.L.value = 2.0 * scale
    assert_allclose(first.solve() / scale, f.value, atol=1e-4)
    assert first.problem.value / scale**2 == pytest.approx(plain.value, rel=1e-6)
    dual = first.problem.constraints[0].dual_value / scale
    assert dual == pytest.approx(plain.constraints[0].dual_value, rel=1e-4)


@pytest.mark.parametrize(
    ("shape", "loss"),
    [
        (C(1).on("a") + Linear().on("b") + Categorical().on("g"), "squared"),
        (F(2, L=9.0).on("a") + C(1).on("b", by="c"), "squared"),
        (Monotone().on("a", "b") + Linear().on("c"), "squared"),
        (Smooth(strength=1e-4).on("a") + C(1).on("b"), "squared"),
        (C(1).on("a") + Linear().on("b") + Categorical().on("g"), "huber"),
    ],
    ids=str,
)
def test_it_is_the_problem_that_the_estimator_solves(shape, loss):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((80, 3)), columns=list("abc")).assign(g=list("uv") * 40)
    y = rng.normal(X["a"] ** 2 + X["b"] + (X["g"] == "u"), 0.1)
    first = stage_one(shape, X, y, loss=loss)
    first.solve()
    assert_allclose(first.fitted.value, fitted(shape, X, y, loss=loss), atol=1e-3)


@pytest.mark.parametrize("shape", [Auto(), Unimodal(), [C(1), C(2)]], ids=str)
def test_what_is_not_one_convex_problem_is_refused(shape):
    with pytest.raises(ShapeError, match="several"):
        stage_one(shape, *wave(20))
