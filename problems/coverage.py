"""Trials that measure how often intervals cover, and the conditions that inference must bear."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from problems import Problem, designs, noises

CONDITIONS: dict[str, Callable[[Problem], Problem]] = {
    "normal": replace,
    "unequal": partial(replace, noise=noises.unequal()),
    "t, 3 df": partial(replace, noise=noises.student_t(3)),
    "tied": partial(replace, design=designs.tied),
}
JUMPS = {
    "steps": [1 / 3, 2 / 3],
    "saw": [0.25, 0.5, 0.75],
    "heavisine": [0.3, 0.72],
    "cliff": [0.6],
}


def points(problem: Problem, x: np.ndarray) -> np.ndarray:
    """Where the mean is judged: 1,000 points spread as the design is, within the range of x."""
    grid = problem.design((np.arange(1000) + 0.5) / 1000)
    return grid[(grid >= x.min()) & (grid <= x.max())]


def covered(ends: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (ends[:, 0] <= values) & (values <= ends[:, 1])


def pointwise(problem: Problem, grid: np.ndarray, ends: np.ndarray) -> dict[str, float]:
    """Coverage on the grid and at its points nearest to 0.02 from a jump, and the mean width."""
    hits = covered(ends, problem.truth(grid))
    beside = np.add.outer(JUMPS.get(problem.name, []), [-0.02, 0.02]).ravel()
    near = hits[np.abs(grid[:, None] - beside).argmin(axis=0)].mean() if len(beside) else np.nan
    return {"pointwise": hits.mean(), "near_jump": near, "width": np.ptp(ends, axis=1).mean()}


def coverage(
    problem: Problem, estimator: Any, n: int, run: int, kinds: Sequence[str]
) -> dict[str, float]:
    """What 95% intervals of the given kinds do after one fit. Prediction is judged on new rows.

    Examples
    --------
    >>> from decomp import F, ShapeRegressor
    >>> from problems.catalogue.curves import SAW
    >>> coverage(SAW, ShapeRegressor(F(1)), 500, 0, ["simultaneous"])["band"]
    1.0
    """
    x, y = problem.sample(n, run)
    model, grid = clone(estimator).fit(x, y), points(problem, x)
    found: dict[str, float] = {}
    if "confidence" in kinds:
        found |= pointwise(problem, grid, model.predict_interval(grid))
    if "simultaneous" in kinds:
        band = model.predict_interval(grid, kind="simultaneous")
        found["band"] = float(covered(band, problem.truth(grid)).all())
        found["band_width"] = np.median(np.ptp(band, axis=1))
    if "prediction" in kinds:
        new_x, new_y = problem.sample(601, run)
        hits = covered(model.predict_interval(new_x, kind="prediction"), new_y)
        thirds = np.array_split(hits[np.argsort(new_x)], 3)
        found["prediction"] = hits.mean()
        found |= {f"third_{j}": third.mean() for j, third in enumerate(thirds, start=1)}
    return found
