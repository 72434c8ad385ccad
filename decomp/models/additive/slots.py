"""The terms of a sum while it is being fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import pandas as pd

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.data.samples import Sample, Scale
from decomp.errors import DataError, ShapeError
from decomp.models.additive.anchors import anchored
from decomp.models.axis import Axis
from decomp.models.joint import Cloud
from decomp.models.rows import Rows
from decomp.models.terms import Placed
from decomp.models.within_class import marks_of
from decomp.selection.search import Path
from decomp.shapes.base import Shape
from decomp.shapes.bounds import DerivativeBound
from decomp.shapes.penalties import Roughness
from decomp.shapes.smooth import Auto, Unpenalised
from decomp.shapes.terms import Categorical, Linear
from decomp.shapes.trace import Trace, trace
from decomp.smoothing.expansions import Planes
from decomp.smoothing.features import (
    DROPPED,
    FREE,
    Features,
    Part,
    Prior,
    curve_features,
    level_features,
    tensor_features,
    with_missing,
)
from decomp.smoothing.jumps import Break
from decomp.smoothing.pairs import Gap, Margin, curve_margin, level_margin, pair_features
from decomp.solvers.base import Stage

MOST_LEVELS = 2000
MOST_SMOOTH_COLUMNS = 5
_SURFACE_CELLS = {2: 9, 3: 4, 4: 2, 5: 1}  # on each column, for a few hundred coefficients in all
AUTOMATIC = Roughness(None, True, False, True, True, 0)


@dataclass
class Slot:
    """A term on the rows. It has `features`, a class to hold, which is its `stage`, or both.

    With `roughness` the features are its penalised spline. A class without that is fitted on a
    basis of its own, and any features only stand in for it while the other terms are tuned. Its
    values are those of its function times the `multiplier`. A term with a `note` is left out.
    """

    placed: Placed
    rows: Rows
    shape: Shape
    features: Features
    multiplier: Array | None = None
    unit: Scale = field(default_factory=Scale)  # of its function
    axis: Axis | None = None
    cloud: Cloud | None = None
    stage: Stage | None = None
    roughness: Roughness | None = None
    prior: Prior | None = None
    margins: Sequence[Margin] = ()  # of a pair
    search: Path | None = None
    edf: float = 0.0
    strength: float | None = None
    note: str = ""

    @property
    def is_class(self) -> bool:
        return self.stage is not None and self.roughness is None

    @property
    def gaps(self) -> list[Gap]:
        """Where the first few jumps of its curve most likely lie."""
        ramps = [own.ramp for own in (self.prior.features if self.prior else ()) if not own.kink]
        ends = (np.interp([0.1, 0.9], ramp.pieces[1:, 0], ramp.breaks) for ramp in ramps[:4])
        return [(low, high) for low, high in ends if high > low + 1e-9]

    def planes(self, features: Features | None = None) -> Planes:
        columns = map(self.rows.column, self.placed.positions)
        index, values = (features or self.features).basis.planes(*columns)
        return index, values if self.multiplier is None else values * self.multiplier

    def weighted(self, r: Array, h: Array) -> tuple[Array, Array]:
        """The target and weights of its function, from those of its values."""
        m = self.multiplier
        return (r, h) if m is None else (r / np.where(m, m, 1.0), h * m**2)

    def along(self, r: Array, h: Array) -> Sample:
        """Those along its one column, at the rows that have weight."""
        assert self.axis is not None
        sample = Sample(self.axis.sample.x, *(part[self.axis.at] for part in self.weighted(r, h)))
        return sample if sample.w.all() else sample.take(sample.w > 0)

    def curve(self, prior: Prior) -> Features:
        """The features of its one column under a prior."""
        assert self.axis is not None
        rows, stage, cells = self.rows, self.stage, self.axis.cells(500)
        sample = cells.pooled(*self.weighted(rows.y, rows.w))
        held = (stage.trace.degree, marks_of(stage)) if stage and self.roughness else ()
        features = curve_features(prior, sample, self.axis.units.x, *held)
        if self.roughness is None or self.roughness.order is None:
            features = features.having([Part.LINE, Part.POWERS], 1.0, tuned=True)
        if self.multiplier is not None:
            features = features.having([Part.CONSTANT], _YIELDING)
        return with_missing(features) if len(self.axis.sample) < len(rows) else features

    def pair(self, margins: Sequence[Margin], most: int = 24) -> None:
        """Take the products of two margins as its features."""
        a, b = self.margins = margins
        usable = len(a) and len(b)
        self.features = pair_features(a, b, max(most, len(a), len(b))) if usable else nothing()

    def add_jump(self, gap: Gap) -> None:
        """Let its curve jump within a gap, if it is automatic and does not already."""
        prior, (low, high) = self.prior, gap
        if prior is None or type(self.placed.shape) is not Auto:
            return
        ramps = (own.ramp.breaks for own in prior.features if not own.kink)
        if not any(ramp[0] <= high and low <= ramp[-1] for ramp in ramps):
            step = Break((low + high) / 2, Curve.through(np.array(gap), np.arange(2.0)))
            self.prior = replace(prior, features=[*prior.features, step])
            self.features = self.curve(self.prior)


_YIELDING = 1e-6  # a penalty so small that it only lets an unpenalised twin take the effect


def pose_slots(terms: Sequence[Placed], rows: Rows, alone: bool) -> list[Slot]:
    """A slot for each term. One that is `alone` has no intercept beside it."""
    cells = int(np.clip(min(0.8 * len(rows) ** 0.5, min(600, 2 * len(rows)) / len(terms)), 3, 40))
    singles = {term.positions[0] for term in terms if len(term.used) == 1}
    slots = [_slot(term, rows, alone, cells, singles) for term in terms]
    _leave_out_repeats([slot for slot in slots if slot.placed.implied and not slot.note])
    _refuse_interpolation(slots)
    levels = {s.placed.name: len(s.features) for s in slots if s.features.T is None and not s.note}
    if sum(levels.values()) > MOST_LEVELS:
        name = max(levels, key=levels.__getitem__)
        raise DataError(
            f"An additive model takes at most {MOST_LEVELS:,} levels in all, and {name!r} has "
            f"{levels[name]:,}. Merge rare levels, or drop the column if it only labels rows."
        )
    return slots


def nothing() -> Features:
    return level_features(np.zeros(1), shrink=False).having([Part.LEVELS], DROPPED)


def _slot(term: Placed, rows: Rows, alone: bool, cells: int, singles: set[int]) -> Slot:
    slot = Slot(
        term, rows, term.shape, nothing(), unit=Scale(alone * rows.scale.origin, rows.scale.unit)
    )
    if term.by:
        values = term.by(rows.column(term.by.position))
        size = float(np.abs(values).max()) or 1.0
        slot.multiplier, slot.unit = values / size, Scale(0.0, rows.scale.unit / size)
    shape, column = term.shape, rows.given.X.columns[term.positions[0]]
    if len(term.positions) > 1 or shape.joint:
        _pose_surface(slot, alone, singles)
    elif isinstance(shape, Categorical) or (type(shape) is Auto and column.kind == "categories"):
        _pose_levels(slot)
    elif not column.has_order:
        raise DataError(
            f"{column.name!r} holds text or categories, which {shape!r} cannot order; use "
            f"Categorical().on({column.name!r}), or convert it to numbers or dates."
        )
    elif np.isnan(rows.column(term.positions[0])).all():
        slot.note = "missing in every row"
    else:
        _pose_curve(slot, alone, cells)
    return slot


def _pose_levels(slot: Slot) -> None:
    term, n = slot.placed, len(slot.rows)
    codes = np.unique(slot.rows.given.X.values[term.positions[0]])
    slot.shape = Categorical(shrink=term.lenient)
    if term.lenient and len(codes) == 1 and not term.by:
        slot.note = "constant"
    elif term.lenient and n - len(np.unique(slot.rows.column(term.positions[0]))) < n / 20:
        slot.note = "labels the rows"  # its effects could not be told from the noise
    else:
        slot.features = level_features(codes, term.lenient)


def _pose_curve(slot: Slot, alone: bool, cells: int) -> None:
    rows, term = slot.rows, slot.placed
    axis, stage = Axis.along(rows, term.positions[0]).stage(term.shape, slot.unit)
    slot.axis, whole, linear = axis, stage.trace, _is_linear(stage.trace)
    slot.roughness = tuned_roughness(whole)
    if slot.roughness and whole.constrained:
        stage = axis.stage(Unpenalised(term.shape), slot.unit)[1]
    if not linear and (whole.constrained or not slot.roughness):
        slot.stage = stage if alone or term.by else anchored(stage, whole.level)
    idle = slot.multiplier is not None and not slot.multiplier.any()
    x = np.empty(0) if idle else slot.along(rows.y, rows.w).pooled().x
    if len(x) > 1:
        slot.prior = Prior.plain(x, 1 if linear else cells)
        slot.features = slot.curve(slot.prior)
    elif len(axis.sample) < len(rows) or slot.multiplier is not None:
        slot.features = slot.curve(Prior.plain(np.arange(2.0), 1))
    elif not slot.is_class:
        slot.note, slot.stage = "constant", None
    if linear and not slot.note:
        slot.shape = Linear()
        slot.features = slot.features.having([Part.BENDS, Part.CONSTANT], DROPPED)
        slot.features = slot.features.having([Part.LINE, *[Part.CONSTANT] * bool(term.by)], FREE)


def _pose_surface(slot: Slot, alone: bool, singles: set[int]) -> None:
    rows, term = slot.rows, slot.placed
    d = len(term.positions)
    if isinstance(term.shape, Categorical):
        raise ShapeError("Categorical takes one column; for the cells of two, use Auto().on(a, b).")
    if type(term.shape) is Auto:
        slot.roughness = AUTOMATIC
        if d == 2 and singles.issuperset(term.positions) and not term.by:
            a, b = (pair_margin(rows, j) for j in term.positions)
            if (count := len(a.basis) * len(b.basis)) > MOST_LEVELS:
                raise DataError(
                    f"A pair takes at most {MOST_LEVELS:,} cells, and {term.name!r} has "
                    f"{count:,}; merge rare levels."
                )
            slot.pair([a, b])
            return
    else:
        slot.cloud = Cloud.of(rows, term.positions, slot.unit)
        whole = trace(term.shape, slot.cloud.x, slot.cloud.frame)
        slot.roughness = tuned_roughness(whole)
        if whole.constrained or not slot.roughness:
            stage: Stage
            if slot.roughness:  # on the surface's own basis, to which no limit on rows applies
                x, frame = slot.cloud.x, slot.cloud.frame
                own = trace(Unpenalised(term.shape), x, frame)
                stage = Stage(own, frame, own.L_units(x, frame), rows.loss, rows.settings.solver)
            else:
                stage = slot.cloud.stage(whole)
            slot.stage = stage if alone or term.by else anchored(stage, whole.level)
    if d > MOST_SMOOTH_COLUMNS and slot.roughness:
        raise DataError(
            f"A smooth surface takes at most {MOST_SMOOTH_COLUMNS} columns, found {d}; add terms "
            "of one or two columns instead."
        )
    if slot.roughness or d <= 3:
        k = max((slot.roughness and slot.roughness.order) or 2, 2 if slot.stage else 1)
        cells = min(_SURFACE_CELLS.get(d, 20), int(len(rows) ** (1 / (d + 0.5))) + 1)
        margins = [margin(rows, j, cells, k) for j in term.positions]
        # A class holds for the whole of its term, so that keeps its main effects.
        without = [j in singles and not (slot.stage or term.by) for j in term.positions]
        slot.features = tensor_features(margins, without)
        if term.by:
            slot.features = slot.features.having([Part.CONSTANT], _YIELDING)


def margin(rows: Rows, position: int, cells: int, k: int = 2) -> Features:
    """One column's part in a surface: its constant, and then its centred features."""
    x = rows.column(position)
    if rows.given.X.columns[position].kind == "categories" and not (
        rows.given.X.columns[position].ordered
    ):
        features = level_features(np.unique(x), shrink=True)
        shares = np.bincount(features.basis.planes(x)[0][0], rows.w) / rows.w.sum()
        T = np.column_stack([np.ones(len(shares)), np.eye(len(shares)) - shares])
        part = np.append(Part.CONSTANT, features.part)
        return Features(features.basis, T, part, part, np.ones(len(part)), part > 0)
    axis = Axis.along(rows, position)
    distinct = axis.sample.pooled().x
    prior = Prior.plain(distinct if len(distinct) > 1 else np.arange(2.0), cells, k)
    features = curve_features(prior, axis.cells(500).pooled(rows.y, rows.w), axis.units.x)
    return with_missing(features) if len(axis.sample) < len(rows) else features


