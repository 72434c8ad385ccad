"""The kernel of orders 2 and up."""

from dataclasses import replace
from math import asinh

import numpy as np

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.bases.spline import Spline
from decomp.data.samples import Sample
from decomp.kernels.active_set import minimise
from decomp.shapes.bounds import DerivativeBound
from decomp.solvers.base import Engine, Stage
from decomp.solvers.general import GeneralEngine

_FAR = 1e30
_VAST = 1e5  # in standard units


class ActiveSetEngine(Engine):
    """A bound of order k >= 2, on the basis that cvxpy would use, warm-started from the nearest L.

    If the kernel cannot verify its answer, cvxpy solves that L.
    """

    name = "active set"

    def __init__(
        self, stage: Stage, sample: Sample, basis: Spline, kernel: DerivativeBound
    ) -> None:
        super().__init__(stage)
        self.basis, self.kernel = basis, kernel
        self.W = np.ones((kernel.k - 1, len(basis)))
        for m in range(1, kernel.k):
            self.W[m - 1, :-m] = basis.widths(m)
        self._cell = basis.widths(kernel.k)
        self._direction = kernel.sign * kernel.slope or 1  # -1 reflects x, so that f rises
        if kernel.slope:
            # The chord from a point infinitely far to the left is flat. Convex through that point
            # means convex and increasing.
            self.W = np.r_[_FAR, basis.widths(1)[:: self._direction], 1.0][None]
            self._cell = np.ones(len(basis) - 1)
        self._open = np.full(len(self._cell), np.inf)
        self._solved: dict[float, tuple[Array, Array, Array]] = {}
        self.update(sample)

    def update(self, sample: Sample) -> None:
        G, b = self.basis.normal_equations(sample)
        if self._direction < 0:
            G, b = np.column_stack([np.roll(G[::-1, d], -d) for d in range(G.shape[1])]), b[::-1]
        if self.kernel.slope:
            G, b = np.vstack([np.eye(1, G.shape[1]), G]), np.append(0.0, b)
        self.sample, self.G, self.b = sample, G, self.kernel.sign * b

    def fit(self, L: Array) -> Curve:
        bound = float(self.stage.bound(L))
        # From a cold start, switches between two bounds move a cell at a time, and a vast bound
        # swamps the data. So such bounds are reached in steps.
        step, least = (4.0, 1.0) if self.kernel.two_sided else (100.0, _VAST)
        nearest = max((known for known in self._solved if known <= bound), default=0.0)
        while 4 * (nearest := step * max(nearest, least)) < bound:
            self._solve(nearest)
        c = self._solve(bound)
        if c is None:
            general = GeneralEngine(replace(self.stage, solver="clarabel"), self.sample, self.basis)
            curve, self.name = general.fit(L), general.name
            return curve
        c = self.kernel.sign * c[-len(self.basis) :][:: self._direction]
        basis = self.basis
        if basis.degree == 1 and len(c) > 1000:
            # Between kinks the fit is one parabola, which the kinks and their neighbours fix.
            kinks = self._solved[bound][2][2 - len(c) :][:: self._direction] == 0
            kept = np.ones(len(c), bool)
            kept[2:-2] = kinks[2:] | kinks[1:-1] | kinks[:-2]
            basis, c = Spline(basis.breaks[kept], 1), c[kept]
        return self.tamed(self.stage.curve(basis, c, L), self.sample.x)

    def _objective(self, c: Array) -> float:
        """The squared error, less that of f = 0."""
        terms = [self.G[: len(c) - d, d] * c[d:] @ c[: len(c) - d] for d in range(self.G.shape[1])]
        return float(2 * sum(terms) - terms[0] - 2 * self.b @ c)

    def _solve(self, L: float) -> Array | None:
        if self._solved:
            at = asinh(L)
            nearest = min(self._solved, key=lambda known: abs(asinh(known) - at))
            c, u, side = (part.copy() for part in self._solved[nearest])
        else:
            c, u, side = np.zeros(len(self.b)), np.zeros(len(self._cell)), -np.ones(len(self._cell))
        low = -L * self._cell
        high = -low if self.kernel.two_sided else self._open
        if not minimise(self.G, self.b, self.W, low, high, c, u, side):
            return None
        if self.kernel.k > 2 and L >= 0:
            # Its tolerances are relative, so at high orders a vast error can pass them.
            tighter = max((known for known in self._solved if known <= L), default=None)
            ceiling = (
                0.0 if tighter is None else min(self._objective(self._solved[tighter][0]), 0.0)
            )
            if not self._objective(c) <= ceiling + 1e-6 * self.G[:, 0].sum():
                return None
        if len(c) > 10_000:
            self._solved.clear()  # keeps memory linear in the rows
        self._solved[L] = c, u, side
        return c
