"""A scale for a column that is mostly empty, as where a code such as 99999 stands for no value."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from decomp.arrays import Array
from decomp.data.samples import Scale

_EMPTY = 0.9  # share of the range, beyond which a spline's equations lose their digits
_MOST_GAPS = 4
_FEWEST = 10  # distinct values for each gap, so that the rest is a stretch and not a few points
_NARROWED = 0.25  # of the occupied length


@dataclass(frozen=True)
class ClosedScale(Scale):
    """Linear but for some gaps, which it narrows. It maps the `corners` to their `places`."""

    corners: tuple[float, ...] = ()
    places: tuple[float, ...] = ()

    def standard(self, values: Any) -> Any:
        beyond = values - np.clip(values, self.corners[0], self.corners[-1])
        return np.interp(values, self.corners, self.places) + beyond / self.unit

    def user(self, u: Any) -> Any:
        beyond = u - np.clip(u, self.places[0], self.places[-1])
        return np.interp(u, self.places, self.corners) + beyond * self.unit

    def stretch(self, u: Array) -> Array:
        stretch = np.full(len(u), self.unit)
        for (low, high), width in zip(self.gaps, np.diff(self.corners)[::2], strict=True):
            stretch[(u > low) & (u < high)] = width / (high - low)
        return stretch

    @property
    def gaps(self) -> Array:
        return np.reshape(self.places, (-1, 2))


def closed_scale(x: Array) -> ClosedScale | None:
    """For sorted x, if a few gaps take up nearly all of their range."""
    widths, whole = np.diff(x), x[-1] - x[0]
    if not len(widths) or widths.max() <= _EMPTY * whole / _MOST_GAPS:
        return None
    widest = np.argsort(-widths)[: min(_MOST_GAPS, np.count_nonzero(widths) // _FEWEST)]
    left = whole - np.cumsum(widths[widest])
    vast = np.flatnonzero(widths[widest] > left)
    if not len(vast) or left[vast[-1]] > (1 - _EMPTY) * whole:
        return None
    at = np.sort(widest[: vast[-1] + 1])
    widths[at] = 0.0
    widths[at] = _NARROWED * widths.sum() / len(at)
    u, ends = np.append(0.0, np.cumsum(widths)), np.column_stack([at, at + 1]).ravel()
    return ClosedScale(float(x[0]), u[-1], False, tuple(x[ends]), tuple(u[ends] / u[-1]))
