"""Joining values whose second differences are at least -L by a curve with f'' >= -L."""

import numpy as np

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.bases.ends import WIDE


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
    wide = np.flatnonzero(
        (h > WIDE * (x[-1] - x[0])) & (sign * half < 0) & (sign * half > -0.49 * L)
    )
    if not len(wide):
        return Curve(x, pieces)

    # Across a wide gap, make each turn at full curvature and run straight in between.
    turn, bend = np.abs(half * h)[wide] / L, -sign * L / 2
    start, chord = values[wide], chords.pieces[wide + 1, 1]
    pieces[wide + 1, 2] = bend
    at = np.column_stack([turn, h[wide] - turn])
    added = np.zeros((len(wide), 2, 3))
    added[..., 0] = (start - bend * turn**2)[:, None] + chord[:, None] * at
    added[..., 1], added[:, 1, 2] = chord[:, None], bend
    after = np.repeat(wide + 1, 2)
    breaks = np.insert(x, after, (x[wide, None] + at).ravel())
    return Curve(breaks, np.insert(pieces, after + 1, added.reshape(-1, 3), axis=0))
