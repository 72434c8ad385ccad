"""The comparison again, on problems written after the default estimator was frozen."""

import pandas as pd

from problems.catalogue import unseen
from problems.studies import comparison
from problems.studies.comparison import plot

__all__ = ["plot", "run"]


def run(runs: int = 20) -> pd.DataFrame:
    names = ["mgcv adaptive", "pyGAM", "boosting"]
    rivals = {name: comparison.PEERS[name] for name in names}
    ours = {"default": comparison.OURS["default"]}
    return comparison.run(runs, unseen.PROBLEMS, ours=ours, rivals=rivals)
