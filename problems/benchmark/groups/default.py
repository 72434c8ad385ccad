"""The default estimator, against pyGAM and mgcv."""

from collections.abc import Iterator
from itertools import product

from decomp import ShapeRegressor
from problems.benchmark import Row, fit, race
from problems.catalogue.curves import HEAVISINE, SINE
from problems.peers import MGCV_ADAPTIVE, MGCV_DISCRETE, PyGAM

PEERS = [
    ("pyGAM", PyGAM(), 0.5),
    ("mgcv discrete", MGCV_DISCRETE, 1),
    ("mgcv adaptive", MGCV_ADAPTIVE, None),
]


def rows() -> Iterator[Row]:
    ours = fit(ShapeRegressor())
    for (name, peer, target), problem, n in product(PEERS, (SINE, HEAVISINE), (500, 5000, 10**5)):
        yield race("default", ours, name, fit(peer), n=n, target=target, problem=problem)
