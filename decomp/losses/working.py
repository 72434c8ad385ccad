"""Least squares in place of a loss: a working response z and weights h near a fit f."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from decomp.arrays import Array
from decomp.losses.base import Loss
from decomp.losses.robust import Quantile
from decomp.noise.spread import Spread

MOST_MOVE = 3.0  # of a link, in one scoring step
_LEAST_SCALE = 1e-6  # of the residuals, in standard units


@dataclass(frozen=True)
class Working:
    """Fisher scoring: the sum of h (z - f)^2 has the loss's slope, and its expected curvature.

    A loss of residuals has no useful curvature row by row. It gets its mean `curvature` over the
    residuals, and a kink is rounded over a `width`; both may follow the local size of the noise.
    """

    loss: Loss
    y: Array
    w: Array
    curvature: Array | None = None
    width: Array | None = None

    @staticmethod
    def at(loss: Loss, y: Array, w: Array, f: Array, along: Sequence[Array] = ()) -> "Working":
        """Near f. The size of the noise may vary `along` some features."""
        if loss.is_quadratic or (loss.smooth and not loss.shifts):
            return Working(loss, y, w)
        r, n = y - f, np.count_nonzero(w)
        scale = np.ones(len(y))
        if len(along) and not loss.smooth:
            spread = Spread.of(along, r - np.median(r))
            scale = np.maximum(spread(along) / spread.level, 0.1)
        # The window holds as many residuals as lie on the rarer side of the fit.
        above = np.average(r > 0, weights=w)
        share = min(max(min(above, 1 - above), 10 / n), 0.5)
        reach = scale * max(float(np.quantile(np.abs(r / scale)[w > 0], share)), _LEAST_SCALE)
        width = None if loss.smooth else reach * min((20 / n) ** 0.25, 1.0)
        slope = Working(loss, y, w, None, width).slope
        rise = np.average(slope(f + reach) - slope(f - reach), weights=w)
        return Working(loss, y, w / scale, np.maximum(rise / (2 * reach), 1e-10), width)

    @property
    def least_variance(self) -> float:
        """That of z at a weight of 1, if the loss settles it, as a quantile's does."""
        if not isinstance(self.loss, Quantile) or self.curvature is None:
            return 0.0
        return float(
            self.loss.q * (1 - self.loss.q) * (self.w @ self.w) / (2 * self.w @ self.curvature)
        )

    def slope(self, f: Array) -> Array:
        if self.width is None:
            return self.loss.derivatives(self.y, f)[0]
        return self.loss.mean_slope(self.y, f, self.width)

    def __call__(self, f: Array) -> tuple[Array, Array]:
        if self.loss.is_quadratic:
            return self.y, self.w
        slope, curvature = self.slope(f), self.curvature
        if curvature is None:  # n rows are no evidence for a chance below 1 / n
            curvature = np.maximum(self.loss.information(self.y, f), np.abs(slope) / len(f))
        return f - slope / curvature, self.w * curvature / 2
