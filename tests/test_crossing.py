"""Every kind of term under every objective: it fits, or is refused with its reason."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from decomp import (
    Auto,
    C,
    Categorical,
    F,
    Linear,
    Loss,
    Monotone,
    Quantile,
    Shape,
    ShapeClassifier,
    ShapeDensity,
    ShapeError,
    ShapeIVRegressor,
    ShapeRegressor,
    SingleIndexRegressor,
    Smooth,
    Unimodal,
)

N = 400
QUICK = {"cv": 2, "progress": False}


class Rising(Shape):
    def constraints(self, f):
        return [f.derivative(1) >= 0]


class TrendFilter(Shape):
    def penalty(self, f):
        return f.tuned("strength", [1e-4, 1e-3]) * f.variation(1)


class Expectile(Loss):
    def expression(self, y, f):
        return 1.2 * cp.square(cp.pos(y - f)) + cp.square(cp.neg(y - f))


def curve(X):
    return 2 * X["a"] + X["a"] ** 2


def steps(X):
    return X["level"].map({"p": 0.0, "q": 1.0, "r": 2.5})


def surface(X):
    return X["a"] + X["b"] + X["a"] * X["b"]


# Each with the columns of its table, and a truth that it can follow.
TERMS = {
    "exact class": (C(1), ["a"], curve),
    "relaxation": (F(2), ["a"], curve),
    "declared class": (Rising(), ["a"], curve),
    "declared penalty": (TrendFilter(), ["a"], curve),
    "union": (C(1) | -C(1), ["a"], curve),
    "union over a location": (Unimodal(), ["a"], curve),
    "Smooth": (Smooth(), ["a"], curve),
    "Auto": (Auto(), ["a"], curve),
    "Auto and class": (Auto() & C(1), ["a"], curve),
    "Linear": (Linear(), ["a"], curve),
    "list": ([C(1), Smooth()], ["a"], curve),
    "Categorical": (Categorical(), ["level"], steps),
    "shrunk Categorical": (Categorical(shrink=True), ["level"], steps),
    "by a factor": (
        Smooth().on("a", by="level"),
        ["a", "level"],
        lambda X: X["a"] * (1 + steps(X)),
    ),
    "by a number": (Smooth().on("a", by="b"), ["a", "b"], lambda X: X["b"] * (1 + curve(X))),
    "joint class": (Monotone(), ["a", "b"], surface),
    "smooth surface": (Smooth().on("a", "b"), ["a", "b"], surface),
    "sum": (C(1).on("a") + Linear().on("b"), ["a", "b"], lambda X: curve(X) - 2 * X["b"]),
    "list of sums": (
        [C(1).on("a") + Linear().on("b"), Smooth().on("a") + Smooth().on("b")],
        ["a", "b"],
        lambda X: curve(X) - 2 * X["b"],
    ),
}
# An index and a density are functions of one number, so they take the shapes of curves only.
CURVES = {name for name, (_, columns, _) in TERMS.items() if columns == ["a"]}
REASONS = {
    "single index": "function of one index",
    "density": "function of one column",
    "log-density": "function of one column",
}


def under(loss, draw, link=np.asarray):
    def objective(shape, X, f, rng):
        return link(ShapeRegressor(shape, loss=loss, **QUICK).fit(X, draw(rng, f)).predict(X))

    return objective


def noisy(rng, f):
    return rng.normal(f, 0.3)


def logistic(shape, X, f, rng):
    labels = rng.random(N) < special.expit(2 * (f - f.mean()))
    chances = ShapeClassifier(shape, **QUICK).fit(X, labels).predict_proba(X)[:, 1]
    assert np.mean((chances - special.expit(2 * (f - f.mean()))) ** 2) < 0.025
    return None


def single_index(shape, X, f, rng):
    other = rng.random(N)
    U = np.column_stack([f - other, other])
    return SingleIndexRegressor(shape, **QUICK).fit(U, noisy(rng, f)).predict(U)


def instruments(shape, X, f, rng):
    """The first column is endogenous: the part of it that the instrument misses is in the noise."""
    x = X.iloc[:, 0]
    x = x.to_numpy() if x.dtype == float else steps(X).to_numpy() / 2
    z = x + rng.normal(0, 0.15, N)
    hidden = x - np.polyval(np.polyfit(z, x, 5), z)
    Z = X.iloc[:, 1:].assign(z=z, square=z**2)
    return ShapeIVRegressor(shape, **QUICK).fit(X, noisy(rng, f) + hidden, Z).predict(X)


def density(log):
    def objective(shape, X, f, rng):
        truth, grid = stats.truncexpon(1.0), np.linspace(0, 1, 400)
        x = 1 - truth.rvs(N, random_state=rng)
        model = ShapeDensity(shape, log, support=(0, 1), **QUICK).fit(x)
        assert np.abs(model.pdf(grid) - truth.pdf(1 - grid)).mean() < 0.17
        assert model.cdf([1.0]) == pytest.approx(1)

    return objective


OBJECTIVES = {
    "squared": under("squared", noisy),
    "Huber": under("huber", lambda rng, f: f + 0.2 * rng.standard_t(2, N)),
    "quantile": under(Quantile(0.7), lambda rng, f: noisy(rng, f) - 0.3 * stats.norm.ppf(0.7)),
    "logistic": logistic,
    "Poisson": under("poisson", lambda rng, f: rng.poisson(np.exp(f + 3)), lambda m: np.log(m) - 3),
    "gamma": under("gamma", lambda rng, f: rng.gamma(10, np.exp(f) / 10), np.log),
    "declared loss": under(Expectile(), noisy),
    "single index": single_index,
    "instruments": instruments,
    "density": density(False),
    "log-density": density(True),
}


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("term", TERMS)
def test_each_pair_fits_or_says_why_not(term, objective):
    (shape, columns, truth), rng = TERMS[term], np.random.default_rng(0)
    table = pd.DataFrame(rng.random((N, 2)), columns=["a", "b"])
    X = table.assign(level=rng.choice(list("pqr"), N))[columns]
    f = truth(X).to_numpy()
    if objective in REASONS and term not in CURVES:
        with pytest.raises(ShapeError, match=REASONS[objective]):
            OBJECTIVES[objective](shape, X, f, rng)
    elif (fit := OBJECTIVES[objective](shape, X, f, rng)) is not None:
        assert np.mean((fit - f) ** 2) < 0.08 * f.var()
