"""Bases of terms, at columns in the user's units, and the functions that they span.

A design is held as planes: for each plane and row, the index of a basis function and its value.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from decomp.arrays import Array
from decomp.bases.spline import Spline
from decomp.data.samples import Scale
from decomp.kernels.design import spline_planes, times

Planes = tuple[NDArray[np.int32], Array]


@dataclass(frozen=True)
class CurveBasis:
    """A spline, held constant beyond its ends. If `missing`, one more function marks NaN."""

    spline: Spline
    scale: Scale
    missing: bool = False

    def __len__(self) -> int:
        return len(self.spline) + self.missing

    def planes(self, *x: Array) -> Planes:
        absent = np.isnan(x[0])
        u = self.scale.standard(np.where(absent, self.scale.origin, x[0]))
        index, values = spline_planes(self.spline.knots, self.spline.degree, u)
        if absent.any():
            values[:, absent] = 0.0
            index[0, absent], values[0, absent] = len(self) - 1, self.missing
        return index, values


@dataclass(frozen=True)
class LevelBasis:
    """An indicator for each of the sorted `codes`, of which the last may be NaN."""

    codes: Array

    def __len__(self) -> int:
        return len(self.codes)

    def planes(self, *x: Array) -> Planes:
        at = np.searchsorted(self.codes, x[0]).clip(max=len(self.codes) - 1)
        seen = (self.codes[at] == x[0]) | (np.isnan(self.codes[at]) & np.isnan(x[0]))
        return at[None].astype(np.int32), seen[None].astype(float)


@dataclass(frozen=True)
class TensorBasis:
    """The products of a function from each of the `margins`, in C order."""

    margins: tuple[Any, ...]

    def __len__(self) -> int:
        return prod(map(len, self.margins))

    def planes(self, *x: Array) -> Planes:
        index, values = self.margins[0].planes(x[0])
        for margin, column in zip(self.margins[1:], x[1:], strict=True):
            own, factors = margin.planes(column)
            shape = len(index) * len(own), len(column)
            index = (index[:, None] * np.int32(len(margin)) + own).reshape(shape)
            values = (values[:, None] * factors).reshape(shape)
        return index, values


Basis = CurveBasis | LevelBasis | TensorBasis


@dataclass(frozen=True)
class Expansion:
    """The function with the coefficients `c`, within `bounds`, plus a `shift`."""

    basis: Basis
    c: Array
    bounds: tuple[float, float] = (-np.inf, np.inf)
    shift: float = 0.0

    def __call__(self, *x: Array) -> Array:
        f = np.zeros(len(x[0]))
        for rows in gen_batches(len(f), 50_000) if len(f) else []:
            times(*self.basis.planes(*(column[rows] for column in x)), self.c, f[rows])
        return f.clip(*self.bounds) + self.shift

    def raised(self, shift: float) -> Self:
        return replace(self, shift=self.shift + shift)

    def mean(self, others: Sequence[Any]) -> Self:
        return replace(self, c=np.mean([f.c for f in others], axis=0))
