"""A convex function of several columns through values at scattered points."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from sklearn.utils import gen_batches

from decomp.arrays import Array
from decomp.kernels.supports import supporting_slopes

SAME_POINT = 1e-6  # in standard deviations of the columns
STEEP = 2.0  # times the 90th percentile of the planes' steepness


@dataclass(frozen=True)
class Facets:
    """The maximum of planes, less the bowl ``curvature @ x^2 / 2``.

    Least squares lets a point on the edge of the data keep its noise, if that is upward. Every
    convex function through such a spike soars just beyond it. So the planes leave the spikes out,
    and their values are kept at those points alone.
    """

    intercepts: Array
    slopes: Array
    curvature: Array
    spikes: Array
    spike_values: Array

    @staticmethod
    def through(x: Array, f: Array, curvature: Array, signs: Array, box: Array) -> "Facets":
        """The function through `f` at `x` whose slopes have `signs`, and that is tame on the box."""
        centred, tilt = x - x.mean(axis=0), x * curvature
        trend = np.linalg.lstsq(centred, f - f.mean(), rcond=1e-6)[0]
        g = f + x**2 @ curvature / 2
        slopes = supporting_slopes(x, g, tilt + trend, signs)

        def steepness(b: Array) -> Array:
            return np.linalg.norm(b @ np.linalg.qr(centred, "r").T, axis=1)

        trend = (slopes - tilt).mean(axis=0) if signs.any() else trend
        limit = STEEP * np.quantile(steepness(slopes - tilt - trend), 0.9)
        ceiling = (f - x @ trend).max() + 1e-6
        intercepts = -_highest(slopes, x, -g)
        wild = np.arange(len(x))
        for _ in range(200):
            own = slopes[wild] - tilt[wild] - trend
            soars = intercepts[wild] + _peak(slopes[wild] - trend, curvature, box) > ceiling
            chosen = soars & (steepness(own) > limit)
            wild = wild[chosen]
            if not len(wild):
                break
            gentler = slopes[wild] - 0.2 * own[chosen]
            slopes[wild] = np.where(signs * gentler < 0, 0.0, gentler)
            intercepts[wild] = -_highest(slopes[wild], x, -g)
        cut = g - _highest(x, slopes, intercepts) > 1e-7
        # Points on one facet share a plane.
        kept = np.unique(np.column_stack([slopes, intercepts]).round(9), True, axis=0)[1]
        return Facets(intercepts[kept], slopes[kept], curvature, x[cut], f[cut])

    def __call__(self, x: Array) -> Array:
        f = _highest(x, self.slopes, self.intercepts) - x**2 @ self.curvature / 2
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
