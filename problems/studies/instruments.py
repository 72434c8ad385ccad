"""Risk against n when x is endogenous: with instruments, without, and by a straight line."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from decomp import ShapeIVRegressor, ShapeRegressor, Sigma
from problems.endogenous import ENDOGENOUS, Endogenous
from problems.figures import lines
from problems.summaries import summarise
from problems.trials import replicate

GRID = (np.arange(2000) + 0.5) / 2000
ESTIMATORS = ("plain", "linear 2SLS", "instrumented", "default")


def trial(problem: Endogenous, n: int, estimator: str, run: int) -> dict[str, float]:
    x, y, z = problem.sample(n, run)
    if estimator == "plain":
        f = ShapeRegressor(problem.shape).fit(x, y).predict(GRID)
    else:
        shapes = {"linear 2SLS": Sigma(2, L=0), "instrumented": problem.shape, "default": None}
        f = ShapeIVRegressor(shapes[estimator]).fit(x, y, instruments=z).predict(GRID)
    return {"risk": float(np.mean((f - problem.truth(GRID)) ** 2))}


def run(
    runs: int = 10,
    problems: Sequence[Endogenous] = ENDOGENOUS,
    sizes: Sequence[int] = (500, 5000, 50_000),
) -> pd.DataFrame:
    """The "plain" and "instrumented" fits are both given a class that holds the truth."""
    return summarise(replicate(trial, runs, problem=problems, n=sizes, estimator=ESTIMATORS))


def plot(table: pd.DataFrame) -> Figure:
    return lines(table, "n", "risk", by="estimator", panel="problem")
