"""Coverage and width of 95% intervals, on the curves of the catalogue and beyond, beside mgcv."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from decomp import C, F, ShapeRegressor
from problems import Problem, designs, noises
from problems.catalogue import curves
from problems.catalogue.additive import ADDITIVE_STEPS, ADDITIVE_ZIGZAG
from problems.coverage import CONDITIONS, coverage, covered, points, pointwise
from problems.figures import lines
from problems.peers import RGam
from problems.summaries import summarise
from problems.trials import replicate

SIX = [curves.ZIGZAG, curves.STEPS, curves.SINE, curves.KINKS, curves.LINE, curves.SAW]
HARDER = [curves.HEAVISINE, curves.DOPPLER, curves.LOGISTIC, curves.ROOT, curves.BUMP]
# No constant of the pointwise intervals was set by looking at these.
UNSEEN = [
    Problem("damped", lambda x: np.exp(-3 * x) * np.cos(20 * x)),
    Problem("cusp", lambda x: np.sqrt(np.abs(x - 0.4))),
    Problem("faint", lambda x: 0.04 * np.sin(2 * np.pi * x) + x),
    Problem("plateaus", lambda x: np.array([0, 0.8, 0.3, 1.2, 0.5])[(5 * x).astype(int)]),
    Problem("small jump", lambda x: x**2 - 0.2 * (x > 0.6)),
    Problem("skewed x", lambda x: np.log(x + 0.01) / 3, design=designs.skewed),
    Problem("skewed noise", np.cos, noise=lambda rng, x, f: f + rng.exponential(0.1, len(f)) - 0.1),
    Problem("weak signal", lambda x: 4 * x * (1 - x), noise=noises.normal(1.0)),
]
MGCV = {"mgcv": RGam("mgcv::bam", k=40, bs="cr")}
MEAN, NEW = ("confidence", "simultaneous"), ("prediction",)


def curve(
    problem: Problem, condition: Any, n: int, estimator: Any, run: int, kinds: tuple[str, ...]
) -> dict[str, float]:
    return coverage(condition(problem), ShapeRegressor(estimator, progress=False), n, run, kinds)


def peer(problem: Problem, condition: Any, n: int, estimator: RGam, run: int) -> dict[str, float]:
    x, y = condition(problem).sample(n, run)
    grid, model = points(problem, x)[:, None], estimator.fit(x, y).model_
    ends = model.predict(grid)[:, None] + np.outer(model.standard_errors(grid), [-1.96, 1.96])
    return pointwise(problem, grid[:, 0], ends)


def additive(
    problem: Problem, condition: Any, n: int, estimator: Any, run: int
) -> dict[str, float]:
    """Coverage of the sum, and of one centred component. The runs take the columns in turn."""
    (X, y), grid, j = condition(problem).sample(n, run), problem.grid(n)[:500], run % problem.d
    model = ShapeRegressor(estimator, progress=False).fit(X, y)

    def along(x: np.ndarray) -> np.ndarray:
        return problem.truth(np.where(np.arange(problem.d) == j, x, 0.5))

    ends = model.predict_interval(grid)
    component = covered(model.predict_interval(grid, term=j), along(grid) - along(X).mean())
    return {
        "pointwise": covered(ends, problem.truth(grid)).mean(),
        "width": np.ptp(ends, axis=1).mean(),
        "component": component.mean(),
    }


def parts(runs: int) -> dict[str, Any]:
    """Each part as a call. Those that only add context take a third or a tenth of the runs."""
    mean, new, third, tenth = (
        partial(curve, kinds=MEAN),
        partial(curve, kinds=NEW),
        runs // 3,
        runs // 10,
    )
    normal, unequal = ({name: CONDITIONS[name]} for name in ("normal", "unequal"))
    default, one, sizes = {"default": None}, {"F(1)": F(1)}, [100, 500, 2000]
    plan: dict[str, tuple[Any, ...]] = {
        "F(1)": (mean, runs, SIX, CONDITIONS, sizes, one),
        "default": (mean, runs, SIX, CONDITIONS, [500], default),
        "default, other n": (mean, runs, SIX, normal, [100, 2000], default),
        "convex": (mean, runs, [curves.KINKS], CONDITIONS, sizes, {"C(2)": C(2)}),
        "F(2)": (mean, third, [curves.SINE], CONDITIONS, [500], {"F(2)": F(2)}),
        "prediction": (new, runs, [curves.SINE, curves.SAW], CONDITIONS, sizes, one),
        "default prediction": (new, tenth, [curves.SINE, curves.SAW], unequal, [500], default),
        "other curves": (mean, third, HARDER + UNSEEN, normal, [500], default),
        "mgcv": (peer, tenth, SIX + HARDER + UNSEEN, normal, [500], MGCV),
        "additive": (additive, third, [ADDITIVE_ZIGZAG, ADDITIVE_STEPS], unequal, [500], default),
    }
    return {
        name: partial(replicate, trial, max(count, 2), problem=p, condition=c, n=n, estimator=e)
        for name, (trial, count, p, c, n, e) in plan.items()
    }


def run(runs: int = 300) -> pd.DataFrame:
    tables = [summarise(part()).assign(part=name) for name, part in parts(runs).items()]
    return pd.concat(tables, ignore_index=True)


def plot(table: pd.DataFrame) -> Figure:
    rows = table[table["part"] == "F(1)"]
    figure = lines(rows, "n", "pointwise", by="condition", panel="problem", log="x")
    for ax in figure.axes:
        ax.axhline(0.95, c="k", ls=":")
    return figure
