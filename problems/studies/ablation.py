"""What each part of the default earns: its risk with that part taken away, or with classes added.

The library has no switches for these parts, so this study alone reaches inside it.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import ndtri

from decomp import Auto, F, ShapeRegressor, Smooth
from decomp.noise.spread import Spread
from problems import Problem
from problems.catalogue import curves, more_curves
from problems.figures import dots
from problems.risk import risk
from problems.summaries import against, with_means
from problems.trials import replicate

Change = Callable[[], AbstractContextManager[Any]]

# The other problems have hardly any x as skewed as incomes or doses are.
SKEWED = [
    Problem(name, truth, design=lambda p: np.exp(1.5 * ndtri(p.clip(1e-4, 1 - 1e-4)) - 5.6))
    for name, truth in {
        "logarithm": lambda x: np.log(x) / 6,
        "log wave": lambda x: np.sin(np.log(x)),
    }.items()
]


def finds_nothing(name: str) -> Change:
    return partial(patch, f"decomp.smoothing.candidates.{name}", lambda *_: [])


def instead(name: str, replacement: Any) -> Change:
    return partial(patch, f"decomp.{name}", replacement)


def best_alone(risks: np.ndarray) -> np.ndarray:
    return np.eye(len(risks))[risks.argmin()]


VARIANTS: dict[str, tuple[Any, list[Change]]] = {
    "default": (None, []),
    "no jumps": (None, [finds_nothing("find_steps"), finds_nothing("find_shifts")]),
    "no small shifts": (None, [finds_nothing("find_shifts")]),
    "no kinks": (None, [finds_nothing("find_kinks")]),
    "no local bandwidth": (
        None,
        [instead("smoothing.bandwidths.Bandwidths.adapted", lambda _, fit: fit)],
    ),
    "no bandwidth by rank": (None, [instead("smoothing.candidates.uneven", lambda _: False)]),
    "no weights for unequal noise": (
        None,
        [instead("noise.spread.Spread.of", lambda *_: Spread(1.0, ()))],
    ),
    "no averaging": (None, [instead("models.smooth_curve.weigh", best_alone)]),
    "one spline": (Smooth(2), []),
    "one spline with jumps": (Smooth(2, jumps=True), []),
    "with classes": ([Auto(), F(1), -F(1), F(2), -F(2)], []),
    "classes alone": ([F(1), -F(1), F(2), -F(2)], []),
}


def trial(problem: Problem, estimator: str, n: int, run: int) -> dict[str, float]:
    shape, changes = VARIANTS[estimator]
    with ExitStack() as stack:
        for change in changes:
            stack.enter_context(change())
        return risk(problem, ShapeRegressor(shape, progress=False), n, run)


def run(runs: int = 5) -> pd.DataFrame:
    """Each variant's risk over the default's, on the same samples."""
    problems = [*curves.PROBLEMS, *more_curves.PROBLEMS, *SKEWED]
    trials = replicate(trial, runs, problem=problems, n=(200, 2000), estimator=list(VARIANTS))
    return with_means(against(trials, ["default"]))


def plot(table: pd.DataFrame) -> Figure:
    means = table[table["problem"] == "geometric mean"]
    return dots(means, ["estimator"], "n", {"ratio": [1.0]})
