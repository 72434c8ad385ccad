from itertools import product

import numpy as np
import pandas as pd
import pytest

from decomp import Bounded, C, F, Huber, Linear, Quantile, ShapeRegressor, Sigma
from tests.support import fitted, wave


@pytest.mark.parametrize(
    "shape", [F(1), F(2), Sigma(1, L=0.0), C(2) & C(3), C(2).between(0.2, None)], ids=repr
)
@pytest.mark.parametrize("loss", ["huber", Quantile(0.25)], ids=str)
@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (1e9, -1e12)])
def test_the_units_of_y_do_not_matter(shape, loss, unit, origin):
    x, y, _ = wave(60)
    moved = fitted(shape, x, origin + unit * y, loss=loss)
    np.testing.assert_allclose((moved - origin) / unit, fitted(shape, x, y, loss=loss), atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "loss"),
    [*product([Sigma(1), Sigma(2, L=30.0), F(2, L=30.0)], ["absolute", "huber"]), (None, "huber")],
    ids=repr,
)
def test_huge_outliers_leave_the_fit_alone(shape, loss):
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 400)
    y = np.sin(5 * x) + 0.1 * rng.standard_normal(400)
    y[20:-20:21] = 1e9 * rng.choice([-1, 1], 18)
    assert np.mean((fitted(shape, x, y, loss=loss) - np.sin(5 * x)) ** 2) < 0.003


@pytest.mark.parametrize("shape", [F(1), Sigma(2, L=1.0), F(1).on(0)], ids=repr)
@pytest.mark.parametrize("loss", ["absolute", "huber"])
@pytest.mark.parametrize("noise", [0, 1e-4])
def test_precise_data_are_followed_closely(shape, loss, noise):
    x, wiggle, _ = wave(100, noise=1)
    y = 1 - 2 * x + noise * wiggle
    np.testing.assert_allclose(fitted(shape, x, y, loss=loss), y, atol=1e-3)


def test_a_median_that_is_not_unique_is_the_midpoint():
    assert fitted(C(1), [1, 2, 3], [4, 2, 9], loss="absolute").tolist() == [3, 3, 9]
    assert fitted(-C(1), [1, 2, 3], [-4, -2, -9], loss="absolute").tolist() == [-3, -3, -9]


@pytest.mark.parametrize("loss", ["huber", Quantile(0.99), "poisson"], ids=str)
@pytest.mark.parametrize("shape", [F(1), F(3, L=1.0), C(1) & Bounded(-9, 9), None], ids=repr)
def test_constant_y_and_tiny_samples(shape, loss):
    np.testing.assert_allclose(fitted(shape, np.arange(9), np.full(9, 3), loss=loss), 3, atol=1e-5)
    assert np.isfinite(fitted(shape, [0, 1], [1, 2], loss=loss)).all()
    assert np.ptp(fitted(shape, [5, 5, 5], [1, 2, 4], loss=loss)) == 0


@pytest.mark.parametrize("loss", ["absolute", "huber", "poisson"])
def test_rows_of_zero_weight_count_for_nothing(loss):
    x, y, w = wave(60)
    y = np.abs(y)
    padded = fitted(F(2), np.r_[x, 0.5, 7], np.r_[y, 1e6, 9], np.r_[w, 0, 0], at=x, loss=loss)
    np.testing.assert_allclose(padded, fitted(F(2), x, y, w, loss=loss), atol=1e-6)


def test_the_path_is_the_held_out_loss_in_the_units_of_y():
    x, y, _ = wave(50)
    y, train, test = 40 * y, np.arange(30), np.arange(30, 50)
    for loss, formula in [
        ("absolute", np.abs),
        (Quantile(0.8), lambda r: np.maximum(0.8 * r, -0.2 * r)),
        (Huber(2, 3), lambda r: np.where(abs(r) < 6, r**2, 12 * abs(r) - 36)),
    ]:
        model = ShapeRegressor(F(1, L=[50, 200]), loss=loss, cv=[(train, test)]).fit(x, y)
        f = [fitted(F(1, L=L), x[train], y[train], at=x[test], loss=loss) for L in (50, 200)]
        np.testing.assert_allclose(model.path_["loss"], formula(y[test] - f).mean(axis=1), 1e-6)


@pytest.mark.parametrize("noise", [1e-3, 0.3])
def test_condensed_rows_choose_the_L_that_all_rows_would(noise):
    rng = np.random.default_rng(0)
    x = rng.random(6000)
    y = 2 * (x > 0.5) - 3 * x + noise * rng.standard_normal(6000)
    model = ShapeRegressor(F(1), loss=Quantile(0.9)).fit(x, y)
    assert pytest.approx(3, abs=0.1 + noise) == model.L_
    assert np.mean(y <= model.predict(x) + 1e-9) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("columns", [1, 2, 6])
def test_hubers_scale_is_that_of_the_noise(columns):
    rng = np.random.default_rng(0)
    X = rng.random((2000, columns))
    y = 3 * np.sin(4 * X).sum(axis=1) + 0.2 * rng.standard_normal(2000)
    y[::50] = 1e4
    shape = sum((Linear().on(j) for j in range(1, columns)), Linear().on(0))
    sigma = ShapeRegressor(shape, loss="huber").fit(X, y).loss_.sigma
    assert sigma == pytest.approx(0.2, rel=0.25)


@pytest.mark.parametrize("q", [0, 1, 90, -0.1, np.nan, "0.5", True, [], [0.5, 1], [[0.5]]])
def test_a_quantile_outside_the_unit_interval_is_refused(q):
    with pytest.raises(ValueError, match="strictly between 0 and 1"):
        Quantile(q)


def test_other_bad_options_are_refused():
    with pytest.raises(ValueError, match="increasing order"):
        Quantile([0.9, 0.1])
    with pytest.raises(ValueError, match="sigma must be a positive"):
        Huber(sigma=0)
    with pytest.raises(ValueError, match="loss must be one of"):
        fitted(C(1), [1, 2], [1, 2], loss="l1")
    with pytest.raises(ValueError, match=r"Write Quantile\(...\)"):
        fitted(C(1), [1, 2], [1, 2], loss=Quantile)


def test_an_additive_quantile_has_its_coverage():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((3000, 2)), columns=["a", "b"])
    y = np.sin(5 * X.a) + X.b**2 + 0.3 * rng.standard_normal(3000)
    model = ShapeRegressor(F(2, L=25.0).on("a") + C(2).on("b"), loss=Quantile(0.8))
    model.fit(X[:400], y[:400])
    assert np.mean(y[400:] <= model.predict(X[400:])) == pytest.approx(0.8, abs=0.05)
