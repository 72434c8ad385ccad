"""Fitted functions of some columns, in the user's units. Each is called with those columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from scipy.interpolate import PPoly

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.data.columns import Column
from decomp.errors import DataError
from decomp.shapes.unknown import Units
from decomp.solvers.joint.base import JointStage, Surface

REACH = 0.05  # share of a column's range over which the slope at its end is measured


class TermFunction(Protocol):
    def __call__(self, *x: Array) -> Array: ...

    def raised(self, shift: float) -> Self:
        """The same function plus a constant."""

    def mean(self, others: Sequence[Any]) -> Self:
        """The mean of some functions like this one."""


@dataclass(frozen=True)
class Fitted:
    """A curve in standard units, as a function in the user's."""

    curve: Curve
    units: Units
    bounds: tuple[float, float] = (-np.inf, np.inf)
    refuse_outside: bool = False

    def __call__(self, *x: Array) -> Array:
        u = self.units.x.standard(x[0])
        if self.refuse_outside:
            low, high = self.curve.breaks[[0, -1]]
            refuse_outside((u < low - 1e-12) | (u > high + 1e-12), self.units.column)
        f = self.curve(u, room=u)
        f *= self.units.y.unit
        f += self.units.y.origin
        return f if np.isinf(self.bounds).all() else f.clip(*self.bounds)

    def raised(self, shift: float) -> Self:
        y, (low, high) = self.units.y, self.bounds
        units = replace(self.units, y=replace(y, origin=y.origin + shift))
        return replace(self, units=units, bounds=(low + shift, high + shift))

    def mean(self, others: Sequence[Any]) -> Self:
        return replace(self, curve=Curve.mean([f.curve for f in others]))

    def spline(self) -> PPoly:
        """Over the fitted range, and one more range on each side for the tails; or one cycle."""
        curve, x, y = self.curve, self.units.x, self.units.y
        if not x.periodic:
            curve = curve.on(curve.breaks[[0, -1]] + [-1, 1])
        breaks = x.user(curve.breaks)
        stretch = x.stretch((curve.breaks[1:] + curve.breaks[:-1]) / 2)[:, None]
        pieces = curve.pieces[1:-1] * y.unit / stretch ** np.arange(curve.degree + 1.0)
        pieces[:, 0] += y.origin
        wide = np.diff(breaks) > 0  # rounding may close a sliver
        breaks = np.append(breaks[:-1][wide], breaks[-1])
        return PPoly(pieces[wide, ::-1].T, breaks, "periodic" if x.periodic else True)


@dataclass(frozen=True)
class Levels:
    """An effect for each of the sorted `codes` of a column, and 0 for any other."""

    column: Column
    codes: Array
    effects: Array

    def __call__(self, *x: Array) -> Array:
        at = np.searchsorted(self.codes, x[0]).clip(max=len(self.codes) - 1)
        return np.where(self.codes[at] == x[0], self.effects[at], 0.0)

    def raised(self, shift: float) -> Self:
        return replace(self, effects=self.effects + shift)

    def mean(self, others: Sequence[Any]) -> Self:
        return replace(self, effects=np.mean([f.effects for f in others], axis=0))


@dataclass(frozen=True)
class ClassSurface:
    """The mean of `surfaces`, which are members of one joint class, plus a `shift`."""

    stage: JointStage
    surfaces: Sequence[Surface]
    extrapolate: str
    shift: float = 0.0

    def __call__(self, *x: Array) -> Array:
        if not len(x[0]):
            return np.empty(0)
        frame, form = self.stage.frame, self.stage.form
        u = frame.standard(np.column_stack(x))
        inside = frame.clamped(u)
        beyond = np.flatnonzero((inside != u).any(axis=0)).tolist()
        if self.extrapolate == "raise" and beyond:
            refuse_outside((inside != u)[:, beyond[0]], frame.columns[beyond[0]])
        if form and form.bend and not form.relaxed and self.extrapolate != "constant":
            f = self._mean(u)  # the planes run on
        else:
            f = self._mean(inside)
            if self.extrapolate == "linear":
                f = f + np.sum(
                    [self._rise(inside, f, j, (u - inside)[:, j]) for j in beyond], axis=0
                )
        return frame.y.user(f).clip(*self.stage.bounds) + self.shift

    def raised(self, shift: float) -> Self:
        return replace(self, shift=self.shift + shift)

    def mean(self, others: Sequence[Any]) -> Self:
        return replace(self, surfaces=[surface for f in others for surface in f.surfaces])

    def _mean(self, u: Array) -> Array:
        return np.mean([surface(u) for surface in self.surfaces], axis=0)

    def _rise(self, edge: Array, f: Array, j: int, distance: Array) -> Array:
        inner = edge.copy()
        inner[:, j] -= REACH * np.sign(distance) * self.stage.frame.top[j]
        return (f - self._mean(inner)) / REACH * np.abs(distance)


def refuse_outside(outside: np.ndarray, column: Column) -> None:
    if outside.any():
        raise DataError(
            f"{outside.sum()} values of {column.name!r} lie outside the fitted range, and "
            "extrapolate='raise'; drop them, or use extrapolate='auto'."
        )
