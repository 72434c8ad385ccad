"""`decomp.studies.replicate`, without the peers that are missing or the levels not asked for."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import pandas as pd

from decomp.studies import trials
from problems.peers.base import missing

_WANTED: ContextVar[Mapping[str, Sequence[str]]] = ContextVar("wanted")


@contextmanager
def only(wanted: Mapping[str, Sequence[str]]) -> Iterator[None]:
    """Within it, each named factor takes only the levels whose labels print as those given.

    Examples
    --------
    >>> with only({"n": ["20"]}):
    ...     replicate(lambda n, run: {"half": n / 2}, 1, n=[10, 20])["half"].tolist()
    [10.0]
    """
    token = _WANTED.set(wanted)
    try:
        yield
    finally:
        _WANTED.reset(token)


def replicate(
    trial: Callable[..., Mapping[str, float]], runs: int, **factors: Iterable[Any]
) -> pd.DataFrame:
    """Call `trial` on every combination of the levels that are installed and wanted."""
    return trials.replicate(trial, runs, **{name: _kept(name, f) for name, f in factors.items()})


def _kept(name: str, factor: Iterable[Any]) -> dict[Any, Any]:
    levels = {key: level for key, level in trials.labelled(factor).items() if not missing(level)}
    wanted = _WANTED.get({}).get(name)
    if wanted is None:
        return levels
    if kept := {label: level for label, level in levels.items() if str(label) in wanted}:
        return kept
    raise ValueError(f"No {name} is one of {list(wanted)}; choose from {list(levels)}.")
