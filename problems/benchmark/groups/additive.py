"""The additive default against pyGAM with its default 20 splines a column, and against mgcv."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from decomp import ShapeRegressor
from problems import Problem
from problems.benchmark import Result, Row, fit, race
from problems.benchmark.meters import peak_mb
from problems.catalogue.additive import ADDITIVE_STEPS, ADDITIVE_ZIGZAG, PROBLEMS
from problems.peers import MGCV_DISCRETE, PyGAM


def _mixed(x: np.ndarray) -> np.ndarray:
    waves = np.sin(6 * x[:, 10:15]).sum(axis=1)
    return ADDITIVE_STEPS.truth(x) + ADDITIVE_ZIGZAG.truth(x[:, 5:]) + waves


WIDE = Problem("steps, zigzags and waves", _mixed, d=20)
OURS = fit(ShapeRegressor())


def _memory(n: int, d: int) -> Result:
    """Against d = 20 and 25,000 rows."""
    calls = [OURS.prepare(*p.sample(size)) for p, size in [(replace(WIDE, d=d), n), (WIDE, 25_000)]]
    calls[1]()  # compile and load the kernels
    return Result(peak_mb(calls[0]), peak_mb(calls[1]), "MB")


def rows() -> Iterator[Row]:
    job, tuned, untuned = "additive default", fit(PyGAM(20)), fit(PyGAM(20, gridsearch=False))
    for problem in PROBLEMS:
        yield race(job, OURS, "pyGAM gridsearch", tuned, n=2000, target=0.5, problem=problem)
        yield race(job, OURS, "mgcv discrete", fit(MGCV_DISCRETE), n=2000, problem=problem)
    yield race(job, OURS, "pyGAM untuned", untuned, n=10**5, target=0.5, problem=WIDE)
    for n, d in [(10**5, 20), (50_000, 40)]:
        yield Row(f"{job}, memory, d={d}", n, WIDE, "a quarter of n d", 4.8, partial(_memory, n, d))
