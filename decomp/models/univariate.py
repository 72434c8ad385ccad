"""One class of functions of one covariate."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from decomp.arrays import Array, Index, Mask
from decomp.bases.curve import Curve
from decomp.data.splits import Split
from decomp.data.tables import Data, Table
from decomp.losses import Quantile
from decomp.models.axis import Axis, Fitted
from decomp.models.base import Model, path_frame
from decomp.selection.grids import grids
from decomp.selection.search import Grid, Path
from decomp.settings import Settings
from decomp.shapes.base import Shape
from decomp.shapes.relaxation import Power, Relaxation, evaluate_by
from decomp.solvers.base import Stage
from decomp.solvers.choose import fineness, has_path_kernel, kernel_bound, make_engine
from decomp.solvers.levels import aimed_level
from decomp.two_stage import HeldOut, Result, two_stage


@dataclass(frozen=True)
class UnivariateTask:
    """Stage one on an axis. Its fits are curves, each with the name of the engine that made it."""

    axis: Axis
    stage: Stage

    @cached_property
    def grids(self) -> list[Grid]:
        return grids(self.stage, self.axis.sample.x)

    @property
    def w(self) -> Array:
        return self.axis.sample.w

    @cached_property
    def bins(self) -> Index | None:
        """The reduced problem for the search, unless the full one is cheap or was asked for."""
        if self.stage.solver != "auto" or has_path_kernel(self.stage):
            return None
        affordable = 5000 if kernel_bound(self.stage) else 1000
        if all(grid.given for grid in self.grids) and len(self.axis.sample.tie_ends) <= affordable:
            return None
        sample, bins, times = self.axis.sample, self.axis.bins, fineness(self.stage)
        if times == 1:
            return bins
        few = len(sample.tie_ends) < 2 * times * len(bins)
        return sample.tie_ends if few else sample.bin_ends(times * len(bins))

    def splits(self) -> list[Split]:
        return self.axis.splits

    def held_out(self, split: Split) -> HeldOut:
        engine = make_engine(self.stage, self.axis.sample, split.train, self.bins)
        tests = split.tests(self.axis.sample)
        return lambda Ls, blocks: engine.losses(Ls, tests(blocks))

    def fit(self, L: Array, rows: Mask | None) -> tuple[Curve, str]:
        engine = make_engine(self.aimed(L, rows), self.axis.sample, rows)
        return engine.fit(L), engine.name

    def aimed(self, L: Array, rows: Mask | None) -> Stage:
        """The stage of the final fit. If L was learned, a quantile's level is corrected too."""
        stage, loss, sample = self.stage, self.stage.loss, self.axis.sample
        if type(loss) is not Quantile or loss.q == 0.5 or all(grid.given for grid in self.grids):
            return stage
        fit = make_engine(stage, sample, rows).fit(L)
        level = aimed_level(loss.q, fit, sample if rows is None else sample.take(rows))
        return replace(stage, loss=Quantile(level))


@dataclass(frozen=True)
class UnivariateModel(Model):
    """A member of one class."""

    shape: Shape
    f: Fitted
    relaxations: tuple[Relaxation, ...]
    search: Path
    engine: str

    @property
    def L(self) -> float | Array:
        return self.search.chosen

    @property
    def path(self) -> pd.DataFrame:
        return path_frame(self.search)

    def predict(self, X: Table) -> Array:
        return self.f(X.values[0])

    def components(self, X: Table) -> pd.DataFrame:
        f, polynomial = self.predict(X), self.polynomial(X.values[0])
        return pd.DataFrame({"f": f, "g": f + polynomial, "polynomial": polynomial})

    def polynomial(self, x: Array, from_start: bool = False) -> Array:
        """The term that turns f into g. With several relaxations, that of the first."""
        if not self.relaxations:
            return np.zeros(len(x))
        relaxation, scale = self.relaxations[0], self.f.units.x
        if scale.periodic:
            x = scale.user(scale.standard(x))
        if isinstance(relaxation.by, Power) and (
            from_start or abs(scale.origin) > 100 * scale.unit
        ):
            x = x - scale.origin  # about a distant zero, the power would swamp every digit of f
        return (
            relaxation.sign * self.search.best[relaxation.constant] * evaluate_by(relaxation.by, x)
        )

    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"class": self.shape}
        if len(self.search.best):
            tried = len(self.search.loss)
            how = f"chosen from {tried} candidates" if tried else "fixed"
            per_day = "" if self.f.units.column.kind == "numbers" else ", with x in days"
            facts["L"] = f"{', '.join(f'{L:.4g}' for L in self.search.best)} ({how}{per_day})"
        if len(self.search.loss):
            facts["held-out loss"] = self.search.loss_at_best
        facts["engine"] = self.engine
        if np.ptp(self.f.curve.pieces[:, 0]) < 1e-7:
            facts["note"] = "The fit is flat. If y has a trend, the class may point the wrong way."
        return facts


def fit_univariate(shape: Shape, data: Data, settings: Settings) -> UnivariateModel:
    return fit_on_axis(shape, Axis.of(data, settings))


def fit_on_axis(shape: Shape, axis: Axis) -> UnivariateModel:
    axis, stage = axis.stage(shape)
    result = two_stage(UnivariateTask(axis, stage), axis.settings)
    return univariate_model(stage, axis.settings, result)


def univariate_model(
    stage: Stage, settings: Settings, result: Result[tuple[Curve, str]]
) -> UnivariateModel:
    shape, record = stage.trace.shape, stage.trace
    curves = [stage.trace.continued(curve, settings.extrapolate) for curve, _ in result.fits]
    f = Fitted(Curve.mean(curves), stage.units, record.bounds, settings.extrapolate == "raise")
    path = replace(result.path, loss=settings.loss.in_units(result.path.loss, stage.units.y))
    return UnivariateModel(shape, f, tuple(record.relaxations), path, result.fits[0][1])
