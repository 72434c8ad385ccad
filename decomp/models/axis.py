"""One covariate and a response, made ready for any class."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decomp.arrays import Array, Index
from decomp.bases.curve import Curve
from decomp.data.samples import Sample, Scale, sort_rows
from decomp.data.splits import Split, make_splits
from decomp.data.tables import Data
from decomp.errors import DataError
from decomp.settings import Settings
from decomp.shapes.base import Shape
from decomp.shapes.trace import trace
from decomp.shapes.unknown import Units
from decomp.solvers.base import Stage
from decomp.solvers.choose import search_bins


@dataclass(frozen=True)
class Axis:
    """A sorted sample in standard units. Its row i is row ``order[i]`` of `data`."""

    data: Data
    settings: Settings
    units: Units
    sample: Sample
    order: Index

    @staticmethod
    def of(data: Data, settings: Settings, column: int = 0, scale: Scale | None = None) -> "Axis":
        data.X.columns[column].require_order()
        x = data.X.values[column]
        scale = scale or Scale.of_range(x if data.w is None else x[data.w > 0])
        sample, order = sort_rows(scale.standard(x), data.y, data.w, settings.rng())
        units = Units(scale, settings.loss.scale(sample.y, sample.w), data.X.columns[column])
        return Axis(data, settings, units, replace(sample, y=units.y.standard(sample.y)), order)

    @cached_property
    def splits(self) -> list[Split]:
        return make_splits(self.settings.cv, self.data, self.order, self.settings.rng())

    @cached_property
    def bins(self) -> Index:
        return search_bins(self.sample)

    def stage(self, shape: Shape) -> tuple["Axis", Stage]:
        """Pose stage one: on this axis, or on one wrapped into a cycle if the class is periodic."""
        axis, found = self, trace(shape, self.sample.x, self.units)
        if found.cycle:
            start, period = found.cycle
            scale = self.units.x
            scale = Scale(scale.origin if start is None else start, period or scale.unit, True)
            axis = Axis.of(
                self.data, self.settings, self.data.X.columns.index(self.units.column), scale
            )
        L_units = found.L_units(axis.sample.x, axis.units)
        return axis, Stage(found, axis.units, L_units, self.settings.loss, self.settings.solver)


@dataclass(frozen=True)
class Fitted:
    """A curve in standard units, as a function in the user's."""

    curve: Curve
    units: Units
    bounds: tuple[float, float] = (-np.inf, np.inf)
    refuse_outside: bool = False

    def __call__(self, x: Array) -> Array:
        u = self.units.x.standard(x)
        if self.refuse_outside:
            outside = (u < self.curve.breaks[0] - 1e-12) | (u > self.curve.breaks[-1] + 1e-12)
            if outside.any():
                raise DataError(
                    f"{outside.sum()} values of {self.units.column.name!r} lie outside the fitted "
                    "range, and extrapolate='raise'; drop them, or use extrapolate='auto'."
                )
        f = self.curve(u, room=u)
        f *= self.units.y.unit
        f += self.units.y.origin
        return f if np.isinf(self.bounds).all() else f.clip(*self.bounds)
