"""Joining values whose second differences are at least -L by a curve with f'' >= -L."""

import numpy as np

from decomp.arrays import Array
from decomp.bases.curve import Curve


def arcs(x: Array, values: Array, L: float, sign: float) -> Curve:
    """Parabolic arcs through the points, with ``sign * f'' >= -L``.

    Chords would have kinks of the wrong sign. Arcs of full curvature would bulge across gaps in the
    data, so each gives back as much curvature as the slack at its two ends pays for.
    """
    chords = Curve.through(x, values)
    h, slope = x[1:] - x[:-1], sign * chords.pieces[1:-1, 1]
    second = np.zeros(len(x))
    second[1:-1] = 2 * (slope[1:] - slope[:-1]) / (h[1:] + h[:-1])
    half = np.minimum(second[1:], second[:-1])
    np.maximum(np.minimum(half, 0.0, out=half), -L, out=half)
    half *= sign / 2
    pieces = np.zeros((len(x) + 1, 3))
    pieces[:, :2] = chords.pieces
    pieces[1:-1, 1] -= half * h
    pieces[1:-1, 2] = half
    return Curve(x, pieces)
