"""Tuned intersections and declared classes, against pyGAM, and as the rows grow."""

from collections.abc import Iterator
from typing import Any

import cvxpy as cp

from decomp import Bounded, C, F, Shape, ShapeRegressor
from problems.benchmark import Row, fit, growth, race
from problems.benchmark.groups.declared import STAR
from problems.catalogue.curves import LOGISTIC, SAW, SINE, ZIGZAG
from problems.peers import PyGAM


class TotalVariation(Shape):
    def constraints(self, f: Any) -> list[cp.Constraint]:
        return [f.variation(0) <= f.tuned("budget")]


class TrendFilter(Shape):
    def penalty(self, f: Any) -> cp.Expression:
        return f.tuned("strength") * f.variation(1)


def rows() -> Iterator[Row]:
    jobs = {
        "F(2) & C(1)": (F(2) & C(1), LOGISTIC),
        "F(1) & Bounded(0, 1)": (F(1) & Bounded(0, 1), ZIGZAG),
        "F(1) & F(2)": (F(1) & F(2), SINE),
        "star-shaped": (STAR.shape, STAR),
        "total variation": (TotalVariation(), SAW),
        "trend filter": (TrendFilter(), ZIGZAG),
    }
    for name, (shape, problem) in jobs.items():
        job, ours = f"tuned {name}", fit(ShapeRegressor(shape))
        yield race(job, ours, "pyGAM gridsearch", fit(PyGAM()), n=5000, target=0.5, problem=problem)
        yield growth(job, ours, n=50_000, target=5, problem=problem)
