import numpy as np
import pytest
from numpy.testing import assert_allclose

from decomp import C, F, Shape, ShapeRegressor
from tests.support import fitted, wave


class TrendFilter(Shape):
    def penalty(self, f):
        return f.tuned("strength") * f.variation(1)


def test_a_function_chooses_from_each_fold_s_losses_in_the_user_s_units():
    x, y, _ = wave(100)
    seen = []

    def second(losses):
        seen.append(losses)
        return 1

    model = ShapeRegressor(F(1, L=[9, 1, 3]), selector=second).fit(x, 10 * y)
    assert model.L_ == 3
    assert_allclose(seen[0], model.fold_losses_)
    assert_allclose(seen[0].mean(axis=1), model.path_["loss"])
    assert_allclose(model.predict(x), fitted(F(1, L=3), x, 10 * y))


@pytest.mark.parametrize(("shape", "simplest"), [(F(1), np.min), (TrendFilter(), np.max)])
def test_the_one_standard_error_rule(shape, simplest):
    model = ShapeRegressor(shape, selector="one_se").fit(*wave(200)[:2])
    L, loss = model.path_.to_numpy().T
    near = loss <= loss.min() + model.fold_losses_.iloc[loss.argmin()].sem()
    assert model.L_ == simplest(L[near]) != L[loss.argmin()]


@pytest.mark.parametrize(
    "options",
    [
        {"selector": lambda losses: 0.5},
        {"selector": "best"},
        {"selector": "one_se", "cv": "half"},
        {"solver": "abacus"},
    ],
)
def test_a_wrong_selector_or_solver_is_explained(options):
    with pytest.raises(ValueError, match=r"selector|solver"):
        ShapeRegressor(F(1), **options).fit(*wave(30))


@pytest.mark.parametrize("solver", ["SCS", "highs", "daqp"])
def test_any_installed_solver_by_name(solver):
    x, y, w = wave(40)
    model = ShapeRegressor(-C(2), solver=solver).fit(x, y, w)
    assert model.summary().facts["engine"].startswith(solver.upper())
    assert_allclose(model.predict(x), fitted(-C(2), x, y, w), atol=1e-5)
