"""The spline spaces in which stage one is solved."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline, make_interp_spline
from scipy.stats import binom

from decomp.arrays import Array, Index, Mask
from decomp.bases.curve import Curve
from decomp.data.samples import Sample
from decomp.kernels.splines import normal_equations, taylor_pieces

_TIE_BREAK = 1e-6
_NEAR_TIE = 1e-12
_ROUNDING = 1e-11  # of a point that has been to the user's units and back


@dataclass(frozen=True)
class Spline:
    """B-splines of a degree with simple knots at `breaks`. At degree 1, coefficients are values."""

    breaks: Array
    degree: int

    def __len__(self) -> int:
        return len(self.breaks) + self.degree - 1

    @property
    def size(self) -> int:
        return len(self)

    @cached_property
    def knots(self) -> Array:
        return np.concatenate(
            [self.breaks[[0] * self.degree], self.breaks, self.breaks[[-1] * self.degree]]
        )

    @cached_property
    def sites(self) -> Array:
        """The x that each coefficient stands for (the Greville points)."""
        if self.degree == 1:
            return self.breaks
        windows = np.lib.stride_tricks.sliding_window_view(self.knots[1:-1], self.degree)
        return np.clip(windows.mean(axis=1), self.breaks[0], self.breaks[-1])

    def widths(self, m: int) -> Array:
        """What divides the differences of the coefficients of derivative m - 1 to give those of m.

        Past the degree these are divided differences, which spread a jump over its two cells.
        """
        left, right = self.supports(m)
        return (right - left) / (self.degree - m + 1 if m <= self.degree else m - self.degree + 1)

    def supports(self, m: int) -> tuple[Array, Array]:
        """The stretch of x that each coefficient of derivative m speaks for."""
        if m > self.degree:
            return self.breaks[: self.degree - m - 1], self.breaks[m - self.degree + 1 :]
        return self.knots[m : len(self)], self.knots[self.degree + 1 : len(self.knots) - m]

    def rows(self, m: int, low: float, high: float) -> Mask:
        """The coefficients of derivative m that speak for the stretch from low to high."""
        left, right = self.supports(m) if m or self.degree > 1 else (self.breaks, self.breaks)
        if self.degree == 1 or m > self.degree:
            return (left >= low - _ROUNDING) & (right <= high + _ROUNDING)
        return (right > low + _ROUNDING) & (left < high - _ROUNDING)

    def differences(self, m: int, divided: bool = True) -> sparse.csr_array:
        """The matrix of differences of order m; if divided, to the coefficients of derivative m."""
        D = np.ones((len(self), 1))
        for j in range(1, min(m, len(self)) + 1):
            before, D = D, np.zeros((len(D) - 1, j + 1))
            D[:, 1:] += before[1:]
            D[:, :-1] -= before[:-1]
            if divided:
                D /= self.widths(j)[:, None]
        return self._banded(D, np.arange(len(D)), len(self))

    def design(self, x: Array, m: int = 0) -> sparse.csr_array:
        """From the coefficients of derivative m to its values at x, held beyond the ends.

        Where that derivative jumps, it is the value to the right.
        """
        x = np.clip(x, *self.breaks[[0, -1]])
        if m >= self.degree:
            cells = np.searchsorted(self.breaks, x + _ROUNDING, "right") - 1
            at = (cells - (m - self.degree + 1) // 2).clip(0, len(self) - m - 1)
            return self._banded(np.ones((len(x), 1)), at, len(self) - m)
        knots = self.knots[m : len(self.knots) - m]
        # `extrapolate` only skips a check of the range, which is slower than the rest.
        return BSpline.design_matrix(x, knots, self.degree - m, extrapolate=True)

    def quadrature(
        self, m: int, p: float, low: float, high: float
    ) -> tuple[sparse.csr_array, Array]:
        """Gauss's rule for the power p of derivative m from low to high: its design and weights."""
        if m > self.degree:
            rows = self.rows(m, low, high)
            return sparse.eye_array(len(rows), format="csr")[rows], self.widths(m)[rows]
        ends = np.unique(self.breaks.clip(low, high))
        t, w = np.polynomial.legendre.leggauss(int((self.degree - m) * min(max(p, 2), 4) // 2) + 1)
        h = np.diff(ends)[:, None] / 2
        if not len(h):
            return sparse.csr_array((0, len(self) - m)), np.empty(0)
        return self.design((ends[:-1, None] + h * (1 + t)).ravel(), m), (h * w).ravel()

    def control_points(self, m: int) -> sparse.csr_array:
        """From the coefficients of derivative m to its Bernstein coefficients in each cell.

        They are of the spline's own degree, so those of all derivatives line up, and at any x all
        derivatives are the same average of them.
        """
        p = self.degree
        t, h = np.linspace(0, 1, p + 1), np.diff(self.breaks)[:, None]
        # Each cell sees its own side of a jump.
        at = self.breaks[:-1, None] + h * (t if m < p else np.full(p + 1, 0.5))
        values = self.design(at.ravel(), m)
        if p == 1 or m >= p:
            return values
        bernstein = binom.pmf(np.arange(p + 1), p, t[:, None])
        B = sparse.kron(sparse.eye_array(len(h)), np.linalg.inv(bernstein), "csr") @ values
        B.data[np.abs(B.data) < _ROUNDING] = 0.0
        B.eliminate_zeros()
        return B

    @staticmethod
    def _banded(entries: Array, first: Index, columns: int) -> sparse.csr_array:
        n, width = entries.shape
        at = (first[:, None] + np.arange(width)).ravel()
        return sparse.csr_array((entries.ravel(), at, np.arange(n + 1) * width), (n, columns))

    def coefficients(self, values: Array) -> Array:
        """Those of the spline with the given values at the sites."""
        if self.degree == 1:
            return values
        return make_interp_spline(self.sites, values, self.degree, self.knots).c

    def curve(self, c: Array) -> Curve:
        if self.degree == 1:
            return Curve.through(self.breaks, c)
        return Curve(self.breaks, taylor_pieces(self.knots, self.degree, c))

    def interpolates(self, x: Array) -> bool:
        """Whether the coefficients are the values at x."""
        return self.degree == 1 and np.array_equal(x, self.breaks)

    def normal_equations(self, sample: Sample) -> tuple[Array, Array]:
        """Banded G, and b, such that c'Gc - 2 b'c is the squared error up to a constant."""
        if self.interpolates(sample.x):
            return sample.w[:, None].copy(), sample.w * sample.y
        if self.degree == 1 and 0 < len(sample) - len(self) < len(self) / 100:
            # A million random x hold a few near-ties, each of which has only one knot.
            apart = np.flatnonzero(np.diff(sample.x, append=np.inf) > _NEAR_TIE)
            pooled = sample.pooled(ends=apart + 1)
            if len(pooled) == len(self) and np.abs(pooled.x - self.breaks).max() < _NEAR_TIE:
                return pooled.w[:, None], pooled.w * pooled.y
        G, b = normal_equations(self.knots, self.degree, sample.x, sample.y, sample.w)
        stiffness = self.stiffness(sample)
        G[:-1, 0] += stiffness
        G[1:, 0] += stiffness
        G[:-1, 1] -= stiffness
        return G, b

    def stiffness(self, sample: Sample) -> Array:
        """Tiny weights on diff(c) ** 2 that pick the flattest fit where the data do not decide."""
        widths = self.widths(1)
        edges = np.concatenate([self.breaks[:1], sample.x, self.breaks[-1:]])
        after = np.searchsorted(edges, self.sites[:-1] + widths / 2).clip(1, len(edges) - 1)
        gap = np.maximum(edges[after] - edges[after - 1], widths)
        exact = self.degree == 1 and len(sample) == 2  # too few for a knot at each x alone
        return (1e-3 if exact else 1) * _TIE_BREAK * min(sample.w.min(), 1.0) * gap / widths
