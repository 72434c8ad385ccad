"""The risk of each surface's own class, beside smoothers that know no shape."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from decomp import ShapeRegressor
from problems import Problem
from problems.catalogue import joint
from problems.figures import lines
from problems.peers.joint import Cvxreg, JointBoosting, ThinPlate
from problems.risk import risk
from problems.summaries import summarise
from problems.trials import replicate

# Peers that are told the shape, where it is one that they know.
SHAPED = {
    "Monotone()": {"monotone boosting": JointBoosting(monotone=True)},
    "Convex()": {"cvxreg": Cvxreg()},
    "-Convex() & Monotone()": {"cvxreg": Cvxreg("concave", "increasing")},
}


def run(
    runs: int = 10,
    problems: Sequence[Problem] = joint.PROBLEMS,
    sizes: tuple[int, int] = (200, 2000),
) -> pd.DataFrame:
    """Convex problems have the first of the `sizes`, for cvxreg's sake; the rest the second."""
    tables = []
    for problem in problems:
        name = repr(problem.shape)
        estimators = {
            "ours": ShapeRegressor(problem.shape, progress=False),
            "mgcv": ThinPlate(k=60),
            "boosting": JointBoosting(),
            **SHAPED.get(name, {}),
        }
        n = sizes["Convex" not in name]
        trials = replicate(risk, runs, problem=[problem], n=[n], estimator=estimators)
        tables.append(summarise(trials))
    return pd.concat(tables, ignore_index=True)


def plot(table: pd.DataFrame) -> Figure:
    return lines(table, "problem", "risk", by="estimator", panel="n", log="y")
