"""Tuned densities, against cross-validated kernel estimates: scikit-learn's, and one by FFT."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity

from decomp import C, F, ShapeDensity
from problems import Problem
from problems.benchmark import Row, Task, race
from problems.peers.kernel_density import BinnedKDE


def gamma(u: np.ndarray) -> np.ndarray:
    return stats.gamma(3).ppf(u)


DRAWS = Problem("draws", np.zeros_like, design=gamma)
SEARCH = GridSearchCV(KernelDensity(rtol=1e-4), {"bandwidth": np.geomspace(0.03, 1, 10)})
OURS = {
    "default density": ShapeDensity(),
    "tuned F(1) density": ShapeDensity(F(1)),
    "tuned -F(2) log-density": ShapeDensity(-F(2), log=True),
    "log-concave density": ShapeDensity(-C(2), log=True),
}


def rows() -> Iterator[Row]:
    search, fft = Task(partial(_fit, SEARCH, (-1, 1))), Task(partial(_fit, BinnedKDE(), (-1,)))
    for n in (5000, 10**5):
        for job, estimator in OURS.items():
            ours = Task(partial(_fit, estimator, (-1,)))
            yield race(
                job, ours, "KernelDensity", search, n=n, target=0.5, problem=DRAWS, stop=True
            )
            target = 10 if job == "default density" else None
            yield race(job, ours, "FFT kernel", fft, n=n, target=target, problem=DRAWS)


def _fit(estimator: Any, shape: tuple[int, ...], x: np.ndarray, y: np.ndarray) -> Any:
    return partial(clone(estimator).fit, x.reshape(shape))
