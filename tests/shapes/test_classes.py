"""Fits lie in their class: at the data, between them, and beyond them."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

from decomp import (
    Bounded,
    C,
    DataError,
    EmptyClassError,
    F,
    Periodic,
    Positive,
    ShapeError,
    ShapeRegressor,
    Sigma,
    Through,
)
from tests.support import derivative, fitted, wave, waves

INF = np.inf
LIMITS = [
    (C(1), {1: (0, INF)}),
    (F(1, L=2.0), {1: (-2, INF)}),
    (-F(2, L=10.0), {2: (-INF, 10)}),
    (F(2, L=-3.0), {2: (3, INF)}),
    (Sigma(1, L=2.0), {1: (-2, 2)}),
    (Sigma(2, L=10.0), {2: (-10, 10)}),
    (Sigma(3, L=50.0), {3: (-50, 50)}),
    (F(3, L=50.0), {3: (-50, INF)}),
    (-C(4), {4: (-INF, 0)}),
    (F(2, L=30.0) & -C(1), {1: (-INF, 0), 2: (-30, INF)}),
    (F(2, L=30.0) & Bounded(-0.5, 0.5), {0: (-0.5, 0.5), 2: (-30, INF)}),
    (C(3) & Positive(), {0: (0, INF), 3: (0, INF)}),
]


@pytest.mark.parametrize(("shape", "limits"), LIMITS, ids=repr)
@settings(max_examples=5)
@given(waves(most=40))
def test_predictions_between_the_data_lie_in_the_class(shape, limits, data):
    x, y, w = data
    model = ShapeRegressor(shape).fit((x - x.min()) / np.ptp(x), y, w)
    for k, (low, high) in limits.items():
        found, slack = derivative(model, k, 0, 1, 101), 1e-7 * 100**k
        assert low - slack <= found.min() <= found.max() <= high + slack


@pytest.mark.parametrize(
    "orders", [{1: 1}, {2: -1}, {3: 1}, {4: -1}, {1: -1, 2: -1}, {1: -1, 2: 1}], ids=str
)
def test_a_declared_shape_continues_outside_the_data(orders):
    first, *rest = (C(k) if sign > 0 else -C(k) for k, sign in orders.items())
    x, y, w = wave(80)
    model = ShapeRegressor(first & rest[0] if rest else first).fit(x, y, w)
    for k, sign in orders.items():
        # At order 3 and up these data give a spike at an end, which the tail does not follow.
        ends = [-1, 2] if k < 3 else [-1, x.min(), x.max(), 2]
        for low, high in pairwise(ends):
            found = sign * derivative(model, k, low, high, 61 if k < 3 else 21)
            assert found.min() > -1e-6 * max(found.max(), 1)


@pytest.mark.parametrize(
    ("shape", "extrapolate"), [(C(2), "auto"), (C(3), "auto"), (F(2, L=1.0), "linear")], ids=repr
)
def test_a_tail_does_not_follow_a_spike_at_the_end(shape, extrapolate):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0, 10, 300)
        (found,) = fitted(shape, x, rng.normal(0.2 * x**2), at=[11], extrapolate=extrapolate)
        assert 21 < found < 29


@pytest.mark.parametrize("shape", [F(2), F(3), F(4), Sigma(2), F(1) & F(2)], ids=repr)
def test_a_searched_class_does_not_swing_across_a_wide_gap(shape):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = rng.random(200) + 9 * (np.arange(200) % 2)
        y = rng.normal(np.sin(5 * x), 0.3)
        found = fitted(shape, x, y, at=np.linspace(1, 9, 500))
        assert y.min() - np.ptp(y) / 4 < found.min() < found.max() < y.max() + np.ptp(y) / 4


@pytest.mark.parametrize(("k", "L"), [(4, 1e16), (6, 1e8), (6, 1e16)])
def test_a_looser_bound_never_fits_worse_on_tight_clusters(k, L):
    rng = np.random.default_rng(400)
    x = rng.integers(0, 5, 400) + 1e-5 * rng.standard_normal(400)
    y = rng.normal(np.sin(7 * np.argsort(np.argsort(x)) / 400), 0.2)
    loose, tight = (ShapeRegressor(F(k, L=own / 4**k)).fit(x, y).score(x, y) for own in (L, 1.0))
    assert loose > tight - 0.01


def test_of_two_orders_in_conflict_outside_the_data_the_lower_is_kept():
    x = np.linspace(0, 1, 30)
    assert derivative(ShapeRegressor(C(1) & C(3)).fit(x, x + x**2), 1, -5, 5).min() > -1e-6


@pytest.mark.parametrize("shape", [F(1), F(2), -F(3), Sigma(2)], ids=repr)
def test_a_relaxed_class_holds_its_end_values(shape):
    x, y, _ = wave(80)
    found = fitted(shape, x, y, at=[-1e9, x.min(), x.max(), 1e9])
    np.testing.assert_allclose(found[[0, 3]], found[[1, 2]])


def test_extrapolation_can_be_overridden():
    x, y = [0, 1, 2], [1, 0, 2]
    assert fitted(C(2), x, y, at=[3]) == pytest.approx(4)
    assert fitted(C(2), x, y, at=[3], extrapolate="constant") == pytest.approx(2)
    assert fitted(-C(2) & Positive(), x, [3, 2, 1], at=[9]) == 0
    with pytest.raises(DataError, match="outside"):
        fitted(C(2), x, y, at=[3], extrapolate="raise")


def test_a_peak_at_a_known_mode():
    peak = C(1).between(high=2.5) & (-C(1)).between(low=2.5)
    found = fitted(peak, [1, 2, 3, 4, 5], [2, 1, 5, 2, 4], at=[1, 2, 2.5, 3, 4, 5])
    np.testing.assert_allclose(found, [1.5, 1.5, 5, 5, 3, 3], atol=1e-4)


def test_an_s_shape():
    x, y, _ = wave(100)
    model = ShapeRegressor(C(2).between(high=0.5) & (-C(2)).between(low=0.5) & C(1)).fit(x, -y)
    assert derivative(model, 2, 0.02, 0.5).min() > -1e-5
    assert derivative(model, 2, 0.5, 0.98).max() < 1e-5
    assert derivative(model, 1, -1, 2).min() > -1e-8


def test_a_sub_interval_outside_the_data_does_not_bind():
    np.testing.assert_allclose(fitted(C(1).between(5, 6), [1, 2], [2, 1]), [2, 1], atol=1e-6)


@pytest.mark.parametrize("shape", [F(1), F(2), Sigma(3)], ids=repr)
def test_periodic_fits_pool_the_cycles(shape):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 70, 150)
    y = np.sin(2 * np.pi * x / 7) + 0.1 * rng.standard_normal(150)
    model = ShapeRegressor(shape & Periodic(7), cv=2).fit(x, y)
    ahead = np.linspace(100, 107, 50)
    np.testing.assert_allclose(model.predict(ahead), model.predict(ahead - 700), atol=1e-7)
    np.testing.assert_allclose(model.predict(ahead), np.sin(2 * np.pi * ahead / 7), atol=0.25)


def test_dates_in_declarations():
    days = pd.date_range("2020-01-01", periods=4, tz="Europe/Paris")
    shape = C(1).between(low="2020-01-03") & Through("2020-01-01", 7)
    np.testing.assert_allclose(fitted(shape, days, [0, 9, 3, 1]), [7, 9, 2, 2], atol=1e-6)
    np.testing.assert_allclose(fitted(Periodic("2D"), days, [0, 4, 2, 6]), [1, 5, 1, 5], atol=1e-4)


def test_each_relaxation_has_its_own_L():
    rng = np.random.default_rng(0)
    x = rng.random(1000)
    y = np.minimum(8 * x, 2 - 2 * x) + 0.1 * rng.standard_normal(1000)
    model = ShapeRegressor(F(1) & -F(1), cv=2).fit(x, y)
    assert model.L_[0] == pytest.approx(2, rel=0.1)
    assert model.L_[1] > 7.5  # the rise is short, so held-out loss is nearly flat above its slope
    assert list(model.path_) == ["L1", "L2", "loss"]


def test_candidates_that_empty_the_class_are_passed_over():
    x, y, _ = wave(40)
    ends = Through(0, 0) & Through(1, 5)
    assert ShapeRegressor(Sigma(1, L=[1, 9]) & ends).fit(x, y).L_ == 9
    with pytest.raises(EmptyClassError):
        ShapeRegressor(Sigma(1, L=[1, 2]) & ends).fit(x, y)


@pytest.mark.parametrize(
    "declare",
    [
        lambda: C(1.5),
        lambda: F(1, L=np.nan),
        lambda: F(1, L=[]),
        lambda: F(1, L="big"),
        lambda: Sigma(1, L=-1),
        lambda: Bounded(1, 0),
        lambda: Periodic(0),
        lambda: Bounded(0, 1).relax(),
        lambda: C(1) + C(2),
        lambda: C(1) & 2,
        lambda: fitted(C, [1, 2], [1, 2]),
        lambda: fitted(C(1).between(2, 1), [1, 2], [1, 2]),
        lambda: fitted(C(1).relax(by=np.log), [0, 1, 2], [1, 2, 3]),
    ],
)
def test_wrong_declarations_are_refused(declare):
    with pytest.raises(ShapeError):
        declare()


def test_shapes_are_immutable_values():
    assert F(2, L=[1, 2]) & -C(1) == F(2, L=np.array([1.0, 2.0])) & -C(1)
    assert len({F(1), F(1), Sigma(1), -F(1), -(-F(1))}) == 3  # noqa: B002
    with pytest.raises(AttributeError):
        F(1).L = 2
    with pytest.raises(TypeError, match="A & B"):
        _ = C(1) and C(2)


def test_shapes_print_as_code_and_as_maths():
    shape = -(F(2, L=3.0) & Bounded(0, 1)) & Sigma(1)
    assert eval(repr(shape)) == shape
    assert r"(-f)'' \ge -3" in shape._repr_latex_()
    assert "<b>" not in C(1).on("$<b>{")._repr_latex_()


@pytest.mark.parametrize(("k", "n", "seed"), [(2, 15, 62), (3, 60, 581), (2, 6000, 837)])
def test_a_periodic_class_is_solved_on_skewed_x(k, n, seed):
    x, y, _ = wave(n, seed, "skewed", noise=0.02)
    model = ShapeRegressor(Sigma(k) & Periodic()).fit(x, y)
    assert model.score(x, y) > 0.5
    np.testing.assert_allclose(model.predict(x + np.ptp(x)), model.predict(x), atol=1e-6)


def test_a_periodic_class_is_solved_on_tight_clusters():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 3, 300) + 1e-3 * rng.standard_normal(300)
    y = rng.normal(np.sin(7 * np.argsort(np.argsort(x)) / 300), 0.2)
    assert ShapeRegressor(Sigma(2) & Periodic(0.87)).fit(x, y).score(x, y) > 0.8
