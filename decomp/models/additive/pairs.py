"""The search for pairs of columns that act together, and for the jumps within them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from decomp.arrays import Array
from decomp.data.samples import Scale
from decomp.models.additive.backfit import Backfit
from decomp.models.additive.screening import Scores
from decomp.models.additive.slots import AUTOMATIC, Slot, nothing, pair_margin
from decomp.models.additive.tuning import inflations, redesign, total_edf
from decomp.models.axis import Axis
from decomp.models.terms import Placed, unused_name
from decomp.noise.dependence import Dependence
from decomp.shapes.smooth import Auto
from decomp.smoothing.evidence import forward_selection
from decomp.smoothing.pairs import Gap, Margin

Pair = tuple[int, ...]

_BRIEF = 10_000  # rows, beyond which only pairs that clear their bar roughly are tested exactly
_MOST_COLUMNS = 100  # that may join pairs: those with the most degrees of freedom
_MOST_LEVELS = 60  # of such a column
_MOST_PRODUCTS, _IN_ALL = 150, 900  # of one pair, and of all, since the solves are dense
_SHORTLIST, _AT_ONCE = 12, 8  # pairs that a round tests exactly, and that it may admit
_FIRST = 3.0  # the odds that a first pair needs, so that an additive truth seldom gets one


class PairSearch:
    """Forward selection of pairs among the columns that a bare `Auto` took. It edits `slots`."""

    def __init__(self, slots: list[Slot], dependence: Dependence) -> None:
        self.slots, self.dependence = slots, dependence
        self.singles = {s.placed.used[0]: s for s in slots if len(s.placed.used) == 1}
        free = [s for s in slots if s.placed.implied and not s.note]
        self.most = getattr(free[0].placed.shape, "interactions", 0) if free else 0
        free = [s for s in free if s.axis or len(s.features) <= _MOST_LEVELS]
        free = sorted(free, key=lambda slot: -round(slot.edf, 6))[:_MOST_COLUMNS]
        self.free = sorted(slot.placed.positions[0] for slot in free)
        self.admitted: set[Pair] = set()  # with those that came to nothing
        self._margins: dict[tuple[int, tuple[Gap, ...]], Margin] = {}

    def extend(self, fit: Backfit) -> bool:
        """Add the pairs that the residuals call for. True if there are any."""
        slots, found = self.slots, [s for s in self.slots if s.margins and s.placed.implied]
        room = _AT_ONCE if self.most is None else min(_AT_ONCE, self.most - len(found))
        if len(self.free) < 2 or room <= 0 or sum(len(s.features) for s in found) > _IN_ALL:
            return False
        bars = [self._bar(len(found) + more) for more in range(room)]
        scores = Scores.of(fit, total_edf(slots))
        listed = self._shortlist(fit, scores, bars[0] if len(fit.w) > _BRIEF else -np.inf)
        if not listed:
            return False
        candidates, count = [self._slot(pair) for pair in listed], len(slots)
        redesign(fit, slots + candidates)
        ridge, design = fit.ridge, fit.ridge.design
        groups = [design.columns(count + k) for k in range(len(candidates))]
        penalty = ridge.penalty.copy()
        penalty[groups[0].start : groups[-1].stop] = np.inf
        pull = np.where(np.isfinite(penalty), penalty, 0.0) * ridge.beta
        problem = ridge.gram(scores.h), design.transposed_times(scores.values) - pull, penalty
        for k in forward_selection(*problem, groups, list(listed.values()), bars):
            slot = candidates[k]
            name = unused_name(slot.placed.name, [other.placed.name for other in slots])
            slot.placed = replace(slot.placed, name=name)
            self.admitted.add(slot.placed.positions)
            slots.append(slot)
        redesign(fit, slots)
        return len(slots) > count

    def refine(self, fit: Backfit) -> bool:
        """Give each pair the jumps and the size that it needs. True if any has changed."""
        slots, design = self.slots, fit.ridge.design
        if not any(slot.margins for slot in slots):
            return False
        scores, changed = Scores.of(fit, total_edf(slots)), False
        for j, inflation in enumerate(inflations(fit, slots, self.dependence)):
            slot = slots[j]
            if not (slot.margins and slot.edf):
                continue
            c = slot.features.coefficients(fit.ridge.beta[design.columns(j)])
            C, size = c.reshape(len(slot.margins[0].basis), -1), len(slot.features)
            margins = [self._jumping(slot, k, (C, C.T)[k], scores, inflation) for k in (0, 1)]
            full = size >= min(len(margins[0]) * len(margins[1]), _MOST_PRODUCTS)
            grown = slot.edf > 0.4 * size and not full
            if grown or [m.gaps for m in margins] != [m.gaps for m in slot.margins]:
                slot.pair(margins, size * (1 + grown))
                changed = True
        self.prune(fit)
        return changed

    def prune(self, fit: Backfit) -> None:
        """Forget the pairs that were admitted and came to nothing."""
        self.slots[:] = [s for s in self.slots if s.edf or not (s.margins and s.placed.implied)]
        redesign(fit, self.slots)

    def _bar(self, count: int) -> float:
        """Minus the log prior odds of one more pair, if the share that act is uniform a priori."""
        left = len(self.free) * (len(self.free) - 1) // 2 - count
        return float(np.log(max(left / (count + 1), 1.0) * (1.0 if count else _FIRST)))

    def _shortlist(self, fit: Backfit, scores: Scores, least: float) -> dict[Pair, float]:
        """The likeliest new pairs, and the noise variance that each sees."""
        rows, used = fit.rows, (slot.placed.used for slot in self.slots)
        inflation = dict(zip(used, inflations(fit, self.slots, self.dependence), strict=True))
        columns = [
            self._margin(j).leading(rows.column(j), 4 if self.singles[j].axis else 12)
            for j in self.free
        ]
        at, pairs = np.triu_indices(len(self.free), 1), list(combinations(self.free, 2))
        evidence, noise = (part[at] for part in scores.pairs(columns))
        order = np.argsort(-evidence.round(6), kind="stable")
        ranked = [k for k in order if evidence[k] > least and pairs[k] not in self.admitted]
        return {
            pairs[k]: noise[k] * max(inflation[j,] for j in pairs[k]) for k in ranked[:_SHORTLIST]
        }

    def _slot(self, pair: Pair) -> Slot:
        rows = self.slots[0].rows
        placed = Placed(":".join(rows.given.X.names[j] for j in pair), Auto(), pair, implied=True)
        unit = Scale(0.0, rows.scale.unit)
        slot = Slot(placed, rows, Auto(), nothing(), unit=unit, roughness=AUTOMATIC)
        slot.pair([self._margin(j) for j in pair])
        return slot

    def _margin(self, position: int, gaps: Sequence[Gap] = ()) -> Margin:
        """A column's part in a pair, with the jumps of its main effect unless others are given."""
        slot = self.singles[position]
        key = position, tuple(gaps or slot.gaps)
        if key not in self._margins:
            self._margins[key] = pair_margin(slot.rows, position, _plain_axis(slot), key[1])
        return self._margins[key]

    def _jumping(self, slot: Slot, side: int, C: Array, scores: Scores, inflation: float) -> Margin:
        """One margin of a pair, with one more jump if that is clear. C's rows are along it.

        The jump is taken to vary with the other column as the pair's leading product does. The
        main effect is given it too, as it holds the jump's mean.
        """
        margin, position = slot.margins[side], slot.placed.positions[side]
        main, other = self.singles[position], slot.margins[1 - side].basis
        if (axis := _plain_axis(main)) is None or axis.distinct <= len(margin.basis):
            return margin
        index, values = other.planes(slot.rows.column(slot.placed.positions[1 - side]))
        shares = np.bincount(index.ravel(), (values * scores.h).ravel(), len(other))
        leading = np.linalg.svd(C * np.sqrt(shares), full_matrices=False)[0][:, 0] @ C
        u = np.sum(leading[index] * values, axis=0)
        if (gap := scores.jump(axis.cells(2000), margin, u, inflation)) is None:
            return margin
        main.add_jump(gap)
        return self._margin(position, [*margin.gaps, gap])


def follow_jumps(slots: Sequence[Slot]) -> None:
    """Move the jumps of each pair to where its main effects have them."""
    mains = {slot.placed.used: slot for slot in slots}
    for slot in slots:
        margins = list(slot.margins)
        for side, margin in enumerate(slot.margins):
            main = mains[slot.placed.positions[side],]
            if margin.gaps and main.gaps:
                gaps = dict.fromkeys(_moved(gap, main.gaps) for gap in margin.gaps)
                position = main.placed.positions[0]
                margins[side] = pair_margin(slot.rows, position, _plain_axis(main), list(gaps))
        if [m.gaps for m in margins] != [m.gaps for m in slot.margins]:
            slot.pair(margins, len(slot.features))


def _moved(gap: Gap, found: Sequence[Gap]) -> Gap:
    """The nearest of some gaps, if that is close enough to hold the same jump."""
    near = min(found, key=lambda own: abs(sum(own) - sum(gap)))
    return near if abs(sum(near) - sum(gap)) < 40 * (gap[1] - gap[0]) else gap


def _plain_axis(slot: Slot) -> Axis | None:
    """A main effect's axis, unless that is wrapped into a cycle."""
    return None if slot.axis is None or slot.axis.units.x.periodic else slot.axis
