"""On many rows, a sample of them chooses the structure of a sum, and all of them then fit it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from decomp.arrays import Index
from decomp.models.additive.backfit import Backfit
from decomp.models.additive.slots import Slot
from decomp.models.additive.tuning import carry_over
from decomp.models.axis import Axis
from decomp.models.rows import Rows

PILOT_ROWS = 40_000  # a pair that these do not show is too slight to pay for its time


def needs_pilot(rows: Rows) -> bool:
    return rows.along is None and len(rows) > 2 * PILOT_ROWS


def thinned(slots: Sequence[Slot]) -> list[Slot]:
    """The slots on the first of the shuffled rows, and on those that span each column's range."""
    rows = slots[0].rows
    kept = np.arange(len(rows)) < PILOT_ROWS
    for axis in (slot.axis for slot in slots if slot.axis):
        kept[np.asarray(axis.at)[[0, -1]]] = True
    place, w = np.cumsum(kept) - 1, rows.w[kept] / rows.w[kept].mean()
    few = replace(rows, order=rows.order[kept], y=rows.y[kept], w=w)

    def along(axis: Axis) -> Axis:
        held = np.flatnonzero(kept[axis.at])
        at: Index = place[np.asarray(axis.at)[held]]
        return Axis(few, axis.position, axis.units, replace(axis.sample.take(held), w=w[at]), at)

    return [
        replace(slot, rows=few, axis=slot.axis and along(slot.axis), multiplier=multiplier)
        for slot in slots
        for multiplier in [None if slot.multiplier is None else slot.multiplier[kept]]
    ]


def restored(pilots: Sequence[Slot], slots: Sequence[Slot]) -> list[Slot]:
    """What the pilots became, with the pairs that they added, on the rows of the slots."""
    rows = slots[0].rows
    own = [
        replace(pilot, rows=rows, axis=slot.axis, multiplier=slot.multiplier)
        for pilot, slot in zip(pilots, slots, strict=False)
    ]
    return own + [replace(pilot, rows=rows) for pilot in pilots[len(slots) :]]


def resume(fit: Backfit, pilot: Backfit) -> None:
    """Start a fit from the penalties and coefficients of its pilot."""
    carry_over(pilot.ridge, fit.ridge)
    fit.ridge.beta[-1] = pilot.ridge.beta[-1]
    fit.values[0] = fit.ridge.design.times(fit.ridge.beta)
