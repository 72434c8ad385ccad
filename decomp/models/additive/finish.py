"""The final fit at the chosen classes, and its terms in the user's units."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any

import numpy as np

from decomp.bases.curve import Curve
from decomp.errors import SolverError
from decomp.models.additive import program
from decomp.models.additive.backfit import Backfit
from decomp.models.additive.blocks import Block
from decomp.models.additive.descent import descend, working
from decomp.models.additive.engines import AnchoredStage, raised
from decomp.models.additive.folds import Folds
from decomp.models.additive.model import AdditiveModel, Levels, Method, Term
from decomp.models.additive.plan import Slot
from decomp.models.additive.rows import Rows
from decomp.models.additive.stepped import STEPPED, SteppedStage
from decomp.models.axis import Fitted
from decomp.shapes.orders import Sigma
from decomp.shapes.terms import Categorical, Linear
from decomp.solvers.choose import kernel_bound

_SWEEPS = 5000
_MARGIN = 0.25  # of the range, for which a spline keeps its end slope


def finish(
    slots: Sequence[Slot], whole: Backfit, folds: Folds | None, exact: bool
) -> AdditiveModel:
    rows, settings = whole.rows, whole.rows.settings
    loss = float(settings.loss.in_units(np.array(folds.loss()), rows.scale)) if folds else None
    fits = [whole] if settings.refit or folds is None else folds.fits
    settings.map(lambda fit: _solve(fit, slots, exact), fits)

    terms, intercept = [], np.mean([np.average(fit.f, weights=fit.w) for fit in fits])
    intercept = rows.scale.user(intercept)
    for j, name in enumerate(_names([rows.data.X.names[slot.position] for slot in slots])):
        slot, x = slots[j], rows.data.X.values[slots[j].position]
        functions = [_function(slot, j, fit) for fit in fits]
        intercept -= np.mean(
            [np.average(f(x), weights=fit.w) for f, fit in zip(functions, fits, strict=True)]
        )
        f = _mean(functions)
        mean, spread = rows.moments(f(x))
        if not (slot.choice and isinstance(slot.choice.posed.stage, AnchoredStage)):
            f, intercept = _lowered(f, mean), intercept + mean
        if isinstance(f, Fitted):
            f = replace(f, refuse_outside=settings.extrapolate == "raise" and not slot.note)
        term = Term(name, slot.position, _method(slot, j, whole), Linear(), f, spread)
        terms.append(_described(term, slot, rows, rows.scale.unit * np.ptp(fits[0].f)))
    return AdditiveModel(float(intercept), tuple(terms), loss, rows.linked)


def _solve(fit: Backfit, slots: Sequence[Slot], exact: bool) -> None:
    """Backfit. Where that cannot give the minimiser, or a solver was named, solve jointly."""
    settings = fit.rows.settings
    for j, slot in enumerate(slots):
        if slot.choice:
            block = Block(slot.choice.posed, slot.choice.path.best, exact=True)
            fit.adopt(j, block, *working(fit))
    small = program.size(fit) <= program.MOST_VALUES
    kernels = all(kernel_bound(block.stage) for block in fit.blocks.values())
    kinked = (
        exact and not settings.loss.smooth and program.size(fit) <= 1500 and len(fit.w) <= 10_000
    )
    if small and (settings.solver != "auto" or kinked):
        program.solve_jointly(fit)
    elif not exact:
        # The last digits belong to terms that cancel each other, which only harms predictions.
        descend(fit, 1e-4, 200)
    elif not descend(fit, *((1e-9, _SWEEPS) if kernels else (1e-6, _SWEEPS // 10))):
        if not small:
            raise SolverError(
                "Backfitting did not converge. Some columns are almost functions of others, or "
                "some L is so large that its term follows single rows; drop a column, or lower L."
            )
        program.solve_jointly(fit)


def _method(slot: Slot, j: int, fit: Backfit) -> Method:
    kept = np.count_nonzero(np.isfinite(fit.ridge.penalty[fit.ridge.design.term == j]))
    if slot.choice or not kept:
        return "class" if slot.choice else "flat"
    return "levels" if slot.codes is not None else "linear" if kept == 1 else "spline"


def _function(slot: Slot, j: int, fit: Backfit) -> Fitted | Levels:
    """Term j of one fit, up to a constant."""
    rows, design = fit.rows, fit.ridge.design
    extrapolate, basis = rows.settings.extrapolate, design.bases[j]
    if slot.choice:
        stage = slot.choice.posed.stage
        curve = stage.trace.continued(fit.blocks[j].curve, extrapolate)
        return Fitted(curve, stage.units, stage.trace.bounds)
    c = design.coefficients(fit.ridge.beta, j)
    if slot.codes is not None:
        effects = np.zeros(len(slot.codes)) if slot.note else rows.scale.unit * c[:-2]
        return Levels(rows.data.X.columns[slot.position], slot.codes, effects)
    assert slot.covariate is not None
    curve = basis.curve(c) if basis else Curve.through(np.arange(2.0), np.zeros(2))
    if extrapolate == "auto" and _method(slot, j, fit) == "spline":
        # The trend of each end is a good guide nearby, and a wild one for an outlier.
        rise = np.diff(curve(np.array([0.0, _MARGIN, 1 - _MARGIN, 1.0])))
        x = np.array([-_MARGIN, 0.0, 1.0, 1 + _MARGIN])
        curve = Curve.combine([curve, Curve.through(x, np.r_[-rise[0], 0, 0, rise[2]])], [1.0, 1.0])
    elif extrapolate in ("auto", "linear"):
        curve = curve.continued(1, 1)
    return Fitted(curve, slot.covariate.units)


def _mean(functions: list[Any]) -> Fitted | Levels:
    first = functions[0]
    if isinstance(first, Levels):
        return replace(first, effects=np.mean([f.effects for f in functions], axis=0))
    return replace(first, curve=Curve.mean([f.curve for f in functions]))


def _lowered(f: Fitted | Levels, mean: float) -> Fitted | Levels:
    if isinstance(f, Levels):
        return replace(f, effects=f.effects - mean)
    return replace(f, curve=raised(f.curve, -mean / f.units.y.unit))


def _described(term: Term, slot: Slot, rows: Rows, reach: float) -> Term:
    """The term with its class, its L, and what a reader should know. f spans `reach`."""
    if slot.choice:
        stage, path = slot.choice.posed.stage, slot.choice.path
        path = replace(path, loss=rows.settings.loss.in_units(path.loss, rows.scale))
        note = "the class may point the wrong way" * bool(term.spread < 1e-7 * rows.scale.unit)
        if np.ptp(term.f(rows.data.X.values[term.position])) > 10 * reach > 0:
            note = "far larger than the fit: it cancels another term"
        search = path if len(path.loss) else None
        shape = STEPPED if isinstance(stage, SteppedStage) else stage.trace.shape
        return replace(term, shape=shape, L=path.best, search=search, note=note)
    if isinstance(term.f, Levels):
        return replace(term, shape=Categorical(), note=slot.note)
    if term.method == "spline":
        units = term.f.units
        L = 2 * np.abs(term.f.curve.pieces[:, 2]).max() * units.y.unit / units.x.unit / units.x.unit
        return replace(term, shape=Sigma(2), L=np.array([L]))
    return replace(term, note=slot.note)


def _names(columns: list[str]) -> list[str]:
    """The columns' names, numbered where one repeats or is the intercept's."""
    names = ["intercept"]
    for column in columns:
        numbered = (f"{column} ({number})" for number in count(2))
        names.append(next(name for name in chain([column], numbered) if name not in names))
    return names[1:]
