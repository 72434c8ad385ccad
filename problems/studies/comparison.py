"""The default and the paper's estimator beside the peers, on the curves."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from decomp import F, ShapeRegressor
from problems import Problem, peers
from problems.catalogue import curves
from problems.figures import lines
from problems.risk import risk
from problems.summaries import against, relative_to, with_means
from problems.trials import replicate

OURS = {
    "default": ShapeRegressor(),
    "F(1)": ShapeRegressor(F(1)),
    "F(1), signed": ShapeRegressor(F(1, signed=True)),
    "literal F(1)": ShapeRegressor(F(1), cv="half", refit=False),
}
STRONGEST = {
    "mgcv adaptive": peers.MGCV_ADAPTIVE,
    "BART": peers.BART(),
    "pyGAM": peers.PyGAM(),
    "boosting": peers.Boosting(),
}
PEERS = STRONGEST | {
    "mgcv default": peers.MGCV_DEFAULT,
    "forest": peers.Forest(),
    "kernel ridge": peers.KernelRidge(),
}


def run(
    runs: int = 3,
    problems: Sequence[Problem] = curves.PROBLEMS,
    sizes: Sequence[int] = (500, 5000),
    ours: Mapping[str, Any] = OURS,
    rivals: Mapping[str, peers.Peer] = PEERS,
) -> pd.DataFrame:
    """Risk, its `ratio` to the `reference` (the first rival installed), and to the best rival.

    `ratio_to_best_of_4` is to the best of those in `STRONGEST`, if there are other rivals too.
    The last rows hold geometric means over the problems.
    """
    trials = replicate(risk, runs, problem=problems, n=sizes, estimator={**ours, **rivals})
    reference = next(name for name, rival in rivals.items() if rival.available())
    table, best = relative_to(trials, reference), {"ratio_to_best_peer": rivals}
    if set(rivals) > set(STRONGEST):
        best["ratio_to_best_of_4"] = STRONGEST
    for name, among in best.items():
        table = table.merge(against(trials, among, name=name))
    return with_means(table, columns=["risk", "ratio", *best]).assign(reference=reference)


def plot(table: pd.DataFrame) -> Figure:
    figure = lines(table, "problem", "ratio", by="estimator", panel="n", log="y")
    figure.set_size_inches(11, 4.5)
    for ax in figure.axes:
        ax.set(xlabel="", ylabel=f"risk / that of {table['reference'].iloc[0]}")
    return figure
