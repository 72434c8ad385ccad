"""From whatever a user gives as a shape to a fitted model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from decomp.arrays import Array
from decomp.data.tables import Data
from decomp.errors import DataError, ShapeError
from decomp.models.additive.fit import fit_sum
from decomp.models.additive.slots import tuned_roughness
from decomp.models.axis import Axis
from decomp.models.base import Model
from decomp.models.blend import Blend
from decomp.models.joint import Cloud, fit_joint
from decomp.models.rows import Rows
from decomp.models.smooth_curve import fit_smooth_curve
from decomp.models.sum import Sum
from decomp.models.terms import Placed, place
from decomp.models.univariate import fit_curve
from decomp.selection.stacking import stack
from decomp.settings import Settings
from decomp.shapes.smooth import Auto, Unpenalised
from decomp.shapes.sums import Additive
from decomp.shapes.terms import Categorical
from decomp.shapes.trace import trace

Constants = Mapping[str, Array]  # the L of each term, by name


def fit_model(shape: Any, data: Data, settings: Settings) -> Model:
    """Fit a shape, a sum of terms, a list of either, or by default `Auto`."""
    if isinstance(shape, list | tuple):
        if not shape:
            raise ShapeError("The list of shapes is empty; give at least one, or None.")
        return _stacked(tuple(shape), data, settings)
    return _fit(shape, data, settings, None)


def _fit(shape: Any, data: Data, settings: Settings, fixed: Constants | None) -> Model:
    """`fixed` is None unless the model is to be one of a stack."""
    terms = place(Auto() if shape is None else shape, data.X)
    rows = Rows.of(data, settings, list(dict.fromkeys(j for term in terms for j in term.used)))
    (term, *others), written = terms, isinstance(shape, Additive)
    plain = rows.along and data.X.columns[term.positions[0]].kind != "categories" and not written
    if others or term.by or isinstance(term.shape, Categorical) or (term.lenient and not plain):
        return fit_sum(terms, rows, False, fixed or {})
    # One term needs no backfitting, so it goes straight to its own solver where it has one.
    alone = _surface if term.shape.joint or term.positions[1:] else _curve
    model = alone(term, rows, fixed, written) or fit_sum(terms, rows, True, fixed or {})
    return _centred(model) if written and isinstance(model, Sum) else model


def _curve(term: Placed, rows: Rows, fixed: Constants | None, written: bool) -> Model | None:
    axis, stage = Axis.along(rows, term.positions[0]).stage(term.shape)
    roughness, L = tuned_roughness(stage.trace), (fixed or {}).get(term.name)
    if roughness is None:
        return fit_curve(term, axis, stage, L) if rows.offset is None else None
    if written or axis.distinct < 2:
        return None
    axis = axis.closed() if stage.trace.ordinal else axis
    if not stage.trace.constrained:
        return fit_smooth_curve(term, axis, roughness, None, np.empty(0))
    stage = axis.stage(Unpenalised(term.shape))[1]
    if not all(constant.fixed for constant in stage.trace.constants):
        return None
    L = np.ravel([constant.given for constant in stage.trace.constants])
    return fit_smooth_curve(term, axis, roughness, stage, L)


def _surface(term: Placed, rows: Rows, fixed: Constants | None, written: bool) -> Model | None:
    cloud = Cloud.of(rows, term.positions, rows.scale)
    found = trace(term.shape, cloud.x, cloud.frame)
    roughness, L = tuned_roughness(found), (fixed or {}).get(term.name)
    if roughness is None:
        return fit_joint(term, cloud, cloud.stage(found), L) if rows.offset is None else None
    if roughness.order is not None or not found.constrained or fixed is not None or len(rows) < 30:
        return None
    # A smooth surface has no cliffs or creases, but the class itself has.
    keys = [rows.given.X.names[j] for j in term.positions]
    shapes = [term.shape, Unpenalised(term.shape)]
    try:
        cloud.stage(trace(shapes[1], cloud.x, cloud.frame))
    except DataError:  # too many rows for the class
        return None
    return _stacked(tuple(s.on(*keys) if written else s for s in shapes), rows.given, rows.settings)


def _centred(model: Sum) -> Sum:
    """A lone term as a sum shows it: an intercept, and a component of mean zero."""
    assert model.rows is not None
    (term,), rows = model.terms, model.rows
    mean, spread = rows.moments(term(rows.data.X))
    loss = term.search.loss_at_best if len(term.search.loss) else None
    term = replace(term, f=term.f.raised(-mean), spread=spread)
    return replace(model, intercept=mean, terms=(term,), loss=loss, alone=False)


def _stacked(shapes: tuple[Any, ...], data: Data, settings: Settings) -> Blend:
    """A mean of models, weighted by their held-out predictions at their chosen constants."""
    models = [_fit(shape, data, settings, {}) for shape in shapes]
    used = (
        j
        for shape in shapes
        for term in place(Auto() if shape is None else shape, data.X)
        for j in term.used
    )
    rows = Rows.of(data, settings, list(dict.fromkeys(used)))
    inner = replace(
        settings, extrapolate=settings.extrapolate.replace("raise", "auto"), n_jobs=None
    )
    predictions = np.empty((len(shapes), len(rows.splits), len(rows)))
    for shape, model, own in zip(shapes, models, predictions, strict=True):
        fixed = {t.name: t.L for _, fit in model.sums for t in fit.terms if t.method == "class"}
        own[:] = settings.map(
            lambda split, shape=shape, fixed=fixed: rows.scale.standard(  # type: ignore[misc]
                _fit(shape, rows.data.take(split.train), inner, fixed).predict(rows.data.X)
            ),
            rows.splits,
        )
    predictions += 0.0 if rows.offset is None else rows.offset
    robust = settings.selector == "median_of_means"
    weights, losses = stack(predictions, rows.splits, rows.loss, rows.y, rows.w, robust)
    return Blend(shapes, tuple(models), weights, rows.loss.in_units(losses, rows.scale))
