"""What the robust losses gain under heavy tails, and lose under normal noise."""

from dataclasses import replace
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from decomp import F, ShapeRegressor
from decomp.studies.noises import Noise, normal, student_t
from problems import Problem
from problems.catalogue.curves import KINKS, SINE, ZIGZAG
from problems.figures import lines
from problems.risk import risk
from problems.summaries import relative_to
from problems.trials import replicate

N = 2000
NOISES = {"t, 2.1 df": student_t(2.1), "normal": normal()}
SHAPES = {"F(1)": F(1), "F(2)": F(2), "default": None}


def trial(problem: Problem, noise: Noise, shape: Any, estimator: str, run: int) -> dict[str, float]:
    model = ShapeRegressor(shape, loss=estimator, progress=False)
    return risk(replace(problem, noise=noise), model, N, run)


def run(runs: int = 20) -> pd.DataFrame:
    """Risk, and its `ratio` to that of squared loss on the same data."""
    trials = replicate(
        trial,
        runs,
        problem=[ZIGZAG, SINE, KINKS],
        noise=NOISES,
        shape=SHAPES,
        estimator=["squared", "huber"],
    )
    return relative_to(trials, "squared")


def plot(table: pd.DataFrame) -> Figure:
    rows = table[table["estimator"] == "huber"]
    figure = lines(rows, "problem", "ratio", by="shape", panel="noise", log="")
    for ax in figure.axes:
        ax.axhline(1, c="k", ls=":")
        ax.set(xlabel="", ylabel="risk: Huber / squared", ylim=(0, None))
    return figure
