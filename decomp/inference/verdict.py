"""A split test put to one class: its p-value, where the class fails, and by how much."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from decomp.arrays import Array
from decomp.data.columns import Column
from decomp.data.tables import Data
from decomp.errors import DataError, EmptyClassError, ShapeError
from decomp.inference.adjusted import as_given, given_a_fit
from decomp.inference.posterior import Posterior
from decomp.inference.splitting import FOLDS, SplitTest, p_value
from decomp.losses import Squared
from decomp.models.axis import Axis
from decomp.models.fit import fit_model
from decomp.settings import Settings
from decomp.shapes.base import Shape
from decomp.shapes.smooth import Auto, Smooth
from decomp.shapes.sums import Additive, Term
from decomp.shapes.terms import Categorical, Linear
from decomp.solvers.base import Stage

Stretch = tuple[float, float, float, float]  # start, end, largest gap, share of the strength

_FEWEST_ROWS = 20
_LEAST_SHARE = 0.1  # of the departure, for a stretch to be listed


@dataclass(frozen=True)
class Departure:
    """At sorted x, in the user's units: a free smooth, and its gap from the nearest member.

    `y` is the response, or what stands in for it, and `strength` each row's part in the statistic.
    """

    column: Column
    response: str
    x: Array
    y: Array
    smooth: Array
    gap: Array
    strength: Array

    @cached_property
    def stretches(self) -> list[Stretch]:
        """Where the rows drive the statistic, the strongest first."""
        rows = np.flatnonzero(self.strength > 0.05 * self.strength.max())
        # A gap passes through zero in the middle of a violation, so short breaks are bridged.
        cuts = np.flatnonzero(np.diff(rows) > max(0.25 * len(rows), 2)) + 1
        runs = [slice(run[0], run[-1] + 1) for run in np.split(rows, cuts) if len(run)]
        strength = self.strength.clip(0)
        shares = np.array([strength[run].sum() for run in runs]) / strength.sum()
        return [
            (self.x[runs[j]][0], self.x[runs[j]][-1], np.abs(self.gap[runs[j]]).max(), shares[j])
            for j in np.argsort(-shares)
            if shares[j] >= min(_LEAST_SHARE, shares.max())
        ]


class Verdict:
    """The test of one class on one data set, given any other terms."""

    def __init__(self, shape: Any, data: Data, splits: int, settings: Settings) -> None:
        self.shape, position, others = _read(shape, data)
        data.X.require_known([position])
        data.X.columns[position].require_order()
        _require_rows(len(data) if data.w is None else int(np.count_nonzero(data.w)))
        self.axis = Axis.of(data, settings, position)
        stage = self._pose(self.shape)
        if others and stage.trace.fixes_level:
            raise ShapeError(
                f"{self.shape!r} restricts the level of a term, which the intercept would undo; "
                "test a class that only restricts its shape, such as C(1)."
            )
        self.L, self.response = _fixed_L(stage), data.response
        if not others and settings.loss.is_quadratic and self.axis.rows.dependence.independent:
            _require_rows(len(self.axis.sample))
            rows = as_given(self.axis.sample)
        else:
            ordered = data.X.columns[position].kind == "categories"
            free = Smooth() if ordered else Auto()
            model = Additive((Term(free, (position,)), *others)) if others else free
            posterior = Posterior(fit_model(model, data, settings))
            self.axis = Axis.along(posterior.rows, position)
            rows, stage = given_a_fit(posterior, self.axis), self._pose(self.shape)
            if rows.clusters and rows.clusters.codes.max() + 1 < 2 * FOLDS:
                raise DataError(
                    f"shape_test needs at least {2 * FOLDS} groups, found "
                    f"{rows.clusters.codes.max() + 1}. With few, make them a column to adjust for."
                )
            kind = "partial residual" if others else "working response"
            self.response += f", {kind}" * bool(others or not settings.loss.is_quadratic)
        self.test = SplitTest(
            rows, stage.trace.order, splits, np.random.default_rng([settings.seed, 1])
        )
        self.z, self.pulls = self.test.score(stage, self.L)

    @cached_property
    def departure(self) -> Departure:
        stage, test = self._pose(self.shape), self.test
        (smooth, gap), x, y = test.departure(stage, self.L), stage.units.x, stage.units.y
        strength = (self.pulls / np.bincount(test.bins))[test.bins]
        rows = x.user(test.sample.x), y.user(test.sample.y)
        return Departure(
            stage.units.column, self.response, *rows, y.user(smooth), y.unit * gap, strength
        )

    def lower_bound(self, relaxed: Shape, level: float) -> float:
        """The first L, counting up from 0, at which the test accepts a class with one L."""
        stage = self._pose(relaxed)

        def rejects(L: float) -> bool:
            try:
                return p_value(self.test.score(stage, np.array([L]))[0]) <= 1 - level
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

    def _pose(self, shape: Shape) -> Stage:
        stage = self.axis.stage(shape)[1]
        if stage.trace.cycle:
            raise ShapeError(
                f"{shape!r} cannot be tested: a periodic class folds x into one cycle, which hides "
                "whether the cycles agree. To test a shape within the cycle, pass x % period."
            )
        if stage.trace.penalised or stage.trace.choices:  # the test projects onto a convex set
            raise _not_a_class(shape)
        return replace(stage, loss=Squared())


def _read(shape: Any, data: Data) -> tuple[Shape, int, tuple[Term, ...]]:
    """The class, the position of its column, and the terms to adjust for."""
    term, *others = shape.terms if isinstance(shape, Additive) else [Term(shape, (0,))]
    if term.shape is None or isinstance(term.shape, list | tuple | Smooth | Auto | Categorical):
        raise _not_a_class(term.shape)
    if getattr(term.shape, "joint", False) or len(term.columns) != 1 or term.by is not None:
        raise ShapeError(
            f"{shape!r} cannot be tested: the test takes a class of one column, such as C(1), or "
            "one such term of a sum, such as C(1).on('dose')."
        )
    if not all(isinstance(own.shape, Auto | Smooth | Linear | Categorical) for own in others):
        raise ShapeError(
            f"{shape!r} cannot be tested: the test takes a class of one column at a time. The "
            "first term is tested, and any others must be Auto, Smooth, Linear or Categorical."
        )
    if len(data.X.columns) > 1 and not isinstance(shape, Additive):
        raise DataError(
            f"x has {len(data.X.columns)} columns; say which one the class is for, as in "
            f"C(1).on({data.X.names[0]!r}), and the test adjusts for the others."
        )
    if len(data.X.columns) > 1 and not others:
        others = [Term(Auto(interactions=0), ())]
    return term.shape, data.X.position(term.columns[0]), tuple(others)


def _not_a_class(shape: Any) -> ShapeError:
    return ShapeError(
        f"{shape!r} cannot be tested: it is a way to fit, not one convex class that the truth "
        "could lie outside. Name a class, such as C(1)."
    )


def _require_rows(count: int) -> None:
    if count < _FEWEST_ROWS:
        raise DataError(
            f"shape_test needs at least {_FEWEST_ROWS} rows to measure the noise, found {count}."
        )


def _fixed_L(stage: Stage) -> Array:
    given = [constant.given for constant in stage.trace.constants]
    if any(L is None or len(L) != 1 for L in given):
        raise ShapeError(
            f"{stage.trace.shape!r} cannot be tested: its L is not fixed, and some L fits any "
            "data. Give one, as in F(1, L=2.0); or test C(1), and call lower_bound() on the result."
        )
    return np.array(given, dtype=float).reshape(-1)
