"""Classes that adding a constant can leave, such as `Bounded`, beside the free intercept."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np

from decomp.arrays import Array, Index
from decomp.bases.curve import Curve
from decomp.data.samples import Sample, Scale
from decomp.engines.base import Engine, Stage
from decomp.engines.choose import make_engine
from decomp.engines.general import GeneralEngine
from decomp.engines.verified import CVXPY_LOCK
from decomp.errors import EmptyClassError, ShapeError
from decomp.models.additive.stepped import SteppedStage

_PULL = 1e-7  # of a term's mean towards 0, which settles its level where the class does not
_ZIGZAG = Sample(np.linspace(0, 1, 13), (-1.0) ** np.arange(13), np.ones(13))


@dataclass(frozen=True)
class AnchoredStage(Stage):
    """The term is not centred after the fit. If `centred`, the fit holds its mean at 0."""

    centred: bool = False


class AnchoredEngine(GeneralEngine):
    """Gives the member of the class that fits best once a constant is added to it."""

    def update(self, sample: Sample) -> None:
        self.sample = sample
        with CVXPY_LOCK:
            cost, held = anchoring(self)
            f = self.basis.design(sample.x) @ self.unknown.c + cp.Variable()
            cost += cp.sum_squares(cp.multiply(np.sqrt(sample.w), sample.y - f))
            self.problem = cp.Problem(cp.Minimize(cost), self.constraints + held)

    def scores(self, curve: Curve, tests: Sequence[Sample]) -> list[float]:
        return super().scores(levelled(curve, self.sample), tests)


def anchoring(engine: GeneralEngine) -> tuple[cp.Expression, list[cp.Constraint]]:
    """A tiny cost and any constraint that settle what the data leave open about a term."""
    sample, basis, c = engine.sample, engine.basis, engine.unknown.c
    mean = (sample.w / sample.w.sum() @ basis.design(sample.x)) @ c
    cost = _PULL * sample.w.sum() * cp.square(mean)
    if not basis.interpolates(sample.x):
        cost += cp.sum_squares(cp.multiply(np.sqrt(basis.stiffness(sample)), cp.diff(c)))
    return cost, [mean == 0] * getattr(engine.stage, "centred", False)


def levelled(curve: Curve, sample: Sample) -> Curve:
    """The curve plus the constant that fits the sample best."""
    return raised(curve, np.average(sample.y - curve(sample.x), weights=sample.w))


def raised(curve: Curve, shift: float) -> Curve:
    return Curve(curve.breaks, curve.pieces + shift * np.eye(1, curve.degree + 1))


def term_engine(stage: Stage, sample: Sample, bins: Index | None = None) -> Engine:
    """The engine of one term, on rows with distinct x."""
    if isinstance(stage, SteppedStage):
        return stage.engine(sample)
    engine = make_engine(stage, sample, None, bins)
    if isinstance(stage, AnchoredStage) and isinstance(engine, GeneralEngine):
        return AnchoredEngine(stage, engine.sample, engine.basis)
    return engine


def anchored(stage: Stage) -> Stage:
    """The stage itself if its class ignores constants. Otherwise, one that knows how it does not.

    The class is probed with a zigzag at three heights. If it takes any function that is raised or
    lowered far enough, an intercept would undo it, so it is imposed on the centred term.
    """
    if all(request.order for request in stage.survey.record.requests):
        return stage
    L, x, y = np.zeros(len(stage.L_units)), _ZIGZAG.x, _ZIGZAG.y
    try:
        middle, *far = (_probe(stage, height, L) for height in (0.0, -1e3, 1e3))
    except EmptyClassError:
        return AnchoredStage(**vars(stage))  # it needs a larger L, so it is not too loose
    if np.allclose(far, middle, atol=1e-3):
        return stage
    if not any(np.allclose(fit, y, atol=0.01) for fit in far):
        # Solvers need numbers near 1, so a class that lies far from 0 gets an origin near it.
        unit, origin = stage.units.y.unit, 100 * np.round(middle.mean() / 100)
        units = replace(stage.units, y=Scale(origin * unit, unit))
        return AnchoredStage(**{**vars(stage), "units": units})
    stage = AnchoredStage(**vars(stage), centred=True)
    try:
        if np.ptp(term_engine(stage, replace(_ZIGZAG, y=y + 9 * x**2)).fit(L)(x)) > 1e-3:
            return stage
    except EmptyClassError:
        pass
    shape = stage.survey.shape
    raise ShapeError(
        f"{shape!r} restricts only the level of a term, which the intercept would undo. Give the "
        f"term a shape too, as in F(2) & {shape!r}."
    )


def _probe(stage: Stage, height: float, L: Array) -> Array:
    curve = make_engine(stage, replace(_ZIGZAG, y=_ZIGZAG.y + height)).fit(L)
    return curve(_ZIGZAG.x) - height
