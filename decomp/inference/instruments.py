"""The posterior of a fit with instruments: that of the projected criterion."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from decomp.arrays import Array
from decomp.inference.expanded import Expanded
from decomp.inference.gaussian import Gaussian, Sites
from decomp.inference.sandwich import totals
from decomp.inference.scores import Scores
from decomp.models.instruments.space import Space
from decomp.smoothing.design import Design


class Instrumented(Gaussian):
    """Each feature counts only through what the instruments' `space` predicts of it.

    With linear terms this is two-stage least squares, with its robust covariance.
    """

    def __init__(
        self, terms: Sequence[Expanded], scores: Scores, sites: Sites, rougher: float = 1.0,
        *, space: Space,
    ) -> None:  # fmt: skip
        self.space = space
        super().__init__(terms, scores, sites, rougher)

    def undersmoothed(self, factor: float) -> Gaussian:
        return Instrumented(self._given, self.scores, self.sites, factor, space=self.space)

    @cached_property
    def meat(self) -> Array:
        return self.empirical_meat

    @cached_property
    def empirical_meat(self) -> Array:
        space, s = self.space, self.scores.values
        if space.clusters is None:
            M, left = space.design.gram(s**2), 1 - self.scores.edf / len(s)
        else:
            U = totals(space.clusters, s) @ space.design.matrix()
            M, left = (U.T @ U).toarray(), 1 - 1 / max(len(np.unique(space.clusters)), 2)
        return self._pull.T @ M @ self._pull / left

    def _equations(self) -> tuple[Array, Array]:
        space, w, count = self.space, self.h, len(self.design.term)
        both = Design(
            self.design.features + space.design.features, self.design.planes + space.design.planes
        )
        cross = both.gram(w)[count:, :count]
        # The penalties were tuned against the effective number of rows.
        self._pull = space.W @ (space.W.T @ cross) / (w @ w)
        y = self.scores.f + self.scores.r
        return self._pull.T @ cross, space.design.transposed_times(w * y) @ self._pull
