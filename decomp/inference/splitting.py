"""A test of any convex class, by sample splitting.

Let p be a guess at the mean on some rows, made from other rows, and q its projection on the class.
Then h = p - q has <h, f - q> <= 0 for every member f, so <h, y - q> over its standard error is at
most standard normal under the null. The rows are dealt into folds, and each fold is tested with a
guess from the folds before it, so the folds' scores add up as a martingale.

That needs independent folds. Groups are dealt whole. Noise that all folds share, such as serial
noise, is made independent by adding simulated copies of it that sum to zero over the folds (data
fission).
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from decomp.arrays import Array, Index
from decomp.data.samples import Sample
from decomp.inference.adjusted import Adjusted
from decomp.inference.smoothers import local_lines
from decomp.solvers.base import Engine, Stage
from decomp.solvers.choose import basis_for, kernel_bound, make_engine
from decomp.solvers.general import GeneralEngine

FOLDS = 4


class SplitTest:
    """The folds and guesses for one sample and the classes of one order."""

    def __init__(self, rows: Adjusted, order: int, splits: int, rng: np.random.Generator) -> None:
        self.rows, self.sample = rows, (sample := rows.sample)
        ends = sample.bin_ends(int(np.clip(4 * len(sample) ** (1 / 3), 32, 200)))
        self.centres = sample.pooled(ends=ends).x
        self.bins = bins = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
        self.folds: list[Index] = [fold for _ in range(splits) for fold in _deal(rows, rng)]
        self.parts = [sample.take(fold) for fold in self.folds]
        for shared in rows.shared:
            noise = rng.standard_normal((splits, FOLDS, shared.shape[1]))
            noise = np.sqrt(FOLDS) * (noise - noise.mean(axis=1, keepdims=True))
            self.parts = [
                replace(part, y=part.y + shared.matvec(own)[fold])
                for part, fold, own in zip(
                    self.parts, self.folds, np.vstack(list(noise)), strict=True
                )
            ]
        sums = (
            np.array(
                [
                    [np.bincount(bins[fold], part.w * v, len(ends)) for v in (1.0, part.x, part.y)]
                    for fold, part in zip(self.folds, self.parts, strict=True)
                ]
            )
            .transpose(1, 0, 2)
            .reshape(3, splits, FOLDS, -1)
        )
        whole = [np.bincount(bins, sample.w * v) for v in (1.0, sample.x, sample.y)]
        # For each fold, the sums over the one, two and three folds before it in a cycle.
        before = np.cumsum([np.roll(sums, lag, axis=2) for lag in range(1, FOLDS)], axis=0)
        columns = before.transpose(1, 4, 2, 3, 0).reshape(3, len(ends), -1)
        columns = np.dstack([columns, np.array(whole)])
        # A ridge would bend the ends, which a class of a higher order takes for a violation.
        w, wx, wy = columns
        lines = local_lines(self.centres, w, wx, wy, ridge=0.5 * (order == 1)).T
        self.guesses, self.smooth = lines[:-1].reshape(splits * FOLDS, FOLDS - 1, -1), lines[-1]

    def score(self, stage: Stage, L: Array) -> tuple[float, Array]:
        """A z-score, and what the rows of each bin add to it.

        It is the mean over each split and each fold that can come first. However they depend on
        each other, a mean of such scores has a variance of at most 1.
        """
        pulls, projector = np.zeros(len(self.centres)), _Projector(stage, self.sample, L)
        for fold, rows, guesses in zip(self.folds, self.parts, self.guesses, strict=True):
            for guess in guesses:
                p = np.interp(rows.x, self.centres, guess)
                h = projector.gap(rows, p)
                if h.any():
                    a = rows.w * h
                    a /= np.sqrt(self.rows.variance_of(fold, a, FOLDS))
                    pulls += np.bincount(self.bins[fold], a * (rows.y - p + h), len(pulls))
        pulls /= len(self.folds) * np.sqrt(FOLDS - 1)
        # The variances are estimates, so read the score as a t, and give the z with the same tail.
        t, dof = pulls.sum(), self.rows.dof
        return float(np.sign(t) * np.sqrt((dof - 0.5) * np.log1p(t**2 / dof))), pulls

    def departure(self, stage: Stage, L: Array) -> tuple[Array, Array]:
        """At each row, a smooth fit to all rows, and how far it lies from its projection."""
        p = np.interp(self.sample.x, self.centres, self.smooth)
        return p, _Projector(stage, self.sample, L).gap(self.sample, p)


class _Projector:
    """Least squares in a class at one L, on any rows of a sample."""

    def __init__(self, stage: Stage, sample: Sample, L: Array) -> None:
        self.stage, self.L = stage, L
        self.rows: Sample | None = None
        self.general = kernel_bound(stage) is None
        if self.general:
            # A declared class may depend on its points, so it always gets all of them.
            pooled = sample.pooled()
            self.engine: Engine = GeneralEngine(stage, pooled, basis_for(stage, pooled.x))
        self.accuracy = 1e-3 if self.general or stage.trace.order > 2 else 1e-6

    def gap(self, rows: Sample, p: Array) -> Array:
        """p less its projection; zero if the solver's error could set its direction."""
        target = replace(rows, y=p).pooled()
        if self.general or rows is self.rows:
            self.engine.update(target)
        else:
            self.engine, self.rows = make_engine(self.stage, target), rows
        h = p - self.engine.fit(self.L)(rows.x)
        return h * (np.abs(h).max() > self.accuracy)


def _deal(rows: Adjusted, rng: np.random.Generator) -> list[Index]:
    """Each run of four rows, or of four groups in the order of x, gives one to each fold."""
    unit = np.arange(len(rows.sample))
    if rows.clusters:
        codes = rows.clusters.codes
        unit = np.argsort(np.argsort(np.bincount(codes, unit) / np.bincount(codes), kind="stable"))[
            codes
        ]
    runs = np.tile(np.arange(FOLDS), (unit.max() // FOLDS + 1, 1))
    labels = rng.permuted(runs, axis=1).ravel()[unit]
    return [np.flatnonzero(labels == k) for k in range(FOLDS)]


def p_value(z: float) -> float:
    """It is 1 if no guess left the class."""
    return float(ndtr(-z)) if z else 1.0
