"""Risk against a fixed L, the L that is chosen, and the spread that a random split causes."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from decomp import F, ShapeRegressor
from problems import Problem
from problems.catalogue.curves import SAW, SINE, ZIGZAG
from problems.figures import panels
from problems.risk import risk
from problems.summaries import summarise
from problems.trials import replicate

N = 1000
PROBLEMS = [ZIGZAG, SAW, SINE]
FIXED = np.arange(2, 10.1, 0.25)


def fixed(problem: Problem, L: float, run: int) -> dict[str, float]:
    return risk(problem, ShapeRegressor(F(1, L=L)), N, run)


def chosen(problem: Problem, choice: str, run: int) -> dict[str, float]:
    """L-hat and its risk. With one sample, only the split changes from run to run."""
    literal = ShapeRegressor(F(1), cv="half", refit=False, random_state=run)
    x, y = problem.sample(N, 0 if choice == "literal, one sample" else run)
    model = (ShapeRegressor(F(1)) if choice == "5 folds" else literal).fit(x, y)
    grid = problem.grid(N)
    return {"L": model.L_, "risk": np.mean((model.predict(grid) - problem.truth(grid)) ** 2)}


def run(runs: int = 100) -> pd.DataFrame:
    """A row for each fixed L, then for each way to choose it, with sd over the runs."""
    curve = summarise(replicate(fixed, runs, problem=PROBLEMS, L=FIXED)).assign(choice="fixed")
    choices = ["5 folds", "literal", "literal, one sample"]
    marks = summarise(replicate(chosen, runs, problem=PROBLEMS, choice=choices))
    table = pd.concat([curve, marks], ignore_index=True)
    return table.assign(L_sd=table["L_se"] * runs**0.5, risk_sd=table["risk_se"] * runs**0.5)


def plot(table: pd.DataFrame) -> Figure:
    figure, axes = panels(table, "problem")
    for (problem, choice), rows in table.groupby(["problem", "choice"], sort=False):
        ax = axes[problem]
        if choice == "fixed":
            ax.errorbar(rows["L"], rows["risk"], rows["risk_se"], c="k", label="fixed L")
        else:
            bars = {"xerr": rows["L_sd"], "yerr": rows["risk_sd"]}
            ax.errorbar(rows["L"], rows["risk"], **bars, fmt="o", label=f"{choice} ± sd")
        ax.set(xlabel="L", ylabel="risk", yscale="log")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
