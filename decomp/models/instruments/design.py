"""x, y and the instruments, made ready for any class."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decomp.arrays import Array, Index, Mask
from decomp.bases.spline import Spline
from decomp.data.ordering import lexical_order
from decomp.data.tables import Table
from decomp.models.axis import Axis
from decomp.models.instruments.first_stage import FirstStage, first_stage
from decomp.selection.splits import Split, make_splits


@dataclass(frozen=True)
class Design:
    """Rows in a seeded random order: row i is row ``order[i]`` of the data.

    Folds dealt along sorted x would share the part of the error that moves with x.
    """

    axis: Axis
    order: Index
    y: Array
    w: Array
    first: FirstStage

    @staticmethod
    def of(axis: Axis, instruments: Table, df: int | None, line: bool) -> "Design":
        data, sample = axis.data, axis.sample
        keys = [z[axis.order] for z in instruments.values]
        rows = axis.settings.rng().permutation(lexical_order([*keys, sample.w, sample.y, sample.x]))
        order, w = axis.order[rows], sample.w[rows]
        x = axis.units.x.standard(data.X.values[0][order])
        first = first_stage(instruments.take(order), x, w, df, line)
        return Design(axis, order, sample.y[rows], w, first)

    def on(self, axis: Axis) -> "Design":
        """The same rows on another scale of x, such as a periodic one."""
        return self if axis is self.axis else replace(self, axis=axis)

    @cached_property
    def x(self) -> Array:
        return self.axis.units.x.standard(self.axis.data.X.values[0][self.order])

    @cached_property
    def size(self) -> float:
        """The effective number of rows."""
        return float(self.w.sum() ** 2 / (self.w @ self.w))

    @cached_property
    def splits(self) -> list[Split]:
        settings = self.axis.settings
        return make_splits(settings.cv, self.axis.data, self.order, settings.rng())

    def moments(self, basis: Spline, rows: Mask | None) -> tuple[Array, Array]:
        """A and t such that ``|t - Ac|^2`` is the projected mean square of y - f on these rows."""
        w = self.w if rows is None else self.w * rows
        weighted = self.first.Q * (w / w.sum())[:, None]
        return (basis.design(self.x).T @ weighted).T, self.y @ weighted

    def projected(self, f: Array, rows: Index) -> tuple[Array, Array]:
        """For fits (rows of f) at some rows: the residuals' moments, and the noise in their square.

        Left in, that noise would favour small residuals, and so the fit that ignores instruments.
        """
        Q, w = self.first.Q[rows], self.w[rows]
        residuals = (self.y[rows] - f) * (w / w.sum())
        return residuals @ Q, residuals**2 @ np.einsum("ij,ij->i", Q, Q)
