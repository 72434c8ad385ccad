"""Kernels against cvxpy, and both against references that share no code with them."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.isotonic import IsotonicRegression

from decomp import C, F, ShapeRegressor, Sigma
from tests.support import DESIGNS, derivative, fitted, truncated_power_fit, wave, waves

BANDS = {
    "C1": lambda L: C(1),
    "-F1": lambda L: -F(1, L=L[1]),
    "F1 negative": lambda L: F(1, L=-L[1]),
    "Sigma1": lambda L: Sigma(1, L=L[1]),
    "C2": lambda L: C(2),
    "-F2": lambda L: -F(2, L=L[2]),
    "F2 negative": lambda L: F(2, L=-L[2]),
    "rising convex": lambda L: C(1) & C(2),
    "falling convex": lambda L: C(2) & -C(1),
    "rising concave": lambda L: C(1) & -C(2),
    "falling concave": lambda L: -(C(1) & C(2)),
    "Sigma2": lambda L: Sigma(2, L=L[2]),
    "F3": lambda L: F(3, L=L[3]),
    "Sigma3": lambda L: Sigma(3, L=L[3]),
    "-F4": lambda L: -F(4, L=L[4]),
}


@pytest.mark.parametrize("name", BANDS)
@settings(max_examples=10)
@given(waves(), st.floats(0.5, 8))
def test_kernel_agrees_with_its_cvxpy_definition(name, data, frequency):
    x, y, w = data
    shape = BANDS[name]((frequency / np.ptp(x)) ** np.arange(5.0))
    model = ShapeRegressor(shape).fit(x, y, w)
    assert model.summary().facts["engine"] != "Clarabel"
    reference = fitted(shape, x, y, w, solver="clarabel")
    np.testing.assert_allclose(model.predict(x), reference, atol=1e-4 * y.std())


@given(waves(), st.floats(-3, 30))
def test_order_one_is_isotonic_regression_of_the_tilted_data(data, L):
    x, y, w = data
    expected = IsotonicRegression().fit_transform(x, y + L * x, sample_weight=w) - L * x
    np.testing.assert_allclose(fitted(F(1, L=L), x, y, w), expected, atol=1e-8 * y.std())


@given(waves(), st.floats(0, 100))
def test_order_two_is_exact(data, L):
    x, y, w = data
    x = (x - x.min()) / np.ptp(x)
    expected = truncated_power_fit(2, L, x, y, w, np.unique(x))
    np.testing.assert_allclose(fitted(F(2, L=L), x, y, w), expected, atol=1e-8 * y.std())


@pytest.mark.parametrize("noise", [0.3, 1e-3, 0])
def test_large_convex_fit_meets_the_optimality_conditions(noise):
    rng = np.random.default_rng(0)
    x = np.sort(rng.random(30_000))
    y = np.abs(x - 0.3) + x**2 + noise * rng.standard_normal(len(x))
    model = ShapeRegressor(C(2)).fit(x, y)
    r = y - model.predict(x)
    hinge_products = np.cumsum((r * x)[::-1]) - x[::-1] * np.cumsum(r[::-1])
    assert model.summary().facts["engine"] == "active set"
    assert hinge_products.max() < 1e-8
    assert max(abs(r.sum()), abs(r @ x), abs(r @ (y - r))) < 1e-7
    assert derivative(model, 2, x[0], x[-1]).min() > -1e-6


@pytest.mark.parametrize("L", [0, 1e-3, 2, 1e3])
def test_lipschitz_fit_matches_a_plain_model(L):
    x, y, w = wave(300)
    order, f = np.argsort(x), cp.Variable(300)
    steps = cp.abs(cp.diff(f)) <= L * np.diff(x[order])
    cp.Problem(cp.Minimize(w[order] @ (f - y[order]) ** 2), [steps]).solve(cp.CLARABEL)
    np.testing.assert_allclose(fitted(Sigma(1, L=L), x, y, w)[order], f.value, atol=2e-4)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(("k", "L"), [(3, 0), (3, 300), (4, 0), (4, 2000)])
@pytest.mark.parametrize("n", [25, 300])
def test_high_orders_are_near_a_dense_knot_reference(design, k, L, n):
    x, y, w = wave(n, design=design)
    x = (x - x.min()) / np.ptp(x)
    knots = np.union1d(np.linspace(0, 1, 1500), np.quantile(x, np.linspace(0, 1, 1500)))
    reference = w @ (y - truncated_power_fit(k, L, x, y, w, knots)) ** 2
    assert w @ (y - fitted(F(k, L=L), x, y, w)) ** 2 == pytest.approx(reference, rel=1e-3)


@pytest.mark.parametrize("solver", ["auto", "clarabel", "osqp"])
@pytest.mark.parametrize("k", [1, 2, 3, 4])
def test_near_ties_give_the_fit_of_ties(solver, k):
    x, y, w = wave(120, design="tied")
    near = x + 1e-13 * np.random.default_rng(0).integers(0, 3, len(x))
    loss = [w @ (y - fitted(-C(k), at, y, w, solver=solver)) ** 2 for at in (x, near)]
    # Order 1 may step between near-ties, which can only lower its loss.
    assert loss[1] <= loss[0] if k == 1 else loss[1] == pytest.approx(loss[0], rel=1e-5)


def test_a_subclass_does_not_inherit_the_kernel():
    class Capped(C):
        def constraints(self, f):
            return [*super().constraints(f), f.values <= 2]

    np.testing.assert_allclose(fitted(Capped(1), [1, 2, 3], [1, 2, 6]), [1, 2, 2], atol=1e-6)


def test_an_unverified_kernel_answer_goes_to_cvxpy(monkeypatch):
    x, y, w = wave(60)
    expected = fitted(-C(2), x, y, w)
    monkeypatch.setattr("decomp.solvers.active_set.minimise", lambda *arguments: False)
    model = ShapeRegressor(-C(2)).fit(x, y, w)
    assert model.summary().facts["engine"] == "Clarabel"
    np.testing.assert_allclose(model.predict(x), expected, atol=1e-6)


@pytest.mark.parametrize("shape", [C(2), C(1) & C(2)], ids=repr)
def test_a_very_long_convex_fit_meets_its_optimality_conditions(shape):
    rng = np.random.default_rng(0)
    x = np.sort(rng.random(300_000))
    x[1001] = x[1000] + 1e-13
    y = rng.normal(np.exp(2 * x), 0.3)
    f = fitted(shape, x, y)
    r = y - f
    # The residuals are orthogonal to the fit and to constants, and lean away from every hinge.
    hinges = np.cumsum((r * x)[::-1]) - x[::-1] * np.cumsum(r[::-1])
    assert max(abs(r.sum()), abs(r @ f), hinges.max()) < 1e-6
    assert np.diff(np.diff(f[::500]) / np.diff(x[::500])).min() > -1e-7


@pytest.mark.parametrize("design", DESIGNS)
def test_bounded_curvature_is_near_a_dense_knot_reference(design):
    x, y, _ = wave(100, design=design)
    x = (x - x.min()) / np.ptp(x)
    knots = np.union1d(np.linspace(0, 1, 2000), np.quantile(x, np.linspace(0, 1, 1000)))
    cells = -np.diff(np.maximum(x[:, None] - knots, 0) ** 2 / 2)  # f'' is 1 on one cell
    line, u = cp.Variable(2), cp.Variable(len(knots) - 1, bounds=[-1, 1])
    best = cp.Problem(cp.Minimize(cp.sum_squares(np.vander(x, 2) @ line + 60 * cells @ u - y)))
    ours = np.sum((fitted(Sigma(2, L=60.0), x, y) - y) ** 2)
    assert ours == pytest.approx(best.solve(cp.CLARABEL), rel=1e-3)
