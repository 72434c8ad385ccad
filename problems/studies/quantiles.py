"""The share of new rows that fall below a fitted quantile."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from decomp import F, Quantile, ShapeRegressor
from decomp.studies.noises import Noise, normal, student_t, unequal
from problems import Problem
from problems.catalogue.curves import SAW, SINE, ZIGZAG
from problems.figures import lines
from problems.summaries import summarise
from problems.trials import replicate

N = 2000
LEVELS = [0.1, 0.5, 0.9]
NOISES = {"normal": normal(), "unequal": unequal(), "t, 2.1 df": student_t(2.1)}
SHAPES = {"F(1)": F(1), "F(2)": F(2), "default": None}


def trial(problem: Problem, noise: Noise, shape: Any, run: int) -> dict[str, float]:
    problem = replace(problem, noise=noise)
    model = ShapeRegressor(shape, loss=Quantile(LEVELS), progress=False)
    x, y = problem.sample(20_000, run)
    below = y[:, None] <= model.fit(*problem.sample(N, run)).predict(x)
    return dict(zip(map(str, LEVELS), np.mean(below, axis=0), strict=True))


def run(runs: int = 6) -> pd.DataFrame:
    """Coverage of each level, and its `error`."""
    trials = replicate(trial, runs, problem=[ZIGZAG, SINE, SAW], noise=NOISES, shape=SHAPES)
    coverage = trials.rename(columns=float).rename_axis(columns="q").stack()
    error = coverage - coverage.index.get_level_values("q")
    return summarise(pd.DataFrame({"coverage": coverage, "error": error}))


def plot(table: pd.DataFrame) -> Figure:
    table = table.assign(case=table["problem"] + "; " + table["noise"])
    figure = lines(table, "q", "error", by="shape", panel="case", log="")
    for ax in figure.axes:
        ax.axhspan(-0.02, 0.02, color="0.92", zorder=0)
        ax.set_ylabel("coverage less q")
    return figure
