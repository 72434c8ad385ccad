"""Several covariates and a response, as points in the unit box."""

from dataclasses import dataclass

import numpy as np

from decomp.arrays import Array, Index
from decomp.data.columns import Column
from decomp.data.samples import Scale
from decomp.data.tables import Table


@dataclass(frozen=True)
class Frame:
    """The maps from the user's units to standard ones, in which x spans the box from 0 to `top`."""

    columns: tuple[Column, ...]
    origin: Array
    unit: Array
    top: Array  # 1, or 0 for a constant column
    y: Scale

    @staticmethod
    def of(X: Table, y: Scale) -> "Frame":
        for column in X.columns:
            column.require_order()
        origin, unit = np.array([(s.origin, s.unit) for s in map(Scale.of_range, X.values)]).T
        return Frame(X.columns, origin, unit, np.sign(np.ptp(X.values, axis=1)), y)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def position(self, key: str | int) -> int:
        return Table(self.columns, ()).position(key)

    def standard(self, x: Array) -> Array:
        # Rounding lets 0.1 + 0.2 tie with 0.3, on which the order of two points may hang.
        return np.round((x - self.origin) / self.unit, 13)

    def user(self, u: Array) -> Array:
        return self.origin + self.unit * u

    def clamped(self, u: Array) -> Array:
        return u.clip(0.0, self.top)


@dataclass(frozen=True)
class Points:
    """Rows of positive weight, at ``x[at]``. The x are distinct and in lexicographic order."""

    x: Array
    at: Index
    y: Array
    w: Array

    def __len__(self) -> int:
        return len(self.at)

    def take(self, rows: np.ndarray) -> "Points":
        used = np.bincount(self.at[rows], minlength=len(self.x)) > 0
        at = (np.cumsum(used) - 1)[self.at[rows]]
        return Points(self.x[used], at, self.y[rows], self.w[rows])


def pool_at(at: Index, y: Array, w: Array) -> tuple[Array, Array]:
    """The mean y and the total weight of the rows at each point."""
    total = np.bincount(at, w).astype(float, copy=False)
    return np.bincount(at, w * y) / total, total
