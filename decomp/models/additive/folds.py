"""Stage two: each split's own fit of a sum, against which one term's constants are chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from decomp.arrays import Array, Index
from decomp.data.samples import Sample
from decomp.errors import EmptyClassError
from decomp.losses import Squared
from decomp.models.additive.backfit import Backfit
from decomp.models.additive.blocks import fine_cells, make_block
from decomp.models.additive.descent import settle, working
from decomp.models.additive.engines import levelled, term_engine
from decomp.models.additive.slots import Slot
from decomp.selection.grids import grids
from decomp.selection.search import Grid
from decomp.selection.splits import Split
from decomp.solvers.choose import fineness, has_path_kernel, search_bins
from decomp.two_stage import HeldOut, cross_validate

_PASSES = 4


class Folds:
    """A fit to each split's training rows. No held-out row enters any of its terms."""

    def __init__(self, whole: Backfit) -> None:
        self.rows = rows = whole.rows
        ridge = whole.ridge
        self.fits = [
            Backfit(rows, whole.y, rows.w * s.train, ridge.design, ridge.penalty)
            for s in rows.splits
        ]
        rows.settings.map(settle, self.fits)

    def loss(self) -> float:
        """The mean held-out loss, in standard units."""
        rows, tests = self.rows, [split.test for split in self.rows.splits]
        f = np.concatenate([fit.f[at] for fit, at in zip(self.fits, tests, strict=True)])
        at = np.concatenate(tests)
        return float(np.average(rows.loss.score(rows.y[at], f), weights=rows.w[at]))

    def adopt(self, j: int, slot: Slot) -> None:
        self.rows.settings.map(lambda fit: fit.adopt(j, slot, False, *working(fit)), self.fits)

    def search(self, slots: Sequence[Slot]) -> None:
        """Coordinate search over the terms without constants, until a pass gains nothing."""
        free = [j for j, slot in enumerate(slots) if slot.stage and slot.search is None]
        for j, slot in enumerate(slots):
            if slot.search is not None:
                self.adopt(j, slot)
        for turn in range(_PASSES):
            before = self.loss()
            for j in free:
                task = TermTask(self, j, slots[j])
                slots[j].search = cross_validate(task, self.rows.splits, self.rows.settings)
                self.adopt(j, slots[j])
            self.rows.settings.map(settle, self.fits)
            gain = (before - self.loss()) * len(self.rows)
            if len(slots) == 1 or (turn and gain < 5 * abs(before)):  # five rows' loss
                return


@dataclass(frozen=True)
class TermTask:
    """One term against the partial residuals of each split, for the two-stage solver."""

    folds: Folds
    j: int
    slot: Slot

    @cached_property
    def grids(self) -> list[Grid]:
        slot = self.slot
        assert slot.stage is not None
        found = grids(slot.stage, slot.axis.sample.x if slot.axis else slot.cloud.x)  # type: ignore[union-attr]
        if self._by_path and slot.is_class and self.folds.rows.loss.is_quadratic:
            return found
        # Each candidate is solved and scored on its own, so there are fewer.
        coarse = {"ratio": 2.5, "length": 6, "growth": 1, "refine": 1, "rounds": 4}
        return [replace(grid, **coarse) if grid.length > 20 else grid for grid in found]  # type: ignore[arg-type]

    @property
    def w(self) -> Array:
        return self.folds.rows.w

    @property
    def _by_path(self) -> bool:
        return has_path_kernel(replace(self.slot.stage, loss=Squared()))  # type: ignore[type-var,arg-type]

    def held_out(self, split: Split) -> HeldOut:
        rows, slot = self.folds.rows, self.slot
        fit = self.folds.fits[[split is own for own in rows.splits].index(True)]
        others, (z, h) = fit.f - fit.term(self.j), working(fit)
        block = make_block(slot, np.empty(0), False, fit.w.sum())

        def values(L: Array, at: Index) -> Array:
            block.L = L
            return block.fit(z - others, h)[at]

        if slot.is_class and slot.axis and not slot.placed.by and not block.stage.trace.penalised:
            cells, x = slot.axis.cells(fine_cells(slot)), slot.axis.x
            train = cells.pooled(z - others, h)
            engine = term_engine(block.stage, train, None if self._by_path else self._bins(train))

            @cache
            def pooled(blocks: int) -> tuple[list[Sample], Array]:
                """Each block of held-out rows in cells, and the squared error within the cells."""
                r, parts = rows.y - others, split.blocks(blocks)
                tests = [cells.pooled(r[at], rows.w[at], at) for at in parts]
                totals = np.array([rows.w[at] @ r[at] ** 2 for at in parts])
                return tests, np.maximum(totals - [test.w @ test.y**2 for test in tests], 0.0)

            if rows.loss.is_quadratic:
                return lambda Ls, blocks: engine.losses(Ls, pooled(blocks)[0]) + pooled(blocks)[1]

            def values(L: Array, at: Index) -> Array:
                return levelled(block.stage, engine.fit(L), train)(x[at])

        def losses(Ls: Array, blocks: int) -> Array:
            totals, at = np.full((len(Ls), blocks), np.inf), split.test
            members = [np.searchsorted(at, own) for own in split.blocks(blocks)]
            for total, L in zip(totals, Ls, strict=True):
                try:
                    scores = rows.w[at] * rows.loss.score(rows.y[at], others[at] + values(L, at))
                except EmptyClassError:
                    continue  # another L may leave room
                total[:] = [scores[own].sum() for own in members]
            return totals

        return losses

    def _bins(self, train: Sample) -> Index:
        assert self.slot.stage is not None
        count = len(search_bins(train)) * fineness(self.slot.stage)
        return train.bin_ends(count) if len(train) > 1.3 * count else train.tie_ends
