"""The observations of a density, made ready for any class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decomp.arrays import Array, Index, Mask
from decomp.data.samples import Sample, Scale, sort_rows
from decomp.data.tables import Data
from decomp.errors import DataError
from decomp.models.density.support import Support
from decomp.selection.splits import Split, make_splits
from decomp.settings import Settings
from decomp.shapes.unknown import Units

_BINS = 4096


@dataclass(frozen=True)
class Draws:
    """Rows in standard units and in a seeded random order: row i is row ``order[i]`` of `data`.

    Folds dealt along sorted x would share their every bump, which rewards overfitting. `distinct`
    holds the sorted values with their weights. Row i lies in bin ``bins[i]``, at `centres`.
    """

    data: Data
    settings: Settings
    support: Support
    distinct: Sample
    centres: Array
    bins: Index
    w: Array
    order: Index

    @staticmethod
    def of(data: Data, settings: Settings, support: Support) -> "Draws":
        rng, u = settings.rng(), support.scale.standard(data.X.values[0])
        sample, order = sort_rows(u, data.y, data.w, rng)
        distinct = sample.pooled()
        if _quartile_range(distinct.x) < 1e-8:
            raise DataError(
                "Half of x lies within 1e-8 of the width of its support, which is too fine to "
                "resolve. Drop stray values, narrow the support, or fit the logarithm of x."
            )
        ends = sample.tie_ends if len(distinct) <= _BINS else sample.bin_ends(_BINS)
        bins = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
        rows, centres = rng.permutation(len(sample)), sample.pooled(ends=ends).x
        return Draws(
            data, settings, support, distinct, centres, bins[rows], sample.w[rows], order[rows]
        )

    @cached_property
    def splits(self) -> list[Split]:
        return make_splits(self.settings.cv, self.data, self.order, self.settings.rng())

    @cached_property
    def height(self) -> float:
        """A typical value of the density. Curves are solved for in this unit."""
        return 0.5 / _quartile_range(self.distinct.x)

    def units(self, log: bool) -> Units:
        scale = self.support.scale
        unit = self.support.mass * self.height / scale.unit
        f = Scale(float(np.log(unit)), 1.0) if log else Scale(0.0, unit)
        return Units(scale, f, self.data.X.columns[0])

    def totals(self, rows: Mask | Index | None) -> Array:
        """The weight of some rows, or of all, in each bin."""
        chosen = slice(None) if rows is None else rows
        return np.bincount(self.bins[chosen], self.w[chosen], len(self.centres)).astype(float)


def _quartile_range(x: Array) -> float:
    return float(np.ptp(np.interp([0.25, 0.75], np.linspace(0, 1, len(x)), x)))
