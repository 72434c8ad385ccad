"""A fitted term as inference sees it: features whose variation is not ruled out by luck."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from decomp.arrays import Array, Index
from decomp.data.tables import Table
from decomp.models.terms import Placed
from decomp.smoothing.expansions import CurveBasis, Planes
from decomp.smoothing.features import FREE, Features, Part

REACH = 0.1  # share of a column's range over which the slope at its end is measured
_LEAST_EDF = 0.5  # of a group of many coefficients
_MOST_SHRINKAGE = 0.1  # of a group of few, such as a slope


@dataclass(frozen=True)
class Expanded:
    """A term's `features`, which its `by` column over `size` multiplies."""

    placed: Placed
    features: Features
    size: float = 1.0
    movable: int = 0  # the last features, which add to the variance but not to the mean

    @property
    def curve(self) -> CurveBasis | None:
        basis = self.features.basis
        return basis if isinstance(basis, CurveBasis) else None

    @cached_property
    def T(self) -> Array:
        T = self.features.T
        return np.eye(len(self.features)) if T is None else T

    @property
    def bends(self) -> bool:
        features = self.features
        return bool(((features.part == Part.BENDS) & np.isfinite(features.penalty)).any())

    @cached_property
    def steps(self) -> Index:
        """The features that are jumps. Unlike kinks, they are level at the far end."""
        if self.curve is None:
            return np.empty(0, np.intp)
        breaks = np.flatnonzero(
            self.features.part[: len(self.features) - self.movable] == Part.BREAKS
        )
        rise = self._slopes(breaks)
        return breaks[np.abs(rise[-1]) < 0.5 * np.abs(rise).max(axis=0, initial=0.0)]

    def with_movable_kinks(self) -> "Expanded":
        """With a step at each kink, which to first order is what moving the kink adds."""
        features = self.features
        kinks = np.setdiff1d(np.flatnonzero(features.part == Part.BREAKS), self.steps)
        if self.curve is None or not len(kinks):
            return self
        slopes = self._slopes(kinks)
        steps = np.vstack([0 * slopes[0], slopes / slopes[-1] > 0.5])
        steps = np.pad(steps, ((0, len(self.T) - len(steps)), (0, 0)))
        extra = {"part": Part.BREAKS, "group": Part.BREAKS, "penalty": FREE, "tuned": False}
        longer: dict[str, Any] = {
            key: np.append(getattr(features, key), [v] * len(kinks)) for key, v in extra.items()
        }
        features = replace(features, T=np.hstack([self.T, steps]), **longer)
        return replace(self, features=features, movable=len(kinks))

    def _slopes(self, columns: Index) -> Array:
        assert self.curve is not None
        spline = self.curve.spline
        return np.diff(self.T[: len(spline), columns], axis=0) / spline.widths(1)[:, None]

    def own_planes(self, *x: Array) -> Planes:
        """Of the function itself. Beyond its ends, a curve runs on as it trends there."""
        index, values = self.features.basis.planes(*x)
        if self.curve is None or not (beyond := self.beyond(x[0])).any():
            return index, values
        low, high = self.curve.spline.breaks[[0, -1]]
        inner = np.where(beyond > 0, 1 - REACH, REACH) * (high - low) + low
        before, weights = self.curve.planes(self.curve.scale.user(inner))
        steps = np.abs(beyond) / REACH
        return np.vstack([index, before]), np.vstack([values * (1 + steps), -weights * steps])

    def planes(self, X: Table) -> Planes:
        index, values = self.own_planes(*(X.values[j] for j in self.placed.positions))
        return index, values if self.placed.by is None else values * self.multiplier(X)

    def multiplier(self, X: Table) -> Array:
        by = self.placed.by
        return np.ones(len(X)) if by is None else by(X.values[by.position]) / self.size

    def beyond(self, x: Array) -> Array:
        """How far x lies past an end of the curve, in ranges, and with a sign."""
        if self.curve is None or self.curve.scale.periodic:
            return np.zeros(len(x))
        low, high = self.curve.spline.breaks[[0, -1]]
        u = self.curve.scale.standard(x)
        beyond = (u - u.clip(low, high)) / (high - low)
        return np.where(np.abs(beyond) > 1e-9, beyond, 0.0)

    def loosened(self, information: Array, crowding: float, rougher: float) -> "Expanded":
        """With a cap on each tuned penalty, given each feature's `information`.

        Restricted likelihood often puts a variance at zero where the data only say that it is
        small, and an interval must not then have no width. The cap rises with `crowding`.
        The bends are then let vary `rougher` times as much.
        """
        features, penalty = self.features, self.features.penalty.copy()
        for group in np.unique(features.group[features.tuned]):
            own = features.tuned & (features.group == group)
            few = own.sum() <= 3 and not (features.part[own] == Part.BENDS).any()
            total = information[own].sum()
            cap = total * _MOST_SHRINKAGE / own.sum() if few else total / _LEAST_EDF
            penalty[own] = np.minimum(penalty[own], crowding * cap or np.inf)
        penalty[features.part == Part.BENDS] /= rougher
        return replace(self, features=replace(features, penalty=penalty))
