"""The options of a fit, checked once."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from cvxpy import installed_solvers
from joblib import cpu_count
from numba.core.event import Event, Listener, install_listener
from sklearn.utils import check_random_state
from tqdm.std import TqdmDefaultWriteLock, tqdm

from decomp.losses import Loss, Squared
from decomp.selection.selectors import read_selector


@dataclass(frozen=True)
class Settings:
    """See `ShapeRegressor` for the meaning of each. `tick` is told of each batch of solves."""

    loss: Loss = field(default_factory=Squared)
    cv: Any = 5
    refit: bool = True
    selector: Any = "mean"
    solver: str = "auto"
    extrapolate: str = "auto"
    correlation: Any = "auto"
    seed: int = 0
    n_jobs: int | None = None
    tick: Callable[[int], object] = int

    def __post_init__(self) -> None:
        read_selector(self.selector)
        if isinstance(self.solver, str):
            object.__setattr__(self, "solver", self.solver.lower())
        if self.solver != "auto":
            _one_of("solver", self.solver, ["auto", *map(str.lower, installed_solvers())])
        _one_of("extrapolate", self.extrapolate, ["auto", "constant", "linear", "raise"])
        _one_of("refit", self.refit, [True, False])
        if isinstance(self.cv, Iterator):  # a fit may go through its splits many times
            object.__setattr__(self, "cv", list(self.cv))
        if isinstance(self.cv, str):
            valid = self.cv == "half"
        elif isinstance(self.cv, Integral):
            valid = int(self.cv) >= 2
        else:
            valid = hasattr(self.cv, "split") or isinstance(self.cv, Iterable)
        if not valid:
            raise ValueError(
                f"cv must be 'half', 2 or more folds, or a splitter, found {self.cv!r}."
            )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"tick": int}  # a fitted model keeps its settings, but not their bar

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """Apply a function on `n_jobs` threads, which share the engines' warm starts."""
        jobs = self.n_jobs or 1
        threads = jobs if jobs > 0 else cpu_count() + 1 + jobs
        if threads <= 1:
            return [function(item) for item in items]
        pool = ThreadPoolExecutor(threads)  # joblib's would fix multiprocessing's start method
        try:
            return list(pool.map(function, items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # so that Ctrl-C returns at once


class _Bar(tqdm):
    """tqdm's own lock fixes multiprocessing's start method, and its monitor thread never ends."""

    _lock = TqdmDefaultWriteLock.th_lock
    monitor_interval = 0


class _Compiling(Listener):
    """Says on the bar why a first fit is slow."""

    def __init__(self, bar: tqdm) -> None:
        self.bar = bar

    def on_start(self, event: Event) -> None:
        self.bar.set_description_str("Compiling for first use, and fitting", refresh=False)
        self.bar.update(0)

    def on_end(self, event: Event) -> None:
        self.bar.update(0)


@contextmanager
def fitting(options: Mapping[str, Any]) -> Iterator[Settings]:
    """Settings from an estimator's parameters, with a progress bar that appears on long fits."""
    state = options.get("random_state", 0)
    if isinstance(state, np.random.Generator):
        state = state.integers(2**31 - 1)
    seed = state if isinstance(state, Integral) else check_random_state(state).randint(2**31 - 1)
    chosen = {name: options[name] for name in options.keys() & Settings.__dataclass_fields__.keys()}
    hidden = not options.get("progress", True)
    bar = _Bar(desc="Fitting", unit=" solves", delay=2, miniters=0, leave=False, disable=hidden)
    with bar, install_listener("numba:compile", _Compiling(bar)):
        try:
            yield Settings(**chosen, seed=int(seed), tick=bar.update)
        except SystemError as error:  # how numba reports a Ctrl-C that came during a kernel
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            raise (cause if isinstance(cause, KeyboardInterrupt) else error) from None


def _one_of(name: str, value: Any, allowed: Iterable[Any]) -> None:
    if value not in list(allowed):
        raise ValueError(f"{name} must be one of {list(allowed)}, found {value!r}.")
