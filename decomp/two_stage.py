"""The two-stage solver: fit at each L on some rows, and choose L on the others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Generic, Protocol, TypeVar

import numpy as np

from decomp.arrays import Array, Mask
from decomp.selection.search import Grid, Path, search
from decomp.selection.selectors import read_selector
from decomp.selection.splits import Split
from decomp.settings import Settings

Fit = TypeVar("Fit", covariant=True)

# From candidates (rows) and a count of blocks: the total held-out loss in each of `Split.blocks`.
HeldOut = Callable[[Array, int], Array]


class Searchable(Protocol):
    """A class with its data, as the search for L sees them."""

    @property
    def grids(self) -> Sequence[Grid]:
        """One for each entry of L."""

    @property
    def w(self) -> Array:
        """The rows' weights."""

    def held_out(self, split: Split) -> HeldOut:
        """Prepare stage one on the training rows."""


class Task(Searchable, Protocol[Fit]):
    """All that the solver knows of a class and its data."""

    def splits(self) -> Sequence[Split]:
        """Called only if there is an L to choose."""

    def fit(self, L: Array, rows: Mask | None) -> Fit:
        """Stage one at full precision, on some rows or on all."""


@dataclass(frozen=True)
class Result(Generic[Fit]):
    """The search, and the fits at its choice: one, or each split's if there is no refit."""

    path: Path
    fits: Sequence[Fit]


def two_stage(task: Task[Fit], settings: Settings, L: Array | None = None) -> Result[Fit]:
    """Search L, unless it is given here or by the class, and fit at it."""
    if L is None and all(grid.fixed for grid in task.grids):
        L = np.array([grid.given for grid in task.grids]).ravel()
    if L is not None:
        return Result(Path.fixed(L), [task.fit(L, None)])
    splits = task.splits()
    path = cross_validate(task, splits, settings)
    trainings: list[Mask | None] = [None] if settings.refit else [split.train for split in splits]
    return Result(path, [task.fit(path.best, rows) for rows in trainings])


def cross_validate(task: Searchable, splits: Sequence[Split], settings: Settings) -> Path:
    """Search L by the held-out loss of all splits together."""
    folds = settings.map(task.held_out, splits)

    by_fold: dict[tuple[float, ...], Array] = {}

    @cache
    def weights(blocks: int) -> Array:
        return np.sum([[task.w[rows].sum() for rows in s.blocks(blocks)] for s in splits], axis=0)

    def evaluate(Ls: Array, blocks: int) -> tuple[Array, Array]:
        def solve(fold: HeldOut) -> Array:
            losses = fold(Ls, blocks)
            settings.tick(len(Ls))
            return losses

        each = np.array(settings.map(solve, folds))
        by_fold.update(zip(map(tuple, Ls.tolist()), each.sum(axis=2).T, strict=True))
        totals, filled = each.sum(axis=0), weights(blocks) > 0
        return totals[:, filled] / weights(blocks)[filled], weights(blocks)[filled]

    rows = sum(len(split.test) for split in splits)
    selector = read_selector(settings.selector)
    path = search(evaluate, task.grids, selector, rows)
    sizes = np.array([task.w[split.test].sum() for split in splits])
    losses = (
        np.array([by_fold[tuple(L)] for L in path.Ls.tolist()])[:, sizes > 0] / sizes[sizes > 0]
    )
    met = np.flatnonzero(np.isfinite(path.loss))
    richness = (g.richness(L) for g, L in zip(task.grids, path.Ls[met].T, strict=True))
    ranks = [np.searchsorted(np.sort(own), own) for own in richness]
    stage = getattr(task, "stage", None)  # a user's selector sees the user's units
    row = selector.review(losses[met] * (stage.loss_unit if stage else 1.0), np.sum(ranks, axis=0))
    return replace(path, best=path.best if row is None else path.Ls[met[row]], folds=losses)
