"""The final fit at the chosen constants, and its terms in the user's units."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from decomp.bases.curve import Curve
from decomp.errors import SolverError
from decomp.models.additive import program
from decomp.models.additive.backfit import Backfit
from decomp.models.additive.descent import descend, working
from decomp.models.additive.folds import Folds
from decomp.models.additive.slots import Slot
from decomp.models.functions import Fitted, Levels, TermFunction
from decomp.models.sum import FLAT, FittedTerm, Method, Sum, written
from decomp.selection.search import Path
from decomp.shapes.terms import Linear
from decomp.smoothing.expansions import CurveBasis, Expansion, LevelBasis
from decomp.smoothing.features import Part
from decomp.solvers.choose import kernel_bound

_SWEEPS = 5000
_MARGIN = 0.25  # of the range, for which a spline keeps its end slope


def finish(slots: Sequence[Slot], whole: Backfit, folds: Folds | None, alone: bool) -> Sum:
    rows, settings = whole.rows, whole.rows.settings
    loss = float(rows.loss.in_units(np.array(folds.loss()), rows.scale)) if folds else None
    fits = [whole] if settings.refit or folds is None else folds.fits
    settings.map(lambda fit: _solve(fit, slots), fits)
    return collect(slots, fits, loss, alone)


def collect(slots: Sequence[Slot], fits: Sequence[Backfit], loss: float | None, alone: bool) -> Sum:
    """The mean of some solved fits, as a model."""
    rows = fits[0].rows
    X, terms = rows.data.X, []
    # Means are taken by the rows' weights in each fit, so that no function's constant is lost.
    level = [np.average(fit.values.sum(axis=0), weights=fit.w) for fit in fits]
    intercept = rows.scale.user(np.mean(level))
    for j, slot in enumerate(slots):
        each = [_term(slot, j, fit) for fit in fits]
        values = [term(X) for term in each]
        intercept -= np.mean(
            [np.average(v, weights=fit.w) for v, fit in zip(values, fits, strict=True)]
        )
        term = replace(each[0], f=each[0].f.mean([term.f for term in each]))
        mean, spread = rows.moments(np.mean(values, axis=0))
        if not (slot.placed.by or (slot.stage and (slot.stage.anchor or alone))):
            term, intercept = _raised(term, -mean), intercept + mean
        note = term.note or _note(slot, spread, np.ptp(values[0]), np.ptp(fits[0].f))
        terms.append(replace(term, spread=spread, note=note))
    if alone:
        shift = intercept * (slots[0].stage is None)
        return Sum(
            0.0,
            (replace(_raised(terms[0], shift), shape=slots[0].placed.shape),),
            loss,
            True,
            None,
            rows,
        )
    paired = {j for slot in slots if slot.margins for j in slot.placed.positions}
    chosen = [
        t for t in terms if t.method != "flat" or not t.placed.implied or t.position in paired
    ]
    expression = written(chosen, X) if chosen and any(s.placed.implied for s in slots) else None
    return Sum(float(intercept), tuple(terms), loss, False, expression, rows)


def _solve(fit: Backfit, slots: Sequence[Slot]) -> None:
    """Backfit. Where that cannot give the minimiser, or a solver was named, solve jointly."""
    settings, exact = fit.rows.settings, not all(slot.placed.implied for slot in slots)
    for j, slot in enumerate(slots):
        if slot.stage:
            fit.adopt(j, slot, True, *working(fit))
    small = program.size(fit) <= program.MOST_VALUES
    quick = all(
        b.slot.roughness or not b.slot.axis or kernel_bound(b.stage) for b in fit.blocks.values()
    )
    kinked = (
        exact and not settings.loss.smooth and program.size(fit) <= 1500 and len(fit.w) <= 10_000
    )
    if small and (settings.solver != "auto" or kinked):
        program.solve_jointly(fit)
    elif not exact:  # the last digits would not change a prediction
        descend(fit, 1e-4, 200)
    elif not descend(fit, *((1e-9, _SWEEPS) if quick else (1e-6, _SWEEPS // 10))):
        if not small:
            raise SolverError(
                "Backfitting did not converge. Some columns are almost functions of others, or "
                "some L is so large that its term follows single rows; drop a column, or lower L."
            )
        program.solve_jointly(fit)


def _term(slot: Slot, j: int, fit: Backfit) -> FittedTerm:
    """Term j of one fit, up to a constant."""
    rows, features, placed = fit.rows, slot.features, slot.placed
    tuned = {} if slot.strength is None else {"strength": slot.strength}
    if slot.stage and slot.search:
        block = fit.blocks[j]
        names = (constant.name for constant in slot.stage.trace.constants)
        return FittedTerm(
            placed,
            "class",
            placed.shape,
            block.function(rows.settings.extrapolate),
            replace(slot.search, loss=rows.loss.in_units(slot.search.loss, rows.scale)),
            slot.stage,
            features if slot.roughness else None,
            tuned=tuned | dict(zip(names, slot.search.best.tolist(), strict=True)),
            engine=block.name,
            edf=slot.edf if slot.roughness else np.nan,
        )
    columns = fit.ridge.design.columns(j)
    kept = features.part[np.isfinite(fit.ridge.penalty[columns])]
    method: Method = "levels" if Part.LEVELS in kept else "spline"
    if (
        method == "spline"
        and len(placed.positions) == 1
        and not {*kept} & {Part.POWERS, Part.BENDS, Part.BREAKS}
    ):
        method = "linear" if Part.LINE in kept else "flat"
    c = features.coefficients(fit.ridge.beta[columns])
    f, missing = _function(slot, c)
    L = _curvature(slot, fit.ridge.beta[columns]) if method == "spline" else np.empty(0)
    shape = Linear() if method == "linear" and placed.implied else slot.shape
    if placed.implied and Part.MISSING in features.part:
        shape, method = placed.shape, "spline" if method == "flat" and len(kept) else method
    note = f"missing values: {missing:+.4g}" if Part.MISSING in kept else slot.note
    edf = slot.edf if features.tuned.any() else len(kept) - (method == "levels")
    method = method if len(kept) else "flat"
    return FittedTerm(
        placed,
        method,
        shape,
        f,
        Path.fixed(L),
        None,
        features,
        None,
        tuned,
        "penalised spline",
        missing,
        edf=edf,
        note=note,
    )


def _curvature(slot: Slot, beta: np.ndarray) -> np.ndarray:
    """The largest second derivative of a curve, apart from its jumps and kinks, if it has one."""
    features, basis = slot.features, slot.features.basis
    if not isinstance(basis, CurveBasis) or basis.spline.degree < 2:
        return np.empty(0)
    c = features.coefficients(beta * (features.part != Part.BREAKS))[: len(basis.spline)]
    wide = np.diff(basis.spline.breaks) > 1e-4  # rounding swamps the slivers of a jump
    largest = 2 * np.abs(basis.spline.curve(c).pieces[1:-1, 2][wide]).max()
    return np.array([largest * slot.unit.unit / basis.scale.unit / basis.scale.unit])


def _function(slot: Slot, c: np.ndarray) -> tuple[TermFunction, float]:
    """From coefficients in its basis: the function, and its value at NaN."""
    basis, unit = slot.features.basis, slot.unit.unit
    if isinstance(basis, LevelBasis):
        column, known = slot.rows.given.X.columns[slot.placed.positions[0]], ~np.isnan(basis.codes)
        if slot.note and slot.axis:
            return Fitted(Curve.constant(0.0), replace(slot.axis.units, y=slot.unit)), 0.0
        return Levels(column, basis.codes[known], unit * c[known]), unit * c[~known].sum()
    if not isinstance(basis, CurveBasis):
        return Expansion(basis, unit * c), 0.0
    assert slot.axis is not None
    curve, extrapolate = basis.spline.curve(c[: len(basis.spline)]), slot.rows.settings.extrapolate
    if extrapolate == "linear" or (extrapolate == "auto" and slot.roughness is None):
        curve = curve.continued(1, 1)
    elif extrapolate == "auto" and not basis.scale.periodic:
        # The trend of each end is a good guide nearby, and a wild one for an outlier.
        low, high = curve.breaks[[0, -1]]
        margin = _MARGIN * (high - low)
        rise = np.diff(curve(np.array([low, low + margin, high - margin, high])))
        x = np.array([low - margin, low, high, high + margin])
        curve = Curve.combine([curve, Curve.through(x, np.r_[-rise[0], 0, 0, rise[2]])], [1.0, 1.0])
    units = replace(slot.axis.units, y=replace(slot.unit, origin=0.0))
    return (
        Fitted(curve, units, refuse_outside=extrapolate == "raise"),
        unit * c[-1] * basis.missing,
    )


def _raised(term: FittedTerm, shift: float) -> FittedTerm:
    """Where the fit saw no missing value, one has the term's mean, which is 0."""
    basis = term.features and term.features.basis
    seen = (
        basis.missing
        if isinstance(basis, CurveBasis)
        else isinstance(basis, LevelBasis) and np.isnan(basis.codes[-1])
    )
    missing = term.missing + shift * bool(seen)
    note = (
        f"missing values: {missing:+.4g}"
        if seen and not term.note.startswith("repeats")
        else term.note
    )
    return replace(term, f=term.f.raised(shift), missing=missing, note=note)


def _note(slot: Slot, spread: float, reach: float, whole: float) -> str:
    """What a reader should know of a class."""
    unit = slot.rows.scale.unit
    if not slot.stage:
        return ""
    if reach > 10 * unit * whole > 0:
        return "far larger than the fit: it cancels another term"
    return FLAT * bool(spread < 1e-7 * unit)
