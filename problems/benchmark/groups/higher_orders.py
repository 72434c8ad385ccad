"""The kernels beyond order one, against pyGAM, Clarabel and scam."""

from collections.abc import Iterator
from itertools import product

from decomp import C, F, ShapeRegressor, Sigma
from problems import Problem
from problems.benchmark import Row, fit, race
from problems.catalogue.curves import KINKS, LOGISTIC, SINE, ZIGZAG
from problems.peers import PyGAM, scam

CUBE = Problem("cube", lambda x: x**3)


def rows() -> Iterator[Row]:
    tuned = [("F(2)", F(2), 0.1), ("F(3)", F(3), 0.25), ("Sigma(1)", Sigma(1), 0.25)]
    for (name, shape, target), problem, n in product(tuned, (ZIGZAG, SINE), (5000, 10**5)):
        ours, theirs = fit(ShapeRegressor(shape)), fit(PyGAM())
        yield race(f"tuned {name}", ours, "pyGAM", theirs, n=n, target=target, problem=problem)

    ours, theirs = fit(ShapeRegressor(C(2))), fit(ShapeRegressor(C(2), solver="clarabel"))
    yield race("C(2)", ours, "Clarabel", theirs, n=10**5, target=1 / 50, problem=KINKS)

    for name, cone, basis, problem in [
        ("C(1)", C(1), "mpi", LOGISTIC),
        ("C(1) & C(2)", C(1) & C(2), "micx", CUBE),
    ]:
        ours, theirs = fit(ShapeRegressor(cone)), fit(scam(basis))
        yield race(name, ours, "scam", theirs, n=5000, target=1 / 20, problem=problem)
