"""Each interval for a mean or a functional, against one fit of the default to the same rows."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np

import decomp
from decomp import C, F, Linear, ShapeClassifier, ShapeRegressor
from problems.benchmark import Row, ask, fit, race
from problems.catalogue.additive import ADDITIVE_ZIGZAG
from problems.catalogue.curves import LOGISTIC, SAW, SINE
from problems.responses import counts, labels

GRID = np.linspace(0.01, 0.99, 200)
QUESTIONS: dict[str, Callable[[Any, np.ndarray], object]] = {
    "pointwise": lambda model, x: model.predict_interval(x),
    "band": lambda model, x: model.predict_interval(x, kind="simultaneous"),
    "difference": lambda model, x: model.estimate(lambda f: f(0.7) - f(0.2)),
    "peak": lambda model, x: model.estimate(lambda f: GRID[f(GRID).argmax()]),
    "jumps": lambda model, x: model.jumps(),
    "term": lambda model, x: model.predict_interval(x, term=0),
    "coefficients": lambda model, x: model.coefficients(),
}


def rows() -> Iterator[Row]:
    default, poisson, classifier = (
        ShapeRegressor(),
        ShapeRegressor(loss="poisson"),
        ShapeClassifier(),
    )
    curve, shaped = ["pointwise", "band", "difference", "peak"], decomp.Auto() & C(1)
    partly_linear = ShapeRegressor(Linear().on(2) + decomp.Auto())
    plan = {  # the model, the default under its loss, the problem and the questions
        "default": (default, default, SAW, [*curve, "jumps"]),
        "F(1)": (ShapeRegressor(F(1)), default, SAW, curve[:2]),
        "Auto() & C(1)": (ShapeRegressor(shaped), default, LOGISTIC, curve[:3]),
        "classifier": (classifier, classifier, labels(SINE), curve[:2]),
        "Poisson": (poisson, poisson, counts(SINE), curve[:2]),
        "table": (partly_linear, default, ADDITIVE_ZIGZAG, ["pointwise", "term", "coefficients"]),
    }
    for (name, (model, base, problem, asked)), n in product(plan.items(), (500, 5000, 10**5)):
        for question in asked:
            job, ours = f"{question}, {name}", ask(model, QUESTIONS[question])
            yield race(job, ours, "a default fit", fit(base), n=n, target=3, problem=problem)
