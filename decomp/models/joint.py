"""One class of functions of all columns together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from decomp.arrays import Array, Index, Mask
from decomp.data.points import Frame, Points, shuffled_points
from decomp.data.splits import Split, make_splits
from decomp.data.tables import Data, Table
from decomp.errors import DataError, EmptyClassError
from decomp.models.base import Model, path_frame
from decomp.selection.grids import grids
from decomp.selection.search import Grid, Path
from decomp.settings import Settings
from decomp.shapes.base import Shape
from decomp.solvers.joint.base import JointStage, Surface
from decomp.solvers.joint.choose import fitter, pose, sizes
from decomp.solvers.reweighting import ranking_tolerance
from decomp.two_stage import HeldOut, two_stage

MOST_HELD_OUT = 20_000  # rows of a split that score the candidates
REACH = 0.05  # share of a column's range over which the slope at its end is measured


@dataclass(frozen=True)
class JointTask:
    """Stage one on shuffled rows, whose row i is row ``order[i]`` of `data`."""

    stage: JointStage
    rows: Points
    order: Index
    data: Data
    settings: Settings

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
        splits = make_splits(self.settings.cv, self.data, self.order, self.settings.rng())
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
        return fitter(self.stage, train, self.settings.tick)(L)


@dataclass(frozen=True)
class JointModel(Model):
    """The mean of `surfaces`, which are members of one class."""

    stage: JointStage
    surfaces: Sequence[Surface]
    search: Path
    engine: str
    extrapolate: str
    flat: bool = False

    @property
    def L(self) -> float | Array:
        best = self.search.best
        return best.copy() if len(best) > 1 else float(best.sum())

    @property
    def L_names(self) -> list[str]:
        return [constant.name for constant in self.stage.trace.constants]

    @property
    def path(self) -> pd.DataFrame:
        return path_frame(self.search, self.L_names)

    def predict(self, X: Table) -> Array:
        if not len(X):
            return np.empty(0)
        frame, form = self.stage.frame, self.stage.form
        u = frame.standard(np.column_stack(X.values))
        inside = frame.clamped(u)
        beyond = np.flatnonzero((inside != u).any(axis=0)).tolist()
        if self.extrapolate == "raise" and len(beyond):
            raise DataError(
                f"{(inside != u)[:, beyond[0]].sum()} values of {frame.names[beyond[0]]!r} lie "
                "outside the fitted range, and extrapolate='raise'; drop them, or use 'auto'."
            )
        if form and form.bend and not form.relaxed and self.extrapolate != "constant":
            return frame.y.user(self._mean(u)).clip(*self.stage.bounds)  # the planes run on
        f = self._mean(inside)
        if self.extrapolate == "linear":
            f = f + np.sum([self._rise(inside, f, j, (u - inside)[:, j]) for j in beyond], axis=0)
        return frame.y.user(f).clip(*self.stage.bounds)

    def _mean(self, u: Array) -> Array:
        return np.mean([surface(u) for surface in self.surfaces], axis=0)

    def _rise(self, edge: Array, f: Array, j: int, distance: Array) -> Array:
        inner = edge.copy()
        inner[:, j] -= REACH * np.sign(distance) * self.stage.frame.top[j]
        return (f - self._mean(inner)) / REACH * np.abs(distance)

    def components(self, X: Table) -> pd.DataFrame:
        f, terms = self.predict(X), self.stage.terms(np.column_stack(X.values))
        polynomial = terms @ self.search.best
        return pd.DataFrame({"f": f, "g": f + polynomial, "polynomial": polynomial})

    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"class": self.stage.shape}
        facts["columns"] = ", ".join(self.stage.frame.names)
        facts.update(zip(self.L_names, self.search.best.tolist(), strict=True))
        if len(self.search.loss):
            facts["candidates"] = len(self.search.loss)
            facts["held-out loss"] = self.search.loss_at_best
        facts["engine"] = self.engine
        if self.flat:
            facts["note"] = "The fit is flat. If y has a trend, the class may point the wrong way."
        return facts


def fit_joint(shape: Shape, data: Data, settings: Settings) -> JointModel:
    w = np.ones(len(data)) if data.w is None else data.w / data.w.max()
    kept = np.flatnonzero(w)
    X, y, w = data.X.take(kept), data.y[kept], w[kept] / w[kept].mean()
    frame = Frame.of(X, settings.loss.scale(y, w))
    u = frame.standard(np.column_stack(X.values))
    rows, order = shuffled_points(u, frame.y.standard(y), w, settings.rng())
    stage = pose(shape, frame, rows.x, settings.loss, settings.solver)
    result = two_stage(JointTask(stage, rows, kept[order], data, settings), settings)
    surfaces, engines = zip(*result.fits, strict=True)
    path = replace(result.path, loss=settings.loss.in_units(result.path.loss, frame.y))
    flat = np.ptp(surfaces[0](rows.x[rows.at[:200]])) < 1e-6
    return JointModel(stage, surfaces, path, engines[0], settings.extrapolate, bool(flat))
