"""The additive default beside the peers, on the paper's two problems."""

from collections.abc import Sequence

import pandas as pd

from decomp import ShapeRegressor
from problems import Problem, peers
from problems.catalogue import additive
from problems.studies import comparison
from problems.studies.comparison import plot

__all__ = ["plot", "run"]

PEERS = {"mgcv": peers.MGCV_ADDITIVE, "boosting": peers.Boosting()}


def run(
    runs: int = 10, problems: Sequence[Problem] = additive.PROBLEMS, sizes: Sequence[int] = (2000,)
) -> pd.DataFrame:
    return comparison.run(runs, problems, sizes, {"default": ShapeRegressor()}, PEERS)
