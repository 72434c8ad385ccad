"""On additive truths: how often the default admits a pair of columns, and what looking costs."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import decomp
from decomp import ShapeRegressor
from problems import Problem, noises
from problems.catalogue import additive
from problems.figures import dots
from problems.studies import additive_unseen
from problems.summaries import against, pooled, with_means
from problems.trials import replicate

PROBLEMS = [
    *additive.PROBLEMS,
    replace(additive.ADDITIVE_STEPS, name="correlated steps", design=additive_unseen.chained),
    *additive_unseen.PROBLEMS,  # two of these have correlated columns
    Problem(
        "unequal noise", lambda x: np.sin(4 * x[:, 0]) + x[:, 1], noise=noises.unequal(0.5), d=5
    ),
    Problem("no signal", lambda x: np.zeros(len(x)), d=10),
]


def trial(problem: Problem, n: int, estimator: Any, run: int) -> dict[str, float]:
    """A pair is a component whose name holds two columns."""
    (x, y), grid = problem.sample(n, run), problem.grid(n)
    X, new = (pd.DataFrame(rows).add_prefix("column_") for rows in (x, grid))
    model = ShapeRegressor(estimator, progress=False).fit(X, y)
    named = [set(re.findall(r"column_\d+", str(name))) for name in model.components(X[:2])]
    return {
        "risk": np.mean((model.predict(new) - problem.truth(grid)) ** 2),
        "false_pair": float(any(len(columns) > 1 for columns in named)),
    }


def run(runs: int = 10) -> pd.DataFrame:
    """The share of runs with a `false_pair`, and the risk's `ratio` to the additive fit's."""
    estimators = {"default": None, "additive": decomp.Auto(interactions=0)}
    trials = replicate(trial, runs, problem=PROBLEMS, n=[500, 2000], estimator=estimators)
    shares = pooled(trials[["false_pair"]], "problem")
    return pd.concat([with_means(against(trials, ["additive"])), shares], ignore_index=True)


def plot(table: pd.DataFrame) -> Figure:
    ours = table[table["estimator"] == "default"]
    return dots(ours, ["problem"], "n", {"false_pair": [0.1], "ratio": [1]})
