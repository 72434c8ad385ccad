"""The model of a table with no shape given.

Every column starts as a penalised spline, which shrinks to a line or to nothing where the data ask
for no more. A class takes a column over when it clearly predicts held-out rows better.
"""

import numpy as np
import pandas as pd

from decomp.arrays import Array
from decomp.data.columns import Column
from decomp.data.tables import Data
from decomp.models.additive.backfit import Backfit
from decomp.models.additive.blocks import Block, Covariate
from decomp.models.additive.descent import descend, working
from decomp.models.additive.finish import finish
from decomp.models.additive.folds import Choice, Folds, Vacancy
from decomp.models.additive.model import AdditiveModel
from decomp.models.additive.pilot import check_size, spline_cells, tune
from decomp.models.additive.plan import Slot, design_of, level_counts
from decomp.models.additive.rows import Rows
from decomp.selection.selectors import SELECTORS
from decomp.settings import Settings
from decomp.shapes.base import Shape
from decomp.shapes.orders import F

_JUMPS = (F(1, signed=True), -F(1, signed=True))
_KINKS = (F(2), -F(2))
_FEWEST = 30  # rows; with fewer, held-out losses cannot tell classes apart
MARGIN = 2.0  # standard errors by which a class must beat the spline
_ROUNDS = 4


def fit_default(data: Data, settings: Settings) -> AdditiveModel:
    check_size(len(data.X.columns), {})
    rows = Rows.of(data, settings)
    slots = _slots(rows)
    check_size(len(slots), level_counts(slots, rows))
    design = design_of(slots, rows)
    tuned = design.term < len(slots)
    whole = Backfit(rows, rows.w, design, np.where(tuned, np.inf, 0.0))
    tune(whole, tuned)
    if len(rows) < _FEWEST and settings.refit:
        return finish(slots, whole, None, 1e-7)

    folds, noise = Folds(whole), np.full(len(slots), np.inf)
    for _ in range(_ROUNDS * (len(rows) >= _FEWEST)):
        changed = False
        # Strong columns first, since their errors are the others' noise.
        for j in sorted(range(len(slots)), key=lambda j: -whole.term(j).var()):
            slot, now = slots[j], folds.loss()
            if slot.covariate is None or slot.note or slot.covariate.distinct < 4:
                continue
            if now > 0.9 * noise[j]:
                continue  # little has changed since its last turn
            choice = _challenge(slot, folds.without(j, slot.covariate), _bends(whole, j))
            if choice:
                slot.choice, changed = choice, True
                folds.adopt(j, choice.posed, choice.path.best)
                whole.adopt(j, Block(choice.posed, choice.path.best, exact=False), *working(whole))
            noise[j] = folds.loss() if choice else now
        if not changed:
            break
        descend(whole, 1e-3, 30)
        folds.settle(tune(whole, tuned))
    return finish(slots, whole, folds, 1e-7)


def _slots(rows: Rows) -> list[Slot]:
    """A term for each column. One that is constant, or repeats an earlier one, is left out."""
    X, slots = rows.data.X, []
    cells = spline_cells(len(rows), len(X.columns))
    seen: list[tuple[Column, Array]] = []
    for j, column in enumerate(X.columns):
        if column.kind == "categories":
            slot, x = Slot.of_levels(rows, j), pd.factorize(X.values[j])[0].astype(float)
        else:
            covariate = Covariate.of(rows, j)
            slot, x = Slot(j, covariate, cells=cells), covariate.x
        slots.append(slot)
        if not np.ptp(x):
            slot.note = "constant"
            continue
        twin = next((other for other, u in seen if _repeats(x, u, column, other)), None)
        if twin:
            slot.note = f"repeats {twin.name}"
        else:
            seen.append((column, x))
    return slots


def _repeats(x: Array, u: Array, column: Column, other: Column) -> bool:
    """Whether two columns in standard units differ only in their units or labels."""
    if (column.kind == "categories") != (other.kind == "categories"):
        return False
    return any(
        abs(x[-1] - twin(u[-1])) < 1e-9 and np.abs(x - twin(u)).max() < 1e-9
        for twin in (lambda u: u, lambda u: 1 - u)
    )


def _bends(fit: Backfit, j: int) -> bool:
    return bool(np.isfinite(fit.ridge.penalty[fit.ridge.design.group == 2 * j + 1]).any())


def _challenge(slot: Slot, vacancy: Vacancy, bends: bool) -> Choice | None:
    """The best class for a column, unless its spline does about as well."""
    assert slot.covariate is not None
    shapes: tuple[Shape, ...] = _JUMPS + _KINKS * (bends or slot.choice is not None)
    trials = [vacancy.trial(slot.covariate.pose(shape), rough=True) for shape in shapes]
    scores = np.array([trial.scores() for trial in trials])
    selector = SELECTORS[vacancy.rows.settings.selector]
    blocks = min(selector.blocks(len(trials)), scores.shape[1])
    means = np.column_stack([scores[:, at::blocks].mean(axis=1) for at in range(blocks)])
    criterion = selector.criterion(means)
    best = int(np.argmax(criterion <= criterion.min() + 1e-9 * abs(means.mean()) + 1e-14))
    gain = vacancy.scores() - scores[best]
    clear = gain.mean() > MARGIN * gain.std() / np.sqrt(len(gain)) + 1e-12
    return trials[best].choice if clear or slot.choice else None
