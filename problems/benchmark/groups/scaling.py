"""The time and memory of a million rows, against those of a tenth as many."""

from collections.abc import Callable, Iterator
from functools import partial

from decomp import C, F, Shape, ShapeRegressor, Sigma
from problems import Problem
from problems.benchmark import Result, Row, fit
from problems.benchmark.groups.declared import STAR
from problems.benchmark.meters import best_seconds, peak_mb
from problems.catalogue.curves import KINKS, SINE

N = 10**6
JOBS = {
    "tuned F(1)": (F(1), SINE),
    "tuned F(2)": (F(2), SINE),
    "tuned F(3)": (F(3), SINE),
    "tuned Sigma(1)": (Sigma(1), SINE),
    "C(2)": (C(2), KINKS),
    "tuned declared class": (STAR.shape, STAR),
    "default": (None, SINE),
}


def _growth(
    shape: Shape | None, problem: Problem, meter: Callable[..., float], unit: str
) -> Result:
    large, small = (fit(ShapeRegressor(shape)).prepare(*problem.sample(n)) for n in (N, N // 10))
    small()  # compile and load the kernels
    return Result(meter(large), meter(small), unit)


def rows() -> Iterator[Row]:
    for job, (shape, problem) in JOBS.items():
        for name, meter, unit in [("time", best_seconds, "s"), ("memory", peak_mb, "MB")]:
            measure = partial(_growth, shape, problem, meter, unit)
            yield Row(f"{job}, {name}", N, problem, "a tenth of the rows", 12, measure)
