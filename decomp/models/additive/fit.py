"""Fitting a sum of terms."""

from collections.abc import Mapping, Sequence

import numpy as np

from decomp.arrays import Array
from decomp.models.additive.backfit import Backfit
from decomp.models.additive.finish import finish
from decomp.models.additive.folds import Folds
from decomp.models.additive.pilot import needs_pilot, restored, resume, thinned
from decomp.models.additive.slots import Slot, pose_slots
from decomp.models.additive.structure import Structure, look_for_correlation
from decomp.models.additive.tuning import keep_penalties, tune
from decomp.models.rows import Rows
from decomp.models.sum import Sum
from decomp.models.terms import Placed
from decomp.noise.dependence import Dependence
from decomp.selection.search import Path
from decomp.smoothing.design import Design
from decomp.smoothing.features import DROPPED, level_features


def fit_sum(terms: Sequence[Placed], rows: Rows, alone: bool, fixed: Mapping[str, Array]) -> Sum:
    """Tune the penalties, then the classes' constants unless they are `fixed`, and solve.

    A term that is `alone` has no intercept beside it, so its class holds for the prediction.
    """
    slots = pose_slots(terms, rows, alone)
    for slot in slots:
        if slot.stage and slot.placed.name in fixed:
            slot.search = Path.fixed(fixed[slot.placed.name])
        elif slot.stage and all(constant.fixed for constant in slot.stage.trace.constants):
            slot.search = Path.fixed(np.ravel([c.given for c in slot.stage.trace.constants]))
    penalised = any(slot.features.tuned.any() and not slot.is_class for slot in slots)
    searched = any(slot.stage and slot.search is None for slot in slots)
    whole = _penalised(slots, rows) if penalised else _start(slots, rows, False)
    if searched and not penalised:
        # Splines stand in for the classes, so that none takes what belongs to another.
        tune(whole, slots, Dependence())
        look_for_correlation(whole, slots)
    if alone and slots[0].stage:
        whole.penalise(np.append(whole.ridge.penalty[:-1], DROPPED))
    folds = Folds(whole) if searched else None
    if folds:
        folds.search(slots)
    return finish(slots, whole, folds, alone)


def _start(slots: Sequence[Slot], rows: Rows, penalised: bool) -> Backfit:
    """The fit of a constant, on a design whose last column is that constant."""
    intercept = level_features(np.zeros(1), shrink=False)
    planes = [*(slot.planes() for slot in slots), intercept.basis.planes(np.zeros(len(rows)))]
    design = Design([*(slot.features for slot in slots), intercept], planes)
    y = rows.loss.shrunken(rows.y, rows.w) if penalised else rows.y
    for slot in slots:
        if slot.is_class and slot.axis:  # a class would be certain of a pure run at either end
            cells = slot.axis.cells(slot.axis.distinct)
            pooled = cells.pooled(y, rows.w)
            change = rows.loss.with_end_counts(pooled.y, pooled.w) - pooled.y
            y = (y + change[cells.cell]).clip(0, max(y.max(), 1)) if change.any() else y
        elif slot.is_class:
            y = rows.loss.shrunken(y, rows.w)
    return Backfit(rows, y, rows.w, design, design.stacked("penalty"))


def _penalised(slots: list[Slot], rows: Rows) -> Backfit:
    """A fit with its structure chosen. The slots are brought up to date, and may gain pairs."""
    if needs_pilot(rows):
        pilots = thinned(slots)
        Structure(pilot := _start(pilots, pilots[0].rows, True), pilots).find()
        slots[:] = restored(pilots, slots)
        resume(fit := _start(slots, rows, True), pilot)
        Structure(fit, slots).confirm()
    else:
        Structure(fit := _start(slots, rows, True), slots).find()
    keep_penalties(fit, slots)
    return fit
