"""The kernels of order 1."""

from collections.abc import Sequence

import numpy as np

from decomp.arrays import Array, Mask
from decomp.bases.curve import Curve
from decomp.data.samples import Sample
from decomp.kernels.isotonic import blocks_of, corners, merged
from decomp.kernels.isotonic_path import held_out_losses
from decomp.kernels.lipschitz import lipschitz_fit
from decomp.solvers.base import Engine, Stage


class IsotonicEngine(Engine):
    """``C(1)``, ``F(1)`` and their mirrors, by pooling adjacent violators."""

    name = "nested-block PAVA"

    def __init__(self, stage: Stage, sample: Sample, rows: Mask | None, sign: int) -> None:
        super().__init__(stage)
        if sample.tied:
            sample, rows = sample.pooled(rows), None
        self.sign = float(sign)
        self.update(sample, rows)

    def update(self, sample: Sample, rows: Mask | None = None) -> None:
        self.sample = sample
        self.rows = np.ones(len(sample), bool) if rows is None else rows
        self._top, self._blocks = -np.inf, np.empty((0, 0))

    def blocks(self, L: float) -> Array:
        """The blocks at this L. Only the largest L so far needs the rows."""
        if self._top < L:
            s = self.sample
            self._top, self._blocks = L, blocks_of(s.x, s.y, s.w, self.rows, self.sign, L)
        return self._blocks if self._top == L else merged(self._blocks, L)

    def fit(self, L: Array) -> Curve:
        slope = float(self.stage.bound(L))
        x, values = corners(self.blocks(slope), slope)
        return Curve.through(x, self.sign * values)

    def losses(self, Ls: Array, tests: Sequence[Sample]) -> Array:
        slopes = self.stage.bound(Ls)
        order = np.argsort(-slopes)
        blocks, losses = self.blocks(slopes[order[0]]), np.empty((len(Ls), len(tests)))
        for column, test in zip(losses.T, tests, strict=True):
            y = test.y if self.sign > 0 else -test.y
            column[order] = held_out_losses(blocks, slopes[order], test.x, y, test.w)
            column += np.einsum("i,i,i", test.w, y, y)
        return np.maximum(losses, 0.0)


class LipschitzEngine(Engine):
    """``Sigma(1)``, on rows with distinct x."""

    name = "dynamic programming"

    def __init__(self, stage: Stage, sample: Sample) -> None:
        super().__init__(stage)
        self.update(sample)

    def update(self, sample: Sample) -> None:
        self.sample = sample

    def fit(self, L: Array) -> Curve:
        s = self.sample
        return Curve.through(s.x, lipschitz_fit(s.x, s.y, s.w, float(self.stage.bound(L))))
