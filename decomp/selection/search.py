"""The search for L."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from decomp.arrays import Array
from decomp.errors import EmptyClassError, SearchWarning
from decomp.selection.selectors import Selector

# From candidates (rows) and a count of blocks: each block's mean loss, and its weight.
Evaluate = Callable[[Array, int], tuple[Array, Array]]

_STIFFEST = 1e3  # weight of a penalty, in its units, at which a typical function is flattened
_WIDEST = 1e18  # ratio of the largest candidate to the smallest


@dataclass(frozen=True)
class Grid:
    """How to search one constant: over `given` values, or else along a geometric sequence.

    The sequence has 0, and `length` steps t from `first` up by `ratio`. It grows by `growth` steps
    at a time, until the loss has risen by what `patience` needless degrees of freedom would add, in
    case the rise is a bump before the real minimum. Then, `rounds` times, `refine` steps are put on
    each side of the best.

    The constant is ``origin + unit * t``. A penalty's weight is `falling` instead, from one that
    flattens any fit, so that on every grid a longer step gives a richer fit.
    """

    given: tuple[float, ...] | None = None
    signed: bool = False
    first: float = 1.0
    ratio: float = 2.0
    length: int = 4
    growth: int = 1
    refine: int = 1
    rounds: int = 4
    patience: float = 20.0
    unit: float = 1.0
    origin: float = 0.0
    falling: bool = False

    def values(self, steps: Array) -> Array:
        if self.given:
            return -steps if self.falling else steps
        if self.falling:
            return self.unit / (steps + _STIFFEST**-0.5) ** 2
        values = self.origin + self.unit * steps
        return values if self.signed else np.maximum(values, 0.0)

    def richness(self, values: Array) -> Array:
        """Increases with how much a value lets the fit vary."""
        return -values if self.falling else np.abs(values - self.origin)

    @property
    def loose(self) -> float:
        """A value that binds little."""
        if self.given:
            return min(self.given) if self.falling else max(self.given)
        return float(self.values(np.array(self.first * self.ratio ** (self.length + 2))))

    @property
    def fixed(self) -> bool:
        return self.given is not None and len(self.given) == 1


@dataclass(frozen=True)
class Path:
    """Every L tried (rows, sorted), its mean held-out loss, and the one chosen.

    `folds` has a column for the mean loss in each fold.
    """

    Ls: Array
    loss: Array
    best: Array
    folds: Array = field(default_factory=lambda: np.empty((0, 0)))

    @staticmethod
    def fixed(L: Array) -> "Path":
        """That of an L which needed no search."""
        return Path(np.empty((0, len(L))), np.empty(0), L)

    def converted(self, convert: Callable[[Array], Array]) -> "Path":
        """With its losses in other units."""
        return replace(self, loss=convert(self.loss), folds=convert(self.folds))

    @property
    def chosen(self) -> float | Array:
        """The best L as users see it: a number unless it has several entries, and 0 with none."""
        return self.best.copy() if len(self.best) > 1 else float(self.best.sum())

    @property
    def loss_at_best(self) -> float:
        return self.loss_at(self.best)

    def loss_at(self, L: Array) -> float:
        return float(self.loss[(self.Ls == L).all(axis=1)][0])


def search(evaluate: Evaluate, grids: Sequence[Grid], selector: Selector, rows: int) -> Path:
    """Choose each constant, given `rows` held-out rows. Coordinate search, two passes."""
    trials = _Trials(evaluate, selector)
    # Constants that wait for their turn start loose, so that they do not bind the others.
    L = np.array([grid.loose for grid in grids])
    free = [j for j, grid in enumerate(grids) if not grid.fixed]
    coarse = [(j, replace(grids[j], rounds=min(grids[j].rounds, 1))) for j in free if free[1:]]
    for j, grid in coarse + [(j, grids[j]) for j in free]:
        L[j] = _Line(trials, L, j, grid).search(rows)
    Ls = np.array(sorted(trials.losses)) if free else L[None]
    loss = trials.measure(Ls) @ trials.shares
    if not np.isfinite(loss).any():
        raise EmptyClassError("The class is empty at every L that was tried; loosen a constraint.")
    return Path(Ls, loss, L)


class _Trials:
    """Remembers losses, so that no L is solved twice unless the blocks change."""

    def __init__(self, evaluate: Evaluate, selector: Selector) -> None:
        self.evaluate, self.selector = evaluate, selector
        self.losses: dict[tuple[float, ...], Array] = {}
        self.blocks, self.shares = 0, np.ones(1)

    def measure(self, Ls: Array) -> Array:
        keys = list(map(tuple, Ls.tolist()))
        new = [key for key in dict.fromkeys(keys) if key not in self.losses]
        blocks = self.selector.blocks(len(self.losses) + len(new))
        if blocks != self.blocks:
            self.blocks, new = blocks, [*self.losses, *new]
        if new:
            losses, weights = self.evaluate(np.array(new), blocks)
            self.losses.update(zip(new, losses, strict=True))
            self.shares = weights / weights.sum()
        return np.array([self.losses[key] for key in keys])


class _Line:
    """The candidates along one grid, with the others held."""

    def __init__(self, trials: _Trials, L: Array, axis: int, grid: Grid) -> None:
        self.trials, self.L, self.axis, self.grid = trials, L.copy(), axis, grid
        self.steps, self.loss, self.best = np.empty(0), np.empty(0), 0

    def search(self, rows: int) -> float:
        if self.grid.given:
            self._add(self.grid.values(np.array(self.grid.given)))
        else:
            self._explore(rows)
        return float(self.grid.values(self.steps[self.best]))

    def _explore(self, rows: int) -> None:
        grid = self.grid
        both_ways = (grid.signed or grid.origin > 0) and not grid.falling
        steps = grid.first * grid.ratio ** np.arange(grid.length)
        self._add(np.concatenate([[0.0], steps, -steps[: grid.length * both_ways]]))
        for end in (-1, 0)[: 1 + both_ways]:
            while self._open(end, min(grid.patience / rows, 0.2)):
                if abs(self.steps[end]) > grid.first * _WIDEST:
                    if self.best == end % len(self.steps):
                        message = (
                            "The held-out loss still falls at the largest L; try a lower order."
                        )
                        warnings.warn(message, SearchWarning, stacklevel=2)
                    break
                inner = self.loss[1 if end == 0 else -2]
                far = np.isinf(inner) or self.loss[end] < inner - 0.1 * _size(inner)
                stride = 2 if far else 1
                self._add(self.steps[end] * grid.ratio ** (stride * np.arange(1, grid.growth + 1)))
        near = self.steps[max(self.best - 1, 0) : self.best + 2]
        skipped = [
            np.copysign(np.sqrt(a * b), a)
            for a, b in pairwise(near)
            if a * b > 0 and max(a / b, b / a) > grid.ratio**1.5
        ]
        if skipped:
            self._add(np.array(skipped))
        steps = np.arange(1, grid.refine + 1) / (grid.refine + 1)
        for _ in range(grid.rounds):
            centre = self.steps[self.best]
            near = self.steps[max(self.best - 1, 0) : self.best + 2]
            self._add((centre + np.outer(near - centre, steps)).ravel())

    def _open(self, end: int, rise: float) -> bool:
        """Whether a better L may lie beyond this end (0 or -1) of the grid."""
        loss, inner = self.loss[end], self.loss[1 if end == 0 else -2]
        if np.isinf(loss):
            return end == -1 and not np.isfinite(self.loss).any() and len(self.loss) < 30
        if abs(loss - inner) <= 1e-7 * _size(loss) + 1e-13:
            # The constant no longer binds, unless a penalty has yet to let the fit move at all.
            stuck = self.grid.falling and np.ptp(self.loss) <= 1e-7 * _size(loss)
            return bool(stuck) and len(self.loss) < 3 * self.grid.length
        floor = self.loss.min()
        return self.best == end % len(self.loss) or loss < floor + _size(floor) * rise

    def _add(self, steps: Array) -> None:
        self.steps = np.array(sorted({*self.steps.tolist(), *steps.tolist()}))
        Ls = self.L[None].repeat(len(self.steps), axis=0)
        Ls[:, self.axis] = self.grid.values(self.steps)
        losses = self.trials.measure(Ls)
        self.loss = losses @ self.trials.shares
        feasible = np.flatnonzero(np.isfinite(self.loss))
        if len(feasible):
            criterion = self.trials.selector.criterion(losses[feasible])
            # Among ties, the smallest L: rounding must not decide.
            tied = feasible[criterion <= criterion.min() + 1e-9 * _size(self.loss.min()) + 1e-14]
            self.best = int(tied[np.argmin(np.abs(self.steps[tied]))])


def _size(loss: float) -> float:
    """The scale on which losses differ. In standard units only gross outliers make one exceed 1."""
    return min(abs(loss), 1.0) + 1e-6 * abs(loss)
