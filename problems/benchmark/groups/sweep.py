"""Fit and predict over sizes, designs and containers, with no targets."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from decomp import F, ShapeRegressor
from decomp.studies.designs import clustered, tied, uniform
from problems.benchmark import Row, fit, predict, race
from problems.catalogue.curves import HEAVISINE
from problems.peers import MGCV_DISCRETE, Isotonic

JOBS = {
    "F(1)": (F(1), "isotonic", Isotonic()),
    "F(2)": (F(2), "mgcv discrete", MGCV_DISCRETE),
    "default": (None, "mgcv discrete", MGCV_DISCRETE),
}
SIZES = (100, 1000, 10**4, 10**5, 10**6)


def rows() -> Iterator[Row]:
    for name, design, frame, n in product(JOBS, (uniform, clustered, tied), (False, True), SIZES):
        shape, peer_name, peer = JOBS[name]
        model, problem = ShapeRegressor(shape), replace(HEAVISINE, design=design)
        job = f"{name}, {'DataFrame' if frame else 'array'}"
        ours, theirs = fit(model, frame), fit(peer, frame)
        yield race(f"fit {job}", ours, peer_name, theirs, n=n, problem=problem)
        ours, theirs = predict(model, frame), predict(Isotonic(), frame)
        yield race(f"predict {job}", ours, "isotonic", theirs, n=n, problem=problem)
