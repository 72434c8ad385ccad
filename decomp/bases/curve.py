"""A fitted function of one variable."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from decomp.arrays import Array
from decomp.kernels.pieces import add_product, evaluate, shift_taylor


@dataclass(frozen=True)
class Curve:
    """A piecewise polynomial on the whole line.

    Row j of `pieces` holds the Taylor coefficients about ``breaks[j - 1]`` that apply from there to
    the next break. Row 0 applies before the first break, and is about that break.
    """

    breaks: Array
    pieces: Array

    def __call__(self, x: Array, room: Array | None = None) -> Array:
        """The values at x. `room` is an array of the same size that may be overwritten."""
        out = np.empty(len(x)) if room is None else room
        evaluate(self.breaks, self.pieces, np.ascontiguousarray(x), out)
        return out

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
    def combine(curves: Sequence["Curve"], weights: Sequence["float | Curve"]) -> "Curve":
        """A weighted sum. A weight may itself vary with x."""
        factors = [w if isinstance(w, Curve) else Curve.constant(w) for w in weights]
        varying = (w for w in weights if isinstance(w, Curve))
        breaks = np.sort(np.concatenate([curve.breaks for curve in (*curves, *varying)]))
        breaks = breaks[np.append(True, breaks[1:] > breaks[:-1])]
        pairs = list(zip(curves, factors, strict=True))
        pieces = np.zeros((len(breaks) + 1, max(a.degree + b.degree for a, b in pairs) + 1))
        for a, b in pairs:
            add_product(breaks, pieces, a.breaks, a.pieces, b.breaks, b.pieces)
        return Curve(breaks, pieces)

    @staticmethod
    def constant(value: float) -> "Curve":
        return Curve(np.zeros(1), np.array([[value], [value]], dtype=float))

    @staticmethod
    def mean(curves: Sequence["Curve"]) -> "Curve":
        return Curve.combine(curves, [1 / len(curves)] * len(curves)) if curves[1:] else curves[0]

    def scaled(self, factor: float, shift: float = 0.0) -> "Curve":
        """The function times a factor, plus a constant."""
        return Curve(self.breaks, factor * self.pieces + shift * np.eye(1, self.degree + 1))

    def on(self, breaks: Array) -> "Curve":
        """The same function, with these breaks as well as its own."""
        return Curve.combine([self], [Curve(breaks, np.ones((len(breaks) + 1, 1)))])

    def end_terms(self, side: int) -> Array:
        """Taylor coefficients at the left (-1) or right (1) end, from the inside."""
        terms = self.pieces[1].copy()
        if side > 0 and len(self.breaks) > 1:
            shift_taylor(self.pieces[-2], self.breaks[-1] - self.breaks[-2], terms)
        return terms

    def continued(self, left: int, right: int) -> "Curve":
        """Beyond each end, the Taylor polynomial of the given degree."""
        pieces = self.pieces.copy()
        for row, side, degree in ((0, -1, left), (-1, 1, right)):
            pieces[row, 1:] = 0.0
            pieces[row, 1 : degree + 1] = self.end_terms(side)[1 : degree + 1]
        return Curve(self.breaks, pieces)
