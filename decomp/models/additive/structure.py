"""Choosing a sum's penalties, each curve's prior, and its pairs, in turn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from decomp.models.additive.backfit import Backfit
from decomp.models.additive.pairs import PairSearch, follow_jumps
from decomp.models.additive.slots import Slot
from decomp.models.additive.taming import drawn_in, start_off_ties, stiffen, tame
from decomp.models.additive.tuning import redesign, refine, total_edf, tune
from decomp.noise.dependence import Dependence

_ROUNDS = 4  # of the search for pairs


class Structure:
    """The choices for one fit. They edit it and its `slots`."""

    def __init__(self, fit: Backfit, slots: list[Slot]) -> None:
        self.fit, self.slots, self.dependence = fit, slots, Dependence()
        self._y, self._refined = fit.y, np.inf  # the loss when the curves were last looked at
        quadratic = fit.rows.loss.is_quadratic
        self._tames = quadratic and all(slot.placed.lenient or slot.roughness for slot in slots)

    def find(self) -> None:
        """Choose everything, from a constant fit."""
        fit, slots = self.fit, self.slots
        if self._tames:
            stiffen(fit)
            self._y = fit.y
        elif not fit.rows.loss.smooth:
            start_off_ties(fit)
        self._tune()
        self._find_dependence()
        if not self.dependence.independent:
            self._tune()
        self._refine()
        search = PairSearch(slots, self.dependence)
        for _ in range(_ROUNDS):
            changed = search.refine(fit)
            if not (search.extend(fit) or changed):
                break
            self._tune()
            self._refine()
        search.prune(fit)

    def confirm(self) -> None:
        """Go on from what some of the rows chose. Only curves that jump or miss change."""
        if self._tames:
            self.fit.y = self._y = tame(self.fit)
        self._find_dependence()
        refine(self.fit, self.slots, self.dependence, bent=False)
        follow_jumps(self.slots)
        redesign(self.fit, self.slots)
        self._tune()

    def _tune(self) -> None:
        if self._tames and all(slot.placed.lenient for slot in self.slots):
            edf = max(total_edf(self.slots), 2 * len(self.slots))
            self.fit.y = drawn_in(self.fit, self._y, edf)
        tune(self.fit, self.slots, self.dependence)

    def _refine(self) -> None:
        """Look at the curves again whenever the other terms have cleared much noise away."""
        for _ in range(3 if len(self.slots) > 1 else 1):
            if self.fit.loss > 0.8 * self._refined:
                return
            self._refined = self.fit.loss
            if not refine(self.fit, self.slots, self.dependence):
                return
            self._tune()

    def _find_dependence(self) -> None:
        look_for_correlation(self.fit, self.slots)
        self.dependence = self.fit.rows.dependence


def look_for_correlation(fit: Backfit, slots: Sequence[Slot]) -> None:
    """Have the rows look for it in the partial residuals of the time column."""
    rows = fit.rows
    if rows.time_position is not None:
        trends = (
            fit.term(j)
            for j, slot in enumerate(slots)
            if slot.placed.used == (rows.time_position,)
            and slot.axis
            and not slot.axis.units.x.periodic
        )
        residuals = fit.y - rows.loss.inverse_link(fit.f) if rows.loss.pools else fit.y - fit.f
        series = residuals + sum(trends) if rows.loss.shifts else residuals
        fit.rows = replace(rows, series=series)
