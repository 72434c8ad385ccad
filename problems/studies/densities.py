"""The default density's integrated squared error, beside a cross-validated kernel estimate's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.base import clone

from decomp import ShapeDensity
from problems.densities import DENSITIES, FRESH, Mixture
from problems.figures import lines
from problems.peers.kernel_density import BinnedKDE
from problems.summaries import relative_to
from problems.trials import replicate

ESTIMATORS = {"default": ShapeDensity(progress=False), "kernel": BinnedKDE()}


def trial(density: Mixture, n: int, estimator: Any, run: int) -> dict[str, float]:
    grid = density.grid()
    errors = clone(estimator).fit(density.sample(n, run)).pdf(grid) - density.pdf(grid)
    return {"error": float(np.trapezoid(errors**2, grid))}


def run(
    runs: int = 10,
    densities: Sequence[Mixture] = (*DENSITIES, *FRESH),
    sizes: Sequence[int] = (500, 5000),
) -> pd.DataFrame:
    """The error, and its `ratio` to the kernel estimate's on the same data."""
    trials = replicate(trial, runs, density=densities, n=sizes, estimator=ESTIMATORS)
    table = relative_to(trials, "kernel", "error")
    return table.assign(kind=table["density"].map({d.name: d.kind for d in densities}))


def plot(table: pd.DataFrame) -> Figure:
    ours = table[table["estimator"] == "default"]
    figure = lines(ours, "density", "ratio", by="n", panel="kind", log="y")
    for ax in figure.axes:
        ax.axhline(1, c="k", ls=":")
        ax.set(xlabel="", ylabel="error: default / kernel")
    return figure
