"""Cross-validated error on the real data sets, beside mgcv's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.model_selection import KFold

from decomp import ShapeRegressor
from problems import Dataset, peers
from problems.catalogue.real import CO2, ENGEL, NILE
from problems.figures import lines
from problems.peers.base import missing
from problems.risk import squared_error
from problems.summaries import relative_to
from problems.trials import replicate

ESTIMATORS = {
    "mgcv default": peers.MGCV_DEFAULT,
    "mgcv adaptive": peers.RGam(k=40, bs="ad"),  # bam fails on some folds of these
    "mgcv k=300": peers.RGam("mgcv::bam", k=300, bs="cr"),  # can follow CO2's seasons
    "pyGAM": peers.PyGAM(),
    "default": ShapeRegressor(),
    "correlation=None": ShapeRegressor(correlation=None),  # shuffled folds measure filling holes
}


def cross_validate(data: Dataset, scored: str, estimator: Any, run: int) -> dict[str, float]:
    """The mean squared error over ten folds, shuffled by `run`.

    One held-out point far outside the training range can decide the error, so it is scored both
    on "all" rows and on those "inside" that range.
    """
    x, y = data.sample()
    errors, counts = [], []
    for train, test in KFold(10, shuffle=True, random_state=run).split(x):
        seen, unseen = x.iloc[train], x.iloc[test]
        if scored == "inside":
            test = test[(unseen.ge(seen.min()) & unseen.le(seen.max())).all(axis=1)]
        errors.append(squared_error(estimator, seen, y.iloc[train], x.iloc[test], y.iloc[test]))
        counts.append(len(test))
    return {"error": float(np.average(errors, weights=counts))}


def run(
    runs: int = 5,
    data: Sequence[Dataset] = (ENGEL, NILE, CO2),
    estimators: Mapping[str, Any] = ESTIMATORS,
) -> pd.DataFrame:
    """Error, and its `ratio` to the `reference`, which is the first estimator installed.

    The standard errors cover the shuffling of the folds, not the sampling of the data.
    """
    trials = replicate(
        cross_validate, runs, data=data, scored=["all", "inside"], estimator=estimators
    )
    reference = next(name for name, each in estimators.items() if not missing(each))
    return relative_to(trials, reference, "error").assign(reference=reference)


def plot(table: pd.DataFrame) -> Figure:
    figure = lines(table, "estimator", "ratio", by="scored", panel="data", log="y")
    for ax in figure.axes:
        ax.set(xlabel="", ylabel=f"error / that of {table['reference'].iloc[0]}")
    return figure
