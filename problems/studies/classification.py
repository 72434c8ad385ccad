"""The default classifier's log loss beside that of pyGAM's tuned `LogisticGAM`."""

from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory
from matplotlib.figure import Figure
from scipy.special import expit, rel_entr
from sklearn.base import clone

from decomp import ShapeClassifier
from problems import Problem
from problems.catalogue import additive, curves
from problems.figures import lines
from problems.peers import PyGAM
from problems.responses import labels
from problems.results import result_path
from problems.summaries import relative_to
from problems.trials import replicate

ESTIMATORS = {"default": ShapeClassifier(progress=False), "pyGAM": PyGAM(20, model="LogisticGAM")}


def _excess(estimator: Any, x: Any, y: Any, grid: Any, p: Any) -> float:
    model = estimator.fit(x, y)
    if isinstance(model, PyGAM):
        fit = model.model_.predict_proba(grid).clip(1e-13, 1 - 1e-13)
    else:
        fit = model.predict_proba(grid)[:, 1]
    return float(np.mean(rel_entr(p, fit) + rel_entr(1 - p, 1 - fit)))


def trial(problem: Problem, n: int, estimator: Any, run: int) -> dict[str, float]:
    grid = problem.grid(n)
    cache = result_path("cache") if isinstance(estimator, PyGAM) else None
    excess = Memory(cache, verbose=0).cache(_excess)
    p = expit(problem.truth(grid))
    return {"excess": excess(clone(estimator), *problem.sample(n, run), grid, p)}


def run(runs: int = 20) -> pd.DataFrame:
    """Expected log loss in `excess` of the true probabilities', and its `ratio` to pyGAM's."""
    problems = [labels(problem) for problem in (*curves.PROBLEMS, *additive.PROBLEMS)]
    trials = replicate(trial, runs, problem=problems, n=[500, 5000], estimator=ESTIMATORS)
    return relative_to(trials, "pyGAM", "excess")


def plot(table: pd.DataFrame) -> Figure:
    return lines(table, "problem", "excess", by="estimator", panel="n", log="y")
