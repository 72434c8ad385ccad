"""Fits with instruments, against two-stage least squares on splines with no shape or tuning."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import SplineTransformer

from decomp import C, F, ShapeIVRegressor
from problems import Problem
from problems.benchmark import Row, Task, race
from problems.endogenous import SINE

SIZED = Problem("endogenous sine", SINE.truth)  # the tasks draw their own rows, as many as it has


def spline_2sls(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> LinearRegression:
    B, Q = (SplineTransformer(k).fit_transform(v[:, None]) for k, v in ((4, x), (10, z)))
    return LinearRegression().fit(LinearRegression().fit(Q, B).predict(Q), y)


def rows() -> Iterator[Row]:
    for n in (5000, 10**5):
        for job, shape in {"C(1)": C(1), "tuned F(2)": F(2), "default": None}.items():
            ours, theirs = task(ShapeIVRegressor(shape).fit), task(spline_2sls)
            yield race(f"instrumented {job}", ours, "spline 2SLS", theirs, n=n, problem=SIZED)


def task(fit: Callable[..., Any]) -> Task:
    return Task(lambda x, y: partial(fit, *SINE.sample(len(x))))
