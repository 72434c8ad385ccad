"""From a shape, a list of shapes or none, to a fit with instruments."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from decomp.arrays import Array
from decomp.data.samples import Sample
from decomp.data.tables import Data, Table
from decomp.errors import DataError
from decomp.kernels.simplex import simplex_weights
from decomp.models.axis import Axis
from decomp.models.candidates import read_shapes
from decomp.models.instruments.design import Design
from decomp.models.instruments.model import InstrumentedModel, Strength
from decomp.models.instruments.smoothing import choose_smoothing
from decomp.models.instruments.task import InstrumentTask
from decomp.models.sum import Sum
from decomp.models.terms import Placed
from decomp.models.univariate import curve_model
from decomp.settings import Settings
from decomp.shapes.base import Shape
from decomp.solvers.base import Stage
from decomp.solvers.general import GeneralEngine
from decomp.two_stage import two_stage


class Unrestricted(Shape):
    """Every function. The penalty on bends alone keeps the fit in check."""

    def constraints(self, f: Any) -> list[Any]:
        return []


def fit_instrumented(
    shape: Any, data: Data, instruments: Table, df: int | None, smoothing: float, settings: Settings
) -> InstrumentedModel:
    shape = Unrestricted() if shape is None else shape
    shapes = read_shapes(shape, data, "ShapeIVRegressor")
    axis = Axis.of(data, settings)
    if len(axis.sample.tie_ends) < 2:
        raise DataError("x has one value (or 1 sample), so the instruments cannot move it.")
    posed = [axis.stage(each) for each in shapes]
    design = Design.of(axis, instruments, df, all(_only_lines(stage) for _, stage in posed))
    penalty, tasks = choose_smoothing(design, smoothing), []
    for own, stage in posed:
        wrapped = design.on(own)
        own_penalty = penalty if wrapped is design else choose_smoothing(wrapped, smoothing)
        tasks.append(InstrumentTask(wrapped, stage, own_penalty))
    members = tuple(map(_fit_class, tasks))
    first = design.first
    predicted = axis.units.x.user(first.Q @ (first.Q.T @ (design.w * design.x)) / design.w.sum())
    strength = Strength(
        instruments.names, first.functions, first.F, first.explained, design.order, predicted
    )
    if isinstance(shape, Shape):
        return InstrumentedModel(members, strength)
    weights, losses = _stack(design, tasks, [member.terms[0].L for member in members])
    return InstrumentedModel(members, strength, weights, losses * axis.units.y.unit**2)


def _fit_class(task: InstrumentTask) -> Sum:
    settings = task.design.axis.settings
    result = two_stage(task, settings)
    path = replace(result.path, loss=result.path.loss - 1)
    return curve_model(
        Placed("x", task.stage.trace.shape, (0,)),
        task.stage,
        settings,
        replace(result, path=path),
        None,
    )


def _only_lines(stage: Stage) -> bool:
    """Whether the members nearest to a bent curve, and to its negative, are both straight."""
    given = [constant.given for constant in stage.trace.constants]
    if stage.trace.order < 2 or any(not Ls or len(Ls) > 1 for Ls in given):
        return False
    x = np.linspace(0, 1, 12)
    basis = stage.trace.basis(x, stage.units, np.inf, len(x))
    for sign in (1, -1):
        bent = Sample(x, sign * np.cos(5 * x), np.ones(len(x)))
        f = GeneralEngine(stage, bent, basis).fit(np.array(given).ravel())(x)
        if np.abs(np.diff(f, 2)).max() > 1e-7:
            return False
    return True


def _stack(design: Design, tasks: Sequence[InstrumentTask], Ls: list[Array]) -> tuple[Array, Array]:
    """Weights by the held-out criterion, and each candidate's own value of it."""
    G, noise, total = np.zeros((len(tasks), len(tasks))), np.zeros(len(tasks)), 0.0
    for split in design.splits:
        rows, share = split.test, design.w[split.test].sum()
        f = [task.trained(L, split)(task.design.x[rows]) for task, L in zip(tasks, Ls, strict=True)]
        moments, own = design.projected(np.array(f), rows)
        G, noise, total = G + share * moments @ moments.T, noise + share * own, total + share
    G, noise = G / total, noise / total
    # Candidates that the moments cannot tell apart should share the weight.
    ridge = noise.min() / len(design.splits) / design.first.Q.shape[1]
    H = G - np.add.outer(noise, noise) / 2
    return simplex_weights(H + ridge * np.eye(len(H))), np.diag(H)
