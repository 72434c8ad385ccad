"""From a shape, a list of shapes or none, to a fitted density."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.data.samples import Scale
from decomp.data.tables import Data
from decomp.errors import DataError, ShapeError, SolverError
from decomp.models.density.distribution import Density, Distribution
from decomp.models.density.draws import Draws
from decomp.models.density.model import ClassDensity, DensityModel, MixedDensity
from decomp.models.density.quadrature import gauss
from decomp.models.density.segments import Segments
from decomp.models.density.support import find_support, read_ends
from decomp.models.density.task import DensityTask
from decomp.models.functions import Fitted
from decomp.models.sum import Sum, class_model
from decomp.models.terms import Placed, one_column_shapes
from decomp.selection.splits import Split
from decomp.selection.stacking import mixing_weights
from decomp.settings import Settings
from decomp.shapes.base import Shape
from decomp.shapes.smooth import Auto, Smooth
from decomp.shapes.trace import trace
from decomp.shapes.unknown import Units
from decomp.two_stage import two_stage

# The default's smooth candidate, for the logarithm. Its stiffest fit is a normal density.
_SMOOTH = Smooth(3, ranked=True)


def fit_density(
    shape: Any, log: bool, support: Any, data: Data, settings: Settings
) -> DensityModel:
    if len(data.X.columns) > 1:
        raise DataError(
            f"ShapeDensity takes one column, but X has {len(data.X.columns)}: {data.X.names}. "
            "Pass the one that the shape is about."
        )
    shape = None if isinstance(shape, Auto) else shape
    shapes = one_column_shapes(shape, "A density is a function of one column")
    candidates = [(_SMOOTH, True)] if shape is None else [(each, log) for each in shapes]
    column, x = data.X.columns[0], data.X.values[0]
    x = np.unique(x if data.w is None else x[data.w > 0])
    if len(x) < 2:
        raise DataError(
            "A density needs at least 2 distinct values of positive weight, found 1 sample."
        )
    units = Units(Scale.of_range(x), column=column)
    records = [trace(each, units.x.standard(x), units) for each in shapes]
    for record in records:
        if (own := record.roughness) and own.order and (own.jumps or own.kinks or own.adaptive):
            raise ShapeError(
                f"A density takes Smooth without jumps, kinks or adaptive, found {record.shape!r}. "
                "For a density that may jump, give no shape."
            )
    ends = read_ends(support, column, np.inf if shape is None else np.nan)
    found = find_support(x, ends, records, margin=shape is None or not log)
    draws = Draws.of(data, settings, found)
    if isinstance(shape, Shape):
        density, member = _fit_class(DensityTask(draws, shape, log))
        return ClassDensity(Distribution.on(draws.support, [density]), column, member, log)
    tasks = [DensityTask(draws, each, on_log, alone=False) for each, on_log in candidates]
    return _fit_mixture(tasks, draws, default=shape is None)


def _fit_class(task: DensityTask) -> tuple[Density, Sum]:
    result, stage = two_stage(task, task.draws.settings), task.stage
    curve = Curve.mean([curve for curve, _ in result.fits])
    density, flat = Density(curve, task.log), np.ptp(curve.pieces[:, 0]) < 1e-7
    placed, f = Placed(stage.units.column.name, task.shape, (0,)), Fitted(curve, stage.units)
    member = class_model(placed, stage, f, result.path, result.fits[0][1], flat, None)
    term = replace(member.terms[0], search=result.path.converted(task.in_units))
    if spline := task.spline:
        tuned = {"strength": spline.strength, **term.tuned}
        term = replace(term, features=spline.features, tuned=tuned, edf=spline.edf)
    member = replace(member, terms=(term,))
    return density.times(1 / density.mass()), member


def _fit_mixture(tasks: Sequence[DensityTask], draws: Draws, default: bool) -> MixedDensity:
    splits, found, paths = draws.splits, [], []
    for task in tasks:
        # On extreme tails the spline can fail. The default's segments then stand in.
        with suppress(*[SolverError] * default):
            density, member = _fit_class(task)
            folds = [task.trained(member.terms[0].L, split) for split in splits]
            found.append((task.name, member.L, density, folds))
            paths += [member.path.assign(candidate=task.name)] if task.grids else []
    if default:
        segments = Segments.of(draws)
        folds = [segments.mean(split.train) for split in splits]
        found.append(("segments", np.nan, segments.mean(None), folds))
    names, Ls, densities, trained = zip(*found, strict=True)
    errors = [
        _errors(draws, *fold) for fold in zip(splits, zip(*trained, strict=True), strict=True)
    ]
    held_out = sum(draws.w[split.test].sum() for split in splits)
    G, b, loss = (np.sum(part, axis=0) / held_out for part in zip(*errors, strict=True))
    weights = mixing_weights(G, -2 * b)
    loss *= draws.support.mass / draws.support.scale.unit
    table = pd.DataFrame({"candidate": names, "weight": weights, "L": Ls, "held-out loss": loss})
    parts = [part.times(a) for part, a in zip(densities, weights, strict=True) if a > 0]
    if default:  # as much again as a tail holds is spread evenly, so that no value is impossible
        share, flat = draws.support.tail_mass, Density(Curve.through(np.arange(2.0), np.ones(2)))
        parts = [*(part.times(1 - share) for part in parts), flat.times(share)]
    distribution = Distribution.on(draws.support, parts)
    return MixedDensity(distribution, draws.data.X.columns[0], table, tuple(paths))


def _errors(draws: Draws, split: Split, densities: Sequence[Density]) -> tuple[Array, Array, Array]:
    """Totals over held-out rows: G and b, and each candidate's own squared error less a constant.

    For a mixture a, ``a'Ga - 2 b'a`` is a squared error with the weight 1 / sqrt(density). That is
    halfway to the likelihood: neither a peak nor a stray row decides alone.
    """
    breaks = np.unique(np.concatenate([density.curve.breaks for density in densities]))
    nodes, widths = (part.ravel() for part in gauss(breaks[:-1], breaks[1:]))
    f, seen = (np.array([density(u) for density in densities]) for u in (nodes, draws.centres))
    totals = draws.totals(split.test)
    widths = widths * totals.sum()
    on_f, on_seen = (1 / np.sqrt(values.mean(axis=0) + 1e-3) for values in (f, seen))
    return (f * widths * on_f) @ f.T, seen @ (totals * on_seen), f**2 @ widths - 2 * seen @ totals
