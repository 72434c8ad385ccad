"""From members' held-out predictions to the least-squares problem that weighs them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from decomp.arrays import Array
from decomp.data.samples import Sample
from decomp.losses import Loss, Squared
from decomp.models.aggregate.families import Family, Folds, Member
from decomp.selection.stacking import Stacking

_CAUTION = 5.5  # a member's price, in noise variances per root degree of freedom


def stacking_of(members: Sequence[tuple[Family, Member]], folds: Folds) -> Stacking:
    sample, settings = folds.axis.sample, folds.axis.settings
    targets = [folds.runs(fold) for fold in range(len(folds.splits))]
    rows = sum(len(target.points) for target in targets)

    robust = settings.selector == "median_of_means"
    if robust or type(settings.loss) is not Squared:
        family, best = min(members, key=lambda pair: pair[1].loss)
        for fold, target in enumerate(targets):
            f = best.curves[fold](family.place(target.points.x))
            targets[fold] = replace(
                target, points=_working(settings.loss, target.points, f, robust)
            )

    blocks, places, squares = [], [], np.zeros(len(members))
    for fold, target in enumerate(targets):
        block = np.empty((len(members), len(target.starts)))
        for at, (family, member) in enumerate(members):
            runs = folds.condensed(fold) if family.condenses(fold) else target
            r = member.curves[fold](family.place(runs.points.x)) - runs.points.y
            weighted = r * runs.points.w
            squares[at] += weighted @ r + runs.rest
            block[at] = runs.total(weighted)
        blocks.append(block / np.sqrt(target.total(target.points.w)))
        places.append(target.points.x[target.starts])
    x = np.concatenate(places)
    order = np.argsort(x, kind="stable")

    noise = squares.min() / rows
    weight = sum(target.points.w.sum() for target in targets)
    price = _CAUTION * np.sqrt(noise * weight * _variances(members, sample.x))
    return Stacking(np.hstack(blocks)[:, order], _rank_of(x[order], sample.x), price, noise)


def _rank_of(at: Array, x: Array) -> Array:
    """The share of the sorted x that lie below each point, counting half of its ties."""
    return (np.searchsorted(x, at) + np.searchsorted(x, at, side="right")) / (2 * len(x))


def _variances(members: Sequence[tuple[Family, Member]], x: Array) -> Array:
    """Each member's variance, averaged over x, by the jackknife over folds.

    Even probes count for two rows in all, so a fit that swings in a gap between the data is seen.
    """
    at_data = x[np.linspace(0, len(x) - 1, min(len(x), 211)).astype(np.intp)]
    probes = np.append(at_data, np.linspace(0.03, 0.97, 16))
    weights = np.repeat([1 / len(at_data), 2 / len(x) / 16], [len(at_data), 16])
    values = np.array([[c(family.place(probes)) for c in m.curves] for family, m in members])
    return (values.shape[1] - 1) * values.var(axis=1) @ weights


def _working(loss: Loss, test: Sample, f: Array, robust: bool) -> Sample:
    """The response and weights whose squared error is close to the loss near f."""
    spread = np.median(np.abs(test.y - f)) + 1e-9
    z, h = loss.quadratic(test.y, f)
    if loss.shifts or not loss.smooth:
        # A kink has no curvature row by row, but has some on average over the residuals.
        below, at, above = (loss.score(test.y, f + step) for step in (-spread, 0.0, spread))
        mean = max(np.average(below - 2 * at + above, weights=test.w), 1e-12) / (2 * spread**2)
        z, h = f + (z - f) * h / mean, np.full(len(f), mean)
    if robust and loss.shifts:
        h = h / np.maximum(np.abs(z - f) / (3 * spread), 1.0)
    return Sample(test.x, z, test.w * h)
