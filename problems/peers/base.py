"""What every peer shares."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin


def as_matrix(x: ArrayLike) -> np.ndarray:
    """x as an (n, d) array of floats, with dates in days."""
    values = np.asarray(x)
    if values.dtype.kind == "M":
        values = (values - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    return np.asarray(values, dtype=float).reshape(len(values), -1)


class Peer(RegressorMixin, BaseEstimator):
    """Another package's estimator. Studies keep its results on disk.

    A subclass writes `train`, which returns anything with a `predict`.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> class Line(Peer):
    ...     def train(self, x, y):
    ...         return LinearRegression().fit(x, y)
    >>> Line().fit([0, 1], [1, 3]).predict([2]).round(6)
    array([5.])
    """

    def available(self) -> bool:
        """Whether its package is installed. Studies and the benchmark leave it out if not."""
        return True

    def train(self, x: np.ndarray, y: np.ndarray) -> Any:
        """The package's model, fitted to an (n, d) array."""
        raise NotImplementedError

    def fit(self, x: ArrayLike, y: ArrayLike) -> Self:
        self.model_ = self.train(as_matrix(x), np.asarray(y, dtype=float))
        return self

    def predict(self, x: ArrayLike) -> np.ndarray:
        return self.model_.predict(as_matrix(x))


def missing(estimator: object) -> bool:
    """Whether `estimator` is a peer whose package is not installed."""
    return isinstance(estimator, Peer) and not estimator.available()
