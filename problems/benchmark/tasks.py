"""What the benchmark times."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from problems.benchmark.meters import REPEATS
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


def ask(estimator: Any, question: Callable[[Any, np.ndarray], object]) -> Task:
    """Put ``question(model, x)`` to a fitted model.

    Each call has a copy of its own, so that none profits from what an earlier one left behind.
    """

    def prepare(x: np.ndarray, y: np.ndarray) -> Callable[[], object]:
        model = clone(estimator).fit(x, y)
        copies = [deepcopy(model) for _ in range(REPEATS + 2)]  # two to warm up and for memory
        return lambda: question(copies.pop(), x)

    return Task(prepare)
