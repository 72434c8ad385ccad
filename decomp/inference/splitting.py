"""A test of any convex class, by sample splitting.

Let p be a guess at the mean on some rows, made from other rows, and q its projection on the class.
Then h = p - q has <h, f - q> <= 0 for every member f, so <h, y - q> over its standard error is at
most standard normal under the null. The rows are dealt into folds, and each fold is tested with a
guess from the folds before it, so the folds' scores add up as a martingale.
"""

from dataclasses import replace

import numpy as np
from scipy.special import log_ndtr

from decomp.arrays import Array, Index
from decomp.data.samples import Sample
from decomp.inference.smoothers import local_lines
from decomp.noise.chords import chord_residuals, running_mean
from decomp.solvers.base import Engine, Stage
from decomp.solvers.choose import basis_for, kernel_bound, make_engine
from decomp.solvers.general import GeneralEngine

FOLDS = 4


class SplitTest:
    """The folds and guesses for one sample and the classes of one order."""

    def __init__(self, sample: Sample, order: int, splits: int, rng: np.random.Generator) -> None:
        self.sample, n = sample, len(sample)
        squares = chord_residuals(sample) ** 2
        # A short run of equal y, as counts and labels have, is no sign that the noise is nil there.
        self.variance = np.maximum(running_mean(squares, 4), running_mean(squares, 24) / 4)
        ends = sample.bin_ends(int(np.clip(4 * n ** (1 / 3), 32, 200)))
        self.centres = sample.pooled(ends=ends).x
        bins = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))

        # Each run of four rows gives one to each fold.
        runs = np.tile(np.arange(FOLDS), (splits, -(-n // FOLDS), 1))
        labels = rng.permuted(runs, axis=2).reshape(splits, -1)[:, :n]
        self.folds: list[Index] = [np.flatnonzero(row == k) for row in labels for k in range(FOLDS)]
        parts = sample.w, sample.w * sample.x, sample.w * sample.y
        sums = np.array(
            [[np.bincount(bins[f], part[f], len(ends)) for f in self.folds] for part in parts]
        ).reshape(3, splits, FOLDS, -1)
        # For each fold, the sums over the one, two and three folds before it in a cycle.
        before = np.cumsum([np.roll(sums, lag, axis=2) for lag in range(1, FOLDS)], axis=0)
        columns = before.transpose(1, 4, 2, 3, 0).reshape(3, len(ends), -1)
        columns = np.dstack([columns, sums[:, 0].sum(axis=1)])
        # A ridge would bend the ends, which a class of a higher order takes for a violation.
        w, wx, wy = columns
        lines = local_lines(self.centres, w, wx, wy, ridge=0.5 * (order == 1)).T
        self.guesses, self.smooth = lines[:-1].reshape(splits * FOLDS, FOLDS - 1, -1), lines[-1]

    def scores(self, stage: Stage, L: Array) -> Array:
        """A z-score for each split and each fold that can come first."""
        z, projector = np.zeros((len(self.folds), FOLDS - 1)), _Projector(stage, self.sample, L)
        for row, fold, guesses in zip(z, self.folds, self.guesses, strict=True):
            rows, variance = self.sample.take(fold), self.variance[fold]
            for step, guess in enumerate(guesses):
                p = np.interp(rows.x, self.centres, guess)
                h = projector.gap(rows, p)
                if h.any():
                    wh = rows.w * h
                    row[step] = wh @ (rows.y - p + h) / np.sqrt((wh * h) @ (variance + 1e-12))
        by_split = z.reshape(-1, FOLDS, FOLDS - 1)
        total = sum(np.roll(by_split[..., step], -1 - step, axis=1) for step in range(FOLDS - 1))
        # The variances are estimates, so read each score as a t, and give the z with the same tail.
        t, freedom = np.ravel(total) / np.sqrt(FOLDS - 1), len(self.sample) / 2
        return np.sign(t) * np.sqrt((freedom - 0.5) * np.log1p(t**2 / freedom))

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


def combined_pvalue(z: Array) -> float:
    """One p-value from z-scores that may depend on each other in any way.

    It is the least level a at which log(a / p), where positive, averages 1 over the scores' own
    p-values. Under the null each term has a mean of at most a, so Markov's inequality applies.

    Examples
    --------
    >>> round(combined_pvalue(np.full(8, 2.3263479)) / np.e, 4)
    0.01
    """
    logs = np.cumsum(np.sort(log_ndtr(-z)))
    return float(np.exp(min(((len(z) + logs) / np.arange(1, len(z) + 1)).min(), 0.0)))
