"""A term with a class to hold, fitted to partial residuals."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import cast

import numpy as np

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.data.points import pool_at
from decomp.losses import Squared
from decomp.models.additive.anchors import PULL
from decomp.models.additive.engines import levelled, term_engine
from decomp.models.additive.slots import Slot
from decomp.models.functions import ClassSurface, Fitted, TermFunction
from decomp.models.within_class import constrained_basis, loosened
from decomp.smoothing.design import Design
from decomp.smoothing.expansions import CurveBasis, Expansion
from decomp.solvers.base import Engine
from decomp.solvers.choose import has_path_kernel, kernel_bound
from decomp.solvers.joint.base import JointStage
from decomp.solvers.joint.choose import least_squares_engine
from decomp.solvers.program import Program


class Block(ABC):
    """Least squares in a slot's class at `L`, warm from its last fit.

    `cost` is the penalty of that fit, if it is known. `total` is the weight of the rows, which
    working weights do not add up to. A block that is not `exact` may work on bins.
    """

    cost = 0.0
    name: str

    def __init__(self, slot: Slot, L: Array, exact: bool, total: float) -> None:
        assert slot.stage is not None
        self.slot, self.L, self.exact, self.total = slot, L, exact, total
        self.stage = replace(slot.stage, loss=Squared())
        self._worth = slot.stage.loss_unit / self.stage.loss_unit  # of the loss, in squared errors

    def fit(self, r: Array, h: Array) -> Array:
        """The term's values at every row, those of no weight too."""
        values, m = self._fit(*self.slot.weighted(r, h)), self.slot.multiplier
        return values if m is None else values * m

    @abstractmethod
    def _fit(self, r: Array, h: Array) -> Array:
        """The values of the term's function."""

    @abstractmethod
    def function(self, extrapolate: str) -> TermFunction:
        """That of the last fit."""


class CurveBlock(Block):
    """A class of one column, whose last fit is `curve`."""

    curve: Curve

    def __init__(self, slot: Slot, L: Array, exact: bool, total: float) -> None:
        super().__init__(slot, L, exact, total)
        assert slot.axis is not None
        bins = 1000 if kernel_bound(self.stage) else 200
        bins = fine_cells(slot) if has_path_kernel(self.stage) else bins
        self.cells = slot.axis.cells(slot.axis.distinct if exact else bins)
        self._engine: Engine | None = None

    def _fit(self, r: Array, h: Array) -> Array:
        sample = self.cells.pooled(r, h)
        if not len(sample):  # a fold may lack a level of `by`
            self.curve, self.name = Curve.constant(0.0), ""
            return np.zeros(len(r))
        if self._engine is None:
            self._engine = term_engine(self.stage, sample, None if self.exact else sample.tie_ends)
        else:
            self._engine.update(sample)
        self._engine.penalty_scale = self.total / sample.w.sum() / self._worth
        self.curve, self.name = self._engine.fit(self.L), self._engine.name
        return levelled(self.stage, self.curve, sample)(self.cells.site)[self.cells.cell]

    def function(self, extrapolate: str) -> TermFunction:
        trace = self.stage.trace
        curve = trace.continued(self.curve, extrapolate)
        return Fitted(curve, self.stage.units, trace.bounds, extrapolate == "raise")


class SurfaceBlock(Block):
    """A joint class."""

    _used: np.ndarray | None = None

    @property
    def _stage(self) -> JointStage:
        return cast(JointStage, self.stage)

    def _fit(self, r: Array, h: Array) -> Array:
        assert self.slot.cloud is not None
        cloud, rows = self.slot.cloud, np.flatnonzero(h)
        used = np.bincount(cloud.at[rows], minlength=len(cloud.x)) > 0
        if self._used is None:
            self._used, self._engine = used, least_squares_engine(self._stage, cloud.x[used])
        y, self._w = pool_at((np.cumsum(used) - 1)[cloud.at[rows]], r[rows], h[rows])
        self._engine.rows = self.total / self._worth
        f, self.name = np.empty(len(used)), self._engine.name
        self._c, f[used] = self._engine.solve(y, self._w, self.L)
        if not used.all():
            f[~used] = self._engine.surface(self._c, self._w, self.L)(cloud.x[~used])
        return f[cloud.at]

    def function(self, extrapolate: str) -> TermFunction:
        surface = self._engine.surface(self._c, self._w, self.L)
        return ClassSurface(self._stage, [surface], extrapolate)


class PenalisedBlock(Block):
    """A penalised spline or surface under constraints. `beta` holds its last coefficients."""

    _last: tuple[Array, Array, Array] | None = None

    def __init__(self, slot: Slot, L: Array, exact: bool, total: float) -> None:
        super().__init__(slot, L, exact, total)
        self.features = features = slot.features
        columns = map(slot.rows.column, slot.placed.positions)
        self.design = Design([features], [features.basis.planes(*columns)])
        self.basis = constrained_basis(features)
        self.program = Program([(self.stage, self.basis)], self.stage.solver)
        self.penalty = loosened(features.penalty, total)
        self.penalty[0] = {"free": PULL, "centred": 1 / PULL, "": 0.0}[self.stage.anchor] * total

    def _fit(self, r: Array, h: Array) -> Array:
        G, b, T = self.design.gram(h), self.design.transposed_times(h * r), self.features.T
        assert T is not None
        penalty = self.penalty
        if self.stage.anchor:  # one more constant, outside the class
            at, penalty = np.append(np.arange(len(b)), 0), np.append(penalty, 0.0)
            G, b, T = G[np.ix_(at, at)], b[at], np.pad(T, ((0, 0), (0, 1)))
        H = G + np.diag(penalty + 1e-10 * self.total)
        # A sweep that only confirms the last one poses the same problem, but for rounding.
        problem, L = np.append(H, b), self.L.copy()
        last = self._last
        if not (
            last and (last[1] == L).all() and np.allclose(problem, last[0], 0, 1e-14 * h.sum())
        ):
            last = self._last = problem, L, self.program.solve_quadratic(H, b, [L], [T])
        solved = last[2]
        self.beta, self.name = solved[: len(self.penalty)], self.program.name
        self.cost = float(penalty @ solved**2)
        return self.design.times(self.beta) + solved[len(self.penalty) :].sum() * T[0, 0]

    def function(self, extrapolate: str) -> TermFunction:
        basis, c, stage = self.features.basis, self.features.coefficients(self.beta), self.stage
        if isinstance(basis, CurveBasis):
            curve = stage.trace.continued(basis.spline.curve(c), extrapolate, spiky=False)
            return Fitted(curve, stage.units, stage.trace.bounds, extrapolate == "raise")
        return Expansion(basis, stage.units.y.user(c), stage.trace.bounds)


def make_block(slot: Slot, L: Array, exact: bool, total: float) -> Block:
    kind = PenalisedBlock if slot.roughness else CurveBlock if slot.axis else SurfaceBlock
    return kind(slot, L, exact, total)


def fine_cells(slot: Slot) -> int:
    """A count of cells that can stand in for the rows even at a jump."""
    return max(4096, len(slot.rows) // 16)
