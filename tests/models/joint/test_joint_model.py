import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GroupKFold

from decomp import (
    Bounded,
    C,
    Convex,
    DataError,
    EmptyClassError,
    Monotone,
    Quantile,
    ShapeClassifier,
    ShapeError,
    ShapeRegressor,
)
from decomp.solvers.joint import choose
from tests.joint_support import cloud, pairs_around
from tests.support import fitted

SHAPES = [Monotone().relax(), Convex().relax(), -Convex() & Monotone()]
each_shape = pytest.mark.parametrize("shape", SHAPES, ids=repr)


@each_shape
def test_row_order_units_and_rows_of_no_weight_change_nothing(shape):
    X, y, w = cloud(24)
    X[:4] = X[4:8]
    at, expected = pairs_around(X, 30)[0], None
    for scale, offset, size in [(1, 0, 1), (1e4, 1.7e9, 1e-9), (1e-9, 0, 1e9)]:
        rows = np.random.default_rng(int(offset)).permutation(25)
        full = np.vstack([X, [9, 9]]) * scale + offset, np.append(y, 99) * size, np.append(w, 0)
        A, b, weights = (part[rows] for part in full)
        found = fitted(shape, A, b, weights * size, at * scale + offset, cv=2) / size
        expected = found if expected is None else expected
        assert_allclose(found, expected, atol=1e-5)


@each_shape
def test_a_model_clones_pickles_and_ignores_the_worker_count(shape):
    X, y, _ = cloud(20)
    model = ShapeRegressor(shape, cv=2).fit(X, y)
    assert clone(model).shape == shape
    assert hash(clone(model).shape) == hash(shape)
    for other in (pickle.loads(pickle.dumps(model)), clone(model).set_params(n_jobs=2).fit(X, y)):
        assert_array_equal(other.predict(X + 0.01), model.predict(X + 0.01))


@each_shape
def test_degenerate_tables_work(shape):
    assert_allclose(fitted(shape, [[1, 2]] * 3, [1, 2, 6], at=[[1, 2], [5, 0]]), 3)
    assert_allclose(fitted(shape, [[0, 7], [1, 7]], [4, 4], at=[[0.5, 0]]), 4)
    assert ShapeRegressor(shape, cv=2).fit(*cloud(4)).predict(np.empty((0, 2))).shape == (0,)


def test_tables_are_read_by_name_and_may_hold_dates():
    X, y, _ = cloud(60, design="lattice")
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.round(3 * X[:, 0]), "D")
    table = pd.DataFrame({"day": days, "dose": X[:, 1]})
    model = ShapeRegressor(Monotone().relax(L={"day": 1, "dose": 0})).fit(table, y)
    expected = fitted(Monotone().relax(L=[3, 0]), X, y)
    assert_allclose(model.predict(table[["dose", "day"]]), expected, atol=1e-9)
    parts = model.components(table)
    assert_allclose(parts["g"] - parts["f"], 3 * X[:, 0], atol=1e-9)
    assert "L_day" in str(model.summary())


@pytest.mark.parametrize(
    "options",
    [
        {"cv": "half", "refit": False},
        {"refit": False},
        {"selector": "median_of_means"},
        {"cv": GroupKFold(3)},
    ],
    ids=str,
)
def test_the_two_stage_options_apply(options):
    X, y, _ = cloud(300)
    groups = np.arange(300) % 7 if isinstance(options.get("cv"), GroupKFold) else None
    model = ShapeRegressor(Monotone().relax(), **options).fit(X, y, groups=groups)
    assert 1.5 < model.L_[0] < 8
    assert np.std(model.predict(X) - np.sin(4 * X[:, 0]) - X[:, 1] ** 2) < 0.2


def test_a_thinned_search_still_fits_every_row(monkeypatch):
    X, y, _ = cloud(1000)
    monkeypatch.setattr(choose, "PLANAR_MONOTONE", (1000, 200))
    model = ShapeRegressor(Monotone().relax()).fit(X, y)
    assert 2 < model.L_[0] < 6
    assert_allclose(model.predict(X), fitted(Monotone().relax(L=model.L_), X, y))


@pytest.mark.parametrize(
    ("shape", "extrapolate", "expected"),
    [
        (Monotone(), "auto", 3),
        (Monotone(), "linear", 7),
        (Convex(), "auto", 7),
        (Convex(), "constant", 3),
        (Convex().relax(L=1e-9), "auto", 3),
        (Convex() & Bounded(0, 5), "auto", 5),
    ],
)
def test_beyond_the_data(shape, extrapolate, expected):
    X = np.indices((21, 3)).reshape(2, -1).T / [20, 2]
    found = fitted(shape, X, X @ [2, 1], at=[[3, 1]], extrapolate=extrapolate)
    assert_allclose(found, expected, atol=1e-3)


