"""The comparison again, on ten more curves with varied designs and noises."""

import pandas as pd

from problems.catalogue import more_curves
from problems.studies import comparison
from problems.studies.comparison import plot

__all__ = ["plot", "run"]


def run(runs: int = 3) -> pd.DataFrame:
    ours = {name: comparison.OURS[name] for name in ("default", "F(1)", "F(1), signed")}
    return comparison.run(runs, more_curves.PROBLEMS, ours=ours, rivals=comparison.STRONGEST)
