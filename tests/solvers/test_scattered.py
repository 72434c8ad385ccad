"""The exact joint classes on scattered points, and the size of a lattice."""

import re
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

from decomp import Bounded, EntirelyMonotone, JointShape, Lipschitz, Monotone, ShapeRegressor
from tests.joint_support import cloud
from tests.support import cone_fit, fitted


class Pairs(JointShape):
    def constraints(self, f):
        i, j = np.triu_indices(len(f.x), 1)
        rise = f.values[i] - f.values[j]
        return [rise <= 1.5 * pdist(f.x), rise / pdist(f.x) >= -1.5]


class Supermodular(JointShape):
    def constraints(self, f):
        return [f.partial(0, 1) >= 0]


@pytest.mark.parametrize("d", [2, 3])
@pytest.mark.parametrize(
    "shape", [Lipschitz(1.5), Lipschitz(1.5) & Bounded(0, 0.5), Pairs()], ids=repr
)
def test_a_lipschitz_fit_is_that_of_all_pairs_and_extends_within_the_class(shape, d):
    X, y, w = cloud(60, d)
    X, new = X * [1, 3, 0.5][:d], np.random.default_rng(1).uniform(-1, 3, (200, d))
    model = ShapeRegressor(shape).fit(X, y, w)
    assert "constraint generation" in model.summary().facts["engine"]
    assert_allclose(model.predict(X), fitted(shape, X, y, w, solver="clarabel"), atol=1e-5)
    assert (pdist(model.predict(new)[:, None]) <= 1.5 * pdist(new) + 1e-7).all()


@pytest.mark.parametrize(("n", "d"), [(40, 2), (14, 3)])
def test_an_entirely_monotone_fit_is_least_squares_on_every_orthant(n, d):
    X, y, w = cloud(n, d)
    orthants = (X[:, None] >= np.array(list(product(*X.T)))).all(axis=2).astype(float)
    expected = cone_fit(np.ones((n, 1)), orthants, y, w)
    assert_allclose(fitted(EntirelyMonotone(), X, y, w), expected, atol=1e-7)
    assert_allclose(fitted(-EntirelyMonotone(), X, -y, w), -expected, atol=1e-7)
    if d == 2:
        assert_allclose(fitted(Supermodular() & Monotone(), X, y, w), expected, atol=1e-7)


def test_the_orthant_kernel_agrees_with_cvxpy_on_a_lattice():
    X, y = np.indices((5, 6)).reshape(2, -1).T, np.random.default_rng(0).normal(np.arange(30) / 9)
    expected = fitted(EntirelyMonotone(), X, y, solver="clarabel")
    assert_allclose(fitted(EntirelyMonotone(), X, y), expected, atol=1e-5)


def test_a_lattice_is_as_fine_as_the_data_call_for():
    rng = np.random.default_rng(0)
    X, noise = rng.random((600, 2)), rng.normal(0, 0.1, 600)
    models = (
        ShapeRegressor(Supermodular()).fit(X, f + noise)
        for f in (X.prod(axis=1), np.sin(12 * X[:, 0]))
    )
    flat, wavy = (int(re.findall(r"(\d+) lattice", m.summary().facts["engine"])[0]) for m in models)
    assert flat <= 3 < 10 < wavy
