"""Every loss against every class: the fit is in the class, and no member does better."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from decomp import Bounded, C, F, Periodic, Positive, Quantile, Shape, Sigma, Through
from tests.losses.cases import CASES, pinball
from tests.support import fitted, waves


class StarShaped(Shape):
    def constraints(self, f):
        return [cp.diff(f.values / f.x) >= 0]


X = np.linspace(1, 2, 21)
STEP = X[1] - X[0]


def d(f, k, step=STEP):
    for _ in range(k):
        f = (f[1:] - f[:-1]) / step
    return f


def part(f, low, high):
    size = f.shape[0] - 1
    return f[round(low * size) : round(high * size) + 1]


# Each class, with what must be non-negative for values f on an even grid x of step h.
CLASSES = {
    C(1): lambda x, f, h: [d(f, 1, h)],
    -C(1): lambda x, f, h: [-d(f, 1, h)],
    C(2): lambda x, f, h: [d(f, 2, h)],
    C(3): lambda x, f, h: [d(f, 3, h) / 10],
    C(4): lambda x, f, h: [d(f, 4, h) / 1000],
    F(1, L=2.0): lambda x, f, h: [d(f, 1, h) + 2],
    F(1, L=-1.0): lambda x, f, h: [d(f, 1, h) - 1],
    -F(2, L=10.0): lambda x, f, h: [10 - d(f, 2, h)],
    F(3, L=100.0): lambda x, f, h: [d(f, 3, h) / 10 + 10],
    F(4, L=1000.0): lambda x, f, h: [d(f, 4, h) / 1000 + 1],
    Sigma(1, L=3.0): lambda x, f, h: [3 - d(f, 1, h), 3 + d(f, 1, h)],
    Sigma(2, L=20.0): lambda x, f, h: [20 - d(f, 2, h), 20 + d(f, 2, h)],
    Sigma(3, L=100.0): lambda x, f, h: [10 - d(f, 3, h) / 10, 10 + d(f, 3, h) / 10],
    -C(1) & -C(2): lambda x, f, h: [-d(f, 1, h), -d(f, 2, h)],
    -C(1) & Bounded(-0.3, 0.3): lambda x, f, h: [-d(f, 1, h), 0.3 - f, f + 0.3],
    C(2) & Positive(): lambda x, f, h: [d(f, 2, h), f],
    -C(1) & Through(1, 0.2): lambda x, f, h: [-d(f, 1, h), f[:1] - 0.2, 0.2 - f[:1]],
    Sigma(1, L=3.0) & Periodic(): lambda x, f, h: [
        3 - d(f, 1, h), 3 + d(f, 1, h), f[:1] - f[-1:], f[-1:] - f[:1]
    ],
    C(1).between(1, 1.25) & -C(1).between(1.25, 2): lambda x, f, h: [
        d(part(f, 0, 0.25), 1, h), -d(part(f, 0.25, 1), 1, h)
    ],
    StarShaped(): lambda x, f, h: [d(np.diag(1 / x) @ f, 1, h)],
}  # fmt: skip


def data(case):
    rng = np.random.default_rng(1)
    at = np.repeat(np.arange(len(X)), 4)
    return at, case.respond(np.sin(6 * (X[at] - 1)), rng), rng.uniform(0.3, 2, len(at))


def least(case, conditions, at, y, w):
    f = cp.Variable(len(X))
    constraints = [condition >= 0 for condition in conditions(X, f, STEP)]
    return cp.Problem(cp.Minimize(w @ case.formula(y, f[at])), constraints).solve("CLARABEL")


@pytest.mark.parametrize("shape", CLASSES, ids=repr)
@pytest.mark.parametrize("name", CASES)
def test_the_fit_is_the_best_member(name, shape):
    case, conditions = CASES[name], CLASSES[shape]
    at, y, w = data(case)
    model = case.fit(shape, X[at], y, w)

    grid, step = np.linspace(1, 2, 61, retstep=True)
    assert min(c.min() for c in conditions(grid, case.f(model, grid), step)) > -1e-5

    excess = case.total(y, case.f(model, X[at]), w) - least(case, conditions, at, y, w)
    # Past order 2, and for Sigma(2), some values that pass on X fit no member between the points.
    relaxed_reference = model.model_.curve.curve.degree > 1 and shape != -F(2, L=10.0)
    assert -1e-6 < excess / len(y) < (3e-3 if relaxed_reference else 1e-6)


@pytest.mark.parametrize("shape", [F(3, L=100.0), Sigma(2, L=20.0), C(4)], ids=repr)
@pytest.mark.parametrize("name", ["quantile", "huber", "logistic"])
def test_kernels_of_high_order_agree_with_clarabel(name, shape):
    case = CASES[name]
    at, y, w = data(case)
    fits = (case.fit(shape, X[at], y, w, solver=solver) for solver in ("auto", "clarabel"))
    ours, theirs = (case.total(y, case.f(model, X[at]), w) for model in fits)
    assert ours == pytest.approx(theirs, abs=1e-4)


@settings(max_examples=40)
@given(
    waves(most=80),
    st.sampled_from([(F, 1, 1), (F, 1, -1), (Sigma, 1, 1), (F, 2, 1), (F, 2, -1)]),
    st.sampled_from([0.0, 0.5, 20.0]),
    st.sampled_from([0.03, 0.5, 0.75]),
    st.booleans(),
)
def test_quantiles_match_a_linear_programme(sample, kind, L, q, ties):
    (x, y, w), (family, k, sign) = sample, kind
    y, w = (np.round(2 * y), np.ones(len(y))) if ties else (y, w)
    shape = family(k, L=L) if sign > 0 else -family(k, L=L)
    f = fitted(shape, x, y, w, loss=Quantile(q))

    # f is a polynomial plus hinges, each of which carries a slope or a change of slope.
    u = np.unique(x)
    gap = x[:, None] - u[k - 1 : -1]
    hinges = (gap > 0) * gap ** (k - 1)
    room = L * (u[k:] - u[:-k]) / k
    A = np.hstack([sign * hinges, np.vander(x, k), np.eye(len(x)), -np.eye(len(x))])
    bounds = [(-r, r if family is Sigma else None) for r in room] + [(None, None)] * k
    cost = np.r_[np.zeros(len(bounds)), q * w, (1 - q) * w]
    best = linprog(cost, A_eq=A, b_eq=y, bounds=bounds + [(0, None)] * (2 * len(x))).fun
    assert w @ pinball(q)(y, cp.Constant(f)).value == pytest.approx(best, abs=1e-6 * len(x))


@pytest.mark.parametrize("shape", [F(1), -F(2), C(1) & Bounded(-1, 1), None], ids=repr)
@pytest.mark.parametrize("name", ["absolute", "huber", "poisson", "logistic"])
def test_row_order_and_the_units_of_x_and_weights_do_not_matter(name, shape):
    case, rng = CASES[name], np.random.default_rng(2)
    x = np.round(rng.random(80), 2)
    y, w, order = case.respond(np.sin(5 * x), rng), rng.integers(1, 3, 80), rng.permutation(80)
    plain = case.fit(shape, x, y, w)
    moved = case.fit(shape, 1e9 + 1e8 * x[order], y[order], 1e-7 * w[order])
    f, g = (
        plain.loss_.inverse_link(case.f(*pair)) for pair in ((plain, x), (moved, 1e9 + 1e8 * x))
    )
    np.testing.assert_allclose(f, g, atol=1e-4)
