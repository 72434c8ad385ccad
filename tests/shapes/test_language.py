"""What a declaration can say, and that it means the same in any units and spelling."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from decomp import (
    Bounded,
    C,
    F,
    JointShape,
    Monotone,
    Quantile,
    Shape,
    ShapeError,
    ShapeRegressor,
    Sigma,
    SolverError,
    stage_one,
)
from decomp.solvers.program import Program
from tests.support import derivative, fitted, wave


def declared(constraints=None, penalty=None, base=Shape):
    methods = {"constraints": constraints, "penalty": penalty}
    own = {name: staticmethod(method) for name, method in methods.items() if method}
    return type("Mine", (base,), own)()


def engine(model):
    return model.summary().facts["engine"]


def curvature(f):
    return f.derivative(2), (f.x[2:] - f.x[:-2]) / 2


BUDGETS = {
    "squares": lambda d, w, B: cp.sum(cp.multiply(w, cp.square(d))) <= B,
    "powers": lambda d, w, B: w @ d**2 / B <= 1,
    "sum_squares": lambda d, w, B: cp.sum_squares(cp.multiply(np.sqrt(w), d)) <= B,
    "norm": lambda d, w, B: cp.norm(cp.multiply(np.sqrt(w), d)) ** 2 <= B,
    "quad_form": lambda d, w, B: cp.quad_form(d, np.diag(w)) <= B,
}


@pytest.mark.parametrize("scale", [1e-6, 1, 1e3, 1e6])
@pytest.mark.parametrize("spelling", BUDGETS)
def test_a_budget_is_spent_and_kept_in_any_units_and_spelling(spelling, scale):
    x, y, _ = wave(300)
    shape = declared(lambda f: [BUDGETS[spelling](*curvature(f), 200 * scale**2)])
    model = ShapeRegressor(shape).fit(x, scale * y)
    spent = np.mean(derivative(model, 2, x.min(), x.max(), 2001) ** 2) * np.ptp(x) / scale**2
    assert spent == pytest.approx(200, rel=0.01)


@pytest.mark.parametrize("budget", [0, 1e-8, 1e8])
def test_a_budget_far_from_what_the_data_need(budget):
    x, y, _ = wave(100)
    found = fitted(declared(lambda f: [f.norm(2, 2) ** 2 <= budget]), x, y)
    if budget < 1:
        assert_allclose(found, np.polyval(np.polyfit(x, y, 1), x), atol=1e-3)
    else:
        assert np.std(found - y) < 0.15


def test_an_intersection_never_enlarges_a_class():
    x, y, _ = wave(300)
    shape = declared(lambda f: [BUDGETS["squares"](*curvature(f), 200)])
    alone, both = (np.sum((fitted(own, x, y) - y) ** 2) for own in (shape, shape & F(2, L=50)))
    assert both >= alone * (1 - 1e-6)


def test_a_fit_that_breaks_the_declared_constraints_is_refused(monkeypatch):
    honest = Program._solve_lifted
    monkeypatch.setattr(Program, "_solve_lifted", lambda *arguments: 1.01 * honest(*arguments))
    with pytest.raises(SolverError, match="constraint 1 of the class is broken"):
        fitted(declared(lambda f: [f.norm(1, 2) <= 1]), *wave(50))


@pytest.mark.parametrize(("k", "n", "budget"), [(3, 500, 400), (2, 2000, 60)])
@pytest.mark.parametrize("solver", ["auto", "clarabel"])
def test_the_variation_of_a_high_derivative_by_hand(k, n, budget, solver):
    x, y, _ = wave(n)
    shape = declared(lambda f: [cp.norm1(cp.diff(f.derivative(k))) <= budget])
    model = ShapeRegressor(shape, solver=solver).fit(x, y)
    found = derivative(model, k, x.min(), x.max(), 101)
    assert np.abs(np.diff(found)).sum() == pytest.approx(budget, rel=0.01)
    assert np.std(model.predict(x) - y) < 0.22


@pytest.mark.parametrize(
    ("spelled", "built_in"),
    [
        (declared(lambda f: [cp.diff(f.values) >= 0]), C(1)),
        (declared(lambda f: [3 * f.derivative(1, at=f.x) <= 0]), -C(1)),
        (declared(lambda f: [cp.diff(f.derivative(1)) <= 0, f.derivative(1) >= 0]), C(1) & -C(2)),
        (declared(lambda f: [f.derivative(2) + f.tuned("L") >= 0]), F(2)),
        (declared(lambda f: [cp.abs(f.derivative(3)) <= f.tuned("L")]), Sigma(3)),
        (declared(lambda f: [f.norm(1, np.inf) <= 2]), Sigma(1, L=2)),
        (C(2).relax(by=lambda x: x**2 / 2, L=10), F(2, L=10)),
        (C(3).relax(by=lambda x: x**3 + x, L=10), F(3, L=60)),
    ],
)
def test_any_spelling_of_a_bound_gets_its_kernel(spelled, built_in):
    x, y, _ = wave(200)
    ours, theirs = (ShapeRegressor(shape).fit(x, y) for shape in (built_in, spelled))
    grid = np.linspace(-0.2, 1.2, 999)
    assert engine(theirs) == engine(ours)
    assert_allclose(theirs.predict(grid), ours.predict(grid), atol=1e-7)


@pytest.mark.parametrize(
    "constraints",
    [
        lambda f: [cp.diff(f.values) >= -0.01],
        lambda f: [f.derivative(1)[1:] >= 0],
        lambda f: [f.derivative(1) >= -f.x[1:]],
        lambda f: [f.tuned("a", 2.0) * f.derivative(1) >= -1],
    ],
)
def test_what_only_resembles_a_bound_gets_no_kernel(constraints):
    x, y, _ = wave(40)
    shape = declared(constraints)
    assert_allclose(fitted(shape, x, y), fitted(shape, x, y, solver="clarabel"), atol=1e-5)


def test_a_class_that_is_changed_is_traced_again():
    class Slope(Shape):
        least = 0.0

        def constraints(self, f):
            return [f.derivative(1) >= self.least]

    shape = Slope() & Bounded(-9, 9)
    assert_allclose(fitted(shape, [0, 1], [1, 1]), [1, 1], atol=1e-7)
    Slope.least = 2.0
    assert_allclose(fitted(shape, [0, 1], [1, 1]), [0, 2], atol=1e-7)


def test_a_relaxation_by_any_function_holds_between_the_data():
    x, y, _ = wave(60)
    model = ShapeRegressor(C(2).relax(by=np.exp, L=10)).fit(x, y)
    assert derivative(model, 2, x.min(), x.max(), 5001).min() > -10.1 * np.e


def test_a_declared_copy_stays_convex_under_several_quantiles():
    x, y, _ = wave(80)
    grid, loss = np.linspace(-1, 2, 301), Quantile([0.4, 0.5, 0.6])
    found = fitted(declared(lambda f: [f.derivative(2) >= 0]), x, -y, at=grid, loss=loss)
    assert_allclose(found, fitted(C(2), x, -y, at=grid, loss=loss), atol=1e-7)


@pytest.mark.parametrize("smooth", [C(1).between(None, 0.5), Sigma(2, L=80.0), F(2, L=80.0)])
def test_a_symmetric_fit_is_that_of_the_data_and_their_mirror_image(smooth):
    rng = np.random.default_rng(0)
    x = rng.random(1000)
    y = rng.normal(np.exp(-30 * (x - 0.5) ** 2), 0.2)
    found = fitted(declared(lambda f: [f(f.x) == f(1 - f.x)]) & smooth, x, y)
    both = smooth & -C(1).between(0.5, None) if smooth == C(1).between(None, 0.5) else smooth
    expected = fitted(both, np.append(x, 1 - x), np.append(y, y), at=x)
    assert np.std(found - expected) < 5e-3


def test_each_relaxation_is_shown_on_its_own_stretch():
    x, y, _ = wave(200)
    model = ShapeRegressor(F(1, 1.0).between(None, 0.5) & F(1, 9.0).between(0.5, None)).fit(x, y)
    for low, high in [(x.min(), 0.499), (0.501, x.max())]:
        assert np.diff(model.components(np.linspace(low, high, 300))["g"]).min() > -1e-7


@pytest.mark.parametrize("bound", [[1.0, 2.0], np.array([1.0, 2.0]), None])
def test_a_list_or_none_as_a_budget_points_to_tuned(bound):
    with pytest.raises(ShapeError, match=r"f\.tuned"):
        fitted(declared(lambda f: [cp.norm1(cp.diff(f.values)) <= bound]), *wave(20))


def test_an_infinite_bound_is_no_bound():
    x, y, _ = wave(20)
    ends = lambda f: np.where(f.x < 0.5, np.inf, 0.0)  # noqa: E731
    assert_allclose(fitted(declared(lambda f: [f.variation(0) <= np.inf]), x, y), y, atol=1e-7)
    found = fitted(declared(lambda f: [f.values <= ends(f)]), x, y)
    assert_allclose(found, np.where(x < 0.5, y, y.clip(max=0)), atol=1e-7)


@pytest.mark.parametrize("degree", [1, 3])
def test_calculus_means_the_same_on_any_basis(degree):
    x = np.linspace(2, 4, 400)
    first = stage_one(Sigma(degree, L=1e3), x, x**3)
    first.solve()
    f = first.f
    found = f.integral(), f.norm(0, 1), f.norm(1, 2), f.norm(1, 3), f.variation(1), f.roughness(2)
    expected = 60, 60, np.sqrt(9 * 992 / 5), (27 * 16256 / 7) ** (1 / 3), 36, 336
    assert_allclose([each.value for each in found], expected, rtol=1e-2)
    assert_allclose(f.between(2, 3).integral().value, 16.25, rtol=1e-4)
    assert_allclose(f.derivative(1, at=f.x).value, 3 * f.x**2, rtol=1e-2)


@pytest.mark.parametrize(("a", "b", "shift"), [(1, 1, 0), (1e-5, 1e3, 1e6), (1e5, 1e-3, -7)])
def test_a_bound_and_a_weight_are_tuned_together_in_any_units(a, b, shift):
    rng = np.random.default_rng(0)
    x = rng.random(400)
    y = rng.normal(np.minimum(np.sin(7 * x), 0.5), 0.1)
    shape = declared(
        lambda f: [f.values <= f.tuned("cap", signed=True)],
        lambda f: f.tuned("strength") * f.variation(2),
    )
    model = ShapeRegressor(shape, cv=3).fit(a * x, b * y + shift)
    assert list(model.tuned_.index) == ["cap", "strength"]
    assert (model.tuned_["cap"] - shift) / b == pytest.approx(0.5, abs=0.06)
    assert np.std((model.predict(a * x) - shift) / b - y) < 0.11
    assert [ax.get_xlabel() for ax in model.plot(interval=None).axes[1:]] == ["cap", "strength"]


def test_a_penalty_under_a_likelihood_is_added_to_its_mean():
    rng = np.random.default_rng(0)
    x, f = np.arange(40.0), cp.Variable(40)
    y = rng.poisson(np.where(x < 20, 3, 9)) + 1
    cost = 2 * cp.mean(cp.exp(f) - cp.multiply(y, f)) + 0.1 * cp.tv(f)  # the loss is the deviance
    cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL)
    found = fitted(declared(penalty=lambda f: 0.1 * f.variation(0)), x, y, loss="poisson")
    assert_allclose(found, np.exp(f.value), rtol=1e-3)


def test_points_that_follow_dates():
    days = pd.date_range("2020-01-01", periods=4)
    shape = declared(lambda f: [f.derivative(1, at=f.x) <= f(f.x)])
    assert_allclose(fitted(shape, days, [1, 2, 4, 4]), [1, 2, 4, 4], atol=1e-6)


@pytest.mark.parametrize(
    "constraint",
    [
        lambda a, b: a >= b,
        lambda a, b: cp.square(a) + cp.square(b) <= 1,
    ],
)
def test_partial_derivatives_line_up_everywhere(constraint):
    rng = np.random.default_rng(0)
    X, at = rng.random((400, 2)) * [1, 2], rng.uniform(0.05, 0.95, (3000, 2)) * [1, 2]
    shape = declared(lambda f: [constraint(f.partial(0), f.partial(1))], base=JointShape)
    model = ShapeRegressor(shape).fit(X, rng.normal(np.sin(4 * X.prod(axis=1)), 0.1))
    slopes = [(model.predict(at + step) - model.predict(at)) / 1e-7 for step in 1e-7 * np.eye(2)]
    assert constraint(*map(cp.Constant, slopes)).expr.value.max() < 1e-4


@pytest.mark.parametrize(
    "idle",
    [
        lambda f: [f.values <= 100],
        lambda f: [cp.abs(f.values) <= 100],
        lambda f: [f.values <= 100 + f.x[:, 0], cp.mean(f.values) >= -50],
    ],
)
def test_a_constraint_that_does_not_bind_leaves_an_exact_joint_fit(idle):
    rng = np.random.default_rng(0)
    X, new = rng.random((2, 200, 2))
    y = rng.normal(1.0 * (X.sum(axis=1) > 1), 0.1)
    found = fitted(Monotone() & declared(idle, base=JointShape), X, y, at=new)
    assert_allclose(found, fitted(Monotone(), X, y, at=new), atol=1e-5)


def test_a_shape_must_declare_something():
    with pytest.raises(ShapeError, match="declares nothing"):
        fitted(declared(), [0, 1], [0, 1])


def test_a_bound_keeps_every_digit():
    found = fitted(C(1) & Bounded(1 / 3, 2 / 3), [0, 1], [0, 1])
    assert 1 / 3 <= found[0] < found[1] <= 2 / 3
