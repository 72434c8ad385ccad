"""Risk against n, with fitted exponents beside the theory's."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from matplotlib.figure import Figure

from decomp import F, ShapeRegressor
from problems import Problem
from problems.catalogue.curves import LINE, SAW, SINE, STEPS, ZIGZAG
from problems.figures import lines
from problems.risk import risk
from problems.summaries import exponent, summarise
from problems.trials import replicate

# Each problem, with the class to fit, and the exponent that the theory gives up to logarithms.
CASES = [
    (replace(SINE, shape=F(1)), -2 / 3),
    (replace(ZIGZAG, shape=F(1)), -2 / 3),
    (replace(SINE, shape=F(2)), -4 / 5),
    (replace(LINE, shape=F(1)), -1),
    (replace(SAW, shape=F(1)), -1),
    (replace(STEPS, shape=F(1, signed=True)), -1),
]
SIZES = (250, 500, 1000, 2000, 4000, 8000, 16_000, 32_000)


def run(
    runs: int = 50, cases: Sequence[tuple[Problem, float]] = CASES, sizes: Sequence[int] = SIZES
) -> pd.DataFrame:
    tables = []
    for problem, theory in cases:
        estimators = {
            "5 folds, refit": ShapeRegressor(problem.shape),
            "literal": ShapeRegressor(problem.shape, cv="half", refit=False),
        }
        problems = {f"{problem.name}, {problem.shape}": problem}
        table = summarise(replicate(risk, runs, problem=problems, estimator=estimators, n=sizes))
        for _, rows in table.groupby("estimator"):
            tables.append(rows.assign(**exponent(rows, "n"), theory=theory))
    return pd.concat(tables, ignore_index=True)


def plot(table: pd.DataFrame) -> Figure:
    figure = lines(table, "n", "risk", by="estimator", panel="problem")
    for ax, (_, rows) in zip(figure.axes, table.groupby("problem", sort=False), strict=True):
        first, n = rows.iloc[0], rows["n"].unique()
        guide = first["risk"] * (n / first["n"]) ** first["theory"]
        ax.plot(n, guide, "k:", label=f"theory: slope {first['theory']:.2f}")
        ax.legend()
    return figure