def pair_margin(
    rows: Rows, position: int, axis: Axis | None = None, gaps: Sequence[Gap] = ()
) -> Margin:
    """One column's part in a pair. Its `axis` is made if it has none."""
    if rows.given.X.columns[position].kind == "categories" or np.isnan(rows.column(position)).all():
        codes, at = np.unique(rows.column(position), return_inverse=True)
        return level_margin(codes, np.bincount(at, rows.w) / rows.w.sum())
    axis = axis or Axis.along(rows, position)
    sample = axis.cells(500).pooled(rows.y, rows.w)
    missing = 1 - sample.w.sum() / rows.w.sum() if len(axis.sample) < len(rows) else 0.0
    cells = int(np.clip(1.2 * len(rows) ** (1 / 3), 3, 24))
    return curve_margin(sample, axis.units.x, cells, gaps, missing)


def tuned_roughness(found: Trace) -> Roughness | None:
    """The penalty of a shape, if it is quadratic and its strength is for the data to choose."""
    roughness = found.roughness
    usable = roughness and found.constants[roughness.constant].given is None
    return roughness if usable and roughness and (roughness.order or 2) in (1, 2, 3, 4) else None


def _is_linear(found: Trace) -> bool:
    """Whether a class says that f'' is 0, and nothing else."""
    said = {(b.k, b.sign, b.offset, b.constant) for b in found.derivative_bounds}
    whole = found.only_bounds and not found.penalised and len(found.recognised) == 2
    return whole and said == {(2, 1, 0, None), (2, -1, 0, None)}


