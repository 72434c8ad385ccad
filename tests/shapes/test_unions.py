"""A union's fit is the best of those of its classes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from decomp import (
    Bounded,
    C,
    Convex,
    EmptyClassError,
    F,
    Linear,
    Quantile,
    ShapeError,
    ShapeRegressor,
    Smooth,
    SShaped,
    Through,
    Unimodal,
    Union,
    shape_test,
)
from tests.joint_support import cloud
from tests.support import DESIGNS, fitted, wave


def peak(at):
    return C(1).between(None, at) & -C(1).between(at, None)


def s_shape(at):
    return C(1) & C(2).between(None, at) & -C(2).between(at, None)


def rss(shape, x, y, w):
    return w @ (fitted(shape, x, y, w) - y) ** 2


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    ("union", "member"),
    [
        (Unimodal(), peak),
        (-Unimodal() & Bounded(-0.5, 0.5), lambda at: -peak(at) & Bounded(-0.5, 0.5)),
        (-SShaped(), lambda at: -s_shape(at)),
        (Union(lambda at: -C(1) & Through(at, 0.3)), lambda at: -C(1) & Through(at, 0.3)),
    ],
    ids=["unimodal", "bounded valley", "S-shaped", "crossing"],
)
def test_the_location_is_the_best_of_all(union, member, design):
    x, y, w = wave(24, design=design)
    least = min(rss(member(at), x, y, w) for at in np.unique(x))
    assert rss(union, x, y, w) == pytest.approx(least, rel=1e-5)


@pytest.mark.parametrize("loss", ["squared", Quantile(0.3), "poisson"], ids=str)
def test_a_union_under_any_loss(loss):
    x, y, _ = wave(16)
    y = np.round(3 * np.exp(y)) + 1 if loss == "poisson" else y

    def score(shape):
        return ShapeRegressor(shape, loss=loss).fit(x, y).score(x, y)

    assert score(C(1) | -C(1) | C(2)) == pytest.approx(max(map(score, [C(1), -C(1), C(2)])))
    assert score(Unimodal()) == pytest.approx(max(score(peak(at)) for at in x), rel=1e-5)


def test_the_unimodal_kernel_takes_any_spelling_and_agrees_with_cvxpy():
    x, y, w = wave(60)
    model = ShapeRegressor(Union(peak)).fit(x, y, w)
    assert model.summary().facts["engine"] == "prefix isotonic regression"
    assert_allclose(model.predict(x), fitted(Unimodal(), x, y, w, solver="clarabel"), atol=1e-6)


def test_unions_nest_and_take_candidates():
    x, y, w = wave(40)
    assert_allclose(
        fitted(Unimodal() | -Unimodal(), x, -y), -fitted(Unimodal() | -Unimodal(), x, y), atol=1e-6
    )
    assert_allclose(fitted(Union(peak, over=[0.3, 0.9]), x, y, w), fitted(peak(0.3), x, y, w))


def test_an_empty_branch_is_passed_over():
    empty = Bounded(0, 1) & Through(1, 5)
    assert_allclose(fitted(empty | C(1), [1, 2], [2, 1]), [1.5, 1.5])
    with pytest.raises(EmptyClassError):
        fitted(empty | -empty, [1, 2], [2, 1])


@pytest.mark.parametrize("smooth", [F(2), Smooth(), Smooth(strength=1e-5)], ids=repr)
def test_a_smooth_unimodal_fit(smooth):
    rng = np.random.default_rng(0)
    x, grid = rng.random(200), np.linspace(0.05, 0.95, 200)
    found = fitted(Unimodal() & smooth, x, rng.normal(np.sin(3 * x) ** 4, 0.2), at=grid, cv=2)
    assert_allclose(found, fitted(Unimodal(), grid, found), atol=1e-6)
    assert np.std(found - np.sin(3 * grid) ** 4) < 0.07


def test_a_union_as_a_term_on_dates():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=60), "z": rng.normal(size=60)})
    bump = np.exp(-(np.linspace(-2, 3, 60) ** 2))
    model = ShapeRegressor(Unimodal().on("day") + Linear().on("z")).fit(X, bump + 2 * X["z"])
    assert_allclose(model.components(X)["day"], bump - bump.mean(), atol=1e-3)


def test_a_union_of_joint_classes():
    X, _, w = cloud(40)
    y = w / 10 - (X**2).sum(axis=1)
    assert_allclose(fitted(Convex() | -Convex(), X, y), fitted(-Convex(), X, y))


def test_unions_print_as_code_and_refuse_what_is_not_one():
    shape = -(C(1) | C(2)) & (Unimodal() | SShaped())
    assert eval(repr(shape)) == shape
    for wrong in (
        lambda: C(1) | 2,
        lambda: Union(C(1)),
        lambda: Union(float),
        lambda: C(1) | Smooth(),
    ):
        with pytest.raises(ShapeError):
            fitted(wrong(), [1, 2, 3], [1, 2, 3])


def test_the_shape_test_refuses_a_union():
    with pytest.raises(ShapeError, match="not one convex class"):
        shape_test(Unimodal(), *wave(50)[:2])
