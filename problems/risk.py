"""Trials that measure an estimator's squared error."""

from typing import Any

import numpy as np
from joblib import Memory
from sklearn.base import clone

from problems import Problem
from problems.peers import Peer
from problems.results import result_path


def _squared_error(estimator: Any, x: Any, y: Any, x_test: Any, y_test: Any) -> float:
    return float(np.mean((estimator.fit(x, y).predict(x_test) - np.asarray(y_test)) ** 2))


def squared_error(estimator: Any, x: Any, y: Any, x_test: Any, y_test: Any) -> float:
    """The test error of a copy of `estimator`.

    A peer's is kept in results/cache under its parameters and the data, so that a rerun refits
    only our own estimators. Delete that folder after changing a peer's code or version.
    """
    cache = result_path("cache") if isinstance(estimator, Peer) else None
    return Memory(cache, verbose=0).cache(_squared_error)(clone(estimator), x, y, x_test, y_test)


def risk(problem: Problem, estimator: Any, n: int, run: int) -> dict[str, float]:
    """The mean squared distance to the truth of a fit to `problem.sample(n, run)`.

    Examples
    --------
    >>> from decomp import C, ShapeRegressor
    >>> from problems.catalogue.curves import ROOT
    >>> risk(ROOT, ShapeRegressor(C(1)), n=500, run=0)["risk"] < 0.01
    True
    """
    grid = problem.grid(n)
    return {"risk": squared_error(estimator, *problem.sample(n, run), grid, problem.truth(grid))}
