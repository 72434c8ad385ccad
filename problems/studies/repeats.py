"""Bootstrap samples and doubled rows, beside the same information given once, as weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.base import clone, is_classifier

from decomp import (
    C,
    F,
    Monotone,
    Quantile,
    ShapeClassifier,
    ShapeDensity,
    ShapeIVRegressor,
    ShapeRegressor,
    SingleIndexRegressor,
    Smooth,
)
from problems import Problem, noises, responses
from problems.catalogue.additive import ADDITIVE_ZIGZAG
from problems.catalogue.curves import ROOT
from problems.catalogue.joint import WAVE as SURFACE
from problems.densities import BIMODAL, Mixture
from problems.endogenous import SINE, Endogenous
from problems.figures import dots
from problems.summaries import relative_to, with_means
from problems.trials import replicate

N = 300
WAVE = Problem("wave", lambda x: np.sin(5 * x), noise=noises.normal(0.4))
TABLE = replace(ADDITIVE_ZIGZAG, noise=noises.normal(0.4))
INDEX = Problem("index", lambda x: np.sin(x @ [3, 2, -1]), noise=noises.normal(0.4), d=3)


@dataclass(frozen=True)
class Case:
    """An estimator, and the source of its data."""

    name: str
    model: Any
    source: Problem | Endogenous | Mixture

    def arguments(self, run: int) -> dict[str, np.ndarray]:
        drawn = self.source.sample(N, run)
        arrays = drawn if isinstance(drawn, tuple) else (drawn,)
        return dict(zip(["X", "y", "instruments"], arrays, strict=False))

    def risk(self, fitted: Any) -> float:
        """The loss in excess of the truth's; for a density, the integrated squared error."""
        if isinstance(self.source, Mixture):
            grid = self.source.grid()
            return float(np.trapezoid((fitted.pdf(grid) - self.source.pdf(grid)) ** 2, grid))
        grid = self.source.grid(N) if isinstance(self.source, Problem) else np.linspace(0, 1, 2000)
        fit, truth = responses.mean(fitted, grid), self.source.truth(grid)
        if is_classifier(fitted):
            return responses.label_divergence(truth, fit)
        if getattr(self.source, "noise", None) is responses.poisson:
            return responses.count_divergence(truth, fit)
        return float(np.mean((fit - truth) ** 2))


CASES = [
    Case("default", ShapeRegressor(), WAVE),
    Case("F(1)", ShapeRegressor(F(1)), WAVE),
    Case("F(2)", ShapeRegressor(F(2)), WAVE),
    Case("C(1)", ShapeRegressor(C(1)), ROOT),
    Case("Smooth()", ShapeRegressor(Smooth()), WAVE),
    Case("Huber", ShapeRegressor(loss="huber"), WAVE),
    Case("median", ShapeRegressor(loss=Quantile(0.5)), WAVE),
    Case("Poisson", ShapeRegressor(loss="poisson"), responses.counts(WAVE)),
    Case("table", ShapeRegressor(), TABLE),
    Case("joint class", ShapeRegressor(Monotone().relax()), SURFACE),
    Case("classifier", ShapeClassifier(), responses.labels(WAVE)),
    Case("classifier, table", ShapeClassifier(), responses.labels(TABLE)),
    Case("single index", SingleIndexRegressor(), INDEX),
    Case("instruments", ShapeIVRegressor(), SINE),
    Case("density", ShapeDensity(), BIMODAL),
]


def trial(case: Case, copies: str, estimator: str, run: int) -> dict[str, float]:
    """`estimator` says how the rows are given: "repeated", with "weights", or "distinct" alone."""
    rng = np.random.default_rng(run)
    rows = rng.integers(N, size=N) if copies == "bootstrap" else rng.permutation(2 * N) % N
    distinct, counts = np.unique(rows, return_counts=True)
    taken = rows if estimator == "repeated" else distinct
    arguments = {name: values[taken] for name, values in case.arguments(run).items()}
    if estimator == "weights":
        arguments["sample_weight"] = counts
    return {"risk": case.risk(clone(case.model).set_params(progress=False).fit(**arguments))}


def run(runs: int = 5) -> pd.DataFrame:
    """Risk, and its `ratio` to that with weights.

    Risk leaves out the noise, so its ratio is further from 1 than that of the loss on new rows.
    The distinct rows alone show whether the fit with weights is itself sound.
    """
    forms = ["repeated", "weights", "distinct"]
    trials = replicate(trial, runs, case=CASES, copies=["bootstrap", "doubled"], estimator=forms)
    return with_means(relative_to(trials, "weights"), ["copies", "estimator"], over=["case"])


def plot(table: pd.DataFrame) -> Figure:
    rows = table[table["estimator"] != "weights"]
    return dots(rows.assign(part=rows["copies"]), ["case"], "estimator", {"ratio": [1]})
