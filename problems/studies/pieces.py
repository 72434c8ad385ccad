"""Risk against the number m of steps. The theory gives m / n, up to logarithms."""

import pandas as pd
from matplotlib.figure import Figure

from decomp import F, ShapeRegressor
from problems.catalogue.curves import steps
from problems.figures import lines
from problems.risk import risk
from problems.summaries import exponent, summarise
from problems.trials import replicate

ESTIMATORS = {
    "F(1), signed": ShapeRegressor(F(1, signed=True)),
    "F(1)": ShapeRegressor(F(1)),
    "true L": ShapeRegressor(F(1, L=-1.0, signed=True)),
}


def run(runs: int = 50) -> pd.DataFrame:
    problems = {m: steps(m) for m in (1, 2, 4, 8, 16, 32)}
    trials = replicate(risk, runs, n=[1000, 10_000], estimator=ESTIMATORS, problem=problems)
    table = summarise(trials).rename(columns={"problem": "m"})
    # One piece has no jump to locate, so it lies off the line through the others.
    return pd.concat(
        rows.assign(**exponent(rows[rows["m"] > 1], "m"))
        for _, rows in table.groupby(["n", "estimator"], sort=False)
    )


def plot(table: pd.DataFrame) -> Figure:
    return lines(table, "m", "risk", by="estimator", panel="n")
