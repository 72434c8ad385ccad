"""Each loss with data that suit it, and its formula written without the library."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.special import expit

from decomp import Huber, Loss, Quantile, ShapeClassifier, ShapeRegressor


class Expectile(Loss):
    def expression(self, y, f):
        return 3 * cp.square(cp.pos(y - f)) + cp.square(cp.neg(y - f))


class Tube(Loss):
    def __init__(self, width=0.1):
        self.width = width

    def expression(self, y, f):
        return cp.pos(cp.abs(y - f) - self.width)


class Gamma(Loss):
    def expression(self, y, f):
        return cp.multiply(y, cp.exp(-f)) + f

    def inverse_link(self, f):
        return np.exp(f)


@dataclass(frozen=True)
class Case:
    loss: Any
    formula: Any
    respond: Any
    link: Any = np.asarray

    def fit(self, shape, x, y, w=None, **options):
        if self.loss is None:
            return ShapeClassifier(shape, **options).fit(x, y, w)
        return ShapeRegressor(shape, loss=self.loss, **options).fit(x, y, w)

    def f(self, model, x):
        return model.decision_function(x) if self.loss is None else self.link(model.predict(x))

    def total(self, y, f, w):
        return w @ self.formula(y, cp.Constant(f)).value


def heavy(signal, rng):
    return signal + 0.1 * rng.standard_t(2, len(signal))


def rounded(signal, rng):
    return np.round(3 * heavy(signal, rng)) / 3


def labels(signal, rng):
    y = 1.0 * (rng.random(len(signal)) < expit(2 * signal))
    y[:2] = 0, 1
    return y


def counts(signal, rng):
    return np.append(1.0, rng.poisson(np.exp(signal[1:])))


def sizes(signal, rng):
    return np.exp(signal) * rng.gamma(5, 0.2, len(signal))


def pinball(q):
    return lambda y, f: cp.maximum(q * (y - f), (q - 1) * (y - f))


CASES = {
    "absolute": Case("absolute", lambda y, f: cp.abs(y - f), rounded),
    "quantile": Case(Quantile(0.8), pinball(0.8), heavy),
    "huber": Case(Huber(1.5, 0.1), lambda y, f: cp.huber(y - f, 0.15), heavy),
    "poisson": Case("poisson", lambda y, f: cp.exp(f) - cp.multiply(y, f), counts, np.log),
    "logistic": Case(None, lambda y, f: cp.logistic(f) - cp.multiply(y, f), labels),
    "expectile": Case(Expectile(), Expectile().expression, heavy),
    "tube": Case(Tube(), Tube().expression, heavy),
    "gamma": Case(Gamma(), Gamma().expression, sizes, np.log),
}
