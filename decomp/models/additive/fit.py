"""Fitting a sum of terms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from decomp.arrays import Array
from decomp.models.additive.backfit import Backfit
from decomp.models.additive.finish import finish
from decomp.models.additive.folds import Folds
from decomp.models.additive.pairs import PairSearch
from decomp.models.additive.slots import Slot, pose_slots
from decomp.models.additive.taming import drawn_in, tame
from decomp.models.additive.tuning import keep_penalties, refine, total_edf, tune
from decomp.models.rows import Rows
from decomp.models.sum import Sum
from decomp.models.terms import Placed
from decomp.noise.dependence import Dependence
from decomp.selection.search import Path
from decomp.smoothing.design import Design
from decomp.smoothing.features import DROPPED, level_features

_ROUNDS = 4  # of the search for pairs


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
    whole = _start(slots, rows, penalised)
    if penalised:
        _tune(whole, slots)
    elif searched:  # splines stand in for the classes, so that none takes what belongs to another
        tune(whole, slots, Dependence())
        _look_for_correlation(whole, slots)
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


def _tune(fit: Backfit, slots: list[Slot]) -> None:
    quadratic = fit.rows.loss.is_quadratic
    if quadratic and all(slot.placed.lenient or slot.roughness for slot in slots):
        tame(fit)
    y, dependence = fit.y, Dependence()

    def retune() -> None:
        if quadratic and all(slot.placed.lenient for slot in slots):
            fit.y = drawn_in(fit, y, max(total_edf(slots), 2 * len(slots)))
        tune(fit, slots, dependence)

    retune()
    _look_for_correlation(fit, slots)
    if not (dependence := fit.rows.dependence).independent:
        retune()
    refined = np.inf  # the loss when the curves were last looked at

    def refine_curves() -> None:
        """Again and again, while the other terms clear much noise away."""
        nonlocal refined
        for _ in range(3 if len(slots) > 1 else 1):
            if fit.loss > 0.8 * refined:
                return
            refined = fit.loss
            if not refine(fit, slots, dependence):
                return
            retune()

    refine_curves()
    search = PairSearch(slots, dependence)
    for _ in range(_ROUNDS):
        changed = search.refine(fit)
        if not (search.extend(fit) or changed):
            break
        retune()
        refine_curves()
    search.prune(fit)
    keep_penalties(fit, slots)


def _look_for_correlation(fit: Backfit, slots: Sequence[Slot]) -> None:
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
