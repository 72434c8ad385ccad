"""The observations of a density, made ready for any class."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from decomp.arrays import Array, Index, Mask
from decomp.data.samples import Sample, Scale, sort_rows
from decomp.data.tables import Data
from decomp.errors import DataError
from decomp.models.density.support import Support
from decomp.models.density.ties import independent_draws, unheaped
from decomp.selection.splits import Split, make_splits
from decomp.settings import Settings
from decomp.shapes.unknown import Units

_BINS = 4096


@dataclass(frozen=True)
class Draws:
    """Rows in standard units and in a seeded random order: row i is row ``order[i]`` of `data`.

    Folds dealt along sorted x would share their every bump, which rewards overfitting. `given`
    holds the sorted values with their weights, and `distinct` the same without any heaps. Row i
    lies in bin ``bins[i]``, at `centres`.
    """

    data: Data
    settings: Settings
    support: Support
    given: Sample
    distinct: Sample
    centres: Array
    bins: Index
    w: Array
    order: Index
    _totals: dict[int, Array] = field(default_factory=dict)

    @staticmethod
    def of(data: Data, settings: Settings, support: Support) -> "Draws":
        rng, u = settings.rng(), support.scale.standard(data.X.values[0])
        sample, order = sort_rows(u, data.y, data.w, rng)
        given = distinct = sample.pooled()
        if kept := independent_draws(sample):
            sample, order = (
                replace(sample.take(kept[0]), w=kept[1] / kept[1].mean()),
                order[kept[0]],
            )
        if (spread := unheaped(sample, rng)) is not None:
            sample, again = sort_rows(spread, sample.y, sample.w, None)
            order, distinct = order[again], sample.pooled()
        support = replace(support, tail_mass=0.5 / (len(sample) + 1) * (not support.scale.periodic))
        if _quartile_range(distinct.x) < 1e-8:
            raise DataError(
                "Half of x lies within 1e-8 of the width of its support, which is too fine to "
                "resolve. Drop stray values, narrow the support, or fit the logarithm of x."
            )
        ends = sample.tie_ends if len(distinct) <= _BINS else sample.bin_ends(_BINS)
        bins = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
        rows, centres = settings.rng().permutation(len(sample)), sample.pooled(ends=ends).x
        return Draws(
            data,
            settings,
            support,
            given,
            distinct,
            centres,
            bins[rows],
            sample.w[rows],
            order[rows],
        )

    @cached_property
    def splits(self) -> list[Split]:
        return make_splits(self.settings.cv, self.data, self.order, self.settings.rng())

    @cached_property
    def height(self) -> float:
        """A typical value of the density. Curves are solved for in this unit."""
        return 0.5 / _quartile_range(self.distinct.x)

    @cached_property
    def size(self) -> float:
        """The number of independent draws that would say as much: Kish's, or that of the groups."""
        w, everything = self.w, self.training(None)
        variance = float(np.einsum("i,i", w, w))
        if self.data.groups is not None:  # by the design effect on the shares of ten stretches
            stretch = (10 * (np.cumsum(everything) - everything / 2) / w.sum()).astype(np.intp)
            groups = self.data.groups[self.order]
            count = groups.max() + 1
            table = np.bincount(10 * groups + stretch[self.bins], w, 10 * count).reshape(-1, 10)
            shares = table.sum(axis=0) / w.sum()
            scatter = np.sum((table - np.outer(table.sum(axis=1), shares)) ** 2)
            variance = max(variance, scatter / max((1 - shares @ shares) * (1 - 1 / count), 1e-9))
        return float(w.sum() ** 2 / variance)

    def units(self, log: bool) -> Units:
        scale = self.support.scale
        unit = self.support.mass * self.height / scale.unit
        f = Scale(float(np.log(unit)), 1.0) if log else Scale(0.0, unit)
        return Units(scale, f, self.data.X.columns[0])

    def totals(self, rows: Mask | Index | None) -> Array:
        """The weight of some rows, or of all, in each bin."""
        chosen = slice(None) if rows is None else rows
        return np.bincount(self.bins[chosen], self.w[chosen], len(self.centres)).astype(float)

    def training(self, rows: Mask | None) -> Array:
        """The `totals` of a split's training rows, or of all, which every candidate needs."""
        if id(rows) not in self._totals:
            w = self.w if rows is None else self.w * rows
            self._totals[id(rows)] = np.bincount(self.bins, w, len(self.centres)).astype(float)
        return self._totals[id(rows)]


def _quartile_range(x: Array) -> float:
    at, share = np.divmod(np.array([0.25, 0.75]) * (len(x) - 1), 1)
    low, high = x[at.astype(np.intp)], x[np.ceil(at + share).astype(np.intp)]
    return float(np.ptp(low + share * (high - low)))
