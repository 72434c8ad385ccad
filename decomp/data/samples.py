"""One covariate and a response, sorted and in standard units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import rankdata

from decomp.arrays import Array, Index, Mask
from decomp.errors import DataError
from decomp.kernels.pooling import pool, snap_ties
from decomp.kernels.sorting import by_group, sorted_by


@dataclass(frozen=True)
class Scale:
    """The map from the user's units to standard ones. A `periodic` scale wraps into [0, 1)."""

    origin: float = 0.0
    unit: float = 1.0
    periodic: bool = False

    def standard(self, values: Any) -> Any:
        u = values - self.origin
        u /= self.unit
        # Rounding makes the same phase in different cycles an exact tie.
        return np.round(u % 1.0, 11) % 1.0 if self.periodic else u

    def user(self, u: Any) -> Any:
        return self.origin + self.unit * u

    def stretch(self, u: Array) -> Array:
        """The user's units in a standard one, at each u."""
        return np.full(len(u), self.unit)

    @property
    def gaps(self) -> Array:
        """The two standard ends of each gap that it narrows."""
        return np.empty((0, 2))

    @staticmethod
    def of_range(x: Array) -> "Scale":
        """Maps x onto [0, 1]."""
        low, width = float(x.min()), float(x.max()) - float(x.min())
        if width == np.inf:
            raise DataError("The range of x overflows a float; rescale it.")
        return Scale(low, width or abs(low) or 1.0)

    @staticmethod
    def of_spread(y: Array, w: Array) -> "Scale":
        """Gives y mean 0 and standard deviation 1."""
        extent = Scale.of_range(y)
        u, total = extent.standard(y), w.sum()
        mean = np.einsum("i,i", w, u) / total
        u -= mean
        sd = np.sqrt(np.einsum("i,i,i", w, u, u) / total)
        return Scale(float(extent.user(mean)), extent.unit * (float(sd) or 1.0))


@dataclass(frozen=True)
class Sample:
    """Rows sorted by x, with positive weights."""

    x: Array
    y: Array
    w: Array

    def __len__(self) -> int:
        return len(self.x)

    @cached_property
    def tie_ends(self) -> Index:
        """For each distinct x, the row after its last."""
        return np.flatnonzero(np.append(self.x[1:] > self.x[:-1], True)) + 1

    @cached_property
    def tied(self) -> bool:
        return bool((self.x[1:] == self.x[:-1]).any())

    def take(self, rows: Index | Mask | slice) -> "Sample":
        if isinstance(rows, slice) or rows.dtype == bool:
            return Sample(*(np.ascontiguousarray(part[rows]) for part in (self.x, self.y, self.w)))
        out = np.empty((3, len(rows)))  # one allocation, large enough for huge pages
        for part, taken in zip((self.x, self.y, self.w), out, strict=True):
            part.take(rows, out=taken, mode="wrap")  # the default mode would buffer
        return Sample(*out)

    def pooled(self, rows: Mask | None = None, ends: Index | None = None) -> "Sample":
        """The chosen rows merged into one per distinct x, or one per bin that stops at `ends`."""
        if rows is None and ends is None and not self.tied:
            return self
        rows = np.ones(len(self), bool) if rows is None else rows
        ends = self.tie_ends if ends is None else ends
        out = np.empty((3, len(ends)))
        count = pool(self.x, self.y, self.w, rows, ends, out)
        return Sample(out[0, :count], out[1, :count], out[2, :count])

    def bin_ends(self, bins: int) -> Index:
        """Cut the rows into about `bins` runs, none too full or too wide, that keep ties whole.

        The two extreme x have bins of their own, so binning keeps the range.
        """
        x = self.x
        ends = np.searchsorted(x, x[spread_rows(x, bins)], side="right")
        extremes = np.searchsorted(x, [np.nextafter(x[0], np.inf), x[-1], np.inf])
        ends = np.unique(np.concatenate([ends, extremes]))
        return ends[ends > 0]


def spread_rows(x: Array, steps: int) -> Index:
    """Rows of sorted x, first to last, in equal steps of rank plus distance."""
    probe = np.linspace(0, len(x) - 1, min(len(x), 4 * steps)).astype(np.intp)
    progress = probe / max(len(x) - 1, 1) + (x[probe] - x[0]) / (x[-1] - x[0] or 1.0)
    # The offset keeps evenly spaced x from landing on a boundary, where rounding would decide.
    return probe[np.searchsorted(progress, np.linspace(0, progress[-1], steps + 1) - 3.7e-7)]


def sort_rows(
    x: Array, y: Array, w: Array | None, rng: np.random.Generator | None
) -> tuple[Sample, Index]:
    """Sort by an x >= 0 into an order that ignores the given one; give each row's origin.

    Rows of zero weight are dropped and the rest get a mean weight of 1. Without `rng`, tied rows
    keep their order.
    """
    order, x, y = sorted_by(x, y)
    if w is not None:
        w = w[order] / w.max()
        if not w.all():
            order, x, y, w = (part[w > 0] for part in (order, x, y, w))
    if snap_ties(x) < len(x) and rng is not None:
        moved = _shuffle_ties(x, y, w, rng)
        order, y, w = order[moved], y[moved], None if w is None else w[moved]
    return Sample(x, y, np.ones(len(x)) if w is None else w / w.mean()), order


def _shuffle_ties(x: Array, y: Array, w: Array | None, rng: np.random.Generator) -> Index:
    """Order tied rows by value, then shuffle them.

    Left in order of y, they would give every fold the same mean, which rewards overfitting.
    """
    tie = x[1:] == x[:-1]
    rows = np.flatnonzero(np.append(tie, False) | np.append(False, tie))
    group = np.cumsum(np.append(False, ~tie)[rows])
    key = y[rows]
    if w is not None:
        key = rankdata(key, "dense") * (len(x) + 1) + rankdata(w[rows], "dense")
    shuffle = np.empty(len(rows), np.intp)
    shuffle[rng.permutation(len(rows))] = np.arange(len(rows))
    order = np.arange(len(x))
    order[rows] = rows[by_group(np.argsort(key), group)[by_group(shuffle, group)]]
    return order
