"""What a fit does where there are no data: beyond their ends, and in wide gaps between them."""

from functools import cache

import numpy as np

from decomp.arrays import Array
from decomp.bases.curve import Curve

WIDE = 1 / 20  # share of the range of x, from which a gap counts
_WINDOW = 1 / 5  # share of the range, for each degree, on which a tail is fitted
_PROBES = (np.arange(100) + 0.5) / 100  # within a window
_ACROSS = np.linspace(0, 1, 200)[1:-1]  # a gap


def steady_terms(curve: Curve, side: int, degree: int) -> Array:
    """The Taylor coefficients from 1 to `degree` at the left (-1) or right (1) end, less any spike.

    Least squares lets the last point or two keep their noise, at any slope. So each may differ from
    that of a polynomial fit to the last window by no more than it differs in the window before.
    """
    end, width = curve.breaks[-(side > 0)], min(degree * _WINDOW, 0.5) * np.ptp(curve.breaks)
    terms = curve.end_terms(side)[1 : degree + 1]
    if not width or not degree:
        return terms
    values = curve((end - side * width * np.array([_PROBES, 1 + _PROBES])).ravel()).reshape(2, -1)
    last, before = values @ _fitter(degree) / (-side * width) ** np.arange(1, degree + 1)
    return terms.clip(last - abs(last - before), last + abs(last - before))


@cache
def _fitter(degree: int) -> Array:
    """From values at the probes to their polynomial's coefficients, but for the constant."""
    return np.linalg.pinv(np.vander(_PROBES, degree + 1, increasing=True))[1:].T


def without_swings(curve: Curve, x: Array) -> Curve:
    """The curve, but straight across each wide gap in sorted x where it strays from its range."""
    widths = x[1:] - x[:-1]
    (gaps,) = (widths > WIDE * (x[-1] - x[0])).nonzero()
    if not len(gaps):
        return curve
    f = curve(np.concatenate([x, (x[gaps, None] + widths[gaps, None] * _ACROSS).ravel()]))
    low, high, inside = f[: len(x)].min(), f[: len(x)].max(), f[len(x) :].reshape(len(gaps), -1)
    for j in gaps[np.abs(inside - (low + high) / 2).max(axis=1) > 0.75 * (high - low)]:
        curve = _bridged(curve, x[j : j + 2])
    return curve


def _bridged(curve: Curve, ends: Array) -> Curve:
    inside = np.array([[0.0], [1.0], [0.0]])
    weights = [Curve(ends, 1 - inside), Curve(ends, inside)]
    return Curve.combine([curve, Curve.through(ends, curve(ends))], weights)
