from itertools import combinations

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from decomp import (
    Bounded,
    Convex,
    DataError,
    EmptyClassError,
    JointShape,
    Monotone,
    ShapeError,
    ShapeRegressor,
)
from tests.joint_support import cloud, least_squares, pairs_around
from tests.support import fitted


class Supermodular(JointShape):
    def constraints(self, f):
        return [f.partial(a, b) >= 0 for a, b in combinations(f.columns, 2)]


def declared(constraints, knots=None):
    return type("Declared", (JointShape,), {"constraints": constraints, "knots": knots})()


LATTICE = np.stack(np.meshgrid([0, 1, 3, 4, 9], [0, 2, 3, 7], indexing="ij"), -1).reshape(-1, 2)
NOISE = np.random.default_rng(0).standard_normal(20)


@pytest.mark.parametrize("units", [1, 1e-6, 1e6])
@pytest.mark.parametrize("L", [0, 0.1])
def test_a_supermodular_fit_on_a_lattice_is_exact(L, units):
    f, shift = cp.Variable(20), L * LATTICE.prod(axis=1)
    g = cp.reshape(f + shift, (5, 4), order="C")
    cross = g[1:, 1:] + g[:-1, :-1] >= g[1:, :-1] + g[:-1, 1:]
    shape = Supermodular().relax(by=lambda x: x.prod(axis=1), L=L / units**3)
    found = fitted(shape, LATTICE * units, NOISE / units) * units
    assert_allclose(found, least_squares(f, NOISE, np.ones(20), [cross]), atol=1e-5)


@pytest.mark.parametrize("design", ["uniform", "skewed", "correlated"])
def test_predictions_from_scattered_points_stay_in_the_class(design):
    X, y, w = cloud(400, 3, design=design)
    f = ShapeRegressor(Supermodular() & Monotone([1, -1, 1]) & Bounded(0, 1)).fit(X, y, w).predict
    a, b = pairs_around(X, margin=0.2)
    assert (f(np.maximum(a, b)) + f(np.minimum(a, b)) >= f(a) + f(b) - 1e-7).all()
    assert (f(a + np.abs(b) * [1, -1, 1]) >= f(a) - 1e-7).all()
    assert 0 <= f(a).min() < f(a).max() <= 1


def test_a_declared_class_gets_its_l_chosen():
    X, _, w = cloud(500)
    y = -3 * X.prod(axis=1) + 0.1 * (w - 1)
    model = ShapeRegressor(Supermodular().relax(by=lambda x: x.prod(axis=1))).fit(X, y)
    assert pytest.approx(3, rel=0.2) == model.L_
    assert_allclose(model.predict([[0.5, 0.5]]), -0.75, atol=0.05)


def test_derivatives_are_in_the_user_s_units_and_go_by_name():
    table = pd.DataFrame(LATTICE, columns=["a", "b"])
    shape = declared(lambda _, f: [f.partial("a", "a") == 2, f.partial("b") == -3, f([0, 0]) == 5])
    expected = table["a"] ** 2 - 3 * table["b"] + 5
    assert_allclose(fitted(shape, table, expected + table["a"]), expected + table["a"], atol=1e-6)
    assert_allclose(fitted(-shape, table, -expected), -expected, atol=1e-6)


def test_two_knots_make_a_bilinear_fit():
    X, y, _ = cloud(500)
    A = np.column_stack([np.ones(500), X, X.prod(axis=1)])
    found = fitted(declared(lambda _, f: [], knots=2), X, y)
    assert_allclose(found, A @ np.linalg.lstsq(A, y)[0], atol=0.01)


def test_a_subclass_inherits_no_kernel():
    class Capped(Monotone):
        def constraints(self, f):
            return [*super().constraints(f), f.partial(0) <= 0.1]

    f = fitted(Capped(), LATTICE, LATTICE[:, 0]).reshape(5, 4)
    assert_allclose(f[-1] - f[0], 0.9, atol=1e-5)


def test_built_in_classes_with_no_common_extension_meet_on_a_lattice():
    y = -((LATTICE**2).sum(axis=1)) + 20 * LATTICE.sum(axis=1)
    assert_allclose(fitted(Convex().relax(L=2) & Monotone(), LATTICE, y), y, atol=1e-4 * y.std())


@pytest.mark.parametrize(
    ("shape", "error", "match"),
    [
        (declared(lambda _, f: [f.values >= 1, f.values <= 0]), EmptyClassError, "empty"),
        (declared(lambda _, f: [cp.abs(f.values) >= 1]), ShapeError, "not convex"),
        (declared(lambda _, f: [f.partial("z") >= 0]), DataError, "no column 'z'"),
        (declared(lambda _, f: [f([99, 0]) == 0]), ShapeError, "outside the range"),
        (declared(lambda _, f: [f(0) == 0]), ShapeError, "a value for each"),
        (declared(lambda _, f: [], knots=1), ShapeError, "knots"),
        (Supermodular().relax(by=np.square), ShapeError, "each row"),
    ],
)
def test_a_faulty_declaration_is_explained(shape, error, match):
    with pytest.raises(error, match=match):
        ShapeRegressor(shape).fit(LATTICE, NOISE)
