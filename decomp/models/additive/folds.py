"""Stage two: each split's own additive fit, against which one term at a time is chosen."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from decomp.arrays import Array, Index
from decomp.bases.curve import Curve
from decomp.data.samples import Sample
from decomp.data.splits import Split
from decomp.errors import EmptyClassError
from decomp.losses import Squared
from decomp.models.additive.backfit import Backfit
from decomp.models.additive.blocks import Block, Covariate, Posed
from decomp.models.additive.descent import settle, working
from decomp.models.additive.engines import levelled, term_engine
from decomp.models.additive.rows import Rows
from decomp.models.additive.stepped import SteppedStage
from decomp.models.univariate import UnivariateTask
from decomp.selection.search import Grid, Path
from decomp.solvers.base import Engine
from decomp.solvers.choose import fineness, has_path_kernel, search_bins
from decomp.solvers.jumps import find_steps
from decomp.two_stage import HeldOut, cross_validate


@dataclass(frozen=True)
class Choice:
    """A class for a term, with the search for its L."""

    posed: Posed
    path: Path


class Folds:
    """A fit to each split's training rows. No held-out row enters any of its terms."""

    def __init__(self, whole: Backfit) -> None:
        rows, ridge = whole.rows, whole.ridge
        self.rows = rows
        self.fits = [
            Backfit(rows, rows.w * s.train, ridge.design, ridge.penalty) for s in rows.splits
        ]
        self.settle(ridge.penalty)

    def settle(self, penalty: Array) -> None:
        """Let every term adjust to the others, closely enough to compare held-out losses."""
        for fit in self.fits:
            fit.penalise(penalty)
        self.rows.settings.map(settle, self.fits)
        self._loss: float | None = None

    def loss(self) -> float:
        """The mean held-out loss, in standard units."""
        if self._loss is None:
            rows, tests = self.rows, [split.test for split in self.rows.splits]
            f = np.concatenate([fit.f[at] for fit, at in zip(self.fits, tests, strict=True)])
            at = np.concatenate(tests)
            scores = rows.settings.loss.score(rows.y[at], f)
            self._loss = float(np.average(scores, weights=rows.w[at]))
        return self._loss

    def adopt(self, j: int, posed: Posed, L: Array) -> None:
        self.rows.settings.map(
            lambda fit: fit.adopt(j, Block(posed, L, exact=False), *working(fit)), self.fits
        )
        self._loss = None

    def without(self, j: int, covariate: Covariate) -> "Vacancy":
        pairs = zip(self.fits, self.rows.splits, strict=True)
        return Vacancy(self.rows, [_Fold(fit, split, j, covariate) for fit, split in pairs])


class _Fold:
    """One split with term j taken out: what is left for it to fit, and to be scored on."""

    def __init__(self, fit: Backfit, split: Split, j: int, covariate: Covariate) -> None:
        self.rows, self.split, self.x = fit.rows, split, covariate.x
        self.cells = covariate.cells(covariate.fine)
        self.current = fit.f
        self.others = self.current - fit.term(j)
        z, h = working(fit)
        self.train = self.cells.pooled(z - self.others, h)
        self.tests = cache(self._tests)

    def losses(self, engine: Engine, Ls: Array, blocks: int) -> Array:
        if isinstance(self.rows.settings.loss, Squared):
            samples, within = self.tests(blocks)
            return engine.losses(Ls, samples) + within
        losses = np.full((len(Ls), blocks), np.inf)
        for row, L in zip(losses, Ls, strict=True):
            try:
                curve = self.curve(engine, L)
            except EmptyClassError:
                continue
            row[:] = [self.scores(at, curve).sum() for at in self.split.blocks(blocks)]
        return losses

    def curve(self, engine: Engine, L: Array) -> Curve:
        return levelled(engine.stage, engine.fit(L), self.train)

    def scores(self, at: Index, curve: Curve | None) -> Array:
        """The weighted loss of some rows, with this curve as the term or with its present fit."""
        f = self.current[at] if curve is None else self.others[at] + curve(self.x[at])
        return self.rows.w[at] * self.rows.settings.loss.score(self.rows.y[at], f)

    def _tests(self, blocks: int) -> tuple[list[Sample], list[float]]:
        """Each block pooled in cells, and the squared error within the cells."""
        samples, within = [], []
        for at in self.split.blocks(blocks):
            r, w = self.rows.y[at] - self.others[at], self.rows.w[at]
            samples.append(pooled := self.cells.pooled(r, w, at))
            within.append(max(float(w @ r**2 - pooled.w @ pooled.y**2), 0.0))
        return samples, within


@dataclass(frozen=True)
class Vacancy:
    """The folds with one term taken out, on which classes for it are tried."""

    rows: Rows
    folds: list[_Fold]

    @cached_property
    def bins(self) -> int:
        return len(search_bins(self.folds[0].train))

    @cached_property
    def has_steps(self) -> bool:
        return any(find_steps(fold.train) for fold in self.folds[:2])

    def trial(self, posed: Posed, rough: bool = False) -> "Trial":
        return Trial(self, posed, rough, {})

    def scores(self) -> Array:
        """Each held-out row's loss with the term as it stands."""
        return np.concatenate([fold.scores(fold.split.test, None) for fold in self.folds])


@dataclass(frozen=True)
class Trial:
    """One class in a vacancy, as a task for the two-stage solver. A `rough` search refines less."""

    vacancy: Vacancy
    posed: Posed
    rough: bool
    engines: dict[int, Engine]

    @cached_property
    def grids(self) -> list[Grid]:
        stage = self.posed.stage
        if isinstance(stage, SteppedStage):
            return [stage.grid]
        grids = UnivariateTask(self.posed.covariate.axis, stage).grids
        if not has_path_kernel(stage):
            return [replace(grid, rounds=2) for grid in grids] if self.rough else grids
        if isinstance(self.vacancy.rows.settings.loss, Squared):
            return grids
        # Other losses are scored one L at a time.
        return [replace(d, ratio=2.5, length=6, growth=1, refine=1, rounds=4) for d in grids]

    @property
    def w(self) -> Array:
        return self.vacancy.rows.w

    def held_out(self, split: Split) -> HeldOut:
        at = next(at for at, fold in enumerate(self.vacancy.folds) if fold.split is split)
        fold, stage = self.vacancy.folds[at], self.posed.stage
        bins = None if has_path_kernel(stage) else fold.train.tie_ends
        if bins is not None:
            count = self.vacancy.bins * (1 if self.rough else fineness(stage))
            bins = fold.train.bin_ends(count) if len(bins) > 1.3 * count else bins
        engine = self.engines[at] = term_engine(stage, fold.train, bins)
        return lambda Ls, blocks: fold.losses(engine, Ls, blocks)

    @cached_property
    def choice(self) -> Choice:
        rows = self.vacancy.rows
        return Choice(self.posed, cross_validate(self, rows.splits, rows.settings))

    def scores(self) -> Array:
        """Each held-out row's loss at the chosen L."""
        L = self.choice.path.best
        return np.concatenate(
            [
                fold.scores(fold.split.test, fold.curve(self.engines[at], L))
                for at, fold in enumerate(self.vacancy.folds)
            ]
        )
