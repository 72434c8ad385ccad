"""Peers from scikit-learn and pyGAM."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.isotonic import IsotonicRegression
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler

from problems.peers.base import Peer


class Isotonic(Peer):
    """One untuned increasing `IsotonicRegression`."""

    def train(self, x: np.ndarray, y: np.ndarray) -> IsotonicRegression:
        return IsotonicRegression(out_of_bounds="clip").fit(x, y)


class Boosting(Peer):
    """Histogram gradient boosting, stopped early, without interactions between columns."""

    def train(self, x: np.ndarray, y: np.ndarray) -> HistGradientBoostingRegressor:
        return HistGradientBoostingRegressor(
            max_iter=1000, early_stopping=True, interaction_cst="no_interactions", random_state=0
        ).fit(x, y)


class Forest(Peer):
    """A random forest of 50 trees, with its leaf size chosen by out-of-bag error."""

    def train(self, x: np.ndarray, y: np.ndarray) -> RandomForestRegressor:
        forests = (
            RandomForestRegressor(50, min_samples_leaf=leaf, oob_score=True, random_state=0)
            for leaf in (3, 10, 30, 100)
        )
        return max((forest.fit(x, y) for forest in forests), key=lambda fit: fit.oob_score_)


class KernelRidge(Peer):
    """Gaussian kernel ridge on 150 Nystroem features, tuned by leave-one-out error."""

    def train(self, x: np.ndarray, y: np.ndarray) -> Pipeline:
        models = (
            make_pipeline(
                MinMaxScaler(),
                Nystroem(gamma=0.5 / width**2, n_components=min(150, len(y)), random_state=0),
                RidgeCV(alphas=np.logspace(-6, 2, 9)),
            )
            for width in (0.01, 0.025, 0.06, 0.15, 0.4, 1, 2.5)
        )
        return max((model.fit(x, y) for model in models), key=lambda fit: fit[-1].best_score_)


class PyGAM(Peer):
    """pyGAM with a spline term for each column.

    Parameters
    ----------
    n_splines : int
        The basis size of each term.
    gridsearch : bool
        Tune the penalty with `gridsearch`, or make one untuned fit.
    model : str
        pyGAM's class, such as "LogisticGAM" or "PoissonGAM".
    """

    def __init__(
        self, n_splines: int = 40, gridsearch: bool = True, model: str = "LinearGAM"
    ) -> None:
        self.n_splines = n_splines
        self.gridsearch = gridsearch
        self.model = model

    def available(self) -> bool:
        return find_spec("pygam") is not None

    def train(self, x: np.ndarray, y: np.ndarray) -> Any:
        gam = getattr(import_module("pygam"), self.model)(n_splines=self.n_splines)
        return gam.gridsearch(x, y, progress=False) if self.gridsearch else gam.fit(x, y)
