import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from decomp import Bounded, C, Convex, Monotone, Positive, Quantile, ShapeRegressor, SolverError
from decomp.kernels import convex
from tests.joint_support import cloud, clouds, convex_reference, pairs_around
from tests.support import fitted


def bulge(g, a, b):
    """How far g rises above a chord."""
    return (g((a + b) / 2) - (g(a) + g(b)) / 2).max()


@given(clouds(25, 3), st.sampled_from([0.0, 0.5, 20.0]))
def test_the_fit_is_exact_and_its_predictions_stay_in_the_class(data, L):
    X, y, w = data
    model = ShapeRegressor(Convex().relax(L=L) if L else Convex()).fit(X, y, w)
    shift = L * (X**2).sum(axis=1) / 2
    assert_allclose(model.predict(X), convex_reference(X, y + shift, w) - shift, atol=1e-4)
    a, b = pairs_around(X, margin=0 if L else 1)
    assert bulge(lambda x: model.components(x)["g"], a, b) < 1e-8


@given(clouds(25, 3), st.sampled_from([1, -1]), st.integers(0, 99))
def test_monotone_and_convex_or_concave_together(data, bend, seed):
    X, y, w = data
    signs = np.random.default_rng(seed).choice([-1, 1], X.shape[1])
    model = ShapeRegressor((Convex() if bend > 0 else -Convex()) & Monotone(signs)).fit(X, y, w)
    expected = bend * convex_reference(X, bend * y, w, bend * signs)
    assert_allclose(model.predict(X), expected, atol=1e-4)
    a, b = pairs_around(X, margin=1)
    assert bulge(lambda x: bend * model.predict(x), a, b) < 1e-8
    assert (model.predict(a + signs * np.abs(b - a)) >= model.predict(a) - 1e-9).all()


@pytest.mark.parametrize("bounds", [(0.5, 1.0), (40.0, 41.0), (1.0, 1.0)])
def test_bounds_hold_for_the_fit(bounds):
    X, y, w = cloud(30)
    expected = -convex_reference(X, -y, w, bounds=-np.array(bounds[::-1]))
    assert_allclose(fitted(-Convex() & Bounded(*bounds), X, y, w), expected, atol=1e-4)


@pytest.mark.parametrize(
    "shape",
    [
        -Convex().relax(L=2),
        (-Convex()).relax(L=2),
        Monotone() & -Convex() & Positive(),
        (Monotone() & Positive()) & -Convex(),
        (-Convex() & Monotone([1, -1])).relax(L=3),
        Convex().relax(by=lambda x: x[:, 0] ** 3, L=4),
    ],
    ids=repr,
)
def test_the_kernel_matches_the_class_s_own_constraints(shape):
    X, y, w = cloud(30)
    at = np.vstack([X, pairs_around(X, 50)[0]])
    reference = fitted(shape, X, y, w, at, solver="clarabel")
    assert_allclose(fitted(shape, X, y, w, at), reference, atol=1e-4)


def test_many_points_on_a_line_give_the_fit_in_one_column():
    X, y, w = cloud(400, 1)
    assert_allclose(fitted(-Convex(), X * [1, -2, 0], y, w), fitted(-C(2), X, y, w), atol=1e-5)


def test_a_member_of_the_class_is_returned_unchanged():
    X = cloud(150)[0]
    for y in (np.exp(5 * X.sum(axis=1)), X @ [1, -2], np.full(150, 3.0)):
        assert_allclose(fitted(Convex(), X, y), y, atol=1e-5 * y.std() + 1e-12)


def test_near_ties_count_as_ties():
    X, y, w = cloud(40, design="lattice")
    jitter = 1e-10 * np.random.default_rng(0).standard_normal(X.shape)
    assert_allclose(fitted(Convex(), X + jitter, y, w), fitted(Convex(), X, y, w), atol=1e-4)


@pytest.mark.parametrize("d", [2, 5])
def test_predictions_do_not_explode_at_the_edge(d):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, corners = rng.random((150, d)), rng.integers(0, 2, (100, d))
        y = X.sum(axis=1) + 0.3 * rng.standard_normal(150)
        assert fitted(Convex(), X, y, at=corners).max() < y.max() + np.ptp(y)


def test_a_steep_edge_that_the_data_cover_is_kept():
    X = np.indices((12, 12)).reshape(2, -1).T / 11
    y = np.maximum(X.sum(axis=1) - 19 / 11, 0) * 50
    at = np.array([[0.97, 0.98]])
    assert fitted(Convex(), X, y, at=at) == pytest.approx((1.95 - 19 / 11) * 50, abs=1e-3)


def test_a_relaxed_fit_digs_no_pit_between_clusters():
    X, y, _ = cloud(60, design="clustered")
    assert fitted(Convex().relax(L=500), X, y, at=[[0.5, 0.5]]) >= y.min() - 1e-6


def test_the_search_finds_the_curvature():
    rng = np.random.default_rng(0)
    X = rng.random((60, 2))
    y = -2 * (X**2).sum(axis=1) + 0.02 * rng.standard_normal(60)
    model = ShapeRegressor(Convex().relax()).fit(10 * X, y)
    assert 0.03 < model.L_ < 0.2  # 0.04 is the least that holds the truth


def test_an_unfinished_solve_is_an_error(monkeypatch):
    monkeypatch.setattr(convex, "MAX_ITERATIONS", 5)
    with pytest.raises(SolverError, match="optimality"):
        ShapeRegressor(Convex()).fit(*cloud(30))


def test_a_loss_that_does_not_settle_on_too_many_rows_says_so(monkeypatch):
    monkeypatch.setattr(convex, "MAX_ITERATIONS", 2)
    with pytest.raises(SolverError, match="did not settle"):
        ShapeRegressor(Convex(), loss="absolute").fit(*cloud(600))


@pytest.mark.parametrize("design", ["uniform", "lattice", "skewed"])
@pytest.mark.parametrize(("bend", "L", "q"), [(1, 0.0, 0.5), (-1, 0.0, 0.9), (1, 5.0, 0.2)])
def test_a_quantile_has_the_least_loss_without_reweighting(design, bend, L, q, monkeypatch):
    monkeypatch.delattr("decomp.solvers.joint.choose.minimise")
    X, y, w = cloud(30, design=design)
    y[0] += 1e3
    shape = Convex().relax(L=L) if L else Convex() if bend > 0 else -Convex()
    loss = Quantile(q)
    model = ShapeRegressor(shape, loss=loss).fit(X, y, w)
    i, j = np.nonzero(~np.eye(len(X), dtype=bool))
    f, b = cp.Variable(len(y)), cp.Variable(X.shape)
    g = bend * f + L * (X**2).sum(axis=1) / 2
    planes = g[i] + cp.sum(cp.multiply(b[i], X[j] - X[i]), axis=1) <= g[j]
    cost = w @ cp.maximum(q * (y - f), (q - 1) * (y - f))
    least = cp.Problem(cp.Minimize(cost), [planes]).solve(cp.HIGHS)
    assert w @ loss.score(y, model.predict(X)) == pytest.approx(least, abs=1e-5)
