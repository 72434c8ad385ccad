"""Inputs and options that can be slow, each against its ordinary neighbour."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from decomp import Convex, Monotone, Quantile, ShapeIVRegressor, ShapeRegressor, Sigma
from problems import Problem, noises, responses
from problems.benchmark import Row, Task, ask, fit, growth, race
from problems.benchmark.groups import instruments
from problems.catalogue.curves import HEAVISINE, SAW, SINE
from problems.catalogue.joint import PRODUCT, WAVE

LEVELS = [0.1, 0.5, 0.9]
LOSSES = {"Huber": "huber", "absolute": "absolute", "quantile": Quantile(0.9)}


def lognormal(u: np.ndarray) -> np.ndarray:
    return np.exp(ndtri(u))


ROUNDED = Problem(
    "rounded", np.log, design=lognormal, noise=lambda rng, x, f: rng.normal(f, 1).round()
)


def _one_at_a_time(x: np.ndarray, y: np.ndarray) -> Callable[[], object]:
    return lambda: [ShapeRegressor(Sigma(2), loss=Quantile(q)).fit(x, y) for q in LEVELS]


def _with_noise(x: np.ndarray, y: np.ndarray) -> Callable[[], object]:
    return partial(ShapeRegressor().fit, x, np.random.default_rng(0).normal(y, 0.1))


def rows() -> Iterator[Row]:
    default = fit(ShapeRegressor())
    for problem in (SINE, HEAVISINE):
        job, exact = "default, noise-free y", replace(problem, noise=noises.normal(0))
        yield race(job, default, "noisy y", Task(_with_noise), n=10**6, target=2, problem=exact)
        for name, loss in LOSSES.items():
            job, ours = f"default, {name} loss", fit(ShapeRegressor(loss=loss))
            yield race(job, ours, "squared loss", default, n=200_000, target=5, problem=problem)

    job, ours = "Sigma(2), three quantiles", fit(ShapeRegressor(Sigma(2), loss=Quantile(LEVELS)))
    yield race(job, ours, "one at a time", Task(_one_at_a_time), n=1000, target=1, problem=ROUNDED)

    for shape, n in [(Monotone().relax(), 2000), (Convex().relax(), 300)]:
        for name, loss in {**LOSSES, "Poisson": "poisson"}.items():
            problem = responses.counts(WAVE) if name == "Poisson" else WAVE
            ours, theirs = (fit(ShapeRegressor(shape, loss=each)) for each in (loss, "squared"))
            job = f"tuned {shape!r}, {name} loss"
            yield race(job, ours, "squared loss", theirs, n=n, target=10, problem=problem)

    tasks = {
        "instrumented default": (instruments.task(ShapeIVRegressor().fit), instruments.SIZED),
        "Monotone()": (fit(ShapeRegressor(Monotone())), PRODUCT),
        "confidence, default": (ask(ShapeRegressor(), lambda m, x: m.predict_interval(x)), SAW),
    }
    for job, (task, problem) in tasks.items():
        for n in (10**5, 10**6):
            yield growth(job, task, n=n, target=13, problem=problem)
