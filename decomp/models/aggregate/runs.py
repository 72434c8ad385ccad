"""Held-out rows in runs, so that scoring a candidate need not touch each of them."""

from dataclasses import dataclass

import numpy as np

from decomp.arrays import Array, Index
from decomp.data.samples import Sample


@dataclass(frozen=True)
class Runs:
    """Points in runs that begin at `starts`. A fit's squared error is theirs plus `rest`."""

    points: Sample
    starts: Index
    rest: float = 0.0

    def total(self, values: Array) -> Array:
        return values if len(self.starts) == len(values) else np.add.reduceat(values, self.starts)

    def condensed(self) -> "Runs":
        """Two points on each run's least-squares line; exact for a fit that is straight there."""
        x, y, w = self.points.x, self.points.y, self.points.w
        lengths, weight = np.diff(self.starts, append=len(x)), self.total(w)

        def centred(values: Array) -> tuple[Array, Array]:
            offsets = values - values[self.starts].repeat(lengths)  # exactly 0 for ties
            mean = self.total(w * offsets) / weight
            return values[self.starts] + mean, offsets - mean.repeat(lengths)

        (mean_x, dx), (mean_y, dy) = centred(x), centred(y)
        spread = np.sqrt(self.total(w * dx * dx) / weight)
        rise = self.total(w * dx * dy) / (weight * spread + 1e-300)
        x, y = (np.ravel([a - b, a + b], "F") for a, b in ((mean_x, spread), (mean_y, rise)))
        rest = np.einsum("i,i,i", w, dy, dy) - weight @ rise**2
        return Runs(Sample(x, y, weight.repeat(2) / 2), 2 * np.arange(len(weight)), rest)
