"""The assembler against cvxpy models that are written out by hand."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from decomp import Bounded, C, Convex, F, Monotone, Periodic, Shape, Sigma, Through
from decomp.bases.lattice import Lattice
from decomp.bases.spline import Spline
from decomp.data.columns import Column
from decomp.data.points import Frame
from decomp.data.samples import Scale
from decomp.shapes.trace import trace
from decomp.shapes.unknown import Units
from decomp.solvers.base import Stage
from decomp.solvers.program import Program
from tests.support import DESIGNS, fitted, wave

GRID = np.linspace(0, 1, 20)


def stage_of(shape, units=None, x=GRID):
    units = units or Units(Scale(3.0, 2.0), Scale(1.0, 5.0))
    found = trace(shape, x, units)
    return Stage(found, units, found.L_units(x, units))


class Lasso(Shape):
    def penalty(self, f):
        return f.tuned("strength") * f.variation(0)


@pytest.mark.parametrize("solver", ["auto", "clarabel", "osqp", "scs", "highs", "daqp"])
@pytest.mark.parametrize("as_map", [np.asarray, sparse.csr_array])
def test_two_parts_and_a_free_coefficient(solver, as_map):
    rng, basis = np.random.default_rng(0), Spline(GRID, 1)
    B, y = rng.normal(size=(200, 41)), 5 * rng.normal(size=200)
    maps = [as_map(np.eye(20, 41, k)) for k in (1, 21)]
    parts = [(stage_of(F(1) & Bounded(0, 2)), basis), (stage_of(C(2) & Through(3, 1)), basis)]
    found = Program(parts, solver).solve_quadratic(
        B.T @ B, y @ B, [np.array([0.5]), np.empty(0)], maps
    )
    v = cp.Variable(41)
    f, g = 1 + 5 * v[1:21], 1 + 5 * v[21:]
    held = [cp.diff(f) >= -0.5 * 2 / 19, f >= 0, f <= 2, cp.diff(g, 2) >= 0, g[0] == 1]
    cp.Problem(cp.Minimize(cp.sum_squares(B @ v - y)), held).solve(cp.CLARABEL)
    assert_allclose(found, v.value, atol=1e-5)


def test_a_penalty_is_added_to_the_mean_loss_in_the_user_s_units():
    y, L = np.random.default_rng(0).normal(size=20), np.array([0.2])
    program, f = Program([(stage_of(Lasso()), Spline(GRID, 1))]), cp.Variable(20)
    cost = cp.mean(cp.square(f - 1 - 5 * y)) + 0.2 * cp.norm1(cp.diff(f))
    cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-12)
    assert_allclose(1 + 5 * program.solve_quadratic(np.eye(20), y, [L], n=20), f.value, atol=1e-4)
    (c,) = program.solve(lambda c: cp.sum_squares(c[0] - y), [L], n=20)
    assert_allclose(1 + 5 * c, f.value, atol=1e-4)
    assert_allclose(program.solve_quadratic(np.eye(20), y, [L], constraints_only=True), y)


def test_bounds_alone_are_never_compiled(monkeypatch):
    program = Program([(stage_of(C(1) & -F(2) & Bounded(0, 4)), Spline(GRID, 3))])
    monkeypatch.setattr(cp.Problem, "get_problem_data", None)
    program.solve_quadratic(np.eye(22), np.sin(np.arange(22.0)), [np.ones(1)])
    assert program.name == "DAQP"


@pytest.mark.parametrize("shape", [Monotone(), Convex(), Monotone() & Convex()], ids=repr)
def test_a_smooth_surface_is_in_its_class_everywhere(shape):
    rng, lattice = np.random.default_rng(0), Lattice((np.linspace(0, 1, 4),) * 2, 2)
    X = rng.random((300, 2))
    y = (X[:, 0] + X[:, 1] - 0.5) ** 2 + rng.normal(size=300)
    frame = Frame((Column("a"), Column("b")), np.zeros(2), np.array([1, 9.0]), np.ones(2), Scale())
    B = lattice.design(X)
    program = Program([(stage_of(shape, frame, X), lattice)])
    f = lattice.surface(program.solve_quadratic(B.T @ B, y @ B, [np.empty(0)]))
    a, b = rng.random((2, 2000, 2))
    assert np.ptp(f(a)) > 1
    assert shape == Convex() or (f(np.maximum(a, b)) >= f(a) - 1e-7).all()
    assert shape == Monotone() or (f(a) + f(b) >= 2 * f((a + b) / 2) - 1e-6).all()


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    "shape",
    [
        F(1, 3.0) & Bounded(-0.5, 0.5),
        C(1) & F(2, 40.0),
        Sigma(2, 30.0) & Through(0.5, 0),
        F(3, 300.0) & Bounded(-0.5, None),
        Sigma(1, 5.0) & Periodic(),
    ],
    ids=repr,
)
def test_the_linear_solvers_agree_with_clarabel(shape, design):
    x, y, w = wave(150, design=design)
    x = (x - x.min()) / np.ptp(x)
    assert_allclose(fitted(shape, x, y, w), fitted(shape, x, y, w, solver="clarabel"), atol=1e-4)


class Budget(Shape):
    def __init__(self, m, most):
        self.m, self.most = m, most

    def constraints(self, f):
        return [f.variation(self.m) <= self.most]


class Price(Shape):
    def __init__(self, m, price):
        self.m, self.price = m, price

    def penalty(self, f):
        return self.price * f.variation(self.m)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    "shape",
    [
        *(Budget(0, most) for most in (0, 1e-4, 3, 1e3)),
        *(Price(0, price) for price in (1e-4, 1e-2, 10)),
        Budget(0, 3) & Bounded(None, 0.5),
        Budget(1, 0),
        Budget(1, 20),
        Price(2, 1e-4),
    ],
    ids=repr,
)
def test_the_solvers_of_total_variation_agree_with_clarabel(shape, design):
    x, y, w = wave(60, design=design)
    x = (x - x.min()) / np.ptp(x)
    assert_allclose(fitted(shape, x, y, w), fitted(shape, x, y, w, solver="clarabel"), atol=1e-4)
