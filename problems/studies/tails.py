"""Choosing L by median of means or by the mean, under heavy tails and unequal variance."""

from dataclasses import replace
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from decomp import F, ShapeRegressor
from decomp.studies.noises import Noise, normal, student_t, unequal
from problems import Problem
from problems.catalogue.curves import LINE, SAW, ZIGZAG
from problems.figures import lines
from problems.risk import risk
from problems.summaries import relative_to
from problems.trials import replicate

N = 2000
NOISES = {f"t, {df} df": student_t(df) for df in (2.1, 2.5, 3, 4, 5)} | {
    "normal": normal(),
    "unequal": unequal(),
}
SPLITS = {"5 folds, refit": {}, "literal": {"cv": "half", "refit": False}}


def trial(
    problem: Problem, noise: Noise, split: dict[str, Any], estimator: str, run: int
) -> dict[str, float]:
    model = ShapeRegressor(F(1), selector=estimator, **split)
    return risk(replace(problem, noise=noise), model, N, run)


def run(runs: int = 100) -> pd.DataFrame:
    """Risk, and its `ratio` to that of selection by the mean on the same data."""
    trials = replicate(
        trial,
        runs,
        problem=[LINE, SAW, ZIGZAG],
        noise=NOISES,
        split=SPLITS,
        estimator=["mean", "median_of_means"],
    )
    return relative_to(trials, "mean")


def plot(table: pd.DataFrame) -> Figure:
    rows = table[table["estimator"] == "median_of_means"]
    figure = lines(rows, "noise", "ratio", by="split", panel="problem", log="")
    for ax in figure.axes:
        ax.axhline(1, c="k", ls=":")
        ax.set(xlabel="", ylabel="risk: median of means / mean")
    return figure
