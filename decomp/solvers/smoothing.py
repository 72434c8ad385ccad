"""Penalised splines, with steps."""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil, factorial

import numpy as np

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.bases.spline import Spline
from decomp.data.samples import Sample
from decomp.kernels.penalised import solve_penalised
from decomp.kernels.splines import normal_equations
from decomp.shapes.smooth import Smooth
from decomp.solvers.base import Engine, Stage


class SmoothingEngine(Engine):
    """Least squares plus ``rows * L ** (-2 k)`` times the integral of f^(k) squared.

    Knots are spaced about one bandwidth, 1 / L, apart, which keeps every solve small and
    well conditioned. `warp` maps even knots to those that are used. Without a penalty, as losses
    with kinks need, fewer knots do the smoothing instead.
    """

    name = "penalised spline"

    def __init__(
        self,
        stage: Stage,
        sample: Sample,
        smooth: Smooth,
        warp: Curve | None = None,
        steps: Sequence[Curve] = (),
        penalised: bool = True,
    ) -> None:
        super().__init__(stage)
        self.smooth, self.warp, self.steps, self.penalised = smooth, warp, steps, penalised
        if steps:
            self._corners = np.unique(np.concatenate([step.breaks for step in steps]))
            self._levels = np.array([step(self._corners) for step in steps])
        self.update(sample)

    def update(self, sample: Sample) -> None:
        self.sample, self.rows = sample, sample.w.sum()
        self.columns = np.array([sample.y, *(step(sample.x) for step in self.steps)])
        self._products = (self.columns * sample.w) @ self.columns.T

    def fit(self, L: Array) -> Curve:
        s, k = self.sample, self.smooth.k
        frequency = min(float(L[0] / self.stage.L_units[0]), 2.0 * len(s))
        adaptive = self.smooth.adaptive and self.penalised and frequency > 0
        density = 1.5 if adaptive else 0.9 if self.penalised else 0.3
        cells = max(ceil(frequency * density - 1e-6), 1)
        basis, D, flatten = _even_basis(k, cells)
        if self.warp:
            basis = Spline(self.warp(basis.breaks), k)
        # At L = 0, just enough to shrink the top power a millionfold: more would cost digits.
        polynomial = 1e6 * factorial(k) ** 2 / (factorial(2 * k) * factorial(2 * k + 1))
        strength = self.penalised * frequency ** (-2 * k) if frequency else polynomial
        G, moments = normal_equations(basis.knots, k, s.x, self.columns, s.w)
        G += self.rows * flatten
        solved = solve_penalised(G, moments, D, self.rows * strength / cells, 3 * adaptive)
        if not self.steps:
            return basis.curve(solved[0])
        # Regress what the spline leaves of y on what it leaves of the steps.
        left = self._products - moments @ solved.T
        left.flat[:: len(left) + 1] += 1e-6
        heights = np.linalg.solve(left[1:, 1:], left[1:, 0])
        steps = Curve.through(self._corners, heights @ self._levels)
        return Curve.combine([basis.curve(solved[0] - heights @ solved[1:]), steps], [1.0, 1.0])


@lru_cache(512)
def _even_basis(k: int, cells: int) -> tuple[Spline, Array, Array]:
    """A basis of degree k on [0, 1], the rows that give f^(k) on each cell, and a tiny penalty.

    The penalty is on differences, and flattens what the data leave open.
    """
    basis = Spline(np.linspace(0, 1, cells + 1), k)
    D = np.ones((len(basis), 1))
    for m in range(1, k + 1):
        D = (np.pad(D[1:], [(0, 0), (1, 0)]) - np.pad(D[:-1], [(0, 0), (0, 1)])) / basis.widths(m)[
            :, None
        ]
    flatten = np.zeros((len(basis), k + 1))
    flatten[1:, 0] += 1.0
    flatten[:-1, :2] += [1.0, -1.0]
    return basis, D, 1e-9 / cells * flatten
