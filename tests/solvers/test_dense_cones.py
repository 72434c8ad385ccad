import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from decomp import Convex, Monotone, ShapeRegressor, Smooth
from decomp.solvers import verified
from decomp.solvers.dense_cones import solve_dense_cones, suits
from tests.joint_support import cloud


def random_problem(seed, inequalities, room=1.0):
    rng, x = np.random.default_rng(seed), cp.Variable(12)
    A, B = rng.normal(size=(3, 40, 12)), rng.normal(size=(inequalities, 12))
    constraints = [cp.SOC(A[0] @ x + room, cp.vstack([A[1] @ x, A[2] @ x]), axis=0)]
    constraints += [B @ x <= 0.1] if inequalities else []
    return cp.Problem(cp.Minimize(cp.quad_form(x, np.eye(12)) - A[0, 0] @ x), constraints), x


@pytest.mark.parametrize("inequalities", [0, 15])
@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_clarabel(seed, inequalities):
    problem, x = random_problem(seed, inequalities)
    conic, (at,) = verified.compiled(problem, [x])
    assert suits(conic)
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10)
    assert_allclose(solve_dense_cones(conic)[0][at], x.value, atol=1e-4)


def test_it_gives_no_answer_if_there_is_none():
    problem, x = random_problem(0, 0, room=-1.0)
    assert solve_dense_cones(verified.compiled(problem, [x])[0]) is None


@pytest.mark.parametrize("shape", [Convex(), -Convex() & Monotone()], ids=repr)
def test_a_smooth_surface_is_the_one_that_clarabel_finds(shape, monkeypatch):
    X, y, w = cloud(28)
    found = []

    def watched(conic):
        found.append(solve_dense_cones(conic))
        return found[-1]

    monkeypatch.setattr(verified, "solve_dense_cones", watched)
    ours = ShapeRegressor(Smooth() & shape).fit(X, y, w).predict(X)
    assert found
    assert all(found)
    monkeypatch.setattr(verified, "suits", lambda conic: False)
    assert_allclose(ours, ShapeRegressor(Smooth() & shape).fit(X, y, w).predict(X), atol=1e-4)
