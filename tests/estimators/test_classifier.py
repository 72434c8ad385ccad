import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from decomp import Bounded, C, DataError, F, Linear, ShapeClassifier, Sigma
from tests.support import EXEMPT


@parametrize_with_checks([ShapeClassifier()], expected_failed_checks=lambda estimator: EXEMPT)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def trial(n=300, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    p = expit(2 * np.sin(6 * x))
    return x, rng.random(n) < p, p


@pytest.mark.parametrize("decimals", [1, 9])
def test_it_is_isotonic_calibration(decimals):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(400, 1)).round(decimals), np.linspace(-5, 5, 999)[:, None]
    y, w = rng.random(400) < expit(X[:, 0] ** 3), rng.uniform(0.5, 2, 400)
    base = LogisticRegression().fit(X, y)
    scores, at = base.decision_function(X), base.decision_function(new)
    theirs = IsotonicRegression(out_of_bounds="clip").fit(scores, y, w)
    ours = ShapeClassifier(C(1)).fit(scores, y, w)
    np.testing.assert_allclose(ours.predict_proba(at)[:, 1], theirs.predict(at), atol=1e-8)


def test_linear_terms_are_logistic_regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = rng.random(300) < expit(X @ [1, -2])
    theirs = LogisticRegression(C=np.inf, tol=1e-10).fit(X, y).decision_function(X)
    ours = ShapeClassifier(Linear().on(0) + Linear().on(1)).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs, atol=1e-4)


@pytest.mark.parametrize(
    "shape",
    [C(1), C(2), F(1), F(2), F(3), Sigma(1), C(1) & C(3), None, C(1).on(0), F(2).on(0)],
    ids=repr,
)
def test_separable_data_give_finite_log_odds(shape):
    x = np.linspace(0, 1, 60)
    model = ShapeClassifier(shape).fit(x, x > 0.4)
    assert np.mean(model.predict(x) == (x > 0.4)) > 0.96
    new = np.linspace(-50, 50, 101)
    assert np.isfinite(model.decision_function(new)).all()
    assert ((model.predict_proba(new) > 0) & (model.predict_proba(new) < 1)).all()


@pytest.mark.parametrize("shape", [F(1), F(2), F(3), None], ids=repr)
def test_a_tuned_fit_is_not_certain_at_its_ends(shape):
    x, y, p = trial(1000)
    fit = ShapeClassifier(shape).fit(x, y).predict_proba(x)[:, 1]
    assert fit.min() > 1e-3
    assert fit.max() < 1 - 1e-3
    assert np.abs(fit - p).mean() < 0.06


def test_bounds_are_on_the_log_odds():
    model = ShapeClassifier(C(1) & Bounded(-2, 1)).fit([1, 2, 3, 4], [0, 0, 1, 1])
    np.testing.assert_allclose(model.decision_function([0, 5]), [-2, 1], atol=1e-6)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["ill", "well"]),
        np.array([-1, 1]),
        np.array([0.25, 7.5]),
        np.array([2**60, 2**60 + 1]),
        pd.array([False, True], "boolean"),
        pd.array(["a", "b"], "string"),
        pd.Categorical(["a", "b"], categories=["z", "b", "a"]),
        pl.Series(["a", "b"]),
    ],
    ids=repr,
)
def test_any_two_labels(labels):
    x, y, _ = trial(80)
    model = ShapeClassifier(F(1)).fit(x, labels[y.astype(int)])
    plain = ShapeClassifier(F(1)).fit(x, y)
    assert list(model.classes_) == list(labels)
    assert list(model.predict(x)) == list(labels[plain.predict(x).astype(int)])
    np.testing.assert_array_equal(model.predict_proba(x), plain.predict_proba(x))


def test_swapping_the_labels_mirrors_the_fit():
    x, y, _ = trial()
    f, g = (ShapeClassifier(s).fit(x, z).decision_function(x) for s, z in ((F(2), y), (-F(2), ~y)))
    np.testing.assert_allclose(f, -g, atol=1e-6)


def test_more_labels_are_one_against_the_rest():
    rng = np.random.default_rng(0)
    X = rng.random((200, 1))
    y = np.array(["low", "mid", "top"])[np.digitize(X[:, 0] + rng.normal(0, 0.2, 200), [0.3, 0.7])]
    ours = ShapeClassifier(Sigma(2)).fit(X, y)
    theirs = OneVsRestClassifier(ShapeClassifier(Sigma(2))).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
    assert list(ours.L_.index) == list(ours.summary().parts["label"]) == ["low", "mid", "top"]
    assert len(ours.plot().axes[0].lines) == 3


def test_the_path_is_the_held_out_log_loss():
    x, y, _ = trial(200)
    x, y = np.r_[x, 0, 0, 1, 1], np.r_[y, 0, 1, 0, 1]  # no end is pure, so none is softened
    train, test = np.arange(100, 204), np.arange(100)
    model = ShapeClassifier(F(1, L=[1, 9]), cv=[(train, test)]).fit(x, y)
    fit = ShapeClassifier(F(1, L=9)).fit(x[train], y[train]).predict_proba(x[test])
    assert model.path_["loss"][1] == pytest.approx(log_loss(y[test], fit), rel=1e-4)


def test_additive_terms_beat_a_linear_model():
    x, y, _ = trial(500)
    X = pd.DataFrame({"x": x, "noise": np.random.default_rng(1).random(500)})
    ours = ShapeClassifier(F(2).on("x") + C(1).on("noise"), cv=StratifiedKFold(3))
    losses = [
        -cross_val_score(model, X, y, cv=3, scoring="neg_log_loss").mean()
        for model in (ours, LogisticRegression())
    ]
    assert losses[0] < losses[1]


@pytest.mark.parametrize(
    ("y", "w", "message"),
    [
        ([1, 1, 1], None, "only one class"),
        ([1, 1, 0], [1, 1, 0], "only one class"),
        ([0.1, 0.2, 0.3], None, "continuous"),
        ([0, 1, np.nan], None, "missing"),
        (["a", None, "b"], None, "missing"),
        (["a", 1, "b"], None, "int and str"),
        ([0, 1], None, "2 rows"),
        (np.eye(3), None, "one column"),
    ],
)
def test_bad_labels_are_refused_and_leave_the_model_alone(y, w, message):
    model = ShapeClassifier(C(1)).fit([1, 2], ["no", "yes"])
    with pytest.raises(DataError, match=message):
        model.fit([1, 2, 3], y, w)
    assert list(model.predict([1, 2])) == ["no", "yes"]


@pytest.mark.parametrize("shape", [F(2), None], ids=repr)
def test_the_plot_shows_probabilities(shape):
    x, y, _ = trial()
    model = ShapeClassifier(shape).fit(x, pd.Series(np.where(y, "yes", "no"), name="cured"))
    ax = model.plot().axes[0]
    grid, drawn = ax.lines[-1].get_data()
    np.testing.assert_allclose(drawn, model.predict_proba(grid)[:, 1])
    assert ax.get_ylabel() == "P(cured = yes)"
    assert "log-odds" in str(model.summary())
