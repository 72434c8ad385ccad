"""Cross-validated error on scikit-learn's diabetes table, beside the peers'."""

import pandas as pd
from sklearn.linear_model import LinearRegression

from decomp import ShapeRegressor, SingleIndexRegressor
from problems import peers
from problems.catalogue.real import DIABETES
from problems.studies import real_data
from problems.studies.real_data import plot

__all__ = ["plot", "run"]

ESTIMATORS = {
    "mgcv default": peers.MGCV_DEFAULT,
    "pyGAM": peers.PyGAM(10),
    "boosting": peers.Boosting(),
    "linear regression": LinearRegression(),
    "default": ShapeRegressor(),
    "single index": SingleIndexRegressor(),
}


def run(runs: int = 2) -> pd.DataFrame:
    return real_data.run(runs, [DIABETES], ESTIMATORS)
