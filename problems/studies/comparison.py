"""The default and the paper's literal estimator beside the peers, on the curves."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from decomp import F, ShapeRegressor
from problems import Problem, peers
from problems.catalogue import curves
from problems.figures import lines
from problems.risk import risk
from problems.summaries import relative_to
from problems.trials import replicate

OURS = {
    "default": ShapeRegressor(),
    "literal F(1)": ShapeRegressor(F(1), cv="half", refit=False),
}
PEERS = {
    "mgcv adaptive": peers.MGCV_ADAPTIVE,
    "mgcv default": peers.MGCV_DEFAULT,
    "pyGAM": peers.PyGAM(),
    "boosting": peers.Boosting(),
    "forest": peers.Forest(),
    "kernel ridge": peers.KernelRidge(),
}


def run(
    runs: int = 20,
    problems: Sequence[Problem] = curves.PROBLEMS,
    sizes: Sequence[int] = (500, 5000),
    ours: Mapping[str, Any] = OURS,
    rivals: Mapping[str, peers.Peer] = PEERS,
) -> pd.DataFrame:
    """Risk, its `ratio` to the `reference` (the first rival installed), and to the best rival.

    The last rows hold geometric means over the problems.
    """
    trials = replicate(risk, runs, problem=problems, n=sizes, estimator={**ours, **rivals})
    reference = next(name for name, rival in rivals.items() if rival.available())
    table = relative_to(trials, reference)
    peer_risk = table["risk"].where(table["estimator"].isin(list(rivals)))
    best = peer_risk.groupby([table["problem"], table["n"]]).transform("min")
    table["ratio_to_best_peer"] = table["risk"] / best
    return pd.concat([table, _geometric_means(table)], ignore_index=True).assign(
        reference=reference
    )


def _geometric_means(table: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (n, estimator), cell in table.groupby(["n", "estimator"], sort=False):
        means = np.exp(np.log(cell[["risk", "ratio", "ratio_to_best_peer"]]).mean())
        for name in ("risk", "ratio"):  # problems are independent, so their log variances add
            relative = np.linalg.norm(cell[f"{name}_se"] / cell[name]) / len(cell)
            means[f"{name}_se"] = means[name] * relative
        rows.append({"problem": "geometric mean", "n": n, "estimator": estimator, **means})
    return pd.DataFrame(rows)


def plot(table: pd.DataFrame) -> Figure:
    figure = lines(table, "problem", "ratio", by="estimator", panel="n", log="y")
    figure.set_size_inches(11, 4.5)
    for ax in figure.axes:
        ax.set(xlabel="", ylabel=f"risk / that of {table['reference'].iloc[0]}")
    return figure
