"""Keep the peers' results on disk, so that a rerun refits only our own estimators."""

from collections.abc import Callable
from typing import Any

from joblib import Memory
from sklearn.base import clone

from problems.peers import Peer
from problems.results import result_path


def _call(name: str, measure: Callable[..., Any], estimator: Any, data: tuple[Any, ...]) -> Any:
    return measure(clone(estimator), *data)


def cached(measure: Callable[..., Any], estimator: Any, *data: Any) -> Any:
    """``measure(estimator, *data)``, on a copy of the estimator.

    A peer's result is kept in results/cache under the measure's name, the peer's parameters and
    the data. Delete that folder after changing a measure, or a peer's code or version.
    """
    folder = result_path("cache") if isinstance(estimator, Peer) else None
    call = Memory(folder, verbose=0).cache(_call, ignore=["measure"])
    return call(measure.__name__, measure, estimator, data)
