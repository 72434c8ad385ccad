"""The kernel of total variation."""

import numpy as np

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.data.samples import Sample
from decomp.errors import EmptyClassError, SolverError
from decomp.kernels.fused import fused, spending
from decomp.solvers.base import Engine, Stage

_MOST_STEPS = 200


class FusedEngine(Engine):
    """A price on the total variation of f, or a budget for it, on rows with distinct x."""

    name = "dynamic programming"

    def __init__(self, stage: Stage, sample: Sample) -> None:
        super().__init__(stage)
        self._price = 1.0  # the last one that met a budget
        self.update(sample)

    def update(self, sample: Sample) -> None:
        self.sample = sample

    def fit(self, L: Array) -> Curve:
        s = self.sample
        price, budget = self.stage.variation(L, self.penalty_scale * s.w.sum())
        if budget is not None:
            return Curve.through(s.x, self._within(budget))
        return Curve.through(s.x, fused(s.y, s.w, price / 2) if price > 0 else s.y)

    def _within(self, budget: float) -> Array:
        """Newton's method on the price, of which the variation is a convex broken line."""
        y, w = self.sample.y, self.sample.w
        if budget < 0:
            raise EmptyClassError("The class is empty: a total variation cannot be negative.")
        if not budget:
            return np.full(len(y), np.average(y, weights=w))
        if spending(y, w)[0] <= budget:
            return y
        for _ in range(_MOST_STEPS):
            f = fused(y, w, self._price)
            total, rate = spending(f, w)
            if abs(total - budget) <= 1e-10 * max(budget, 1.0):
                return f
            self._price = max(
                self._price + (total - budget) / rate if rate else 0, self._price / 10
            )
        raise SolverError("No price met the budget for total variation; use solver='clarabel'.")
