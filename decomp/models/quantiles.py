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
from decomp.data.splits import Split
from decomp.data.tables import Data, Table
from decomp.losses import Quantile
from decomp.models.axis import Axis
from decomp.models.base import Model
from decomp.models.bundle import Bundle
from decomp.models.choose import fit_model
from decomp.models.posed import PosedLossEngine
from decomp.models.univariate import UnivariateTask, univariate_model
from decomp.selection.search import Grid
from decomp.settings import Settings
from decomp.shapes.base import Intersection, Mirror, Shape, Wrapper
from decomp.shapes.joint import Convex
from decomp.shapes.orders import C, Sigma
from decomp.shapes.sums import Additive
from decomp.solvers.choose import basis_for
from decomp.solvers.condensing import training_rows
from decomp.solvers.verified import CVXPY_LOCK, solve_verified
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
        fits = [task.fit(L, rows) for task in self.tasks]
        x = self.tasks[0].axis.sample.x
        if all((low(x) <= high(x) + 1e-7).all() for (low, _), (high, _) in pairwise(fits)):
            return fits
        return self._together(L, rows)

    def _together(self, L: Array, rows: Mask | None) -> list[tuple[Curve, str]]:
        """The least total loss among curves whose coefficients are in order."""
        axis, stage = self.tasks[0].axis, self.tasks[0].stage
        exact = len(axis.sample) <= _MOST_ROWS or stage.solver != "auto"
        sample = training_rows(stage, axis.sample, rows, None if exact else axis.bins)
        basis = basis_for(stage, sample.pooled().x)
        engines = [PosedLossEngine(task.aimed(L, rows), sample, basis) for task in self.tasks]
        unknowns = [engine.unknown for engine in engines]
        with CVXPY_LOCK:
            order = [low.c <= high.c for low, high in pairwise(unknowns)]
            problem = sum((e.problem for e in engines), cp.Problem(cp.Minimize(0), order))
        for unknown in unknowns:
            for parameter, value in zip(unknown.parameters, L, strict=True):
                parameter.value = value
        solved = solve_verified(problem, [v for u in unknowns for v in u.variables], stage.solver)
        name = f"{engines[0].name}, all quantiles together"
        coefficients = solved[:: len(unknowns[0].variables)]
        return [(stage.curve(basis, c, L), name) for c in coefficients]


def fit_quantiles(shape: Any, data: Data, settings: Settings, qs: Sequence[float]) -> Quantiles:
    each = [replace(settings, loss=Quantile(q)) for q in qs]
    models: list[Model] = []
    if isinstance(shape, Shape) and not shape.joint and len(data.X.columns) == 1:
        axis, stage = Axis.of(data, each[0]).stage(shape)
        tasks = [UnivariateTask(axis, replace(stage, loss=own.loss)) for own in each]
        result = two_stage(QuantilesTask(tasks), settings)
        for own, fits in zip(each, zip(*result.fits, strict=True), strict=True):
            models.append(univariate_model(stage, own, Result(result.path, fits)))
    else:
        models = [fit_model(shape, data, own) for own in each]
    return Quantiles(pd.Index(qs, name="quantile"), tuple(models), _bends(shape))


def _bends(shape: Any) -> frozenset[int]:
    """Has 1 if a class has a floor on its curvature, and -1 if it has a ceiling."""
    if isinstance(shape, list | tuple):
        return frozenset().union(*map(_bends, shape))
    if isinstance(shape, Additive):
        return _bends([term for _, term in shape.terms])
    if isinstance(shape, Intersection):
        return _bends([shape.left, shape.right])
    if isinstance(shape, Wrapper):
        signs = (
            (1, -1) if isinstance(shape, Sigma) else (-1,) if isinstance(shape, Mirror) else (1,)
        )
        return frozenset(sign * bend for sign in signs for bend in _bends(shape.base))
    return frozenset([1] if shape == C(2) or isinstance(shape, Convex) else [])
