"""A fitted function of one variable."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb

import numpy as np

from decomp.arrays import Array
from decomp.kernels.splines import evaluate


@dataclass(frozen=True)
class Curve:
    """A piecewise polynomial on the whole line.

    Row j of `pieces` holds the Taylor coefficients about ``breaks[j - 1]`` that apply from there to
    the next break. Row 0 applies before the first break, and is about that break.
    """

    breaks: Array
    pieces: Array

    def __call__(self, x: Array) -> Array:
        return evaluate(self.breaks, self.pieces, x)

    @property
    def degree(self) -> int:
        return self.pieces.shape[1] - 1

    @staticmethod
    def through(x: Array, values: Array) -> "Curve":
        """Straight lines between the points, and constant beyond them."""
        pieces = np.zeros((len(x) + 1, 2))
        pieces[0, 0], pieces[1:, 0] = values[0], values
        pieces[1:-1, 1] = (values[1:] - values[:-1]) / (x[1:] - x[:-1])
        return Curve(x, pieces)

    @staticmethod
    def combine(curves: Sequence["Curve"], weights: Sequence[float]) -> "Curve":
        """A weighted sum."""
        breaks = np.unique(np.concatenate([curve.breaks for curve in curves]))
        pieces = np.zeros((len(breaks) + 1, max(curve.degree for curve in curves) + 1))
        for curve, weight in zip(curves, weights, strict=True):
            pieces[:, : curve.degree + 1] += weight * curve.on(breaks).pieces
        return Curve(breaks, pieces)

    def on(self, breaks: Array) -> "Curve":
        """The same function on breaks that include its own."""
        rows = np.append(0, np.searchsorted(self.breaks, breaks, side="right"))
        shift = np.append(breaks[0], breaks) - self.breaks[np.maximum(rows - 1, 0)]
        return Curve(breaks, _shifted(self.pieces[rows], shift))

    def end_terms(self, side: int) -> Array:
        """Taylor coefficients at the left (-1) or right (1) end, from the inside."""
        if side < 0 or len(self.breaks) == 1:
            return self.pieces[1].copy()
        return _shifted(self.pieces[-2:-1], np.diff(self.breaks[-2:]))[0]

    def continued(self, left: int, right: int) -> "Curve":
        """Beyond each end, the Taylor polynomial of the given degree."""
        pieces = self.pieces.copy()
        for row, side, degree in ((0, -1, left), (-1, 1, right)):
            pieces[row, 1:] = 0.0
            pieces[row, 1 : degree + 1] = self.end_terms(side)[1 : degree + 1]
        return Curve(self.breaks, pieces)


def _shifted(pieces: Array, shift: Array) -> Array:
    """Taylor coefficients about points further on by `shift`."""
    out = np.zeros_like(pieces)
    for m in range(pieces.shape[1]):
        for p in range(pieces.shape[1] - 1, m - 1, -1):
            out[:, m] = out[:, m] * shift + comb(p, m) * pieces[:, p]
    return out
