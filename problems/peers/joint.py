"""Peers for the joint models."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import cvxpy as cp
import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from problems.peers.base import Peer
from problems.peers.r import RGam


class Cvxreg(Peer):
    """cvxreg's convex regression, with its default solver. Install `cvxreg` and `ecos` for it."""

    def __init__(self, shape: str = "convex", monotonic: str | None = None) -> None:
        self.shape = shape
        self.monotonic = monotonic

    def available(self) -> bool:
        return all(map(find_spec, ["cvxreg", "ecos"]))

    def train(self, x: np.ndarray, y: np.ndarray) -> Any:
        return import_module("cvxreg.models").CR(self.shape, self.monotonic).fit(x, y)


class JointBoosting(Peer):
    """Histogram gradient boosting, stopped early, and increasing in each column if `monotone`."""

    def __init__(self, monotone: bool = False) -> None:
        self.monotone = monotone

    def train(self, x: np.ndarray, y: np.ndarray) -> HistGradientBoostingRegressor:
        signs = [int(self.monotone)] * x.shape[1]
        return HistGradientBoostingRegressor(
            max_iter=1000, early_stopping=True, monotonic_cst=signs, random_state=0
        ).fit(x, y)


class ThinPlate(RGam):
    """mgcv with one smooth of all columns."""

    def call(self, x: np.ndarray) -> str:
        columns = ", ".join(f"V{j + 1}" for j in range(x.shape[1]))
        return f"{self.function}(y ~ s({columns}, k={self.k}), data=rows)"


PATIENCE = 40.0  # seconds, after which Clarabel is stopped


def clarabel_on_reduced_graph(x: np.ndarray, y: np.ndarray) -> Callable[[], object]:
    """One solve of monotone least squares. Its graph is reduced and compiled beforehand."""
    order = np.lexsort(x.T)
    x, y, edges = x[order], y[order], []
    for i, point in enumerate(x):
        above = i + 1 + np.flatnonzero((x[i + 1 :] >= point).all(axis=1))
        while len(above):
            edges.append((i, above[0]))
            above = above[(x[above] < x[above[0]]).any(axis=1)]
    f, (lower, upper) = cp.Variable(len(y)), np.transpose(edges)
    problem = cp.Problem(cp.Minimize(cp.sum(cp.square(f)) - 2 * y @ f), [f[lower] <= f[upper]])
    problem.get_problem_data(cp.CLARABEL)
    return partial(problem.solve, cp.CLARABEL, time_limit=PATIENCE)
