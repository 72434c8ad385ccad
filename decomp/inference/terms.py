"""The terms of the reference fit: a rich basis for each column."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decomp.arrays import Array, Index, Mask
from decomp.bases.curve import Curve
from decomp.bases.knots import separated
from decomp.bases.spline import Spline
from decomp.data.samples import Sample, Scale, spread_rows
from decomp.smoothing.jumps import find_steps

Design = tuple[Index, Array]  # for each point, the columns that it uses and their values


@dataclass(frozen=True)
class LevelTerm:
    """A free effect for each of the sorted `codes` of a column."""

    position: int
    codes: Array

    def __len__(self) -> int:
        return len(self.codes)

    def design(self, x: Array) -> Design:
        return np.searchsorted(self.codes, x).clip(max=len(self) - 1)[:, None], np.ones((len(x), 1))


@dataclass(frozen=True)
class CurveTerm:
    """A quadratic spline, plus a step at each clear jump. `x` holds the sorted standard x."""

    position: int
    scale: Scale
    x: Array
    spline: Spline
    steps: list[Curve]

    @staticmethod
    def of(position: int, scale: Scale, sample: Sample, cells: int) -> "CurveTerm":
        """For a sample of what the other terms leave of y."""
        x = sample.x
        breaks = separated(np.unique(x[spread_rows(x, cells)]), 1e-12)
        spline = Spline(breaks if len(breaks) > 1 else breaks[0] + np.arange(2.0), 2)
        return CurveTerm(
            position, scale, x, spline, [step.ramp for step in find_steps(sample.pooled())]
        )

    def __len__(self) -> int:
        return len(self.spline) + len(self.steps)

    def design(self, x: Array) -> Design:
        """Each point goes to its likelier side of each step."""
        u, count = self.scale.standard(x), len(self.steps)
        B = self.spline.design(u)
        columns, values = np.empty((len(u), 3 + count), np.intp), np.empty((len(u), 3 + count))
        columns[:, :3], values[:, :3] = B.indices.reshape(-1, 3), B.data.reshape(-1, 3)
        columns[:, 3:] = len(self.spline) + np.arange(count)
        for j, step in enumerate(self.steps):
            values[:, 3 + j] = step(u) > 0.5
        return columns, values

    @cached_property
    def bends(self) -> Design:
        """Second differences of the coefficients, which vanish on a line however the knots lie."""
        gaps = self.spline.widths(1)
        before, after = gaps[:-1], gaps[1:]
        values = np.column_stack([after, -before - after, before]) * (2 / (before + after))[:, None]
        return np.arange(len(values))[:, None] + np.arange(3), values

    def refined(self, sharp: Mask) -> "CurveTerm":
        """With the cells at and beside each sharp bend halved, if they hold rows to tell apart."""
        breaks = self.spline.breaks
        inside = np.searchsorted(self.x, breaks[1:]) > np.searchsorted(self.x, breaks[:-1], "right")
        halved = (np.convolve(sharp, np.ones(3))[1:-1] > 0) & inside & (np.diff(breaks) > 1e-11)
        middles = (breaks[:-1] + breaks[1:])[halved] / 2
        return replace(self, spline=Spline(np.union1d(breaks, middles), 2))

    def doubt(self, x: Array, c: Array, miss: float, whole: bool) -> Array:
        """What to add to the two ends of an interval that a standard error does not see.

        Where a point may lie on either side of a step, both sides count. Beyond the data, the
        curve may run up or down as steeply as it does anywhere, and a little more.
        """
        u, extra = self.scale.standard(x), np.zeros((len(x), 2))
        for step, height in zip(self.steps, c[len(self.spline) :], strict=True):
            passed = step(u)
            if whole:
                before = np.searchsorted(self.x, step.breaks[0], side="right") - 3
                after = np.searchsorted(self.x, step.breaks[-1]) + 2
                low, high = self.x.take([before, after], mode="clip")
                near = (u > low) & (u < high)
            else:
                near = np.abs(passed - 0.5) < (1 - miss) / 2
            other = np.where(passed[near] > 0.5, -height, height)
            extra[near] += np.column_stack([other.clip(max=0), other.clip(min=0)])
        steepest = np.abs(np.diff(c[: len(self.spline)]) / self.spline.widths(1)).max() + 1
        beyond = np.abs(u - u.clip(self.x[0], self.x[-1]))
        return extra + np.outer(beyond * steepest, [-1, 1])
