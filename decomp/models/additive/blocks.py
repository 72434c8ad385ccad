"""A class on one column, fitted to partial residuals."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decomp.arrays import Array, Index
from decomp.bases.curve import Curve
from decomp.data.samples import Sample, Scale
from decomp.losses import Likelihood, Squared
from decomp.models.additive.anchors import anchored
from decomp.models.additive.engines import levelled, term_engine
from decomp.models.additive.rows import Rows
from decomp.models.axis import Axis
from decomp.shapes.base import Shape
from decomp.solvers.base import Engine, Stage
from decomp.solvers.choose import has_path_kernel, kernel_bound


@dataclass(frozen=True)
class Cells:
    """Runs of neighbouring x: the `site` of each, and the `cell` of each row."""

    site: Array
    cell: Index

    def pooled(self, r: Array, h: Array, rows: Index | slice = slice(None)) -> Sample:
        """The weighted mean of r in each cell that has weight. r and h belong to `rows`."""
        cell = self.cell[rows]
        total, weight = (np.bincount(cell, part, len(self.site)) for part in (h * r, h))
        held = np.flatnonzero(weight)
        return Sample(self.site[held], total[held] / weight[held], weight[held].astype(float))


class Covariate:
    """An ordered column. `x` is each row's value in standard units."""

    def __init__(self, axis: Axis, unit: float) -> None:
        self.axis, self.units = axis, replace(axis.units, y=Scale(0.0, unit))
        self.x = np.empty(len(axis.order))
        self.x[axis.order] = axis.sample.x
        self._cells: dict[int, Cells] = {}

    @staticmethod
    def of(rows: Rows, position: int) -> "Covariate":
        # Terms are least-squares fits to residuals, whatever the model's y and loss.
        data = replace(rows.data, y=np.zeros(len(rows)))
        axis = Axis.of(data, replace(rows.settings, loss=Squared()), position)
        return Covariate(axis, rows.scale.unit)

    @cached_property
    def distinct(self) -> int:
        return len(self.axis.sample.tie_ends)

    @property
    def fine(self) -> int:
        """A count of cells that can stand in for the rows even at a jump."""
        return max(4096, len(self.x) // 16)

    def cells(self, most: int) -> Cells:
        """A cell for each distinct x, or about `most` cells if that is fewer."""
        most = min(most, self.distinct)
        if most not in self._cells:
            sample = self.axis.sample
            ends = sample.tie_ends if most == self.distinct else sample.bin_ends(most)
            cell = np.empty(len(self.x), np.intp)
            cell[self.axis.order] = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
            self._cells[most] = Cells(sample.pooled(None, ends).x, cell)
        return self._cells[most]

    def soften(self, rows: Rows) -> None:
        """Keep a likelihood from certainty at the ends of this column, as one-column fits do."""
        if isinstance(loss := rows.settings.loss, Likelihood):
            cells = self.cells(self.distinct)
            pooled = cells.pooled(rows.y, rows.w)
            rows.y[:] += (loss.softened(pooled.y, pooled.w) - pooled.y)[cells.cell]
            rows.y[:] = rows.y.clip(0, max(rows.data.y.max(), 1))

    def pose(self, shape: Shape) -> "Posed":
        axis, stage = self.axis.stage(shape)
        covariate = self if axis is self.axis else Covariate(axis, self.units.y.unit)
        L_units = stage.trace.L_units(axis.sample.x, covariate.units)
        return Posed(covariate, anchored(replace(stage, units=covariate.units, L_units=L_units)))


@dataclass(frozen=True)
class Posed:
    """A class on a column."""

    covariate: Covariate
    stage: Stage


class Block:
    """Projects residuals on a class at one L, warm from its last fit, which is its `curve`.

    A block that is not `exact` works on bins where the rows would be slow.
    """

    curve: Curve

    def __init__(self, posed: Posed, L: Array, exact: bool) -> None:
        self.covariate, self.stage, self.L = posed.covariate, posed.stage, L
        self._exact, covariate = exact, self.covariate
        bins = (
            covariate.fine
            if has_path_kernel(self.stage)
            else 1000
            if kernel_bound(self.stage)
            else 200
        )
        self.cells = covariate.cells(covariate.distinct if exact else bins)
        self._engine: Engine | None = None

    def fit(self, r: Array, h: Array) -> Array:
        """The fitted values at every row, those of no weight too."""
        sample = self.cells.pooled(r, h)
        if self._engine is None:
            bins = None if self._exact else sample.tie_ends
            self._engine = term_engine(self.stage, sample, bins)
        else:
            self._engine.update(sample)
        self.curve = self._engine.fit(self.L)
        return levelled(self.stage, self.curve, sample)(self.cells.site)[self.cells.cell]
