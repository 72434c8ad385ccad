"""What knowing the shape is worth: our fits within a class, beside scam's and the other peers'."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from types import ModuleType
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import decomp
from decomp import C, Monotone, ShapeClassifier, ShapeRegressor, Smooth, studies
from problems import Problem, peers, responses
from problems.cache import cached
from problems.figures import dots
from problems.known_shapes import listed, unseen
from problems.parts import Part, run_parts
from problems.peers.joint import JointBoosting, ThinPlate
from problems.risk import risk
from problems.studies import comparison
from problems.summaries import against, with_means
from problems.trials import replicate

K = 15
SURFACE_PEERS = {
    "mgcv": ThinPlate(k=60),
    "scam": peers.RCall("scam::scam(y ~ s(V1, V2, k=c(7, 7), bs='tedmi'), data=rows)"),
    "monotone boosting": JointBoosting(monotone=True),
}
FAMILIES = {
    "labels": (responses.labels, responses.excess_log_loss, "binomial"),
    "counts": (responses.counts, responses.excess_poisson_loss, "poisson"),
}


def _ours(name: str, cone: Any) -> Any:
    if name.startswith("Auto()"):
        return decomp.Auto() & cone
    return cone & Smooth() if name.endswith("Smooth()") else cone


def curve(problem: Problem, n: int, estimator: Any, run: int) -> dict[str, float]:
    if isinstance(estimator, str):
        model = ShapeRegressor(_ours(estimator, problem.shape), progress=False)
        return risk(problem, model, n, run)
    return risk(problem, peers.scam("mpi" if problem.shape == C(1) else "cx", K), n, run)


def effect(problem: Problem, response: str, n: int, estimator: Any, run: int) -> dict[str, float]:
    """The loss in excess of the truth's, with an increasing term for each column."""
    draw, excess, family = FAMILIES[response]
    model: Any = peers.scam("mpi", K, family)
    if isinstance(estimator, str):
        term = _ours(estimator, C(1))
        shape = term if problem.d == 1 else reduce(add, map(term.on, range(problem.d)))
        model = ShapeRegressor(shape, loss="poisson", progress=False)
        if response == "labels":
            model = ShapeClassifier(shape, progress=False)
    problem = replace(draw(problem), name=f"{problem.name}, {response}")
    return studies.risk(problem, model, n, run, partial(cached, excess))


def _beside_scam(*names: str) -> Mapping[str, Any]:
    """The trials pick scam's basis, so its level here only says whether it is installed."""
    return {name: name for name in names} | {"scam": peers.scam("mpi")}


def curves(source: ModuleType, runs: int) -> pd.DataFrame:
    estimators = _beside_scam("Auto() & C(k)", "C(k) & Smooth()", "C(k)")
    trials = replicate(curve, runs, problem=source.CURVES, n=[100, 1000], estimator=estimators)
    return with_means(against(trials, ["scam"]))


def surfaces(source: ModuleType, runs: int) -> pd.DataFrame:
    shapes = {"Auto() & Monotone()": decomp.Auto() & Monotone(), "Monotone()": Monotone()}
    ours = {name: ShapeRegressor(shape, progress=False) for name, shape in shapes.items()}
    factors = {"problem": source.SURFACES, "n": [300, 2000], "estimator": ours | SURFACE_PEERS}
    return with_means(against(replicate(risk, max(runs // 3, 2), **factors), SURFACE_PEERS))


def effects(source: ModuleType, runs: int) -> pd.DataFrame:
    trials = replicate(
        effect,
        max(runs // 2, 2),
        problem=source.EFFECTS,
        response=list(FAMILIES),
        n=[300, 2000],
        estimator=_beside_scam("Auto() & C(1)", "C(1) & Smooth()"),
    )
    return with_means(against(trials, ["scam"]), ["response", "n", "estimator"])


def free(runs: int) -> pd.DataFrame:
    estimators = {"default": comparison.OURS["default"], **comparison.STRONGEST}
    trials = replicate(risk, max(runs // 4, 2), problem=unseen.FREE, n=[5000], estimator=estimators)
    return with_means(against(trials, comparison.STRONGEST))


PARTS: dict[str, Part] = {
    prefix + part.__name__: partial(part, source)
    for prefix, source in {"": listed, "unseen-": unseen}.items()
    for part in (curves, surfaces, effects)
} | {"unseen-free": free}


def run(runs: int = 12, parts: Sequence[str] = ()) -> pd.DataFrame:
    """Risk, and its `ratio` to the best peer's.

    The effects take half of the runs, the surfaces a third, and the free curves a quarter.
    """
    return run_parts(PARTS, parts, runs)


def plot(table: pd.DataFrame) -> Figure:
    return dots(table, ["problem", "response", "n"], "estimator", {"ratio": [1]})
