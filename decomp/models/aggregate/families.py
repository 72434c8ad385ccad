"""A candidate's fits along its path of L, in every fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from decomp.arrays import Array, Index, Mask
from decomp.bases.curve import Curve
from decomp.data.samples import Sample, spread_rows
from decomp.data.splits import Split
from decomp.errors import ShapeError
from decomp.losses import Squared
from decomp.models.aggregate.runs import Runs
from decomp.models.axis import Axis
from decomp.models.univariate import UnivariateTask
from decomp.selection.search import Grid, Path
from decomp.shapes.orders import F
from decomp.shapes.smooth import Smooth
from decomp.solvers.base import Engine, Stage
from decomp.solvers.choose import has_path_kernel, make_engine
from decomp.solvers.condensing import training_rows
from decomp.solvers.jumps import find_steps
from decomp.solvers.other_losses import ReweightedEngine
from decomp.solvers.reweighting import ranking_tolerance
from decomp.solvers.smoothing import SmoothingEngine
from decomp.two_stage import HeldOut, cross_validate

_MOST_POINTS = 3000  # held out in a fold; more are taken in runs


class Folds:
    """The splits of an axis, and what several candidates would each compute from them."""

    def __init__(self, axis: Axis) -> None:
        self.axis, self.splits = axis, axis.splits
        if self.dealt and len(axis.sample) >= 10:
            # No fold extrapolates, or the luck of two end rows would set the weights.
            self.splits = [_keeping_ends(split, axis.sample.x) for split in axis.splits]
        self.steps, self.binned = cache(self._steps), cache(self._binned)
        self.runs, self.tests = cache(self._runs), [s.tests(axis.sample) for s in self.splits]
        self.condensed = cache(lambda fold: self.runs(fold).condensed())

    @property
    def dealt(self) -> bool:
        return isinstance(self.axis.settings.cv, int | np.integer)

    @cached_property
    def warp(self) -> Curve:
        """From equal steps in rank plus distance, to x."""
        x = self.axis.sample.x
        corners = np.unique(np.r_[0.0, x[spread_rows(x, 12)], 1.0])
        progress = corners + np.searchsorted(x, corners) / len(x)
        return Curve.through(progress / progress[-1], corners)

    @cached_property
    def coarse_bins(self) -> Index:
        sample = self.axis.sample
        bins = max(int(6 * len(sample) ** (1 / 3)), 48)
        return sample.tie_ends if len(sample.tie_ends) <= bins else sample.bin_ends(bins)

    def rows(self, fold: int | None) -> Mask | None:
        return None if fold is None else self.splits[fold].train

    def _steps(self, fold: int | None) -> list[Curve]:
        return find_steps(self.axis.sample.pooled(self.rows(fold)))

    def _binned(self, fold: int | None, jumps: bool) -> Sample:
        sample, steps = self.axis.sample, self.steps(fold) if jumps else []
        return sample.pooled(self.rows(fold), _cut_at(steps, sample, self.axis.bins))

    def _runs(self, fold: int) -> Runs:
        """A fold's held-out rows: one to a run if they are few."""
        (test,) = self.tests[fold](1)
        if len(test) <= _MOST_POINTS:
            return Runs(test, np.arange(len(test)))
        ends = test.bin_ends(max(_MOST_POINTS // 3, len(self.axis.bins)))
        ends = np.union1d(ends, np.flatnonzero(np.diff(test.x) > 1e-3) + 1)  # no run spans a gap
        if type(self.axis.settings.loss) is Squared:
            ends = _cut_at(self.steps(fold), test, ends)
        return Runs(test, np.union1d(0, ends[:-1]))


@dataclass(frozen=True)
class Member:
    """A candidate at one L, with its held-out loss and its fit in each fold."""

    L: Array
    loss: float
    curves: Sequence[Curve]


class Family:
    """A class as a task for the two-stage solver that keeps the fits it makes."""

    _spacing = 1.0  # between members, in log L

    def __init__(self, candidate: Any, folds: Folds, quick: bool) -> None:
        self.candidate, self.folds, self.quick = candidate, folds, quick
        self.axis, self.stage = self._pose()
        self._splits = [_moved(split, folds.axis, self.axis) for split in folds.splits]
        self._fits: dict[int, Callable[[tuple[float, ...]], Curve]] = {}
        self.w = self.axis.sample.w

    def _pose(self) -> tuple[Axis, Stage]:
        return self.folds.axis.stage(self.candidate)

    @cached_property
    def grids(self) -> list[Grid]:
        grids = UnivariateTask(self.axis, self.stage).grids
        if not self.quick:
            return grids
        # Blending neighbours on a coarse ladder does the work of refining, except for a slope.
        if has_path_kernel(self.stage):
            return [replace(grids[0], ratio=1.3, length=26, growth=8, refine=8, patience=10)]
        rounds = 2 if self.stage.trace.order == 1 else 0
        first = 2.0
        return [replace(grids[0], first=first, ratio=3.5, length=3, rounds=rounds, patience=5)]

    def splits(self) -> list[Split]:
        return self._splits

    def engine(self, fold: int) -> Engine:
        bins = UnivariateTask(self.axis, self.stage).bins
        if self.quick and self.stage.trace.order > 1:
            bins = self.folds.coarse_bins  # finer detail is left to the other candidates
        elif self.quick and bins is not None:
            bins = self.axis.bins
        return make_engine(self.stage, self.axis.sample, self._splits[fold].train, bins)

    def condenses(self, fold: int) -> bool:
        """Whether a few points may stand in for the held-out rows: the fits are smooth in a run."""
        settings, runs = self.axis.settings, self.folds.runs(fold)
        plain = type(settings.loss) is Squared and settings.selector == "mean"
        smooth = self.quick and self.stage.trace.order > 1
        return plain and smooth and len(runs.points) > 3 * len(runs.starts)

    def held_out(self, split: Split) -> HeldOut:
        fold = [split is own for own in self._splits].index(True)
        engine = self.engine(fold)
        fit = self._fits[fold] = cache(lambda L: engine.fit(np.array(L)))
        common = self.axis is self.folds.axis
        tests = self.folds.tests[fold] if common else split.tests(self.axis.sample)

        def losses(Ls: Array, blocks: int) -> Array:
            if has_path_kernel(self.stage):
                return engine.losses(Ls, tests(blocks))
            if self.condenses(fold):
                runs = self.folds.condensed(fold)
                return engine.losses_of(lambda L: fit(tuple(L)), Ls, [runs.points]) + runs.rest
            return engine.losses_of(lambda L: fit(tuple(L)), Ls, tests(blocks))

        return losses

    def fit(self, L: Array, rows: Mask | None) -> Curve:
        return UnivariateTask(self.axis, self.stage).fit(L, rows)[0]

    @cached_property
    def path(self) -> Path:
        return cross_validate(self, self._splits, self.axis.settings)

    def members(self) -> list[Member]:
        """The chosen L, and others from the path that are well apart from it and each other."""
        path, chosen = self.path, [self.path.best]
        if len(path.best) == 1:
            sizes = np.arcsinh(4 * path.Ls[:, 0] / self.stage.L_units[0])
            kept = [np.arcsinh(4 * path.best[0] / self.stage.L_units[0])]
            for at in np.argsort(np.abs(sizes), kind="stable"):
                wanted = np.isfinite(path.loss[at]) and (sizes[at] >= 0 or not self.quick)
                if wanted and np.abs(sizes[at] - kept).min() > self._spacing:
                    kept.append(sizes[at])
                    chosen.append(path.Ls[at])
        fits = [self._fits[fold] for fold in range(len(self._splits))]
        return [Member(L, path.loss_at(L), [fit(tuple(L)) for fit in fits]) for L in chosen]

    @property
    def blends_locally(self) -> bool:
        """Whether weights may vary with x: the class promises nothing that this would break."""
        band = self.stage.trace.kernel
        return band is not None and band.relaxed and self.grids[0].given is None

    def place(self, u: Array) -> Array:
        """Points of the common axis on this family's own, which differs if it is periodic."""
        common = self.folds.axis
        return u if self.axis is common else self.axis.units.x.standard(common.units.x.user(u))


class SmoothFamily(Family):
    """The same for `Smooth`, whose L is a frequency."""

    candidate: Smooth
    _spacing = 0.0

    def _pose(self) -> tuple[Axis, Stage]:
        axis, stage = self.folds.axis.stage(F(2))  # for its tails, and its one free L
        if self.candidate.jumps and type(stage.loss) is not Squared:
            raise ShapeError("Smooth(jumps=True) needs squared loss; F(1) fits jumps under any.")
        return axis, replace(stage, L_units=np.array([1 / axis.units.x.unit]))

    @cached_property
    def grids(self) -> list[Grid]:
        k = self.candidate.k
        first, ratio = (1.0 + k) * self.stage.L_units[0], 1.2 + 1.2 / k
        return [Grid(first=first, ratio=ratio, length=3, rounds=0, patience=8)]

    def engine(self, fold: int | None) -> Engine:
        smooth, stage, folds = self.candidate, self.stage, self.folds
        warp = folds.warp if smooth.ranked else None
        if type(stage.loss) is Squared:
            steps = folds.steps(fold) if smooth.jumps else ()
            return SmoothingEngine(stage, folds.binned(fold, smooth.jumps), smooth, warp, steps)
        rows = training_rows(stage, self.axis.sample, folds.rows(fold), self.axis.bins)
        squared = SmoothingEngine(stage, rows.pooled(), smooth, warp, (), stage.loss.smooth)
        # An unsettled fit is still a fit: the held-out rows will judge it.
        tolerance = ranking_tolerance(len(self.w))
        return ReweightedEngine(stage, rows, squared, lambda _: squared, tolerance)

    def fit(self, L: Array, rows: Mask | None) -> Curve:
        return self.engine(None).fit(L)


def _cut_at(steps: Sequence[Curve], sample: Sample, ends: Index) -> Index:
    """The ends of bins, with more where the steps rise."""
    for step in steps:
        ends = np.union1d(ends, np.searchsorted(sample.x, step.breaks, side="right"))
    return ends


def _keeping_ends(split: Split, x: Array) -> Split:
    """Train on both end rows. One far from the rest is still scored, or a fit could miss it."""
    train, scored = split.train.copy(), np.ones(len(x), bool)
    train[[0, -1]] = True
    scored[[0, -1]] = x[[1, -1]] - x[[0, -2]] > 0.1
    return Split(train, split.test[scored[split.test]])


def _moved(split: Split, source: Axis, target: Axis) -> Split:
    """The same rows of the data, in another axis's order."""
    if source is target:
        return split
    train, test = np.zeros((2, len(source.data)), bool)
    train[source.order[split.train]] = test[source.order[split.test]] = True
    return Split(train[target.order], np.flatnonzero(test[target.order]))
