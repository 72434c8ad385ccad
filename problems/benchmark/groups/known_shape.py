"""Smooth fits that are surely increasing, against scam."""

from collections.abc import Iterator

import decomp
from decomp import C, ShapeRegressor, Smooth
from problems.benchmark import Row, fit, race
from problems.known_shapes.listed import CURVES
from problems.peers import scam


def rows() -> Iterator[Row]:
    jobs = {
        "C(1) & Smooth()": (C(1) & Smooth(), 0.1),
        "Auto() & C(1)": (decomp.Auto() & C(1), 0.25),
    }
    problems = [each for each in CURVES if each.name in ("saturating", "sigmoid", "line and jump")]
    for job, (shape, target) in jobs.items():
        for problem in problems:
            ours, theirs = fit(ShapeRegressor(shape)), fit(scam("mpi", 15))
            yield race(job, ours, "scam", theirs, n=5000, target=target, problem=problem)
