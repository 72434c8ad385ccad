"""One class of functions of one covariate."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decomp.arrays import Array, Index, Mask
from decomp.bases.curve import Curve
from decomp.losses import Quantile
from decomp.models.axis import Axis
from decomp.models.functions import Fitted
from decomp.models.rows import Rows
from decomp.models.sum import Sum, class_model
from decomp.models.terms import Placed
from decomp.selection.grids import grids
from decomp.selection.search import Grid
from decomp.selection.splits import Split
from decomp.settings import Settings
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


def fit_curve(term: Placed, axis: Axis, stage: Stage, L: Array | None = None) -> Sum:
    """At L, if that is given."""
    result = two_stage(UnivariateTask(axis, stage), axis.settings, L)
    return curve_model(term, stage, axis.settings, result, axis.rows)


def curve_model(
    term: Placed,
    stage: Stage,
    settings: Settings,
    result: Result[tuple[Curve, str]],
    rows: Rows | None,
) -> Sum:
    trace = stage.trace
    curve = Curve.mean([trace.continued(curve, settings.extrapolate) for curve, _ in result.fits])
    f = Fitted(curve, stage.units, trace.bounds, settings.extrapolate == "raise")
    flat = np.ptp(curve.pieces[:, 0]) < 1e-7
    return class_model(term, stage, f, result.path, result.fits[0][1], flat, rows)
