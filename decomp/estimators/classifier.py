"""The classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, softmax
from sklearn.base import ClassifierMixin

from decomp.arrays import Array
from decomp.data.labels import read_labels
from decomp.data.tables import Data, read_data
from decomp.errors import DataError
from decomp.estimators.reports import TermPredictor
from decomp.losses import Logistic
from decomp.models.bundle import Bundle
from decomp.models.fit import fit_model
from decomp.settings import fitting

_SURE = 30.0  # log-odds beyond which a probability would soon round to 1


class ShapeClassifier(ClassifierMixin, TermPredictor):
    """Classification with log-odds in a class of functions, and L chosen by held-out log loss.

    With more than two labels, each is fitted against the rest.

    Parameters
    ----------
    shape : Shape, list of Shape, or sum of terms, optional
        The class of the log-odds of ``classes_[1]``, the label that sorts last. ``C(1)`` on a
        model's scores is isotonic calibration. By default the shape is learned, for each column.
    cv, correlation, refit, selector, solver, extrapolate, random_state, n_jobs, progress
        As for `ShapeRegressor`.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    L_ : float
        The chosen L, in log-odds per unit of x; one for each label if there are more than two.
    path_ : DataFrame
        Each `L` that was tried, and its mean held-out log `loss`.

    Examples
    --------
    >>> from decomp import C, ShapeClassifier
    >>> dose = [1, 1, 1, 1, 2, 2, 3, 3, 3, 3]
    >>> seen = ["no", "no", "no", "yes", "yes", "yes", "no", "yes", "yes", "no"]
    >>> model = ShapeClassifier(C(1)).fit(dose, seen)
    >>> model.predict_proba([1, 3]).round(2)
    array([[0.75, 0.25],
           [0.33, 0.67]])
    >>> model.predict([1, 3]).tolist()
    ['no', 'yes']
    """

    def __init__(
        self,
        shape: Any = None,
        *,
        cv: Any = 5,
        correlation: Any = "auto",
        refit: bool = True,
        selector: Any = "mean",
        solver: str = "auto",
        extrapolate: str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.shape = shape
        self.cv = cv
        self.correlation = correlation
        self.refit = refit
        self.selector = selector
        self.solver = solver
        self.extrapolate = extrapolate
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, offset: Any = None
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, Series or DataFrame of shape (n,) or (n, d)
        y : array of shape (n,)
            Labels: text, booleans, categories or numbers.
        sample_weight : array of shape (n,), optional
            Non-negative. Only their ratios matter.
        groups : array of shape (n,), optional
            Labels of rows that share their noise, as in `ShapeRegressor.fit`.
        offset : array of shape (n,), optional
            A known part of each row's log-odds, for two labels.
        """
        classes, codes = read_labels(y)
        data = read_data(X, codes, sample_weight, groups, offset)
        if np.ptp(data.y if data.w is None else data.y[data.w > 0]) == 0:
            raise DataError(
                "y has only one class among the rows of positive weight; two are needed."
            )
        if offset is not None and len(classes) > 2:
            raise DataError(f"An offset is for two labels, and y has {len(classes)}.")
        loss = self._settle(Logistic(), _is(data, 1))
        with fitting({**vars(self), "loss": loss}) as settings:
            if len(classes) == 2:
                data = replace(data, response=f"P({data.response} = {classes[1]})")
                model = fit_model(self.shape, data, settings)
            else:
                fits = (fit_model(self.shape, _is(data, k), settings) for k in range(len(classes)))
                model = Bundle(pd.Index(classes, name="label"), tuple(fits))
        self._keep(model, data)
        self.classes_, self.loss_ = classes, loss
        return self

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """The log-odds of ``classes_[1]``; with more labels, a column of log-odds for each."""
        return self._link(X, offset)

    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """A column of probabilities for each of `classes_`, never exactly 0 or 1."""
        f = self.decision_function(X, offset).clip(-_SURE, _SURE)
        return expit(np.column_stack([-f, f])) if f.ndim == 1 else softmax(log_expit(f), axis=1)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """The most probable label."""
        f = self.decision_function(X)
        return self.classes_[(f > 0).astype(int) if f.ndim == 1 else f.argmax(axis=1)]

    def _on_response(self, ends: Array) -> Array:
        """With more labels, each probability is least when those of the others are greatest."""
        p = expit(ends.clip(-_SURE, _SURE))
        if p.ndim == 2:
            return p
        others = (p.sum(axis=1, keepdims=True) - p)[..., ::-1]
        return p / (p + others)

    def _require_served(self, level: float, kind: str) -> None:
        super()._require_served(level, kind)
        if kind == "prediction":
            raise ValueError("A label has no prediction interval; use predict_proba.")


def _is(data: Data, label: int) -> Data:
    return replace(data, y=(data.y == label).astype(float))
