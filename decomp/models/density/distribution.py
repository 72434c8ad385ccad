"""A fitted distribution: its density, distribution function and quantiles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.data.samples import Scale
from decomp.models.density.quadrature import integrals, resolved
from decomp.models.density.support import Support


@dataclass(frozen=True)
class Density:
    """A curve, or with `log` its exponential, between its outer breaks and zero beyond.

    If `open` is -1 or 1, the curve runs on at that side.
    """

    curve: Curve
    log: bool = False
    open: int = 0

    def __call__(self, u: Array) -> Array:
        if self.log:
            return np.exp(np.minimum(self.logarithm(u), 300.0))
        return np.where(self._holds(u), np.maximum(self.curve(u), 0.0), 0.0)

    def logarithm(self, u: Array) -> Array:
        if self.log:
            return np.where(self._holds(u), self.curve(u), -np.inf)
        with np.errstate(divide="ignore"):
            return np.log(self(u))

    def cells(self) -> Array:
        """Breaks between which `integrals` is exact to rounding."""
        return resolved(self.curve, 0.4) if self.log else self.curve.breaks

    def mass(self) -> float:
        cells = self.cells()
        return float(integrals(self, cells[:-1], cells[1:]).sum())

    def times(self, factor: float) -> "Density":
        pieces = self.curve.pieces.copy()
        if self.log:
            pieces[:, 0] += np.log(factor)
        else:
            pieces *= factor
        return replace(self, curve=Curve(self.curve.breaks, pieces))

    def _holds(self, u: Array) -> np.ndarray:
        low, high = self.curve.breaks[[0, -1]]
        if self.open:
            return u > low if self.open > 0 else u < high
        return (u >= low) & (u <= high)


@dataclass(frozen=True)
class Distribution:
    """The sum of `parts`, which are in standard units, as a distribution in the user's."""

    parts: tuple[Density, ...]
    scale: Scale

    @staticmethod
    def on(support: Support, parts: Sequence[Density]) -> "Distribution":
        """Parts whose masses sum to one, with the support's tails."""
        parts = [part.times(support.mass) for part in parts]
        for side, length in zip((-1, 1), support.tails, strict=True):
            if length:
                reach = np.array([0.0, 40.0])[::side]
                u = max(side, 0) + side * length * reach
                line = Curve.through(u, np.log(support.tail_mass / length) - reach)
                parts.append(Density(line.continued(1, 1), log=True, open=side))
        return Distribution(tuple(parts), support.scale)

    @property
    def ends(self) -> Array:
        """Beyond these the density is zero."""
        low = min(-np.inf if part.open < 0 else part.curve.breaks[0] for part in self.parts)
        high = max(np.inf if part.open > 0 else part.curve.breaks[-1] for part in self.parts)
        return self.scale.user(np.array([low, high]))

    def pdf(self, x: Array) -> Array:
        return self._density(self.scale.standard(x)) / self.scale.unit

    def logpdf(self, x: Array) -> Array:
        u = self.scale.standard(x)
        logs = [part.logarithm(u) for part in self.parts]
        return logsumexp(logs, axis=0) - np.log(self.scale.unit)

    def cdf(self, x: Array) -> Array:
        cells, below = self._table
        u = ((x - self.scale.origin) / self.scale.unit).clip(cells[0], cells[-1])
        at = np.searchsorted(cells, u, side="right") - 1
        return np.minimum(below[at] + integrals(self._density, cells[at], u), 1.0)

    def quantile(self, p: Array) -> Array:
        """By Newton's method within a cell of the table, kept inside a shrinking bracket."""
        cells, below = self._table
        order = np.argsort(p)
        p = np.maximum(p[order], 1e-300)
        at = np.searchsorted(below, p) - 1
        left, low, high, wanted = cells[at], cells[at], cells[at + 1], p - below[at]
        u = left + (high - low) * wanted / (below[at + 1] - below[at])
        rows = np.arange(len(p))
        for _ in range(60):
            excess = integrals(self._density, left[rows], u[rows]) - wanted[rows]
            far = np.abs(excess) > 1e-12
            rows, excess = rows[far], excess[far]
            if not len(rows):
                break
            high[rows[excess > 0]], low[rows[excess < 0]] = u[rows[excess > 0]], u[rows[excess < 0]]
            newton = u[rows] - excess / np.maximum(self._density(u[rows]), 1e-300)
            inside = (newton > low[rows]) & (newton < high[rows])
            u[rows] = np.where(inside, newton, (low[rows] + high[rows]) / 2)
        x = np.empty(len(u))
        x[order] = self.scale.user(u)
        return x

    def _density(self, u: Array) -> Array:
        return sum((part(u) for part in self.parts), np.zeros(len(u)))

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """Cells in which every part is smooth, and the probability below each."""
        cells = np.unique(np.concatenate([part.cells() for part in self.parts]))
        below = np.append(0.0, np.cumsum(integrals(self._density, cells[:-1], cells[1:])))
        return cells, below / below[-1]
