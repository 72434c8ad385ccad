"""The rows of a fit along one ordered column."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from decomp.arrays import Array, Index
from decomp.data.gaps import closed_scale
from decomp.data.samples import Sample, Scale, sort_rows
from decomp.data.tables import Data
from decomp.models.rows import Rows
from decomp.selection.splits import Split
from decomp.settings import Settings
from decomp.shapes.base import Shape
from decomp.shapes.trace import trace
from decomp.shapes.unknown import Units
from decomp.solvers.base import Stage
from decomp.solvers.choose import search_bins


@dataclass(frozen=True)
class Cells:
    """Runs of neighbouring x: the `site` of each, and the `cell` of each row.

    Rows with no x lie in one more cell.
    """

    site: Array
    cell: Index

    def pooled(self, r: Array, h: Array, rows: Index | slice = slice(None)) -> Sample:
        """The weighted mean of r in each cell that has weight. r and h belong to `rows`."""
        cell, count = self.cell[rows], len(self.site)
        total, weight = (np.bincount(cell, part, count)[:count] for part in (h * r, h))
        held = np.flatnonzero(weight)
        return Sample(self.site[held], total[held] / weight[held], weight[held].astype(float))


@dataclass(frozen=True)
class Axis:
    """A sorted sample in standard units. It is the `rows` picked by `at`: those that have an x."""

    rows: Rows
    position: int
    units: Units
    sample: Sample
    at: Index | slice
    _cells: dict[int, Cells] = field(default_factory=dict, compare=False)

    @staticmethod
    def of(data: Data, settings: Settings, column: int = 0) -> "Axis":
        data.X.columns[column].require_order()
        return Axis.along(Rows.of(data, settings, [column]), column)

    @staticmethod
    def along(rows: Rows, position: int, scale: Scale | None = None) -> "Axis":
        column = rows.given.X.columns[position]
        column.require_order()
        at: Index | slice = slice(None)
        if rows.along and rows.positions == (position,) and scale is None:
            scale, sample = rows.along[0], Sample(rows.along[1], rows.y, rows.w)
        else:
            x = rows.column(position)
            known = np.flatnonzero(~np.isnan(x))
            scale = scale or Scale.of_range(x[known])
            # The rows are in an order of their own already, which breaks the ties.
            sorted_x, order = sort_rows(scale.standard(x[known]), known.astype(float), None, None)
            at = known[order]
            sample = Sample(sorted_x.x, rows.y[at], rows.w[at])
        return Axis(rows, position, Units(scale, rows.scale, column), sample, at)

    def closed(self) -> "Axis":
        """With any vast gaps narrowed."""
        x = self.sample.x
        if self.units.x.periodic or np.diff(x[:: len(x) // 1000 + 1], append=x[-1]).max() < 0.2:
            return self
        scale = closed_scale(np.sort(self.rows.column(self.position)[self.at]))
        return self if scale is None else Axis.along(self.rows, self.position, scale)

    @property
    def settings(self) -> Settings:
        return self.rows.settings

    @property
    def data(self) -> Data:
        return self.rows.given

    @property
    def order(self) -> Index:
        """For each row of the sample, its row of `data`."""
        return self.rows.order[self.at]

    @cached_property
    def x(self) -> Array:
        """The standard x of each of `rows`."""
        x = np.full(len(self.rows), np.nan)
        x[self.at] = self.sample.x
        return x

    @property
    def distinct(self) -> int:
        return len(self.sample.tie_ends)

    @cached_property
    def splits(self) -> list[Split]:
        if isinstance(self.at, slice):
            return self.rows.splits
        rank = np.empty(len(self.rows), np.intp)
        rank[self.at] = np.arange(len(self.at))
        return [
            Split(split.train[self.at], np.sort(rank[split.test])) for split in self.rows.splits
        ]

    @cached_property
    def bins(self) -> Index:
        return search_bins(self.sample)

    def cells(self, most: int) -> Cells:
        """A cell for each distinct x, or about `most` cells if that is fewer."""
        most, sample = min(most, self.distinct), self.sample
        if most not in self._cells:
            ends = sample.tie_ends if most == self.distinct else sample.bin_ends(most)
            cell = np.full(len(self.rows), len(ends))
            cell[self.at] = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
            self._cells[most] = Cells(sample.pooled(None, ends).x, cell)
        return self._cells[most]

    def stage(self, shape: Shape, y: Scale | None = None) -> tuple["Axis", Stage]:
        """Pose stage one: on this axis, or on one wrapped into a cycle if the class is periodic.

        `y` gives the units of f, if they are not those of the response.
        """
        axis, found = self, trace(shape, self.sample.x, self.units)
        if found.cycle:
            (start, period), scale = found.cycle, self.units.x
            scale = Scale(scale.origin if start is None else start, period or scale.unit, True)
            axis = Axis.along(self.rows, self.position, scale)
        units = axis.units if y is None else replace(axis.units, y=y)
        L_units = found.L_units(axis.sample.x, units)
        return axis, Stage(found, units, L_units, self.settings.loss, self.settings.solver)
