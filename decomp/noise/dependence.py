"""Rows that share their noise, and what that does to the variance of a fit."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from decomp.arrays import Array, Index
from decomp.data.samples import Sample
from decomp.noise.chords import chord_residuals

_FEWEST = 30  # distinct x, below which their differences are more likely signal than noise


@dataclass(frozen=True)
class Serial:
    """Noise with a `correlation` between neighbours. A long mean has `inflation` times the variance
    that it would have without.
    """

    correlation: float
    inflation: float

    @property
    def reach(self) -> int:
        """The lag at which an AR(1) of this inflation has a correlation of exp(-3), or 0.05."""
        return ceil(-3 / np.log((self.inflation - 1) / (self.inflation + 1)))


@dataclass(frozen=True)
class Dependence:
    """Rows with one of the `groups` codes share noise. So do those near in `time`, if `serial`.

    `time` ranks each row's value of the column at `position`, and ties share a rank.
    """

    groups: Index | None = None
    serial: Serial | None = None
    time: Index | None = None
    position: int | None = None

    def take(self, rows: Index | slice) -> "Dependence":
        groups, time = (None if part is None else part[rows] for part in (self.groups, self.time))
        return replace(self, groups=groups, time=time)

    @property
    def independent(self) -> bool:
        return self.groups is None and self.serial is None

    def clusters(self) -> Index | None:
        """Codes for sets of rows that are all but independent of each other."""
        if self.serial is None or self.time is None:
            return self.groups
        return self.time // min(3 * self.serial.reach, max(int(self.time.max()) // 10, 1))

    def variance(
        self, scores: Array, h: Array, edf: float, cells: Index | None = None, along: int = -1
    ) -> float:
        """The long-run variance of a row of weight 1, from each row's weight h times its residual.

        It is the sandwich estimate for local means in the `cells` of a term `along` a column, so it
        holds whether weights are precisions or sampling weights.
        """
        n = len(scores)
        plain = float(np.einsum("i,i", scores, scores)) / max(1 - edf / n, 1 / n)
        if self.serial and along == self.position:
            plain *= max(1 - edf / n, 1 / n) / max(1 - self.serial.inflation * edf / n, 0.5)
            if self.time is not None and self.time.max() + 1 < n:
                plain = max(plain, _clustered(scores, self.time, edf))
            return self.serial.inflation * plain / h.sum()
        if (clusters := self.clusters()) is None:
            return plain / h.sum()
        if cells is not None:
            clusters = np.unique(clusters * (cells.max() + 1) + cells, return_inverse=True)[1]
        return max(plain, _clustered(scores, clusters, edf)) / h.sum()


def _clustered(scores: Array, clusters: Index, edf: float) -> float:
    totals = np.bincount(clusters, scores)
    return float(totals @ totals) / max(1 - edf / max(int(np.count_nonzero(totals)), 1), 0.5)


def cluster_means(sample: Sample, groups: Index) -> Sample:
    """A row for each group within each of some stretches of x, in order."""
    n = len(sample)
    stretches = np.arange(n) * max(int(len(np.unique(groups)) ** (1 / 3)), 1) // n
    at = np.unique(groups * (stretches[-1] + 1) + stretches, return_inverse=True)[1]
    w, x, y = (np.bincount(at, sample.w * part) for part in (1.0, sample.x, sample.y))
    return Sample(x / w, y / w, w.astype(float)).take(np.argsort(x / w, kind="stable"))


def ties_share_noise(sample: Sample) -> bool:
    """Whether rows at one x differ far less than their mean does from its neighbours' means."""
    if not sample.tied or len(sample.tie_ends) < _FEWEST:
        return False
    means = sample.pooled()
    counts, spare = np.diff(sample.tie_ends, prepend=0), len(sample) - len(means)
    if spare < max(_FEWEST, len(sample) / 10):
        return False
    within = sample.w @ (sample.y - means.y.repeat(counts)) ** 2 / spare
    # A median ignores jumps; 0.455 is that of a squared normal variable.
    between = np.median(chord_residuals(means)[counts > 1] ** 2) / 0.455
    luck = 3 * np.sqrt(8 / np.count_nonzero(counts > 1) + 2 / spare)
    return bool(between > within * max(np.exp(luck), 1.5))
