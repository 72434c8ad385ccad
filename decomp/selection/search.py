"""The search for L."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from decomp.arrays import Array
from decomp.errors import EmptyClassError, SearchWarning
from decomp.selection.selectors import Selector

# From candidates (rows) and a count of blocks: each block's mean loss, and its weight.
Evaluate = Callable[[Array, int], tuple[Array, Array]]

_WIDEST = 1e18  # ratio of the largest candidate to the smallest


@dataclass(frozen=True)
class Dial:
    """How to search one L: over `given` values, or else along a geometric ladder.

    The ladder has 0, and `rungs` values from `first` up by `ratio`. It grows by `growth` rungs at a
    time, until the loss has risen by what `patience` needless degrees of freedom would add, in
    case the rise is a bump before the real minimum.
    Then, `rounds` times, `refine` values are put on each side of the best.
    """

    given: tuple[float, ...] | None = None
    signed: bool = False
    first: float = 1.0
    ratio: float = 2.0
    rungs: int = 4
    growth: int = 1
    refine: int = 1
    rounds: int = 4
    patience: float = 20.0

    @property
    def fixed(self) -> bool:
        return self.given is not None and len(self.given) == 1


@dataclass(frozen=True)
class Path:
    """Every L tried (rows, sorted), its mean held-out loss, and the one chosen."""

    Ls: Array
    loss: Array
    best: Array

    @property
    def chosen(self) -> float | Array:
        """The best L as users see it: a number unless it has several entries, and 0 with none."""
        return self.best.copy() if len(self.best) > 1 else float(self.best.sum())

    @property
    def loss_at_best(self) -> float:
        return self.loss_at(self.best)

    def loss_at(self, L: Array) -> float:
        return float(self.loss[(self.Ls == L).all(axis=1)][0])


def search(evaluate: Evaluate, dials: Sequence[Dial], selector: Selector, rows: int) -> Path:
    """Choose a value for each dial, given `rows` held-out rows. Several take turns, twice over."""
    trials = _Trials(evaluate, selector)
    # Dials that wait for their turn start loose, so that they do not bind the others.
    L = np.array([max(d.given) if d.given else d.first * d.ratio ** (d.rungs + 2) for d in dials])
    free = [j for j, dial in enumerate(dials) if not dial.fixed]
    for j in free * min(len(free), 2):
        L[j] = _Line(trials, L, j).search(dials[j], rows)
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
        new = [key for key in keys if key not in self.losses]
        blocks = self.selector.blocks(len(self.losses) + len(new))
        if blocks != self.blocks:
            self.blocks, new = blocks, [*self.losses, *new]
        if new:
            losses, weights = self.evaluate(np.array(new), blocks)
            self.losses.update(zip(new, losses, strict=True))
            self.shares = weights / weights.sum()
        return np.array([self.losses[key] for key in keys])


class _Line:
    """The candidates along one dial, with the others held."""

    def __init__(self, trials: _Trials, L: Array, axis: int) -> None:
        self.trials, self.L, self.axis = trials, L.copy(), axis
        self.values, self.loss, self.best = np.empty(0), np.empty(0), 0

    def search(self, dial: Dial, rows: int) -> float:
        if dial.given:
            self._add(np.array(dial.given))
            return self.values[self.best]
        ladder = dial.first * dial.ratio ** np.arange(dial.rungs)
        self._add(np.concatenate([[0.0], ladder, -ladder[: dial.rungs * dial.signed]]))
        for end in (-1, 0)[: 1 + dial.signed]:
            while self._open(end, min(dial.patience / rows, 0.2)):
                if abs(self.values[end]) > dial.first * _WIDEST:
                    if self.best == end % len(self.values):
                        message = (
                            "The held-out loss still falls at the largest L; try a lower order."
                        )
                        warnings.warn(message, SearchWarning, stacklevel=2)
                    break
                inner = self.loss[1 if end == 0 else -2]
                stride = 2 if self.loss[end] < inner - 0.1 * _size(inner) else 1  # still far off
                self._add(self.values[end] * dial.ratio ** (stride * np.arange(1, dial.growth + 1)))
        near = self.values[max(self.best - 1, 0) : self.best + 2]
        skipped = [
            np.copysign(np.sqrt(a * b), a)
            for a, b in pairwise(near)
            if a * b > 0 and max(a / b, b / a) > dial.ratio**1.5
        ]
        if skipped:
            self._add(np.array(skipped))
        steps = np.arange(1, dial.refine + 1) / (dial.refine + 1)
        for _ in range(dial.rounds):
            centre = self.values[self.best]
            near = self.values[max(self.best - 1, 0) : self.best + 2]
            self._add((centre + np.outer(near - centre, steps)).ravel())
        return self.values[self.best]

    def _open(self, end: int, rise: float) -> bool:
        """Whether a better L may lie beyond this end (0 or -1) of the ladder."""
        loss, inner = self.loss[end], self.loss[1 if end == 0 else -2]
        if np.isinf(loss):
            return end == -1 and not np.isfinite(self.loss).any() and len(self.loss) < 30
        if abs(loss - inner) <= 1e-7 * _size(loss) + 1e-13:
            return False  # L no longer binds
        floor = self.loss.min()
        return self.best == end % len(self.loss) or loss < floor + _size(floor) * rise

    def _add(self, values: Array) -> None:
        self.values = np.array(sorted({*self.values.tolist(), *values.tolist()}))
        Ls = self.L[None].repeat(len(self.values), axis=0)
        Ls[:, self.axis] = self.values
        losses = self.trials.measure(Ls)
        self.loss = losses @ self.trials.shares
        feasible = np.flatnonzero(np.isfinite(self.loss))
        if len(feasible):
            criterion = self.trials.selector.criterion(losses[feasible])
            # Among ties, the smallest L: rounding must not decide.
            tied = feasible[criterion <= criterion.min() + 1e-9 * _size(self.loss.min()) + 1e-14]
            self.best = int(tied[np.argmin(np.abs(self.values[tied]))])


def _size(loss: float) -> float:
    """The scale on which losses differ. In standard units only gross outliers make one exceed 1."""
    return min(abs(loss), 1.0) + 1e-6 * abs(loss)
