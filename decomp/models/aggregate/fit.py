"""Fitting the aggregate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.data.tables import Data
from decomp.losses import Squared
from decomp.models.aggregate.families import Family, Folds, Member, SmoothFamily
from decomp.models.aggregate.gaps import bridge_gaps
from decomp.models.aggregate.model import AggregateModel, Part
from decomp.models.aggregate.residuals import stacking_of
from decomp.models.axis import Axis, Fitted
from decomp.models.candidates import read_shapes
from decomp.settings import Settings
from decomp.shapes.orders import F
from decomp.shapes.smooth import Smooth


def default_candidates(folds: Folds) -> list[Any]:
    """Orders 1 and 2 in both directions, and the smoothers that the data call for."""
    # Each fold must find its own jumps, or the held-out rows would have had a say in them.
    squared, count = type(folds.axis.settings.loss) is Squared, len(folds.splits)
    jumps = squared and 2 * sum(bool(folds.steps(fold)) for fold in range(count)) > count
    smoothers = [Smooth(1), Smooth(2, adaptive=True), Smooth(4)]
    if jumps:
        smoothers.append(Smooth(4, jumps))
    x = folds.axis.sample.x
    if np.abs(x - np.linspace(0, 1, len(x))).max() > 0.2:
        smoothers.append(Smooth(3, ranked=True))
    return [*smoothers, F(1, signed=True), -F(1, signed=True), F(2), -F(2)]


def fit_aggregate(
    candidates: Sequence[Any] | None, data: Data, settings: Settings
) -> AggregateModel:
    """Combine the candidates, or the default ones."""
    default = candidates is None
    candidates = read_shapes(candidates, data, "A list")
    folds = Folds(Axis.of(data, settings))
    families = [
        (SmoothFamily if isinstance(candidate, Smooth) else Family)(candidate, folds, default)
        for candidate in candidates or default_candidates(folds)
    ]
    members = [(family, member) for family in families for member in family.members()]
    local, x = all(family.blends_locally for family in families), folds.axis.sample.x
    knots, weights = _along_x(stacking_of(members, folds).weights(local), x)

    # Averaging the folds' fits is steadier than a refit, but only dealt folds span the data.
    refit = settings.refit and not (default and folds.dealt and len(x) >= 30)
    parts = []
    for family in families:
        own = [(m, w) for (f, m), w in zip(members, weights.T, strict=True) if f is family]
        parts.append(_part(family, [(m, w) for m, w in own if w.any()], knots, refit))
    sites = x[:: max(len(x) // 500, 1)].copy()
    return AggregateModel.of(bridge_gaps(parts, x) if default else parts, folds.axis.units, sites)


def _along_x(weights: Array, x: Array) -> tuple[Array, Array]:
    """Move weights from even ranks to the x there. Ranks that share an x share its weights."""
    quantiles = x[np.linspace(0, len(x) - 1, len(weights)).astype(np.intp)]
    knots, starts, counts = np.unique(quantiles, return_index=True, return_counts=True)
    return knots, np.add.reduceat(weights, starts) / counts[:, None]


def _part(family: Family, used: list[tuple[Member, Array]], knots: Array, refit: bool) -> Part:
    settings, stage = family.axis.settings, family.stage
    curves: list[Curve] = []
    weights: list[Curve | float] = []
    for member, w in used:
        fits = [family.fit(member.L, None)] if refit else member.curves
        curves += [stage.trace.continued(fit, settings.extrapolate) for fit in fits]
        share = w / len(fits)
        weights += [Curve.through(knots, share) if len(knots) > 1 else share[0]] * len(fits)
    path = replace(family.path, loss=settings.loss.in_units(family.path.loss, stage.units.y))
    weight = Curve.through(knots, sum((w for _, w in used), np.zeros(len(knots))))
    if not used:
        return Part(family.candidate, path, weight, None)
    refuse = settings.extrapolate == "raise"
    f = Fitted(Curve.combine(curves, weights), stage.units, stage.trace.bounds, refuse)
    return Part(family.candidate, path, weight, f)