def _leave_out_repeats(slots: Sequence[Slot]) -> None:
    """Of columns that differ only in their units or labels, keep the first."""

    def values(slot: Slot, rows: slice) -> Array:
        x = slot.rows.given.X.values[slot.placed.positions[0]][slot.rows.order[rows]]
        if slot.axis is None:
            return pd.factorize(x)[0].astype(float)
        return np.nan_to_num(slot.axis.units.x.standard(x), nan=0.5)

    def same(first: Slot, second: Slot) -> bool:
        x, u = values(first, slice(None)), values(second, slice(None))
        return bool(min(np.abs(x - u).max(), np.abs(x + u - 1).max()) < 1e-9)

    seen: dict[tuple[bool, float], list[Slot]] = {}
    for slot in slots:
        key = slot.axis is None, round(float(values(slot, slice(1000)).var()), 6)
        alike = seen.setdefault(key, [])
        if twin := next((other for other in alike if same(other, slot)), None):
            slot.note, slot.features = f"repeats {twin.placed.name}", nothing()
        else:
            alike.append(slot)


def _refuse_interpolation(slots: Sequence[Slot]) -> None:
    """On one column, a rising and a falling function add up to any function. So do many pairs."""
    bounds = []
    for slot in slots:
        if slot.axis and slot.axis.distinct > 2 and not (slot.roughness or slot.placed.by):
            bound = slot.stage.trace.kernel if slot.stage else DerivativeBound(1, sign=0)
            if isinstance(bound, DerivativeBound) and not (bound.two_sided or bound.slope):
                bounds.append((slot.axis, bound))
    for (first, a), (second, b) in combinations(bounds, 2):
        clash = (a.k, a.sign) != (b.k, b.sign) and (a.sign * b.sign or a.k == b.k)
        if clash and np.allclose(first.x, second.x, rtol=0, atol=1e-12):
            raise ShapeError(
                f"The terms for {first.units.column.name!r} and {second.units.column.name!r} are "
                "on the same values, where their sum can be any function, so it would follow the "
                "noise. Keep one, such as F(1)."
            )
