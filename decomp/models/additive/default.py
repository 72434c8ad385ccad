"""The model of a table with no shape given.

Every column starts as a penalised spline, which shrinks to a line or to nothing where the data ask
for no more. A class takes a column over when it clearly predicts held-out rows better.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from decomp.arrays import Array, Mask
from decomp.data.columns import Column
from decomp.data.tables import Data
from decomp.losses import Squared
from decomp.models.additive.backfit import Backfit
from decomp.models.additive.blocks import Block, Covariate
from decomp.models.additive.descent import settle, working
from decomp.models.additive.finish import finish
from decomp.models.additive.folds import Choice, Folds, Vacancy
from decomp.models.additive.model import AdditiveModel
from decomp.models.additive.pilot import check_size, spline_cells, tune
from decomp.models.additive.plan import Slot, design_of, level_counts
from decomp.models.additive.rows import Rows
from decomp.models.additive.stepped import SteppedStage
from decomp.selection.selectors import SELECTORS, Selector
from decomp.settings import Settings
from decomp.shapes.orders import F

_KINKS = (F(2), -F(2))
_FEWEST = 30  # rows; with fewer, held-out losses cannot tell classes apart
_MARGIN = 2.0  # standard errors by which a class must beat the spline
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
        return finish(slots, whole, None, exact=False)

    folds = Folds(whole)
    if len(rows) >= _FEWEST:
        _contest(slots, whole, folds, tuned)
    return finish(slots, whole, folds, exact=False)


def _contest(slots: list[Slot], whole: Backfit, folds: Folds, tuned: Mask) -> None:
    """Challenge each column, and again whenever the others have lowered the noise it is seen in."""
    ordered = {
        j: slot.covariate
        for j, slot in enumerate(slots)
        if slot.covariate and not slot.note and slot.covariate.distinct >= 4
    }
    seen_in = np.full(len(slots), np.inf)
    for turn in range(_ROUNDS):
        changed, tuned_in = False, folds.loss()
        for j in sorted(ordered, key=lambda j: -round(whole.term(j).var(), 9)):
            if folds.loss() > 0.9 * seen_in[j]:
                continue
            if len(whole.w) < 20 * len(slots) and not whole.term(j).any():
                continue  # in a wide table, some useless column would win by luck
            vacancy = folds.without(j, ordered[j])
            if turn == 0 and folds.loss() < 0.8 * tuned_in and not vacancy.has_steps:
                continue  # its spline, tuned to more noise than is left, would lose unfairly
            choice = _challenge(slots[j], vacancy, _bends(whole, j))
            if choice:
                slots[j].choice, changed = choice, True
                ordered[j].soften(whole.rows)
                folds.adopt(j, choice.posed, choice.path.best)
                whole.adopt(j, Block(choice.posed, choice.path.best, exact=False), *working(whole))
            seen_in[j] = folds.loss()
        if not changed:
            return
        settle(whole)
        folds.settle(tune(whole, tuned))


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
    # A negative L forces a slope, which would run on unchecked to a far outlier in x.
    signed = np.diff(slot.covariate.axis.sample.x).max() < 0.5
    rising, falling = map(slot.covariate.pose, [F(1, signed=signed), -F(1, signed=signed)])
    candidates = [rising, falling]
    if isinstance(vacancy.rows.settings.loss, Squared) and vacancy.has_steps:
        candidates.append(replace(rising, stage=SteppedStage.like(rising.stage)))
    trials = [vacancy.trial(posed, rough=True) for posed in candidates]
    scores = np.array([trial.scores() for trial in trials])
    # Where steps explain much of what the spline leaves, a class with no jumps cannot win.
    jumps = len(trials) > 2 and scores[-1].mean() < 0.85 * vacancy.scores().mean()
    if not jumps and (slot.choice.posed.stage.trace.order == 2 if slot.choice else bends):
        trials += [vacancy.trial(slot.covariate.pose(shape), rough=True) for shape in _KINKS]
        scores = np.vstack([scores, *(trial.scores() for trial in trials[-2:])])
    best = _best(scores, SELECTORS[vacancy.rows.settings.selector])
    return trials[best].choice if slot.choice or _beats(scores[best], vacancy.scores()) else None


def _best(scores: Array, selector: Selector) -> int:
    """The best candidate, from each one's loss (rows) at each held-out row.

    Luck decides on which side of a jump a held-out row falls, and can outweigh all the other rows.
    So among candidates that are not clearly beaten, the largest few losses are capped.
    """
    leader = scores[scores.mean(axis=1).argmin()]
    rivals = np.flatnonzero([not _beats(leader, own) for own in scores])
    capped = np.minimum(scores[rivals], np.sort(leader)[-min(4 + len(leader) // 500, len(leader))])
    blocks = min(selector.blocks(len(scores)), len(leader))
    criterion = selector.criterion(
        np.column_stack([capped[:, at::blocks].mean(axis=1) for at in range(blocks)])
    )
    return int(rivals[np.argmax(criterion <= criterion.min() + 1e-9 * abs(leader.mean()) + 1e-14)])


def _beats(scores: Array, other: Array) -> bool:
    gain = other - scores
    return bool(gain.mean() > _MARGIN * gain.std() / np.sqrt(len(gain)) + 1e-12)
