"""Repeat a seeded trial over a grid of settings, through joblib."""

from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from tqdm.auto import tqdm

from problems.peers.base import missing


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
        itself. Peers that are not installed are left out.

    Returns
    -------
    DataFrame
        A row for each call, indexed by the labels and `run`; a column for each measurement.

    Examples
    --------
    >>> from problems.summaries import summarise
    >>> summarise(replicate(lambda n, run: {"total": n + run}, 2, n=[10, 20]))
        n  total  total_se
    0  10   10.5       0.5
    1  20   20.5       0.5
    """
    levels = {name: _labelled(factor) for name, factor in {**factors, "run": range(runs)}.items()}
    index = pd.MultiIndex.from_product([list(each) for each in levels.values()], names=[*levels])
    cells = product(*(each.values() for each in levels.values()))
    calls = (delayed(trial)(**dict(zip(levels, cell, strict=True))) for cell in cells)
    rows = Parallel()(tqdm(calls, total=len(index), disable=None, leave=False))
    return pd.DataFrame(rows, index=index)


def _labelled(factor: Iterable[Any]) -> dict[Any, Any]:
    if isinstance(factor, Mapping):
        return {label: level for label, level in factor.items() if not missing(level)}
    levels = list(factor)
    labelled = {getattr(level, "name", level): level for level in levels}
    if len(labelled) < len(levels):
        raise ValueError("Two levels of a factor share a name. Label them with a dict.")
    return labelled
