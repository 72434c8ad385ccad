"""The penalties of a sum by restricted likelihood, and each curve's own prior."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from decomp.arrays import Array
from decomp.data.samples import Sample
from decomp.models.additive.backfit import Backfit
from decomp.models.additive.descent import settle, working
from decomp.models.additive.ridge import Ridge
from decomp.models.additive.slots import AUTOMATIC, Slot
from decomp.models.curve_tuning import Noise, strength_of, tune_curve
from decomp.noise.chords import chord_residuals
from decomp.noise.dependence import Dependence
from decomp.shapes.smooth import Smooth
from decomp.smoothing.evidence import tuned_penalty
from decomp.smoothing.expansions import Planes
from decomp.smoothing.features import Features, Part, Prior
from decomp.smoothing.jumps import find_steps
from decomp.smoothing.leverage import left_out, unevenness

_CLEAR = 4.0  # in Mallows' criterion, by which another spline must beat the plain one
_FEWEST = 8  # distinct x, to tell one kind of spline from another


def tune(fit: Backfit, slots: Sequence[Slot], dependence: Dependence) -> None:
    """Set the tuned penalties, given the blocks, and refit."""
    rows, design, loss = fit.rows, fit.ridge.design, fit.rows.loss
    tuned = design.stacked("tuned") & ~np.isin(design.term, list(fit.blocks))
    group = design.term * (design.stacked("group").max() + 1) + design.stacked("group")
    bends, last = design.stacked("part") == Part.BENDS, np.inf
    once = loss.is_quadratic and dependence.independent and not np.ptp(rows.w)
    for _ in range(1 if once else 12):
        z, h = working(fit)
        residuals, edf = z - fit.f, total_edf(slots)
        plain = max(Dependence().variance(h * residuals * unevenness(h, edf), h, edf), 1e-300)
        inflation = np.append(inflations(fit, slots, dependence), 1.0)
        variance: float | None = max(plain, loss.least_dispersion(rows.y) * (h @ rows.w) / h.sum())
        if loss.is_quadratic:  # it is estimated with the penalties, but for what weights add
            variance, usual = None, h @ residuals**2 / max(len(h) - edf, 1)
            inflation *= max(plain / (usual or np.inf), 1.0)
        r = residuals + fit.values[0]
        r -= np.average(r, weights=h)
        G, b = fit.ridge.gram(h), design.transposed_times(h * r)
        fresh = tuned & (fit.ridge.penalty == design.stacked("penalty"))
        start = np.where(fresh, 1e-3 * h.mean(), fit.ridge.penalty)
        start[-1] = 0.0  # a term that is alone has a constant of its own, once it is a block
        problem = G, b, h @ r**2, len(rows), group, bends, start, tuned
        penalty, used = tuned_penalty(*problem, variance, inflation[design.term])
        for slot, own in zip(slots, np.bincount(design.term, used), strict=False):
            slot.edf = own
        fit.penalise(penalty)
        if loss.shifts or not _scoring_step(fit, z, h):
            settle(fit)
        last, before = fit.loss, last
        if abs(before - last) <= max(0.005, 1 / len(rows)) * abs(last):
            break


def _scoring_step(fit: Backfit, z: Array, h: Array) -> bool:
    """Take one step, on the products that the tuning made. False if it raised the loss much."""
    values, before = fit.values, fit.loss + fit.ridge.cost
    fit.solve(z, h, 3e-3, 30)
    if not (safe := fit.loss <= before + 0.05 * abs(before)):
        fit.values = values
    return safe


def total_edf(slots: Sequence[Slot]) -> float:
    """The effective degrees of freedom, with the intercept's."""
    return sum(slot.edf for slot in slots) + 1


def inflations(fit: Backfit, slots: Sequence[Slot], dependence: Dependence) -> Array:
    """For each term, how many times noisier its rows are for sharing their noise."""
    if dependence.independent:
        return np.ones(len(slots))
    (z, h), edf = working(fit), total_edf(slots)
    residuals = z - fit.f
    plain = max(Dependence().variance(h * residuals, h, edf), 1e-300)
    return np.array([_noise(slot, residuals, h, edf, dependence) for slot in slots]) / plain


def redesign(fit: Backfit, slots: Sequence[Slot]) -> None:
    """Go on with the slots' present features. Terms that are unchanged keep their fit."""
    before, features = fit.ridge, [slot.features for slot in slots]
    features.append(before.design.features[-1])
    if np.array_equal(before.design.places(features), np.arange(len(before.design.features))):
        return
    design = before.design.rebuilt(features, lambda j: slots[j].planes())
    fit.redesign(design)
    carry_over(before, fit.ridge)


def carry_over(before: Ridge, after: Ridge) -> None:
    """Copy the penalties and coefficients of the terms that two ridges share."""
    old, now = before.design.carried(after.design)
    after.penalty[now], after.beta[now] = before.penalty[old], before.beta[old]
    after.penalise(after.penalty)


