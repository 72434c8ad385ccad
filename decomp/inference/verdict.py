"""A split test put to one class: its p-value, where the class fails, and by how much."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decomp.arrays import Array
from decomp.data.tables import Data
from decomp.errors import DataError, EmptyClassError, ShapeError
from decomp.inference.splitting import SplitTest, combined_pvalue
from decomp.models.axis import Axis
from decomp.settings import Settings
from decomp.shapes.base import Shape
from decomp.shapes.smooth import Smooth
from decomp.shapes.sums import Additive
from decomp.solvers.base import Stage

Stretch = tuple[float, float, float, float]  # start, end, largest gap, share of the strength

_FEWEST_ROWS = 20
_LEAST_SHARE = 0.1  # of the departure, for a stretch to be listed


@dataclass(frozen=True)
class Departure:
    """At sorted x, in the user's units: a free smooth, and its gap from the nearest member.

    `strength` is the squared gap over the noise variance.
    """

    data: Data
    x: Array
    smooth: Array
    gap: Array
    strength: Array

    @cached_property
    def stretches(self) -> list[Stretch]:
        """Where the gap is large, the strongest first."""
        rows = np.flatnonzero(self.strength > 0.02 * self.strength.max())
        # A gap passes through zero in the middle of a violation, so short breaks are bridged.
        cuts = np.flatnonzero(np.diff(rows) > max(0.25 * len(rows), 2)) + 1
        runs = [slice(run[0], run[-1] + 1) for run in np.split(rows, cuts) if len(run)]
        shares = np.array([self.strength[run].sum() for run in runs]) / self.strength.sum()
        return [
            (self.x[runs[j]][0], self.x[runs[j]][-1], np.abs(self.gap[runs[j]]).max(), shares[j])
            for j in np.argsort(-shares)
            if shares[j] >= min(_LEAST_SHARE, shares.max())
        ]


class Verdict:
    """The test of one class on one data set."""

    def __init__(self, shape: Shape, data: Data, splits: int, seed: int) -> None:
        _require_testable(shape, data)
        self.shape, self.seed = shape, seed
        self.data = data if data.w is None else data.take(data.w > 0)
        axis, stage = self._pose(shape)
        if len(axis.sample) < _FEWEST_ROWS:
            raise DataError(
                f"shape_test needs at least {_FEWEST_ROWS} rows to measure the noise, found "
                f"{len(axis.sample)}."
            )
        self.L, rng = _fixed_L(stage), np.random.default_rng([seed, 1])
        self.test = SplitTest(axis.sample, stage.trace.order, splits, rng)
        self.z = self.test.scores(stage, self.L)

    @cached_property
    def departure(self) -> Departure:
        _, stage = self._pose(self.shape)
        sample, units = self.test.sample, stage.units
        smooth, gap = self.test.departure(stage, self.L)
        # The floor keeps rows that happen to lie on a line from taking all the attention.
        variance = self.test.variance + 0.1 * self.test.variance.mean() + 1e-12
        x, strength = units.x.user(sample.x), sample.w * gap**2 / variance
        return Departure(self.data, x, units.y.user(smooth), units.y.unit * gap, strength)

    def lower_bound(self, relaxed: Shape, level: float) -> float:
        """The first L, counting up from 0, at which the test accepts a class with one L."""
        _, stage = self._pose(relaxed)

        def rejects(L: float) -> bool:
            try:
                return combined_pvalue(self.test.scores(stage, np.array([L]))) <= 1 - level
            except EmptyClassError:
                return True

        if not rejects(0.0):
            return 0.0
        low, high = 0.0, 0.1 * float(stage.L_units[0])
        while rejects(high):
            low, high = high, 2 * high
            if high > 1e9 * stage.L_units[0]:
                return low  # relaxing may not touch the constraint that fails
        while high - low > 0.01 * high and high > 1e-9 * stage.L_units[0]:
            middle = (low + high) / 2
            low, high = (middle, high) if rejects(middle) else (low, middle)
        return low

    def _pose(self, shape: Shape) -> tuple[Axis, Stage]:
        axis, stage = Axis.of(self.data, Settings(seed=self.seed)).stage(shape)
        if stage.trace.cycle:
            raise ShapeError(
                f"{shape!r} cannot be tested: a periodic class folds x into one cycle, which hides "
                "whether the cycles agree. To test a shape within the cycle, pass x % period."
            )
        return axis, stage


def _require_testable(shape: object, data: Data) -> None:
    if shape is None or isinstance(shape, list | tuple | Smooth):
        raise ShapeError(
            f"{shape!r} cannot be tested: it is a way to fit, not one convex class that the truth "
            "could lie outside. Name a class, such as C(1)."
        )
    if isinstance(shape, Additive) or (isinstance(shape, Shape) and shape.joint):
        raise ShapeError(
            f"{shape!r} cannot be tested: the test measures the noise from neighbours along one "
            "column, so it takes a class of one column, such as C(1)."
        )
    if len(data.X.columns) > 1:
        raise DataError(f"shape_test takes one column of x, found {len(data.X.columns)}.")


def _fixed_L(stage: Stage) -> Array:
    given = [constant.given for constant in stage.trace.constants]
    if any(L is None or len(L) != 1 for L in given):
        raise ShapeError(
            f"{stage.trace.shape!r} cannot be tested: its L is not fixed, and some L fits any "
            "data. Give one, as in F(1, L=2.0); or test C(1), and call lower_bound() on the result."
        )
    return np.array(given, dtype=float).reshape(-1)
