"""What the benchmark times."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from problems.peers.base import missing


@dataclass(frozen=True)
class Task:
    """`prepare(x, y)` is not timed, and returns the call that is.

    Examples
    --------
    >>> sort = Task(lambda x, y: lambda: sorted(x))
    >>> sort.prepare([2, 1], None)()
    [1, 2]
    """

    prepare: Callable[[np.ndarray, np.ndarray], Callable[[], object]]
    available: bool = True


def _table(x: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(x).add_prefix("x")


def fit(estimator: Any, frame: bool = False) -> Task:
    """Fit `estimator`, to arrays or to a DataFrame and a Series."""

    def prepare(x: np.ndarray, y: np.ndarray) -> Callable[[], object]:
        data = (_table(x), pd.Series(y)) if frame else (x, y)
        return partial(clone(estimator).fit, *data)

    return Task(prepare, not missing(estimator))


def predict(estimator: Any, frame: bool = False, fit_rows: int | None = None) -> Task:
    """Predict at as many unsorted points as there are rows, after a fit to the first `fit_rows`."""

    def prepare(x: np.ndarray, y: np.ndarray) -> Callable[[], object]:
        points = _table(x) if frame else x
        model = clone(estimator).fit(points[:fit_rows], y[:fit_rows])
        return partial(model.predict, points)

    return Task(prepare, not missing(estimator))
