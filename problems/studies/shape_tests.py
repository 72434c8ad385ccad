"""The size and power of `shape_test` at level 0.05, and the coverage of its bound on L."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from decomp import C, F, Shape, shape_test
from problems import Problem
from problems.catalogue.curves import LINE, SAW
from problems.coverage import CONDITIONS
from problems.figures import lines
from problems.summaries import summarise
from problems.trials import replicate


@dataclass(frozen=True)
class StarShaped(Shape):
    def constraints(self, f: Any) -> list[cp.Constraint]:
        return [cp.diff(f.values / f.x) >= 0]


DIP = Problem("dip", lambda x: 1 + x - 0.45 * np.exp(-((x - 0.5) ** 2) / 0.02), C(1))
NULLS = [
    Problem("flat", np.zeros_like, C(1)),
    Problem("step", lambda x: 1.0 * (x > 0.5), C(1)),
    Problem("linear", lambda x: x, C(1)),
    # Adding a line changes no convexity test, so "straight" stands for a flat truth too.
    Problem("straight", lambda x: 1 - x, C(2)),
    Problem("kink", lambda x: np.abs(x - 0.5), C(2)),
    Problem("parabola", lambda x: x**2, C(2)),
]
OTHER_NULLS = [
    Problem("saw in F(1, 3)", SAW.truth, F(1, L=3.0)),
    Problem("parabola in C(3)", lambda x: x**2, C(3)),
    Problem("plateau", lambda x: np.minimum(x, 0.5), C(1) & -C(2)),
    Problem("ray", lambda x: x, StarShaped()),
]
STEEPEST = {"line": 2.0, "saw": 3.0, "dip": 0.45 * 10 * np.exp(-0.5) - 1}


def rejection(problem: Problem, condition: Any, n: int, run: int) -> dict[str, float]:
    assert problem.shape is not None
    return {"rejects": shape_test(problem.shape, *condition(problem).sample(n, run)).pvalue <= 0.05}


def bound(problem: Problem, condition: Any, n: int, run: int) -> dict[str, float]:
    """How often the bound is above the truth's L, and the share of that L which it reaches."""
    share = shape_test(C(1), *condition(problem).sample(n, run)).lower_bound()
    share /= STEEPEST[problem.name]
    return {"rejects": share > 1, "share_of_L": share}


def run(runs: int = 1000) -> pd.DataFrame:
    """The parts "other size" and "bound" take a fifth of the runs."""
    grid: dict[str, Any] = {"condition": CONDITIONS, "n": [100, 500, 2000]}
    few, fifth = {"condition": {"unequal": CONDITIONS["unequal"]}, "n": [200]}, max(runs // 5, 2)
    parts = {
        "size": replicate(rejection, runs, problem=NULLS, **grid),
        "power": replicate(rejection, runs, problem=[DIP], **grid),
        "other size": replicate(rejection, fifth, problem=OTHER_NULLS, **few),
        "bound": replicate(bound, fifth, problem=[LINE, SAW, DIP], **few | {"n": [500]}),
    }
    tables = [summarise(trials).assign(part=part) for part, trials in parts.items()]
    return pd.concat(tables, ignore_index=True)


def plot(table: pd.DataFrame) -> Figure:
    rows = table[table["part"].isin(["size", "power"])]
    figure = lines(rows, "n", "rejects", by="condition", panel="problem", log="x")
    for ax in figure.axes:
        ax.axhline(0.8 if ax.get_title() == DIP.name else 0.05, c="k", ls=":")
    return figure
