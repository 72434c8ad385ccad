"""One class under the projected criterion, as a task for the two-stage solver."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import cvxpy as cp
import numpy as np
from scipy import sparse

from decomp.arrays import Array, Index, Mask
from decomp.bases.curve import Curve
from decomp.bases.spline import Spline
from decomp.data.samples import Sample
from decomp.errors import EmptyClassError
from decomp.models.instruments.design import Design
from decomp.models.instruments.smoothing import Smoothing
from decomp.models.posed import PosedEngine
from decomp.selection.search import Grid
from decomp.selection.splits import Split
from decomp.solvers.base import Stage
from decomp.two_stage import HeldOut


class MomentEngine(PosedEngine):
    """Minimises the projected criterion on some rows, plus the penalty on bends."""

    def __init__(self, task: "InstrumentTask", rows: Mask | None) -> None:
        self.task, self.rows = task, rows
        super().__init__(task.stage, task.design.axis.sample, task.basis)

    def objective(self, sample: Sample) -> cp.Expression:
        design, c = self.task.design, self.unknown.c
        (A, t), R = design.moments(self.basis, self.rows), self.task.smoothing.root(self.basis)
        return design.size * (cp.sum_squares(A @ c - t) + cp.sum_squares(sparse.csr_array(R) @ c))


@dataclass(frozen=True)
class InstrumentTask:
    """Its fits are curves, each with the name of the engine that made it."""

    design: Design
    stage: Stage
    smoothing: Smoothing
    _folds: dict[int, MomentEngine] = field(default_factory=dict)

    @cached_property
    def grids(self) -> list[Grid]:
        ladder = Grid(ratio=2.0 + self.stage.trace.order, length=3, rounds=2)
        relaxations = [c for c in self.stage.trace.constants]
        return [
            replace(ladder, given=r.given, signed=r.signed, first=unit)
            for r, unit in zip(relaxations, self.stage.L_units, strict=True)
        ]

    @property
    def w(self) -> Array:
        return self.design.w

    @cached_property
    def basis(self) -> Spline:
        knots = self.smoothing.knots
        return self.stage.trace.basis(knots, self.stage.units, np.inf, len(knots))

    def splits(self) -> list[Split]:
        return self.design.splits

    def held_out(self, split: Split) -> HeldOut:
        def losses(L: Array, blocks: int) -> list[float]:
            try:
                curve = self.trained(L, split)
            except EmptyClassError:
                return [np.inf] * blocks  # another L may leave room
            return [self._total(curve, rows) for rows in split.blocks(blocks)]

        return lambda Ls, blocks: np.array([losses(L, blocks) for L in Ls])

    def trained(self, L: Array, split: Split) -> Curve:
        """The fit to a split's training rows."""
        if id(split) not in self._folds:
            self._folds[id(split)] = MomentEngine(self, split.train)
        return self._folds[id(split)].fit(L, rough=True)

    def fit(self, L: Array, rows: Mask | None) -> tuple[Curve, str]:
        engine = MomentEngine(self, rows)
        return engine.fit(L), engine.name

    def _total(self, curve: Curve, rows: Index) -> float:
        """The projected criterion on a block, times its weight.

        The 1 added is y's variance. The search judges a change against the size of the loss.
        """
        if not len(rows):
            return 0.0
        moments, noise = self.design.projected(curve(self.design.x[rows]), rows)
        return float(self.w[rows].sum() * (1 + moments @ moments - noise))
