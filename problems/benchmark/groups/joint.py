"""The joint models against one Clarabel solve, and against cvxreg."""

from collections.abc import Iterator
from dataclasses import replace

from decomp import Convex, Monotone, ShapeRegressor
from problems.benchmark import Result, Row, Task, fit, race
from problems.benchmark.meters import peak_mb
from problems.catalogue.joint import BOWL, PRODUCT, PRODUCT_3, WAVE
from problems.peers.joint import PATIENCE, Cvxreg, clarabel_on_reduced_graph

CLARABEL = "one Clarabel solve", Task(clarabel_on_reduced_graph)
MONOTONE, TUNED, CONVEX, TUNED_CONVEX = (
    fit(ShapeRegressor(shape, progress=False))
    for shape in (Monotone(), Monotone().relax(), Convex(), Convex().relax())
)


def _convex_memory(n: int = 3000) -> Result:
    return Result(peak_mb(CONVEX.prepare(*BOWL.sample(n))), 2000.0, "MB")


def _marking_a_stop(row: Row) -> Row:
    def measure() -> Result:
        result = row.measure()
        return replace(result, stopped=result.theirs >= PATIENCE)

    return replace(row, measure=measure)


def rows() -> Iterator[Row]:
    for problem in (PRODUCT, PRODUCT_3):
        yield race("Monotone()", MONOTONE, *CLARABEL, n=2000, target=1 / 20, problem=problem)
    tuned = race("tuned Monotone().relax()", TUNED, *CLARABEL, n=10_000, target=1, problem=WAVE)
    yield _marking_a_stop(tuned)
    yield race("Convex()", CONVEX, "cvxreg", fit(Cvxreg()), n=300, target=1 / 10, problem=BOWL)
    yield race("tuned Convex().relax()", TUNED_CONVEX, "Convex()", CONVEX, n=300, problem=WAVE)
    yield Row("Convex(), memory", 3000, BOWL, "a budget", 1, _convex_memory)
