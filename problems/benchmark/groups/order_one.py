"""A fully tuned F(1) against one untuned isotonic fit."""

from collections.abc import Callable, Iterator

import numpy as np

from decomp import F, ShapeRegressor
from problems.benchmark import Row, Task, fit, race
from problems.catalogue.curves import DOPPLER, HEAVISINE, STEPS, ZIGZAG
from problems.peers import Isotonic


def _fully_tuned(x: np.ndarray, y: np.ndarray) -> Callable[[], object]:
    model = ShapeRegressor(F(1)).fit(x, y)
    assert len(model.path_) >= 100, f"the target is for 100 or more L, not {len(model.path_)}"
    return lambda: model.fit(x, y)


def rows() -> Iterator[Row]:
    ours, theirs = Task(_fully_tuned), fit(Isotonic())
    for problem in (ZIGZAG, STEPS, HEAVISINE, DOPPLER):  # the last two need a large L
        for n in (10**5, 10**6):
            yield race("tuned F(1)", ours, "isotonic", theirs, n=n, target=1, problem=problem)
