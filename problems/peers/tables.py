"""Peers that read a DataFrame as it is, with its categories."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from problems.peers.base import Peer


class TablePeer(Peer):
    """With `labels`, y is 0 or 1, and `predict` gives the probability of 1."""

    def __init__(self, labels: bool = False) -> None:
        self.labels = labels

    def fit(self, x: Any, y: Any) -> Self:
        self.model_ = self.train(x, y)
        return self

    def predict(self, x: Any) -> np.ndarray:
        return self.model_.predict_proba(x)[:, 1] if self.labels else self.model_.predict(x)


class EBM(TablePeer):
    """interpret's explainable boosting machine: its defaults, with three bags on one core."""

    def available(self) -> bool:
        return find_spec("interpret") is not None

    def train(self, x: Any, y: Any) -> Any:
        name = "ExplainableBoosting" + ("Classifier" if self.labels else "Regressor")
        return getattr(import_module("interpret.glassbox"), name)(outer_bags=3, n_jobs=1).fit(x, y)


class TableBoosting(TablePeer):
    """Histogram gradient boosting with interactions, stopped early."""

    def train(self, x: Any, y: Any) -> Any:
        model = HistGradientBoostingClassifier if self.labels else HistGradientBoostingRegressor
        return model(max_iter=1000, early_stopping=True, random_state=0).fit(x, y)
