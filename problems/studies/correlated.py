"""Noise that is correlated along x: risk beside `gamm`, coverage, and the size of `shape_test`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.base import clone

from decomp import C, ShapeRegressor, shape_test
from decomp.studies.noises import arma
from problems import Problem, designs, peers
from problems.catalogue import curves
from problems.coverage import covered, points
from problems.figures import dots
from problems.parts import Part, run_parts
from problems.risk import risk
from problems.summaries import against, pooled, summarise, with_means
from problems.trials import replicate

SD = 0.2
SIZES = (300, 2000)
NOISES = {f"AR(1) {r}": arma([r], sd=SD) for r in (0.3, 0.55, 0.8)} | {
    "MA(3)": arma(ma=[1, 1, 1], sd=SD),
    "AR(2)": arma([0.9, -0.3], sd=SD),
}
TRUTHS = [
    Problem("wave", lambda x: np.sin(6 * x)),
    Problem("rising line", lambda x: x),
    Problem("wave and jump", lambda x: np.sin(5 * x) + (x > 0.6)),
    curves.SAW,
]
NULLS = [
    Problem("flat", np.zeros_like, C(1)),
    Problem("step", lambda x: 1.0 * (x > 0.5), C(1)),
    Problem("kink", lambda x: np.abs(x - 0.5), C(2)),
]
ESTIMATORS = {"default": ShapeRegressor(progress=False), "gamm": peers.GammAR1()}


def series(problem: Problem, noise: str) -> Problem:
    """The problem on even x. Each noise has its own seed, so that the cells are independent."""
    return replace(
        problem, name=f"{problem.name}, {noise}", design=designs.even, noise=NOISES[noise]
    )


def accuracy(problem: Problem, noise: str, n: int, estimator: Any, run: int) -> dict[str, float]:
    problem = series(problem, noise)
    if isinstance(estimator, peers.Peer):
        return risk(problem, estimator, n, run)
    x, y = problem.sample(n, run)
    model, grid, inside = clone(estimator).fit(x, y), problem.grid(n), points(problem, x)
    return {
        "risk": np.mean((model.predict(grid) - problem.truth(grid)) ** 2),
        "coverage": covered(model.predict_interval(inside), problem.truth(inside)).mean(),
    }


def rejection(problem: Problem, noise: str, n: int, run: int) -> dict[str, float]:
    assert problem.shape is not None
    x, y = series(problem, noise).sample(n, run)
    return {"rejects": shape_test(problem.shape, x, y).pvalue <= 0.05}


def fits(runs: int) -> pd.DataFrame:
    factors: dict[str, Any] = {"problem": TRUTHS, "noise": list(NOISES), "n": SIZES}
    trials = replicate(accuracy, runs, **factors, estimator=ESTIMATORS)
    table = with_means(against(trials, ["gamm"]))
    return pd.concat([table, pooled(trials[["coverage"]].dropna(), "problem")])


def size(runs: int) -> pd.DataFrame:
    trials = replicate(rejection, 10 * runs, problem=NULLS, noise=list(NOISES), n=SIZES)
    return pd.concat([summarise(trials), pooled(trials, "problem")])


def independent(runs: int) -> pd.DataFrame:
    """What looking for correlation costs where there is none."""
    estimators = {
        "default": ESTIMATORS["default"],
        "correlation=None": ShapeRegressor(correlation=None, progress=False),
    }
    trials = replicate(risk, runs, problem=curves.PROBLEMS, n=SIZES, estimator=estimators)
    return with_means(against(trials, ["correlation=None"]))


PARTS: dict[str, Part] = {"fits": fits, "size": size, "independent": independent}


def run(runs: int = 6, parts: Sequence[str] = ()) -> pd.DataFrame:
    """The test, at level 0.05, takes ten times the runs. Intervals are at 95%."""
    return run_parts(PARTS, parts, runs)


def plot(table: pd.DataFrame) -> Figure:
    ours = table[
        ~table.reindex(columns=["estimator"])["estimator"].isin(["gamm", "correlation=None"])
    ]
    guides = {"ratio": [1.0], "coverage": [0.95], "rejects": [0.05]}
    return dots(ours, ["problem", "noise"], "n", guides)
