"""From a shape, a sum of terms, a list of either or none, to a fit with instruments."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from decomp.arrays import Array
from decomp.data.samples import Scale
from decomp.data.tables import Data, Table
from decomp.errors import DataError, ShapeError
from decomp.models.additive.finish import collect
from decomp.models.additive.slots import AUTOMATIC, Slot, pose_slots
from decomp.models.blend import Blend
from decomp.models.instruments.first_stage import FirstStage
from decomp.models.instruments.model import InstrumentedModel
from decomp.models.instruments.moments import Moments
from decomp.models.joint import Cloud
from decomp.models.rows import Rows
from decomp.models.sum import Sum
from decomp.models.terms import Placed, place
from decomp.selection.search import Path
from decomp.selection.stacking import mixing_weights
from decomp.settings import Settings
from decomp.shapes.smooth import Auto, Smooth
from decomp.shapes.sums import Additive
from decomp.shapes.terms import Categorical, Linear
from decomp.shapes.trace import trace
from decomp.smoothing.features import FREE, Part, Prior
from decomp.two_stage import two_stage

_CELLS = 40  # of a curve; instruments blur any finer detail


def fit_instrumented(
    shape: Any, data: Data, instruments: Table, df: int | None, smoothing: float, settings: Settings
) -> InstrumentedModel:
    shapes = tuple(shape) if isinstance(shape, list | tuple) else (shape,)
    if not shapes:
        raise ShapeError("The list of shapes is empty; give at least one, or None.")
    placed = [place(Auto() if each is None else each, data.X) for each in shapes]
    used = sorted({j for terms in placed for term in terms for j in term.used})
    data.X.require_known(used)
    rows, endogenous, excluded = _rows(data, instruments, used, settings)
    alone = [_is_alone(each, terms, data.X) for each, terms in zip(shapes, placed, strict=True)]
    posed = [_slots(terms, rows, own) for terms, own in zip(placed, alone, strict=True)]
    first = FirstStage(rows, [slot for slots in posed for slot in slots], endogenous, excluded)
    lines = all(first.is_exogenous(slot) or _is_line(slot) for slot in first.slots)
    space, strength = first.choose(df, lines)
    tasks, fits = [], []
    for slots, own in zip(posed, alone, strict=True):
        instrumented = [not first.is_exogenous(slot) for slot in slots]
        for slot in (slot for slot, free in zip(slots, instrumented, strict=True) if free):
            slot.features = slot.features.having([Part.LINE], FREE)  # no pull towards no effect
        tasks.append(task := Moments(slots, rows, space, own))
        task.tune(instrumented, smoothing)
        fits.append(_fit_sum(task))
    listed = isinstance(shape, list | tuple)
    model = _stacked(shapes, tasks, fits) if listed else fits[0][0]
    names = rows.given.X.names
    exogenous = [names[j] for j in used if j not in endogenous]
    return InstrumentedModel(
        model, strength, [names[j] for j in excluded], exogenous, rows.order, space
    )


def _rows(
    data: Data, instruments: Table, used: Sequence[int], settings: Settings
) -> tuple[Rows, list[int], list[int]]:
    """The rows with the excluded instruments as further columns; which are endogenous; which those.

    With more than one column the rows are shuffled. Folds interleaved along x would share the part
    of the error that moves with x.
    """
    X, w = data.X, np.ones(len(data)) if data.w is None else data.w
    same = np.array([[np.array_equal(X.values[j], z) for z in instruments.values] for j in used])
    endogenous = [j for j, own in zip(used, same, strict=True) if not own.any()]
    for j in endogenous:
        if not np.ptp(X.values[j][w > 0]):
            raise DataError(
                f"{X.names[j]!r} has one value (or 1 sample), so the instruments cannot move it."
            )
    columns, values, x = X.columns, X.values, X.values[(endogenous or used)[0]]
    x = w * Scale.of_spread(x, w).standard(x)
    for k in np.flatnonzero(~same.any(axis=0)):
        column, z = instruments.columns[k], instruments.values[k]
        falls = column.kind != "categories" and x @ Scale.of_spread(z, w).standard(z) < 0
        # An instrument's sign must not decide the order of rows that are tied in x.
        columns, values = (*columns, column), (*values, -z if falls else z)
    excluded = list(range(len(X.columns), len(columns)))
    joined = replace(data, X=replace(X, columns=columns, values=values))
    rows = Rows.of(joined, settings, [*used, *excluded])
    if rows.time_position is not None:  # correlation is looked for in what lines leave of y
        others = [rows.column(j) for j in rows.positions if j != rows.time_position]
        U = np.column_stack([rows.w**0, *(Scale.of_spread(u, rows.w).standard(u) for u in others)])
        rows = replace(rows, series=rows.y - U @ np.linalg.lstsq(U, rows.y)[0])
    return rows, endogenous, excluded


def _is_alone(shape: Any, terms: Sequence[Placed], X: Table) -> bool:
    """Whether the model is one function, with no intercept beside it."""
    levels = X.columns[terms[0].positions[0]].kind == "categories" and terms[0].lenient
    return not (terms[1:] or levels or isinstance(shape, Additive | Categorical))


def _slots(terms: Sequence[Placed], rows: Rows, alone: bool) -> list[Slot]:
    """Every class is held on a penalised spline, whose penalty settles what moments leave open."""
    slots = pose_slots([_smoothed(term, rows) for term in terms], rows, alone)
    for slot, term in zip(slots, terms, strict=True):
        slot.placed = term
        if slot.axis and slot.prior and (slot.roughness or slot.stage):
            slot.roughness = slot.roughness or replace(AUTOMATIC, order=2)
            x = slot.along(rows.y, rows.w).pooled().x
            slot.prior = Prior.plain(x, _CELLS, slot.roughness.order or 2)
            slot.features = slot.curve(slot.prior)
        elif slot.is_class and (slot.axis or len(term.positions) > 3):
            raise ShapeError(
                f"With instruments, {term.shape!r} needs 1 to 3 columns that each vary, found "
                f"{term.name!r}."
            )
        elif slot.is_class:
            slot.roughness = AUTOMATIC
    return slots


def _smoothed(term: Placed, rows: Rows) -> Placed:
    if not term.shape.joint:
        return term
    cloud = Cloud.of(rows, term.positions, rows.scale)
    penalised = trace(term.shape, cloud.x, cloud.frame).penalised
    return term if penalised else replace(term, shape=term.shape & Smooth())


def _is_line(slot: Slot) -> bool:
    """Whether f'' is held at 0 from both sides."""
    if slot.stage is None:
        return isinstance(slot.shape, Linear)
    found = slot.stage.trace
    if not all(constant.fixed for constant in found.constants):
        return False
    L = np.ravel([constant.given for constant in found.constants])
    return len({b.sign for b in found.derivative_bounds if b.k == 2 and not b.at(L)}) == 2


def _fit_sum(task: Moments) -> tuple[Sum, Array]:
    """The model, and the constants of all its classes."""
    result = two_stage(task, task.rows.settings)
    path = result.path.converted(lambda loss: loss - 1)
    tried = task.constants(path.Ls)
    for j, best in task.constants(path.best).items():
        searched = len(best) and len(path.loss)
        task.slots[j].search = (
            replace(path, Ls=tried[j], best=best) if searched else Path.fixed(best)
        )
    return collect(task.slots, result.fits, None, task.alone), path.best


def _stacked(
    shapes: tuple[Any, ...], tasks: Sequence[Moments], fits: Sequence[tuple[Sum, Array]]
) -> Blend:
    """A mean of the models, weighted by the criterion on held-out rows."""
    (models, Ls), rows = zip(*fits, strict=True), tasks[0].rows
    shares = np.array([rows.w[split.test].sum() for split in rows.splits])
    G, noise = np.zeros((len(tasks), len(tasks))), np.zeros(len(tasks))
    for split, share in zip(rows.splits, shares / shares.sum(), strict=True):
        pairs = zip(tasks, Ls, strict=True)
        found = (task.projected(task.residuals(L, split), split.test) for task, L in pairs)
        moments, own = map(np.array, zip(*found, strict=True))
        G, noise = G + share * moments @ moments.T, noise + share * own
    # Candidates that the moments cannot tell apart should share the weight.
    ridge = noise.min() / len(shares) / moments.shape[1] * np.eye(len(G))
    losses = rows.loss.in_units(G.diagonal() - noise, rows.scale)
    return Blend(shapes, models, mixing_weights(G + ridge, -noise), losses)
