"""The default on a large table against histogram boosting, and without pairs against mgcv."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

import decomp
from decomp import ShapeRegressor
from problems import Problem
from problems.benchmark import Row, fit, race
from problems.benchmark.groups.additive import WIDE
from problems.benchmark.groups.process import resident
from problems.catalogue.additive import PROBLEMS
from problems.peers import MGCV_DISCRETE

N = 10**6


def _with_pairs(x: np.ndarray) -> np.ndarray:
    tariff = (x[:, 15] > 0.5) * x[:, 1]
    return WIDE.truth(x) + tariff + np.sin(4 * x[:, 16]) * x[:, 17] + 2 * x[:, 2] * x[:, 10]


PAIRS = Problem("curves and three pairs", _with_pairs, d=20)


def rows() -> Iterator[Row]:
    ours, boosting = fit(ShapeRegressor()), fit(HistGradientBoostingRegressor(random_state=0))
    yield race("default, d=20", ours, "boosting", boosting, n=N, target=2, problem=PAIRS)
    memory = partial(resident, "", N, f"{__name__}:PAIRS", 4000)
    yield Row("default, d=20, resident memory", N, PAIRS, "limit", 1, memory)

    job, ours = "Auto(interactions=0)", fit(ShapeRegressor(decomp.Auto(interactions=0)))
    for problem in PROBLEMS:
        yield race(
            job, ours, "mgcv discrete", fit(MGCV_DISCRETE), n=2000, target=1, problem=problem
        )
