"""A user's relaxed class, tuned, against a plain cvxpy loop over the same folds and L."""

from collections.abc import Callable, Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from sklearn.base import clone
from sklearn.model_selection import KFold

from decomp import Shape, ShapeRegressor
from problems import Problem
from problems.benchmark import Row, Task, fit, race
from problems.peers import CvxpyLoop


class StarShaped(Shape):
    """f(x) / x is non-decreasing."""

    def constraints(self, f: Any) -> list[cp.Constraint]:
        return [cp.diff(f.values / f.x) >= 0]


STAR = Problem("star", lambda x: x * np.sin(8 * x), StarShaped().relax(by=np.square))
FOLDS = KFold(5, shuffle=True, random_state=0)
OURS = ShapeRegressor(STAR.shape, cv=FOLDS)


def _plain_loop(x: np.ndarray, y: np.ndarray) -> Callable[[], object]:
    candidates = list(clone(OURS).fit(x, y).path_["L"])
    loop = CvxpyLoop(lambda x, f, L: [cp.diff(f / x + L * x) >= 0], candidates, FOLDS)
    return lambda: loop.fit(x, y)


def rows() -> Iterator[Row]:
    for n, target in {1000: None, 10**5: 1 / 20}.items():
        job, theirs = "tuned declared class", Task(_plain_loop)
        yield race(
            job, fit(OURS), "cvxpy loop", theirs, n=n, target=target, problem=STAR, stop=True
        )
