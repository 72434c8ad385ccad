"""The test and each interval, against one fit to the same rows."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from decomp import C, F, ShapeRegressor, shape_test
from problems.benchmark import Row, Task, ask, fit, race
from problems.catalogue.additive import ADDITIVE_ZIGZAG
from problems.catalogue.curves import SAW

MODELS = {"F(1)": ShapeRegressor(F(1)), "F(2)": ShapeRegressor(F(2)), "default": ShapeRegressor()}
KINDS = ("confidence", "simultaneous", "prediction")


def _test(k: int) -> Task:
    return Task(lambda x, y: partial(shape_test, C(k), x, y))


def _interval(model: ShapeRegressor, kind: str) -> Task:
    return ask(model, lambda fitted, x: fitted.predict_interval(x, kind=kind))


def rows() -> Iterator[Row]:
    for n in (500, 5000, 10**5):
        against = partial(race, n=n, target=20, problem=SAW)
        for k in (1, 2):
            tuned = fit(MODELS[f"F({k})"])
            yield against(f"test of C({k})", _test(k), f"a tuned F({k})", tuned)
        for (name, model), kind in product(MODELS.items(), KINDS):
            yield against(f"{kind}, {name}", _interval(model, kind), "its fit", fit(model))
    model = MODELS["default"]
    for kind in ("confidence", "prediction"):
        job, ours = f"{kind}, additive", _interval(model, kind)
        yield race(job, ours, "its fit", fit(model), n=2000, target=20, problem=ADDITIVE_ZIGZAG)