def test_extrapolation_can_be_refused():
    with pytest.raises(DataError, match="1 values of 'x1'"):
        fitted(Monotone(), *cloud(30), at=[[0.5, 2]], extrapolate="raise")


@pytest.mark.parametrize("shape", [Monotone(), Convex()], ids=repr)
@pytest.mark.parametrize("loss", [Quantile(0.8), "huber", "poisson"], ids=str)
def test_other_losses_reach_the_minimum_that_cvxpy_finds(shape, loss):
    X, y, _ = cloud(25)
    y, totals = np.round(3 * np.exp(y)), []
    for solver in ("auto", "clarabel"):
        model = ShapeRegressor(shape, loss=loss, solver=solver).fit(X, y)
        standard = model.model_.terms[0].stage.frame.y.standard
        totals.append(model.loss_.score(standard(y), standard(model.components(X)["f"])).mean())
    assert totals[0] == pytest.approx(totals[1], rel=1e-5)


def test_a_monotone_classifier_is_the_isotonic_regression_of_its_labels():
    X, y, _ = cloud(300)
    found = ShapeClassifier(Monotone()).fit(X, y > 0.5).predict_proba(X)[:, 1]
    assert_allclose(found, fitted(Monotone(), X, y > 0.5), atol=1 / 300)
    assert 5e-4 < found.min() < found.max() < 1 - 5e-4


def test_a_class_in_the_wrong_direction_gets_a_hint():
    X = np.indices((4, 4)).reshape(2, -1).T
    assert "wrong way" in str(ShapeRegressor(-Monotone()).fit(X, X.sum(axis=1)).summary())


@pytest.mark.parametrize(
    ("shape", "solver", "n", "d"),
    [
        (Convex(), "auto", 10_001, 2),
        (Convex(), "clarabel", 501, 2),
        (Monotone().relax(), "auto", 50_001, 3),
        (Monotone(), "osqp", 10_001, 2),
        (Monotone() & Convex().relax(), "auto", 100, 30),
    ],
)
def test_too_much_data_is_refused_with_a_pointer(shape, solver, n, d):
    with pytest.raises(DataError, match=r"at most .* additive model"):
        ShapeRegressor(shape, solver=solver).fit(*cloud(n, d))


def test_limits_count_distinct_rows():
    X, y, _ = cloud(20_000, design="lattice")
    assert len(np.unique(fitted(Convex(), X, y).round(9))) <= 16


@pytest.mark.parametrize(
    ("declare", "error", "match"),
    [
        (lambda: Monotone([1, 0]), ShapeError, "direction"),
        (lambda: Monotone([1, 1, 1]), ShapeError, "each of the 2 columns"),
        (lambda: Monotone({"age": -1}), DataError, "no column 'age'"),
        (lambda: Monotone().relax(L=[0, 1, 10]), ShapeError, "same candidates"),
        (lambda: Monotone().relax(L=np.nan), ShapeError, "finite"),
        (lambda: Monotone().relax(3), ShapeError, "function of x"),
        (lambda: Convex().relax().relax(), ShapeError, "what to relax"),
        (lambda: Convex() & C(1), ShapeError, "spans all columns"),
        (lambda: Convex().between(0, 1), ShapeError, "one column"),
        (lambda: Convex() & Bounded(0, 1) & Bounded(2, 3), EmptyClassError, "empty"),
    ],
)
def test_a_faulty_class_is_explained(declare, error, match):
    with pytest.raises(error, match=match):
        ShapeRegressor(declare()).fit(*cloud(10))


def test_a_text_column_is_refused_by_name():
    with pytest.raises(DataError, match="'town' holds text"):
        ShapeRegressor(Monotone()).fit(pd.DataFrame({"a": [1, 2], "town": ["u", "v"]}), [1, 2])


def test_classes_print_as_they_were_written():
    assert repr((-Convex() & Monotone([1, -1])).relax(L=[1, 2])) == (
        "(-Convex() & Monotone([1, -1])).relax(L=[1.0, 2.0])"
    )
    assert r"\tfrac{L}{2}" in Convex().relax()._repr_latex_()
    assert "L_k x_k" in Monotone().relax()._repr_latex_()
