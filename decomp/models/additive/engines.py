"""The engines of a term: the one-dimensional ones, with cvxpy's made fit for many solves."""

from collections.abc import Sequence
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from decomp.arrays import Array, Index
from decomp.bases.curve import Curve
from decomp.bases.spline import Spline
from decomp.data.samples import Sample
from decomp.models.additive.features import symmetric
from decomp.models.additive.stepped import SteppedStage
from decomp.models.posed import PosedEngine
from decomp.solvers.base import Engine, Stage
from decomp.solvers.choose import make_engine
from decomp.solvers.general import GeneralEngine
from decomp.solvers.verified import CVXPY_LOCK

_PULL = 1e-6  # of a term's mean towards 0, which settles its level where the class does not


@dataclass(frozen=True)
class AnchoredStage(Stage):
    """The term is not centred after the fit. If `centred`, the fit holds its mean at 0."""

    centred: bool = False


class TermEngine(PosedEngine):
    """Compiles again only when the weights change, since a backfit changes y at every sweep.

    If anchored, it gives the member of the class that fits best once a constant is added to it.
    """

    _compiled: tuple[Spline, Array] | None = None

    def update(self, sample: Sample) -> None:
        self.sample, (G, b) = sample, self.basis.normal_equations(sample)
        basis, compiled = self.basis, self._compiled
        with CVXPY_LOCK:
            if not (compiled and compiled[0] is basis and np.array_equal(compiled[1], G)):
                self._compiled, self._b = (basis, G), cp.Parameter(len(b))
                c: cp.Expression = self.unknown.c
                cost: cp.Expression = cp.Constant(0.0)
                held: list[cp.Constraint] = []
                if isinstance(self.stage, AnchoredStage):
                    c, (cost, held) = c + cp.Variable(), anchoring(self)
                cost += cp.quad_form(c, symmetric(G), assume_PSD=True) - 2 * self._b @ c
                self.problem = cp.Problem(cp.Minimize(cost), self.constraints + held)
            self._b.value = b

    @property
    def polishes(self) -> bool:
        # The mean and the constant touch every coefficient, which fills the polishing matrix.
        return not (isinstance(self.stage, AnchoredStage) and len(self.basis) > 300)

    def scores(self, curve: Curve, tests: Sequence[Sample]) -> list[float]:
        return super().scores(levelled(self.stage, curve, self.sample), tests)


def anchoring(engine: PosedEngine) -> tuple[cp.Expression, list[cp.Constraint]]:
    """A tiny cost and any constraint that settle the level of a term."""
    sample, basis, c = engine.sample, engine.basis, engine.unknown.c
    mean = (sample.w / sample.w.sum() @ basis.design(sample.x)) @ c
    cost = _PULL * sample.w.sum() * cp.square(mean)
    return cost, [mean == 0] * getattr(engine.stage, "centred", False)


def levelled(stage: Stage, curve: Curve, sample: Sample) -> Curve:
    """The curve; for an anchored class, plus the constant that fits the sample best."""
    if not isinstance(stage, AnchoredStage):
        return curve
    return raised(curve, np.average(sample.y - curve(sample.x), weights=sample.w))


def raised(curve: Curve, shift: float) -> Curve:
    return Curve(curve.breaks, curve.pieces + shift * np.eye(1, curve.degree + 1))


def term_engine(stage: Stage, sample: Sample, bins: Index | None = None) -> Engine:
    """The engine of one term, on rows with distinct x."""
    if isinstance(stage, SteppedStage):
        return stage.engine(sample)
    engine = make_engine(stage, sample, None, bins)
    if isinstance(engine, GeneralEngine):
        return TermEngine(stage, engine.sample, engine.basis)
    return engine
