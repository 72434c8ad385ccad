"""The comparison again, on problems written after the default estimator was frozen."""

import pandas as pd

from problems.catalogue import unseen
from problems.studies import comparison
from problems.studies.comparison import plot

__all__ = ["plot", "run"]


def run(runs: int = 3) -> pd.DataFrame:
    ours = {name: comparison.OURS[name] for name in ("default", "F(1)", "F(1), signed")}
    return comparison.run(runs, unseen.PROBLEMS, ours=ours, rivals=comparison.STRONGEST)
