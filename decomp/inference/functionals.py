"""Any function of a curve, with an interval from the posterior's draws."""

from collections.abc import Callable, Iterator
from math import factorial
from typing import Any

import numpy as np
from scipy.interpolate import BSpline, PPoly

from decomp.arrays import Array
from decomp.errors import DataError
from decomp.inference.expanded import REACH
from decomp.inference.posterior import Draws, Posterior

_DRAWS, _SLOW_DRAWS = 400, 100


def estimate(
    posterior: Posterior,
    own: PPoly,
    functional: Callable[[PPoly], Any],
    level: float,
    name: str | None,
) -> tuple[Any, Any, Any]:
    """Its value at the model's `own` curve, and equal-tailed ends."""
    value = np.asarray(functional(own), dtype=float)
    count = _SLOW_DRAWS if posterior.is_slow(name) else _DRAWS
    count = min(max(count, round(count * 0.05 / (1 - level))), 20 * count)
    curves = (
        curve
        for draws in posterior.draws(count, name, heavy=True)
        for curve in _curves(posterior, draws, own, name)
    )
    found = [np.asarray(functional(curve), dtype=float) for curve in curves]
    values = np.array([each if each.shape == value.shape else value * np.nan for each in found])
    # A draw without an answer, such as one that never crosses, might have had it on either side.
    lacking, miss = np.isnan(values), (1 - level) / 2
    if (lacking.mean(axis=0) > 0.5).any():
        raise DataError(
            "The functional gave NaN, or a result of another size, for most of the curves that the "
            "data allow; have it return one number, such as the first root in a range."
        )
    low = np.quantile(np.where(lacking, -np.inf, values), miss, axis=0, method="lower")
    high = np.quantile(np.where(lacking, np.inf, values), 1 - miss, axis=0, method="higher")
    ends = value, np.fmin(low, value), np.fmax(high, value)
    return ends if value.ndim else (float(ends[0]), float(ends[1]), float(ends[2]))


def _curves(posterior: Posterior, draws: Draws, own: PPoly, name: str | None) -> Iterator[PPoly]:
    """Each draw in the user's units, on the range of the model's `own` curve and with its tails."""
    member, y = draws.member, posterior.rows.scale
    key = name or member.own.terms[0].name
    j = member.find(key)
    term, moves = member.gaussian.terms[j], draws.moves.get(key)
    if term.curve is None:
        raise DataError(f"{key!r} takes one value in the data, so nothing is known of its curve.")
    spline, scale = term.curve.spline, term.curve.scale
    c = y.unit / term.size * draws.c[member.gaussian.basis(j)][: len(spline)]
    c += posterior.origin(name) + (y.unit * draws.c[-1] if name is None else 0.0)
    smooth = BSpline(spline.knots, c, spline.degree)
    breaks = np.union1d(spline.breaks, scale.gaps)
    stretch = scale.stretch((breaks[1:] + breaks[:-1]) / 2)[:, None]
    pieces = [smooth(breaks[:-1], m) / factorial(m) / stretch**m for m in range(spline.degree + 1)]
    curves = _with_tails(scale.user(breaks), np.array(pieces[::-1]), own)
    if moves is None:
        yield from curves
        return
    assert moves.term.stage is not None
    x = moves.term.stage.units.x.user(moves.u)
    shift = y.unit / term.size * moves.values
    values = smooth(scale.standard(x)) + shift
    lines = np.array([np.diff(values, axis=0) / np.diff(x)[:, None], values[:-1]])
    moved = np.abs(shift).max(axis=0) > 1e-6 * y.unit / term.size
    for free, kept, bound in zip(curves, _with_tails(x, lines, own), moved, strict=True):
        yield kept if bound else free


def _with_tails(breaks: Array, pieces: Array, own: PPoly) -> Iterator[PPoly]:
    """From pieces by power, cell and draw. A tail is level if the model's is, and else runs on."""
    if own.extrapolate != "periodic":
        whole, (low, high) = PPoly.construct_fast(pieces, breaks), breaks[[0, -1]]
        width = high - low
        at = whole([low, low + REACH * width, high - REACH * width, high])
        tails = np.zeros((len(pieces), 2, pieces.shape[2]))
        slopes = np.array([at[1] - at[0], at[3] - at[2]]) / (REACH * width)
        tails[-2] = slopes * own.c[:-1, [0, -1]].any(axis=0)[:, None]
        tails[-1] = at[0] - width * tails[-2, 0], at[3]
        pieces = np.concatenate([tails[:, :1], pieces, tails[:, 1:]], axis=1)
        breaks = np.r_[low - width, breaks, high + width]
    wide = np.diff(breaks) > 0  # rounding may close a sliver
    breaks = np.append(breaks[:-1][wide], breaks[-1])
    for piece in np.ascontiguousarray(pieces[:, wide].transpose(2, 0, 1)):
        yield PPoly.construct_fast(piece, breaks, own.extrapolate)
