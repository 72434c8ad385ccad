"""A convex function of several columns through values at scattered points."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from sklearn.utils import gen_batches

from decomp.arrays import Array
from decomp.kernels.supports import supporting_slopes

SAME_POINT = 1e-6  # in standard deviations of the columns
LEVERAGE = 3.0  # a plane may leave its own point if its peak falls this many times as far


@dataclass(frozen=True)
class Facets:
    """The maximum of planes, less the bowl ``curvature @ x^2 / 2``, and at least `floor`.

    Least squares lets a point on the edge of the data keep its noise, if that is upward. Every
    convex function through such a spike soars just beyond it. So the planes leave the spikes out,
    and their values are kept at those points alone.
    """

    intercepts: Array
    slopes: Array
    curvature: Array
    floor: float
    spikes: Array
    spike_values: Array

    @staticmethod
    def through(x: Array, f: Array, curvature: Array, signs: Array, box: Array) -> "Facets":
        """The function through `f` at `x` whose slopes have `signs`, and that is tame on `box`."""
        trend = np.linalg.lstsq(x - x.mean(axis=0), f - f.mean(), rcond=1e-6)[0]
        g, mild = f + x**2 @ curvature / 2, x * curvature + trend
        slopes = supporting_slopes(x, g, mild, signs)
        intercepts = -_highest(slopes, x, -g)

        # Tilt each plane that soars above the data towards the trend, while that pays.
        peaks = intercepts + _peak(slopes - trend, curvature, box)
        wild, untamed, ceiling = np.arange(len(x)), peaks.copy(), (f - x @ trend).max() + 1e-6
        while len(wild := wild[peaks[wild] > ceiling]):
            gentler = 0.8 * slopes[wild] + 0.2 * mild[wild]
            gentler[signs * gentler < 0] = 0.0
            lowered = -_highest(gentler, x, -g)
            peak = lowered + _peak(gentler - trend, curvature, box)
            drop = g[wild] - lowered - (gentler * x[wild]).sum(axis=1)
            pays = (untamed[wild] - peak > LEVERAGE * drop) & (peak < peaks[wild] - 1e-6)
            wild = wild[pays]
            slopes[wild], intercepts[wild], peaks[wild] = gentler[pays], lowered[pays], peak[pays]

        cut = g - _highest(x, slopes, intercepts) > 1e-7
        # Points on one facet share a plane.
        kept = np.unique(np.column_stack([slopes, intercepts]).round(9), True, axis=0)[1]
        # In a gap between points the bowl would dig a pit. A constant is in the class too.
        floor = f.min() if curvature.max() > 0 else -np.inf
        return Facets(intercepts[kept], slopes[kept], curvature, floor, x[cut], f[cut])

    def __call__(self, x: Array) -> Array:
        f = _highest(x, self.slopes, self.intercepts) - x**2 @ self.curvature / 2
        f = np.maximum(f, self.floor)
        if len(self.spikes):
            distance, nearest = KDTree(self.spikes).query(x, distance_upper_bound=SAME_POINT)
            found = np.isfinite(distance)
            f[found] = self.spike_values[nearest[found]]
        return f


def _highest(x: Array, slopes: Array, intercepts: Array) -> Array:
    """The maximum of the planes at each row of x."""
    x, planes = np.column_stack([x, np.ones(len(x))]), np.vstack([slopes.T, intercepts])
    batches = gen_batches(len(x), max(100_000 // len(slopes), 1))
    return np.concatenate([(x[rows] @ planes).max(axis=1) for rows in batches])


def _peak(slopes: Array, curvature: Array, box: Array) -> Array:
    """For each slope b, the maximum over the box of ``b @ x - curvature @ x^2 / 2``."""
    inner = np.divide(slopes, curvature, out=np.zeros_like(slopes), where=curvature > 0)
    candidates = [inner.clip(*box), *box]
    return np.max([slopes * x - curvature * x**2 / 2 for x in candidates], axis=0).sum(axis=1)
