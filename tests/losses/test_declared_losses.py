import pickle

import cvxpy as cp
import numpy as np
import pytest
from sklearn.base import clone

from decomp import C, DataError, F, Huber, Loss, Quantile, ShapeRegressor
from tests.losses.cases import Expectile, Gamma, Tube
from tests.support import fitted, wave


def declared(formula):
    return type("Mine", (Loss,), {"expression": lambda self, y, f: formula(y, f)})()


@pytest.mark.parametrize(
    ("formula", "built_in"),
    [
        (lambda y, f: cp.square(y - f), "squared"),
        (lambda y, f: cp.maximum(0.7 * (y - f), 0.3 * (f - y)), Quantile(0.7)),
        (lambda y, f: cp.huber(y - f, 8), Huber(1, 8)),
    ],
)
def test_a_rewritten_loss_gives_the_same_fit_and_path(formula, built_in):
    x, y, w = wave(60)
    shape, y = F(2, L=[100, 1000, 5000]), 30 * y + 500
    ours, theirs = (
        ShapeRegressor(shape, loss=own).fit(x, y, w) for own in (declared(formula), built_in)
    )
    np.testing.assert_allclose(ours.path_, theirs.path_, rtol=1e-3)
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), atol=0.01)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize(
    "loss",
    [
        lambda unit: Expectile(),
        lambda unit: Tube(0.1 * unit),
        lambda unit: declared(lambda y, f: cp.huber(y - f, 0.2 * unit)),
        lambda unit: declared(lambda y, f: cp.power(cp.abs(y - f), 1.5)),
        lambda unit: declared(lambda y, f: cp.abs(y - f) / y),
        lambda unit: declared(lambda y, f: cp.square(1 - f / y)),
        lambda unit: Gamma(),
    ],
    ids=["expectile", "tube", "huber", "power", "relative", "relative squared", "gamma"],
)
def test_constants_are_in_the_units_of_y(loss, unit):
    x, y, w = wave(50)
    moved = fitted(C(2), x, unit * (y + 3), w, loss=loss(unit))
    np.testing.assert_allclose(moved / unit, fitted(C(2), x, y + 3, w, loss=loss(1)), atol=1e-3)


def test_a_threshold_far_beyond_the_spread_of_y_is_kept():
    x, y = np.arange(21), np.r_[1e3, 0.01 * np.cos(np.arange(20))]
    mine = declared(lambda y, f: cp.huber(y - f, 10))
    np.testing.assert_allclose(fitted(C(1), x, y, loss=mine), 0.5, atol=0.01)


def test_a_subclass_of_a_built_in_loss_inherits_no_kernel():
    class Mean(Quantile):
        def expression(self, y, f):
            return cp.square(y - f)

    np.testing.assert_allclose(fitted(C(1), [1, 2, 3], [9, 0, 0], loss=Mean()), 3, atol=1e-6)


@pytest.mark.parametrize("shape", [F(2), [F(1), F(2)], F(2).on(0)], ids=repr)
def test_a_loss_with_a_link_tunes_predicts_and_pickles(shape):
    rng = np.random.default_rng(0)
    x = rng.random(400)
    mean = 1000 * np.exp(np.sin(5 * x))
    model = clone(ShapeRegressor(shape, loss=Gamma())).fit(x, mean * rng.gamma(10, 0.1, 400))
    assert np.mean(np.abs(pickle.loads(pickle.dumps(model)).predict(x) / mean - 1)) < 0.07
    assert "Gamma" in str(model.summary())


@pytest.mark.parametrize(
    ("formula", "error", "message"),
    [
        (lambda y, f: cp.sum_squares(y - f), ValueError, "one loss for each row"),
        (lambda y, f: None, ValueError, "one loss for each row"),
        (lambda y, f: cp.sqrt(cp.abs(y - f)), ValueError, "not convex"),
        (lambda y, f: cp.kl_div(y, f), DataError, "NaN or infinite for 1 y"),
    ],
)
def test_a_faulty_loss_is_named(formula, error, message):
    with pytest.raises(error, match=f"Mine.expression.*{message}"):
        fitted(C(1), [1, 2, 3], [1, -2, 3], loss=declared(formula))
