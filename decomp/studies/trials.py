"""Repeat a seeded trial over a grid of settings, through joblib."""

from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from tqdm.auto import tqdm

from decomp.studies.problem import Problem


def replicate(
    trial: Callable[..., Mapping[str, float]], runs: int, **factors: Iterable[Any]
) -> pd.DataFrame:
    """Call `trial` on every combination of the factors' levels, `runs` times.

    Workers are set from outside, by `joblib.parallel_config`.

    Parameters
    ----------
    trial : callable
        Takes one level of each factor and `run`, by keyword; returns named measurements.
        It must draw its randomness from `run` alone.
    runs : int
        The number of repetitions.
    **factors : mapping or iterable
        The levels. A mapping's keys label them; otherwise a level's label is its `name`, or
        itself.

    Returns
    -------
    DataFrame
        A row for each call, indexed by the labels and `run`; a column for each measurement.

    Examples
    --------
    >>> from decomp.studies import summarise
    >>> summarise(replicate(lambda n, run: {"total": n + run}, 2, n=[10, 20]))
        n  total  total_se
    0  10   10.5       0.5
    1  20   20.5       0.5
    """
    levels = {name: labelled(factor) for name, factor in {**factors, "run": range(runs)}.items()}
    index = pd.MultiIndex.from_product([list(each) for each in levels.values()], names=[*levels])
    cells = product(*(each.values() for each in levels.values()))
    calls = (delayed(trial)(**dict(zip(levels, cell, strict=True))) for cell in cells)
    rows = Parallel()(tqdm(calls, total=len(index), disable=None, leave=False))
    return pd.DataFrame(rows, index=index)


def labelled(factor: Iterable[Any]) -> dict[Any, Any]:
    """A factor's levels, by the labels that `replicate` gives them."""
    if isinstance(factor, Mapping):
        return dict(factor)
    levels = list(factor)
    by_label = {getattr(level, "name", level): level for level in levels}
    if len(by_label) < len(levels):
        raise ValueError("Two levels of a factor share a name. Label them with a dict.")
    return by_label


def squared_error(estimator: Any, x: Any, y: Any, x_test: Any, y_test: Any) -> float:
    """The mean squared test error of a copy of an estimator.

    Parameters
    ----------
    estimator : scikit-learn regressor
        It is left unfitted.
    x, y : array-like
        The rows to fit.
    x_test, y_test : array-like
        Where to predict, and the values to compare with.

    Returns
    -------
    float

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> squared_error(DummyRegressor(), [[0], [1]], [0, 2], [[5]], [4])
    9.0
    """
    return float(np.mean((clone(estimator).fit(x, y).predict(x_test) - np.asarray(y_test)) ** 2))


def risk(
    problem: Problem, estimator: Any, n: int, run: int, error: Callable[..., float] = squared_error
) -> dict[str, float]:
    """A trial: the distance to the truth of a fit to one sample, on the problem's grid.

    Parameters
    ----------
    problem : Problem
    estimator : scikit-learn regressor
        It is given x as the problem draws it, so as a vector if there is one covariate.
    n, run : int
        They pick the sample, ``problem.sample(n, run)``.
    error : callable
        Fits and measures, from the arguments that `squared_error` takes.

    Returns
    -------
    dict
        The `risk`.

    Examples
    --------
    >>> from decomp import C, ShapeRegressor
    >>> risk(Problem("root", np.sqrt), ShapeRegressor(C(1)), n=500, run=0)["risk"] < 0.01
    True
    """
    grid = problem.grid(n)
    return {"risk": error(estimator, *problem.sample(n, run), grid, problem.truth(grid))}
