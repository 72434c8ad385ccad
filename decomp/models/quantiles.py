"""Several quantiles that do not cross."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd

from decomp.arrays import Array, Mask
from decomp.bases.curve import Curve
from decomp.data.tables import Data, Table
from decomp.losses import Quantile
from decomp.models.additive.slots import tuned_roughness
from decomp.models.axis import Axis
from decomp.models.base import Model
from decomp.models.bundle import Bundle
from decomp.models.fit import fit_model
from decomp.models.terms import place
from decomp.models.univariate import UnivariateTask, curve_model
from decomp.selection.search import Grid
from decomp.selection.splits import Split
from decomp.settings import Settings
from decomp.shapes.base import Shape
from decomp.shapes.terms import Categorical
from decomp.solvers.base import Stage
from decomp.solvers.choose import basis_for, make_engine
from decomp.solvers.condensing import training_rows
from decomp.solvers.general import total_loss
from decomp.solvers.program import Program
from decomp.two_stage import HeldOut, Result, two_stage

_MOST_ROWS = 5000  # in the problem of all quantiles together; more are condensed


@dataclass(frozen=True)
class Quantiles(Bundle):
    """Where the fits cross, predictions are put in order in a way that keeps their `bends`.

    Sorting keeps bounds on values and slopes. A running maximum keeps convexity too, and a running
    minimum concavity.
    """

    bends: frozenset[int]

    def predict(self, X: Table) -> Array:
        f = super().predict(X)
        if self.bends == {1}:
            return np.maximum.accumulate(f, axis=1)
        if self.bends == {-1}:
            return np.minimum.accumulate(f[:, ::-1], axis=1)[:, ::-1]
        return np.sort(f, axis=1)


@dataclass(frozen=True)
class QuantilesTask:
    """One class at one L for all quantiles, chosen by their mean held-out loss."""

    tasks: Sequence[UnivariateTask]

    @property
    def grids(self) -> list[Grid]:
        return self.tasks[0].grids

    @property
    def w(self) -> Array:
        return self.tasks[0].w

    def splits(self) -> list[Split]:
        return self.tasks[0].splits()

    def held_out(self, split: Split) -> HeldOut:
        each = [task.held_out(split) for task in self.tasks]
        return lambda Ls, blocks: np.mean([losses(Ls, blocks) for losses in each], axis=0)

    def fit(self, L: Array, rows: Mask | None) -> list[tuple[Curve, str]]:
        sample, stages = self.tasks[0].axis.sample, [task.aimed(L, rows) for task in self.tasks]
        engines, x = [make_engine(stage, sample, rows) for stage in stages], sample.x
        fits = [(engine.fit(L), engine.name) for engine in engines]
        if all((low(x) <= high(x) + 1e-7).all() for (low, _), (high, _) in pairwise(fits)):
            return fits
        return self._together(stages, L, rows)

    def _together(
        self, stages: Sequence[Stage], L: Array, rows: Mask | None
    ) -> list[tuple[Curve, str]]:
        """The least total loss among curves whose coefficients are in order."""
        axis, stage = self.tasks[0].axis, self.tasks[0].stage
        exact = len(axis.sample) <= _MOST_ROWS or stage.solver != "auto"
        sample = training_rows(stage, axis.sample, rows, None if exact else axis.bins)
        basis = basis_for(stage, sample.pooled().x)

        def objective(c: list[cp.Variable]) -> tuple[cp.Expression, list[cp.Constraint]]:
            losses = (total_loss(s, basis, sample, [own]) for s, own in zip(stages, c, strict=True))
            return sum(losses, cp.Constant(0.0)), [low <= high for low, high in pairwise(c)]

        program = Program([(own, basis) for own in stages], stage.solver)
        solved = program.solve(objective, [L] * len(stages), n=sample.w.sum())
        return [
            (stage.curve(basis, c, L), f"{program.name}, all quantiles together") for c in solved
        ]


def fit_quantiles(shape: Any, data: Data, settings: Settings, qs: Sequence[float]) -> Quantiles:
    each = [replace(settings, loss=Quantile(q)) for q in qs]
    models = _sharing_constants(shape, data, each) or [fit_model(shape, data, own) for own in each]
    stages = [term.stage for _, fit in models[0].sums for term in fit.terms if term.stage]
    bounds = (bound for stage in stages for bound in stage.trace.derivative_bounds)
    bends = frozenset(bound.sign for bound in bounds if bound.k == 2)
    return Quantiles(pd.Index(qs, name="quantile"), tuple(models), bends)


def _sharing_constants(shape: Any, data: Data, each: Sequence[Settings]) -> Sequence[Model]:
    """The fits of one class on one column, at one L; or none, for any other model."""
    if not isinstance(shape, Shape) or shape.joint or len(data.X.columns) > 1:
        return []
    (term,) = place(shape, data.X)
    if term.lenient or isinstance(shape, Categorical) or data.offset is not None:
        return []
    axis, stage = Axis.of(data, each[0]).stage(shape)
    if tuned_roughness(stage.trace):
        return []
    tasks = [UnivariateTask(axis, replace(stage, loss=own.loss)) for own in each]
    result = two_stage(QuantilesTask(tasks), each[0])
    return [
        curve_model(
            term, task.stage, own, Result(result.path, fits), replace(axis.rows, settings=own)
        )
        for task, own, fits in zip(tasks, each, zip(*result.fits, strict=True), strict=True)
    ]
