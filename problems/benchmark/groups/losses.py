"""Tuned logistic and Poisson fits against pyGAM, and quantiles against a plain cvxpy loop."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import cvxpy as cp
import numpy as np
from sklearn.base import clone
from sklearn.model_selection import KFold

from decomp import F, Quantile, ShapeClassifier, ShapeRegressor
from problems.benchmark import Row, Task, fit, race
from problems.catalogue.curves import SINE
from problems.peers import CvxpyLoop, PyGAM
from problems.responses import counts, labels

Q = 0.9
FOLDS = KFold(5, shuffle=True, random_state=0)


def _floor(k: int, x: np.ndarray, f: cp.Variable, L: cp.Parameter) -> list[cp.Constraint]:
    if k == 1:
        return [cp.diff(f) >= -L * np.diff(x)]
    slope = cp.Variable(len(x) - 1)  # Clarabel often fails on plain second differences
    return [
        cp.diff(f) == cp.multiply(np.diff(x), slope),
        cp.diff(slope) >= -L * (x[2:] - x[:-2]) / 2,
    ]


def _pinball(residual: cp.Expression) -> cp.Expression:
    return cp.sum(cp.maximum(Q * residual, (Q - 1) * residual))


def _plain_loop(ours: ShapeRegressor, x: np.ndarray, y: np.ndarray) -> Callable[[], object]:
    candidates = list(clone(ours).fit(x, y).path_["L"])
    loop = CvxpyLoop(partial(_floor, ours.shape.k), candidates, FOLDS, _pinball)
    return lambda: loop.fit(x, y)


def rows() -> Iterator[Row]:
    for n, k in product((5000, 10**5), (1, 2)):
        against = partial(race, n=n, target=0.5)
        ours, theirs = fit(ShapeClassifier(F(k))), fit(PyGAM(20, model="LogisticGAM"))
        yield against(f"logistic F({k})", ours, "pyGAM", theirs, problem=labels(SINE))

        ours = fit(ShapeRegressor(F(k), loss="poisson"))
        theirs = fit(PyGAM(20, model="PoissonGAM"))
        yield against(f"Poisson F({k})", ours, "pyGAM", theirs, problem=counts(SINE))

        model = ShapeRegressor(F(k), loss=Quantile(Q), cv=FOLDS)
        ours, theirs = fit(model), Task(partial(_plain_loop, model))
        yield against(f"quantile F({k})", ours, "cvxpy loop", theirs, problem=SINE, stop=n > 5000)
