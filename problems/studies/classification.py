"""The default classifier's log loss beside that of pyGAM's tuned `LogisticGAM`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from decomp import ShapeClassifier
from problems import Problem
from problems.cache import cached
from problems.catalogue import additive, curves
from problems.figures import lines
from problems.peers import PyGAM
from problems.responses import label_divergence, labels, mean
from problems.summaries import relative_to
from problems.trials import replicate

ESTIMATORS = {"default": ShapeClassifier(progress=False), "pyGAM": PyGAM(20, model="LogisticGAM")}


def _excess(estimator: Any, x: Any, y: Any, grid: Any, log_odds: np.ndarray) -> float:
    model = estimator.fit(x, y)
    fit = model.model_.predict_proba(grid) if isinstance(model, PyGAM) else mean(model, grid)
    return label_divergence(log_odds, fit)


def trial(problem: Problem, n: int, estimator: Any, run: int) -> dict[str, float]:
    grid = problem.grid(n)
    return {
        "excess": cached(_excess, estimator, *problem.sample(n, run), grid, problem.truth(grid))
    }


def run(runs: int = 20) -> pd.DataFrame:
    """Expected log loss in `excess` of the true probabilities', and its `ratio` to pyGAM's."""
    problems = [labels(problem) for problem in (*curves.PROBLEMS, *additive.PROBLEMS)]
    trials = replicate(trial, runs, problem=problems, n=[500, 5000], estimator=ESTIMATORS)
    return relative_to(trials, "pyGAM", "excess")


def plot(table: pd.DataFrame) -> Figure:
    return lines(table, "problem", "excess", by="estimator", panel="n", log="y")
