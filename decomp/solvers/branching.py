"""Finding the best of the convex classes that make up a union."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from decomp.arrays import Array
from decomp.errors import DecompError, EmptyClassError
from decomp.shapes.base import Picked
from decomp.shapes.relaxation import WHOLE
from decomp.shapes.trace import Trace, trace_branch
from decomp.shapes.unknown import Location, Stretch
from decomp.solvers.base import Stage

Picks = tuple[tuple[int, Any], ...]  # each choice's place in the declaration, and its value
Found = tuple[float, Any]  # the objective, and the fit that has it

_ALL_TRIED = 60  # locations, if there is no bound to rule any out
_ROUGH_LOCATIONS = 17  # while constants are searched
_WORK = 5_000_000  # knots times solves, after which branch and bound settles for a dive


@dataclass
class Branches:
    """A union's branches at distinct sorted x. `exact` says whether the last search was."""

    stage: Stage
    x: Array
    exact: bool = True
    _traces: dict[Picks, Trace] = field(default_factory=dict)
    _templates: dict[Picks, Trace | None] = field(default_factory=dict)

    def best(self, solve: Callable[[Stage], Found], rough: bool = False) -> Any:
        """The fit with the least objective. The same branch always gets the same `Trace`."""
        self.exact = True
        value, fit = self._best((), solve, rough)
        if value == np.inf:
            raise EmptyClassError("The class is empty: so is each class in the union.")
        return fit

    def template(self, picks: Picks = ()) -> Trace | None:
        """The branch whose next location is only known to lie in a stretch, if that makes sense.

        It does if the location only ends intervals on which something is bounded. That class holds
        those of all locations in the stretch, so its objective is a lower bound.
        """
        if picks not in self._templates:
            self._templates[picks] = None
            try:
                found = self._traced((*picks, (self._trace(picks).choices[0].place, self.probe)))
            except (TypeError, ValueError, AttributeError, DecompError):
                return None  # it computes with the location
            limiting = ("derivative", "within", "variation", "norm")
            if all(use.method in limiting or use.interval == WHOLE for use in found.uses):
                self._templates[picks] = found
        return self._templates[picks]

    @property
    def probe(self) -> Stretch:
        low, high = self.x[0], max(self.x[-1], self.x[0] + 1e-4)
        return Stretch(*self.stage.units.x.user(low + (high - low) * np.array([0.382, 0.618])))

    def _traced(self, picks: Picks) -> Trace:
        return trace_branch(Picked(self.stage.trace.shape, picks), self.x, self.stage.units)

    def _trace(self, picks: Picks) -> Trace:
        if not picks:
            return self.stage.trace
        if picks not in self._traces:
            self._traces[picks] = self._moved(picks) or self._traced(picks)
        return self._traces[picks]

    def _moved(self, picks: Picks) -> Trace | None:
        """The template with its stretch moved, which saves running the declaration again."""
        at = picks[-1][1]
        found = self.template(picks[:-1]) if isinstance(at, Stretch) else None
        if not found or found.choices or not set(found.cuts) <= {self.probe.low, self.probe.high}:
            return None
        ends = {self.probe.low: at.low, self.probe.high: at.high}

        def moved(each: Any) -> Any:
            return replace(each, interval=tuple(ends.get(end, end) for end in each.interval))

        return replace(
            found,
            shape=Picked(self.stage.trace.shape, picks),
            cuts=(at.low, at.high),
            uses=tuple(map(moved, found.uses)),
            recognised=tuple(map(moved, found.recognised)),
        )

    def _best(self, picks: Picks, solve: Callable[[Stage], Found], rough: bool) -> Found:
        found = self._trace(picks)
        if not found.choices:
            try:
                return solve(replace(self.stage, trace=found))
            except EmptyClassError:
                return np.inf, None
        choice = found.choices[0]

        def given(value: Any) -> Found:
            return self._best((*picks, (choice.place, value)), solve, rough)

        if choice.count:
            return min(map(given, range(choice.count)), key=lambda each: each[0])
        rows = np.linspace(0, len(self.x) - 1, _ROUGH_LOCATIONS).astype(int)
        at = self.stage.units.x.user(self.x[np.unique(rows)] if rough else self.x).tolist()
        if self.template(picks):
            return self._bounded(lambda a, b: given(Stretch(at[a], at[b])), len(at))
        return self._refined(cache(lambda j: given(Location(at[j]))), len(at))

    def _bounded(self, over: Callable[[int, int], Found], count: int) -> Found:
        """Split the stretch with the least bound, until that is a single location."""
        waiting: list[tuple[float, int, int, Any]] = [(-np.inf, count - 1, 0, None)]
        solves = 0
        while True:
            value, width, a, fit = heapq.heappop(waiting)
            if value == np.inf or (fit is not None and not width):
                return value, fit
            if solves * count > _WORK:
                self.exact = self.exact and not waiting
                waiting = []
            middle = a + width // 2
            for low, high in ((a, middle), (middle + 1, a + width))[: 1 + (width > 0)]:
                bound, own = over(low, high)
                # Among ties the narrowest goes first, or a flat profile would be split everywhere.
                tied = bound <= value + 1e-9 * abs(value) < np.inf if np.isfinite(value) else False
                heapq.heappush(waiting, (value if tied else bound, high - low, low, own))
                solves += 1

    def _refined(self, at: Callable[[int], Found], count: int) -> Found:
        low, high = 0, count - 1
        self.exact = self.exact and count <= _ALL_TRIED
        while True:
            grid = np.unique(np.linspace(low, high, _ALL_TRIED).round().astype(int)).tolist()
            best = int(np.argmin([at(j)[0] for j in grid]))
            if len(grid) > high - low:
                return at(grid[best])
            low, high = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
