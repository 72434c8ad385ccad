"""From members' held-out predictions to the least-squares problem that weighs them."""

from collections.abc import Sequence

import numpy as np

from decomp.arrays import Array
from decomp.data.samples import Sample
from decomp.losses import Loss, Squared
from decomp.models.aggregate.families import Family, Folds, Member
from decomp.selection.stacking import Stacking

_CAUTION = 5.5  # a member's price, in noise variances per root degree of freedom
_MOST_POINTS = 3000  # in a fold; more rows are averaged in runs


def stacking_of(members: Sequence[tuple[Family, Member]], folds: Folds) -> Stacking:
    sample, settings = folds.axis.sample, folds.axis.settings
    tests = [sample.take(split.test) for split in folds.splits]
    rows = sum(map(len, tests))

    def predictions(at: int, fold: int) -> Array:
        family, member = members[at]
        return member.curves[fold](family.place(tests[fold].x))

    targets = tests
    robust = settings.selector == "median_of_means"
    if robust or type(settings.loss) is not Squared:
        at = int(np.argmin([member.loss for _, member in members]))
        targets = [
            _working(settings.loss, test, predictions(at, fold), robust)
            for fold, test in enumerate(tests)
        ]

    blocks, places, squares = [], [], np.zeros(len(members))
    for fold, target in enumerate(targets):
        starts = np.arange(0, len(target), -(-len(target) // _MOST_POINTS))
        block = np.empty((len(members), len(starts)))
        for at, row in enumerate(block):
            r = predictions(at, fold) - target.y
            weighted = r * target.w
            squares[at] += weighted @ r
            row[:] = weighted if len(starts) == len(r) else np.add.reduceat(weighted, starts)
        blocks.append(block / np.sqrt(np.add.reduceat(target.w, starts)))
        places.append(target.x[starts])
    x = np.concatenate(places)
    order = np.argsort(x, kind="stable")

    noise = squares.min() / rows
    weight = sum(target.w.sum() for target in targets)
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
