"""A sum of terms whose classes the user gave."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from decomp.data.tables import Data
from decomp.errors import DataError, ShapeError
from decomp.models.additive.backfit import Backfit
from decomp.models.additive.blocks import Covariate
from decomp.models.additive.finish import finish
from decomp.models.additive.folds import Choice, Folds
from decomp.models.additive.model import AdditiveModel, Term
from decomp.models.additive.pilot import check_size, spline_cells, tune
from decomp.models.additive.plan import Slot, design_of, level_counts
from decomp.models.additive.rows import Rows
from decomp.models.axis import Axis
from decomp.models.univariate import fit_on_axis
from decomp.selection.search import Path
from decomp.settings import Settings
from decomp.shapes.base import Shape
from decomp.shapes.bounds import DerivativeBound
from decomp.shapes.sums import Additive
from decomp.shapes.terms import Categorical, Linear

_ROUNDS = 4


def fit_sum(shape: Additive, data: Data, settings: Settings) -> AdditiveModel:
    check_size(len(shape.terms), {})
    rows = Rows.of(data, settings)
    slots = [_slot(rows, data.X.position(key), term, len(shape.terms)) for key, term in shape.terms]
    check_size(len(slots), level_counts(slots, rows))
    if len(slots) == 1 and slots[0].choice:
        return _alone(shape.terms[0][1], slots[0].position, rows)

    _refuse_interpolation(slots, rows)
    design = design_of(slots, rows)
    shaped = np.isin(design.term, [j for j, slot in enumerate(slots) if slot.choice])
    whole = Backfit(rows, rows.w, design, np.where(shaped, np.inf, 0.0))
    if all(slot.choice is None or np.isfinite(slot.choice.path.best).all() for slot in slots):
        return finish(slots, whole, None, exact=True)
    for slot in slots:
        if slot.choice:
            slot.choice.posed.covariate.soften(rows)
    # Splines stand in for the other terms at first, so that none takes what belongs to another.
    tune(whole, shaped)
    folds = Folds(whole)
    _search(slots, folds)
    return finish(slots, whole, folds, exact=True)


def _slot(rows: Rows, position: int, shape: Shape, terms: int) -> Slot:
    if type(shape) is Categorical:
        return Slot.of_levels(rows, position)
    column = rows.data.X.columns[position]
    if column.kind == "categories":
        raise DataError(
            f"{column.name!r} holds text or categories, which {shape!r} cannot order; use "
            f"Categorical().on({column.name!r}), or convert it to numbers or dates."
        )
    covariate = Covariate.of(rows, position)
    if type(shape) is Linear:
        return Slot(position, covariate)
    posed = covariate.pose(shape)
    given = [constant.given or () for constant in posed.stage.trace.constants]
    L = np.array([values[0] if len(values) == 1 else np.nan for values in given])
    choice = Choice(posed, Path(np.empty((0, len(L))), np.empty(0), L))
    return Slot(position, posed.covariate, cells=spline_cells(len(rows), terms), choice=choice)


def _refuse_interpolation(slots: list[Slot], rows: Rows) -> None:
    """On one column, a rising and a falling function add up to any function. So do many pairs."""
    bands = []
    for slot in slots:
        band = slot.choice.posed.stage.trace.kernel if slot.choice else DerivativeBound(1, sign=0)
        if slot.covariate and slot.covariate.distinct > 2 and band:
            bands += [(slot, slot.covariate.x, band)] * (not (band.two_sided or band.slope))
    for (first, x, a), (second, u, b) in combinations(bands, 2):
        clash = (a.k, a.sign) != (b.k, b.sign) and (a.sign * b.sign or a.k == b.k)
        if clash and np.allclose(x, u, rtol=0, atol=1e-12):
            names = [rows.data.X.names[slot.position] for slot in (first, second)]
            raise ShapeError(
                f"The terms for {names[0]!r} and {names[1]!r} are on the same values, where their "
                "sum can be any function, so it would follow the noise. Keep one, such as F(1)."
            )


def _search(slots: list[Slot], folds: Folds) -> None:
    """Choose each term's L with the others held, round after round until it gains nothing."""
    choices = {j: slot.choice for j, slot in enumerate(slots) if slot.choice}
    free = [j for j, choice in choices.items() if np.isnan(choice.path.best).any()]
    for j, choice in choices.items():
        if j not in free:
            folds.adopt(j, choice.posed, choice.path.best)
    for turn in range(_ROUNDS):
        gained = turn == 0
        for j in free:
            posed = choices[j].posed
            vacancy = folds.without(j, posed.covariate)
            trial, before = vacancy.trial(posed), vacancy.scores()
            slots[j].choice = trial.choice
            gained |= (before - trial.scores()).sum() > 5 * abs(before.mean())
            folds.adopt(j, posed, trial.choice.path.best)
        folds.settle(folds.fits[0].ridge.penalty)
        if not gained:
            return


def _alone(shape: Shape, position: int, rows: Rows) -> AdditiveModel:
    """One class, which holds for the whole fit as it does without `on`."""
    model = fit_on_axis(shape, Axis.of(rows.given, rows.settings, position))
    f, path, data = model.f, model.search, rows.data
    mean, spread = rows.moments(f(data.X.values[position]))
    scale = replace(f.units.y, origin=f.units.y.origin - mean)
    low, high = f.bounds
    f = replace(f, units=replace(f.units, y=scale), bounds=(low - mean, high - mean))
    search = path if len(path.loss) else None
    term = Term(data.X.names[position], position, "class", shape, f, spread, path.best, search)
    return AdditiveModel(mean, (term,), search.loss_at_best if search else None, rows.linked)