def refine(fit: Backfit, slots: Sequence[Slot], dependence: Dependence, bent: bool = True) -> bool:
    """Give each curve the prior that its partial residuals ask for. True if any has changed.

    It looks at those that have breaks or miss something, and if `bent`, at all that bend.
    """
    (z, h), design, changed = working(fit), fit.ridge.design, False
    residuals, edf = z - fit.f, total_edf(slots)
    for j in sorted(range(len(slots)), key=lambda j: -round(slots[j].edf, 6)):
        slot = slots[j]
        if (
            slot.axis is None
            or slot.prior is None
            or slot.note
            or not (slot.roughness or slot.stage)
        ):
            continue
        roughness = slot.roughness or AUTOMATIC
        if slot.axis.distinct < (2 if (chosen := roughness.order is not None) else _FEWEST):
            continue
        used = np.isfinite(fit.ridge.penalty[design.columns(j)])
        if not chosen:
            if len(h) < 20 * len(slots) and not used.any():  # some idle column would be lucky
                continue
            due = slot.prior.features or (bent and used[slot.features.part == Part.BENDS].any())
            if not (due or _misses(slot.along(residuals, h))):
                continue
        sample = slot.along(partial := residuals + fit.term(j), h)
        if len(sample.tie_ends) < (2 if chosen else _FEWEST):  # among the rows that have weight
            continue
        at = np.arange(len(h))[slot.axis.at]
        at = at[slot.weighted(z, h)[1][at] > 0]
        noise = Noise(
            fit.rows, dependence.take(at), slot.axis.position, edf - slot.edf, fit.rows.w[at]
        )
        smoother, members = tune_curve(
            sample, roughness, noise, slot.stage if slot.roughness else None
        )
        plain = [
            m.candidate.k == 2 and not (m.candidate.adaptive or m.fit.features) for m in members
        ]
        best = int(np.argmin([m.risk(smoother.noise) for m in members] - _CLEAR * np.array(plain)))
        member, had = members[best], isinstance(slot.shape, Smooth)
        if not chosen and not had and plain[best] and 3 * member.fit.edf < len(slot.prior.breaks):
            continue
        prior = Prior.of(member.fit)
        features = slot.curve(prior)
        if bent and not chosen:
            penalty = fit.ridge.penalty[design.columns(j)]
            if not _predicts_better(slot, features, design.planes[j], penalty, partial, h):
                continue
        slot.prior = prior
        slot.shape = member.candidate if slot.roughness and not chosen else slot.shape
        slot.features = features
        changed = True
        residuals[at] = (sample.y - member.fit.at(sample.x)) * (
            1 if slot.multiplier is None else slot.multiplier[at]
        )
    if changed:
        redesign(fit, slots)
    return changed


def _predicts_better(
    slot: Slot, features: Features, planes: Planes, penalty: Array, r: Array, h: Array
) -> bool:
    """Whether new features beat a slot's own, at its `penalty`, on rows left out one by one."""
    start = np.where(features.tuned & (features.part != Part.BENDS), h.mean(), features.penalty)
    fits = (slot.features, planes, penalty), (features, slot.planes(features), start)
    before, after = (left_out(own, at, np.append(0.0, on[1:]), r, h) for own, at, on in fits)
    return bool(h @ after**2 < h @ before**2)


def keep_penalties(fit: Backfit, slots: Sequence[Slot]) -> None:
    """Write the tuned penalties into the slots' own features."""
    for j, slot in enumerate(slots):
        own, start = fit.ridge.penalty[fit.ridge.design.columns(j)].copy(), slot.features
        if (
            slot.prior
            and slot.roughness
            and slot.axis
            and (bends := start.part == Part.BENDS).any()
        ):
            factor = (
                own[bends][0] / start.penalty[bends][0] if np.isfinite(own[bends][0]) else np.inf
            )
            slot.strength = strength_of(slot.prior, slot.axis, slot.unit, slot.roughness) * factor
        slot.features = replace(start, penalty=own)


def _noise(slot: Slot, residuals: Array, h: Array, edf: float, dependence: Dependence) -> float:
    """The long-run variance that a term sees, at its own resolution."""
    cells, position = None, slot.placed.positions[0]
    if slot.axis is not None:
        cells = slot.axis.cells(max(int(slot.edf), 3)).cell
    elif slot.features.T is None:
        cells = slot.planes()[0][0].astype(np.intp)
    along = position if slot.axis and not slot.axis.units.x.periodic else -1
    return dependence.variance(
        h * residuals, h, slot.edf if cells is not None else edf, cells, along
    )


def _misses(residuals: Sample) -> bool:
    """Whether residuals along a column show a jump, or are clearly larger than the noise."""
    if len(residuals.tie_ends) < _FEWEST:
        return False
    chords, n = float(np.mean(chord_residuals(residuals) ** 2)), len(residuals)
    fast = np.mean(residuals.w * residuals.y**2) > chords * (1 + 4 / np.sqrt(n))
    return bool(fast or find_steps(residuals.pooled(), chords))
