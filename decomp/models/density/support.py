"""Where a density lives: ends that are given, ends that are learned, and tails beyond them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from decomp.arrays import Array
from decomp.data.columns import Column
from decomp.data.samples import Scale
from decomp.errors import DataError, ShapeError
from decomp.shapes.trace import Trace


@dataclass(frozen=True)
class Support:
    """The interval on which a class holds, which `scale` maps onto [0, 1].

    `tails` are the mean lengths, in standard units, of exponential tails beyond its two ends; 0
    means none. Each tail has the mass `tail_mass`.
    """

    scale: Scale
    tails: tuple[float, float] = (0.0, 0.0)
    tail_mass: float = 0.0

    @property
    def mass(self) -> float:
        """The probability of the interval itself."""
        return 1 - self.tail_mass * np.count_nonzero(self.tails)


def read_ends(support: Any, column: Column, default: float) -> Array:
    """The user's two ends as floats: NaN where one is to be learned, `default` if both are."""
    if support is None:
        return np.array([-default, default])
    if isinstance(support, str) or np.ndim(support) != 1 or len(support) != 2:
        raise ValueError(f"support must be None or a pair (low, high), found {support!r}.")
    low, high = ends = np.array([_read_end(end, column) for end in support])
    if low >= high or low == np.inf or high == -np.inf:
        raise ValueError(f"support needs low < high, found {support!r}.")
    return ends


def _read_end(end: Any, column: Column) -> float:
    if end is None:
        return np.nan
    return end if isinstance(end, float) and np.isinf(end) else column.locate(end)


def find_support(x: Array, ends: Array, records: list[Trace], margin: bool) -> Support:
    """The support for the distinct sorted x, and the classes behind `records`.

    With `margin`, a learned end lies half a typical gap beyond the data.
    """
    given = np.isfinite(ends)
    cycles = {record.cycle if record.cycle and record.cycle[1] else None for record in records}
    if len(cycles) > 1:
        raise ShapeError("Candidates for one density must all have the same period, or none.")
    if cycles and (cycle := cycles.pop()):
        return _one_cycle(x, ends, *cycle)
    outside = np.count_nonzero((x < ends[0]) | (x > ends[1]))
    if outside:
        raise DataError(
            f"{outside} distinct values of x lie outside the given support; widen it or drop them."
        )
    points = np.array([point for record in records for point in record.points])
    if ((points < ends[0]) | (points > ends[1])).any():
        raise ShapeError("The class fixes a value outside the given support; widen the support.")

    outer = np.array([np.diff(x[:11]), np.diff(x[-11:])[::-1]])
    learned = x[[0, -1]] + margin * outer[:, :5].mean(axis=1) * [-0.5, 0.5]
    learned = np.append(learned, points)
    scale = Scale.of_range(np.where(given, ends, [learned.min(), learned.max()]))
    # In an exponential tail, the i-th gap from the end has a mean of its length over i.
    lengths = (outer * np.arange(1, outer.shape[1] + 1)).mean(axis=1) / scale.unit
    left, right = np.where(np.isinf(ends), lengths, 0.0)
    return Support(scale, (left, right))


def _one_cycle(x: Array, ends: Array, start: float | None, period: Any) -> Support:
    if start is None:
        start = ends[0] if np.isfinite(ends[0]) else x[0]
    if (np.abs(ends - [start, start + period])[np.isfinite(ends)] > 1e-9 * period).any():
        raise ShapeError("The support of a periodic density is one cycle; leave support out.")
    return Support(Scale(float(start), period, periodic=True))
