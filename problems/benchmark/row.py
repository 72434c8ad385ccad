"""A row of the benchmark, and the table that rows make."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pandas as pd

from problems import Problem
from problems.benchmark.meters import best_seconds, peak_mb, seconds_within
from problems.benchmark.tasks import Task
from problems.catalogue.curves import ZIGZAG


@dataclass(frozen=True)
class Result:
    """Our figure and the one it is set against. If `stopped`, `theirs` is a lower bound."""

    ours: float
    theirs: float
    unit: str = "s"
    peak_mb: float = math.nan
    stopped: bool = False


@dataclass(frozen=True)
class Row:
    """One comparison. `target` is the largest ratio of ours to theirs that meets it."""

    job: str
    n: int
    problem: Problem
    peer: str
    target: float | None
    measure: Callable[[], Result]

    def __str__(self) -> str:
        design = self.problem.design.__name__
        return f"{self.job}, n={self.n}, {self.problem.name}, {design}, {self.peer}"


def race(
    job: str,
    ours: Task,
    peer: str,
    theirs: Task,
    *,
    n: int,
    target: float | None = None,
    problem: Problem = ZIGZAG,
    stop: bool = False,
) -> Row:
    """A row that times two tasks on the same sample of `problem`.

    With `stop`, the peer runs once, and is stopped when it has taken twice as long as `target`
    asks. A peer that is not installed gets a time of NaN.

    Examples
    --------
    >>> from decomp import C, ShapeRegressor
    >>> from problems.benchmark import fit
    >>> from problems.peers import Isotonic
    >>> print(race("C(1)", fit(ShapeRegressor(C(1))), "isotonic", fit(Isotonic()), n=100))
    C(1), n=100, zigzag, uniform, isotonic
    """

    def measure() -> Result:
        x, y = problem.sample(n)
        call = ours.prepare(x, y)
        call()  # compile and load the kernels
        time, memory = best_seconds(call), peak_mb(call)
        if not theirs.available:
            return Result(time, math.nan, peak_mb=memory)
        if stop and target:
            limit = 2 * time / target
            finished = seconds_within(theirs.prepare(x, y), limit)
            return Result(time, finished or limit, peak_mb=memory, stopped=finished is None)
        return Result(time, best_seconds(theirs.prepare(x, y)), peak_mb=memory)

    return Row(job, n, problem, peer, target, measure)


def growth(job: str, task: Task, *, n: int, target: float, problem: Problem = ZIGZAG) -> Row:
    """A row that times a task on `n` rows, against the same task on a tenth as many."""

    def measure() -> Result:
        small, large = (task.prepare(*problem.sample(size)) for size in (n // 10, n))
        small()  # compile and load the kernels
        return Result(best_seconds(large), best_seconds(small))

    return Row(job, n, problem, "a tenth of the rows", target, measure)


def tabulate(rows: Iterable[Row]) -> pd.DataFrame:
    """Measure each row. `met` is empty where there is no target, or the peer is not installed."""
    records = []
    for row in rows:
        result = row.measure()
        ratio = result.ours / result.theirs
        records.append(
            {
                "job": row.job,
                "n": row.n,
                "problem": row.problem.name,
                "design": row.problem.design.__name__,
                "peer": row.peer,
                "ours": result.ours,
                "theirs": result.theirs,
                "unit": result.unit,
                "peer_stopped": result.stopped,
                "ratio": ratio,
                "target": row.target or math.nan,
                "met": None if row.target is None or math.isnan(ratio) else ratio <= row.target,
                "peak_mb": result.peak_mb,
            }
        )
    return pd.DataFrame(records)
