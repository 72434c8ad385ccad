"""Least squares on a spline under banded constraints, in time linear in the knots."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpbtrf

from decomp.arrays import Array, Index
from decomp.bases.spline import Spline
from decomp.kernels.interior import ABSOLUTE, BOUND, EQUALITY, minimise
from decomp.solvers.linear import LinearRows

_WIDEST = 10
# Duality gaps per unit of weight. At high orders, rounding keeps the first out of reach.
_GAPS, _ROUGH_GAP = (1e-13, 1e-10), 1e-9
_LEAST_BUDGET = 1e-10  # as a share of what one wave needs: the method needs an interior


@dataclass(frozen=True, eq=False)
class Banded:
    """Linear rows, then those whose sizes sum to a total variation, as the kernel takes them.

    Coefficient j is the kernel's ``place[j]``, and its row i is row ``order[i]`` of these.
    """

    rows: LinearRows
    place: Index
    order: Index
    first: Index
    entries: Array
    room: Array
    _sides: dict[Any, tuple[Any, ...]] = field(default_factory=dict)

    @staticmethod
    def of(rows: LinearRows, basis: Spline, variation: int | None) -> "Banded | None":
        """None unless the rows are banded, as they stand or with the basis folded in half.

        Folding brings together the two ends of a cycle, and the two sides of a symmetry.
        """
        A, n = rows.A, len(basis)
        if variation is not None:
            steps = basis.differences(variation + 1)
            steps.data *= np.repeat(basis.widths(variation + 1), variation + 2)
            A = sparse.vstack([A, steps], format="csr")
        counts, starts, j = np.diff(A.indptr), A.indptr[:-1], np.arange(n)
        if not len(counts) or not counts.all():
            return None
        for place in (j, np.minimum(2 * j, 2 * (n - j) - 1)):
            first = np.minimum.reduceat(place[A.indices], starts)
            offsets = place[A.indices] - np.repeat(first, counts)
            width = max(offsets.max(), np.abs(place[basis.degree :] - place[: -basis.degree]).max())
            if width < _WIDEST:
                entries, order = np.zeros((len(first), width + 1)), np.argsort(first, kind="stable")
                entries[np.repeat(np.arange(len(first)), counts), offsets] = A.data
                room = np.abs(A @ np.exp(2j * np.pi * basis.sites)).clip(np.finfo(float).eps)
                return Banded(rows, place, order, first[order], entries[order], room[order])
        return None

    def factored(self, G: Array, b: Array) -> tuple[Array, Array] | None:
        """A root of G, and b, in the kernel's order; or None if G is singular."""
        n, place = len(b), self.place
        band, moments = np.zeros((self.entries.shape[1], n)), np.empty(n)
        for d in range(G.shape[1]):
            i, j = place[: n - d], place[d:]
            band[np.abs(i - j), np.minimum(i, j)] = G[: n - d, d]
        moments[place], (root, failed) = b, dpbtrf(band, lower=1)
        return None if failed else (np.ascontiguousarray(root.T), moments)

    def solve(
        self, factored: Any, L: Array, rough: bool, price: float, budget: float | None
    ) -> Array | None:
        """The c that minimises c'Gc - 2 b'c + price * variation, or None if it is not verified."""
        if factored is None or (budget or 0.0) < 0:
            return None
        low, high = self.rows.limits(L)
        varies = bool(price) or budget is not None
        if (key := ((low == high).tobytes(), varies)) not in self._sides:
            self._sides[key] = self._one_sided(low, high, varies)
        source, first, V, kind, room = self._sides[key]
        root, moments = factored
        h, weight = np.concatenate([high, -low, [0.0]])[source], (root**2).sum()
        most = 0.0 if budget is None else max(budget, _LEAST_BUDGET * room[kind == ABSOLUTE].sum())
        for gap in [_ROUGH_GAP] if rough else _GAPS:
            c, solved = minimise(
                root, moments, first, V, h, kind, room, price / 2, most, gap * weight
            )
            if solved and (rough or self.rows.hold(c[self.place], low, high)):
                return c[self.place]
        return None

    def _one_sided(self, low: Array, high: Array, varies: bool) -> tuple[Any, ...]:
        """The kernel's rows, after the place of each one's limit among high, -low and 0."""
        m, absolute = len(low), self.order >= len(low)
        low, high = (np.append(side, np.zeros(absolute.sum()))[self.order] for side in (low, high))
        kind = np.where(absolute, ABSOLUTE, np.where(low == high, EQUALITY, BOUND))
        above = (high < np.inf) & (~absolute | varies)
        at, below = np.nonzero(np.column_stack([above, (low > -np.inf) & (low != high)]))
        source = np.where(absolute[at], 2 * m, self.order[at] + m * below)
        V = np.where(below, -1.0, 1.0)[:, None] * self.entries[at]
        return source, self.first[at], V, kind[at], self.room[at]
