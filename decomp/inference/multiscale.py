"""A band around any member of a class of order 1 or 2, from the means of windows of every size.

With the wanted probability, every window's mean is within its margin of the truth's. The shape then
carries those bounds to single points, at jumps and kinks too. The idea is Duembgen's (2003).
"""

import numpy as np
from scipy import optimize, special

from decomp.arrays import Array
from decomp.data.samples import Sample
from decomp.kernels.intervals import convex_floor
from decomp.models.axis import Axis
from decomp.models.base import Model
from decomp.models.sum import Sum
from decomp.noise.chords import chord_residuals, running_mean
from decomp.shapes.bounds import DerivativeBound
from decomp.shapes.terms import Linear

_LOOSER = 0.5  # of a tuned L
_FEWEST = 10  # rows, to measure the noise


def guaranteed_band(model: Model, x: Array, level: float) -> Array | None:
    """The band of one exact class with bounds on f' or f'', if the rows are independent.

    The guarantee is for a given L. Held-out loss picks too low a one, so a tuned L is loosened.
    """
    if not isinstance(model, Sum) or model.curve is None or model.rows is None:
        return None
    (term,), rows = model.terms, model.rows
    if term.stage is None or term.features or term.prior or isinstance(term.shape, Linear):
        return None
    if len(rows) < _FEWEST:
        return None
    trace, units = term.stage.trace, term.stage.units
    bounds = [bound for bound in trace.derivative_bounds if bound.k <= 2]
    plain = rows.loss.is_quadratic and not (
        trace.cycle or np.ptp(rows.w) or rows.offset is not None
    )
    if not (bounds and plain and rows.dependence.independent):
        return None
    windows, u = Windows(Axis.along(rows, term.position).sample, level), units.x.standard(x)
    L = term.L + _LOOSER * np.abs(term.L) * [not c.fixed for c in trace.constants]
    Ls = (float(b.at(L)) * units.x.unit**b.k / units.y.unit for b in bounds)
    each = units.y.user(
        np.array([windows.bounds(b, L, u) for b, L in zip(bounds, Ls, strict=True)])
    )
    ends = np.column_stack([each[..., 0].max(axis=0), each[..., 1].min(axis=0)])
    return ends.clip(*model.curve.bounds)


class Windows:
    """Runs of bins whose lengths double, each overlapping the next. All is in standard units."""

    def __init__(self, sample: Sample, level: float) -> None:
        x, w, n = sample.x, sample.w, len(sample)
        ends = sample.bin_ends(int(np.clip(8 * np.sqrt(n), 128, 1000)))
        edges = np.append(0, ends)
        lengths = [1 << power for power in range(len(ends).bit_length())]
        starts = [
            np.append(np.arange(0, len(ends) - m, max(m // 4, 1)), len(ends) - m) for m in lengths
        ]
        counts = np.array([len(each) for each in starts])
        first = np.concatenate(starts)
        stop = first + np.repeat(lengths, counts)
        self.x, at = np.unique(np.append(x[edges[:-1]], x[ends - 1]), return_inverse=True)
        self.first, self.last = at[first], at[len(ends) + stop - 1]

        # A window's own rows speak for an outlier among them, and their neighbours for the rest.
        own = chord_residuals(sample) ** 2
        parts = np.array([np.ones(n), x, x**2 / 2, sample.y, own, running_mean(own, 12)]) * w
        bins = np.add.reduceat(parts, edges[:-1], axis=1)
        totals = np.pad(bins.cumsum(axis=1), ((0, 0), (1, 0)))
        sums = totals[:, stop] - totals[:, first]
        centres, self.squares, self.means = sums[1:4] / sums[0]
        self.centres = centres.clip(self.x[self.first], self.x[self.last])
        # Each length gets an equal share of the error rate, and each window an equal share of that.
        z = -special.ndtri((1 - level) / 2 / len(lengths) / counts)
        self.margins = np.repeat(z, counts) * np.sqrt(sums[4:].max(axis=0).clip(0)) / sums[0] + 1e-9

    def bounds(self, band: DerivativeBound, L: float, u: Array) -> Array:
        """Lower and upper ends at u for any f with ``sign * f^(k) >= -L``."""
        power, means = (u, self.centres) if band.k == 1 else (u**2 / 2, self.squares)
        g = band.sign * self.means + L * means
        shaped = self._monotone if band.k == 1 else self._convex
        ends = shaped(g - self.margins, g + self.margins, u) - L * power[:, None]
        return ends if band.sign > 0 else -ends[:, ::-1]

    def _monotone(self, floors: Array, ceilings: Array, u: Array) -> Array:
        low, high = np.full(len(self.x) + 1, -np.inf), np.full(len(self.x) + 1, np.inf)
        np.maximum.at(low, self.last + 1, floors)
        np.minimum.at(high, self.first, ceilings)
        low, high = np.maximum.accumulate(low), np.minimum.accumulate(high[::-1])[::-1]
        return np.column_stack(
            [low[np.searchsorted(self.x, u, side="right")], high[np.searchsorted(self.x, u)]]
        )

    def _convex(self, floors: Array, ceilings: Array, u: Array) -> Array:
        # By Jensen's inequality g is under each ceiling at its centre, so under their convex hull.
        centres, at = np.unique(self.centres.round(12), return_inverse=True)
        lowest = np.full(len(centres), np.inf)
        np.minimum.at(lowest, at, ceilings)
        gaps = np.diff(centres)
        corners = optimize.isotonic_regression(np.diff(lowest) / gaps, weights=gaps).blocks
        ceiling = np.interp(self.x, centres[corners], lowest[corners])
        high = np.interp(u, centres[corners], lowest[corners])
        high[(u < self.x[0]) | (u > self.x[-1])] = np.inf

        low, top = np.full(len(u), -np.inf), len(self.x) - 1
        for side, first, last in (
            (1, self.first, self.last),
            (-1, top - self.last, top - self.first),
        ):
            x, v = side * self.x[::side], side * u
            values, slopes = convex_floor(
                x, ceiling[::side].copy(), first, last, side * self.centres, floors
            )
            j = np.searchsorted(x, v, side="right") - 1
            low = np.maximum(low, np.where(j < 0, -np.inf, values[j] + slopes[j] * (v - x[j])))
        return np.column_stack([low, high])
