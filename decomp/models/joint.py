"""One class of functions of several columns together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decomp.arrays import Array, Index, Mask
from decomp.data.ordering import lexical_order
from decomp.data.points import Frame, Points
from decomp.data.samples import Scale
from decomp.data.tables import Table
from decomp.errors import EmptyClassError
from decomp.models.functions import ClassSurface
from decomp.models.rows import Rows
from decomp.models.sum import Sum, class_model
from decomp.models.terms import Placed
from decomp.selection.grids import grids
from decomp.selection.search import Grid
from decomp.selection.splits import Split
from decomp.shapes.trace import Trace
from decomp.solvers.joint.base import JointStage, Surface
from decomp.solvers.joint.choose import fitter, pose, sizes
from decomp.solvers.reweighting import ranking_tolerance
from decomp.two_stage import HeldOut, two_stage

MOST_HELD_OUT = 20_000  # rows of a split that score the candidates


@dataclass(frozen=True)
class Cloud:
    """The rows of a fit in several ordered columns. Row i lies at ``x[at[i]]``, in standard units.

    The x are distinct, and in lexicographic order.
    """

    rows: Rows
    frame: Frame
    x: Array
    at: Index

    @staticmethod
    def of(rows: Rows, positions: Sequence[int], y: Scale) -> "Cloud":
        columns = tuple(rows.given.X.columns[j] for j in positions)
        X = Table(columns, tuple(map(rows.column, positions)))
        frame = Frame.of(X, y)
        u = frame.standard(np.column_stack(X.values))
        order, at = lexical_order(list(u.T[::-1])), np.empty(len(u), np.intp)
        u = u.take(order, axis=0)
        new = np.append(True, (u[1:] != u[:-1]).any(axis=1))
        at[order] = np.cumsum(new) - 1
        return Cloud(rows, frame, u.compress(new, axis=0), at)

    def stage(self, found: Trace) -> JointStage:
        return pose(found, self.frame, self.x, self.rows.loss, self.rows.settings.solver)


@dataclass(frozen=True)
class JointTask:
    """Stage one on the shuffled `rows` of a fit, which are those of `source`."""

    stage: JointStage
    rows: Points
    source: Rows

    @cached_property
    def grids(self) -> list[Grid]:
        return grids(self.stage, self.rows.x)

    @property
    def w(self) -> Array:
        return self.rows.w

    @property
    def _thins(self) -> bool:
        return self.stage.solver == "auto" and not all(grid.given for grid in self.grids)

    def splits(self) -> list[Split]:
        splits = self.source.splits
        return [replace(s, test=s.test[:MOST_HELD_OUT]) if self._thins else s for s in splits]

    def held_out(self, split: Split) -> HeldOut:
        train = np.flatnonzero(split.train)
        if self._thins:
            # From the split's own place in the shuffle, so that the folds see different rows.
            train = np.roll(train, -(split.test[0] * sizes(self.stage)[1]))
            firsts = np.sort(np.unique(self.rows.at[train], return_index=True)[1])
            train = train[: np.append(firsts, len(train))[: sizes(self.stage)[1] + 1][-1]]
        fit = fitter(self.stage, self.rows.take(train), tolerance=ranking_tolerance(len(self.w)))
        test = self.rows.take(split.test)

        def losses(Ls: Array, blocks: int) -> Array:
            members = [np.searchsorted(split.test, rows) for rows in split.blocks(blocks)]
            totals = np.full((len(Ls), blocks), np.inf)
            for total, L in zip(totals, Ls, strict=True):
                try:
                    f = fit(L)[0](test.x).clip(*self.stage.standard_bounds)
                except EmptyClassError:
                    continue  # another L may leave room
                scores = test.w * self.stage.loss.score(test.y, f[test.at])
                total[:] = [scores[rows].sum() for rows in members]
            return totals

        return losses

    def fit(self, L: Array, rows: Mask | None) -> tuple[Surface, str]:
        train = self.rows if rows is None else self.rows.take(rows)
        return fitter(self.stage, train, self.source.settings.tick)(L)


def fit_joint(term: Placed, cloud: Cloud, stage: JointStage, L: Array | None = None) -> Sum:
    """At L, if that is given."""
    rows, settings = cloud.rows, cloud.rows.settings
    points = Points(cloud.x, cloud.at, rows.y, rows.w)
    result = two_stage(JointTask(stage, points, rows), settings, L)
    surfaces, engines = zip(*result.fits, strict=True)
    flat = np.ptp(surfaces[0](cloud.x[cloud.at[:200]])) < 1e-6
    f = ClassSurface(stage, surfaces, settings.extrapolate)
    return class_model(term, stage, f, result.path, engines[0], flat, rows)
