"""The engine of a class beside a free intercept."""

from collections.abc import Sequence

import cvxpy as cp
import numpy as np
from scipy import sparse

from decomp.arrays import Array, Index
from decomp.bases.curve import Curve
from decomp.bases.spline import Spline
from decomp.data.samples import Sample
from decomp.models.additive.anchors import PULL
from decomp.solvers.base import Engine, Stage
from decomp.solvers.choose import basis_for, make_engine
from decomp.solvers.general import GeneralEngine


class AnchoredEngine(GeneralEngine):
    """Gives the member of the class that fits best once a constant is added to it.

    It compiles again only when the weights change, since a backfit changes y at every sweep.
    """

    _compiled: tuple[Spline, Array] | None = None

    def coefficients(self, L: Array, rough: bool) -> Array:
        (G, b), basis, stage, sample = self._equations, self.basis, self.stage, self.sample
        if not (
            self._compiled and self._compiled[0] is basis and np.array_equal(self._compiled[1], G)
        ):
            self._compiled, target = (basis, G), cp.Parameter(len(b))
            offsets = range(1 - G.shape[1], G.shape[1])
            H = sparse.diags_array([G[: len(b) - abs(d), abs(d)] for d in offsets], offsets=offsets)

            def objective(c: list[cp.Variable]) -> tuple[cp.Expression, list[cp.Constraint]]:
                moved, (pull, held) = c[0] + cp.Variable(), anchoring(stage, basis, sample, c[0])
                return pull + cp.quad_form(
                    moved, H.tocsc(), assume_PSD=True
                ) - 2 * target @ moved, held

            self._target, self._objective = target, objective
        self._target.value = b
        n = self.penalty_scale * sample.w.sum()
        return self.program.solve(self._objective, [L], n=n, rough=rough)[0]

    def scores(self, curve: Curve, tests: Sequence[Sample]) -> list[float]:
        return super().scores(levelled(self.stage, curve, self.sample), tests)


def anchoring(
    stage: Stage, basis: Spline, sample: Sample, c: cp.Expression
) -> tuple[cp.Expression, list[cp.Constraint]]:
    """A tiny cost and any constraint that settle the level of a term."""
    mean = (sample.w / sample.w.sum() @ basis.design(sample.x)) @ c
    return PULL * sample.w.sum() * cp.square(mean), [mean == 0] * (stage.anchor == "centred")


def levelled(stage: Stage, curve: Curve, sample: Sample) -> Curve:
    """The curve; for an anchored class, plus the constant that fits the sample best."""
    if not stage.anchor:
        return curve
    return curve.scaled(1.0, np.average(sample.y - curve(sample.x), weights=sample.w))


def term_engine(stage: Stage, sample: Sample, bins: Index | None = None) -> Engine:
    """The least-squares engine of one term, on rows with distinct x."""
    if not stage.anchor:
        return make_engine(stage, sample, None, bins)
    sample = sample.pooled(None, bins)
    cells = () if bins is None else (max(len(bins) // 2, 64),)
    return AnchoredEngine(stage, sample, basis_for(stage, sample.x, *cells))
