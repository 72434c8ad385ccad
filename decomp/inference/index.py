"""The posterior of a single-index model: that of its link, and that of its direction."""

from functools import cached_property

import numpy as np
from scipy import linalg, special

from decomp.arrays import Array
from decomp.data.tables import Table
from decomp.inference.posterior import Posterior
from decomp.inference.sandwich import totals
from decomp.models.base import Model
from decomp.models.single_index import SingleIndexModel

_STEP = 0.02  # of the range of the index, over which the link's slope is measured


class IndexPosterior(Posterior):
    """To first order, a turn d of the direction adds f'(index) x'd, a linear term beside the link.

    The part of that term which the link cannot absorb sets the turn's variance. The two errors are
    then uncorrelated, and add. `X` holds the rows of the fit in the user's order.
    """

    def __init__(self, link: Model, whole: SingleIndexModel, X: Table) -> None:
        super().__init__(link)
        self.whole, self.X = whole, X.take(self.rows.order)
        values = np.array(self.X.values)
        self.centre, spread = values.mean(axis=1), values.std(axis=1)
        varied = np.flatnonzero(spread)
        turns = linalg.null_space(whole.reach[None, varied])  # in standard units
        self.turns = np.zeros((len(spread), turns.shape[1]))
        self.turns[varied] = turns / spread[varied, None]

    def interval(
        self, X: Table, level: float, name: str | None = None, whole: bool = False
    ) -> Array:
        index = self.whole.index(X)
        ends, f = super().interval(index, level, None, whole), self.model.predict(index)[:, None]
        D = self._turned(X) - self.leading.gaussian.matrix(index) @ self._absorbed
        sd = self.rows.scale.unit * np.sqrt(np.einsum("ij,ij->i", D @ self._covariance, D).clip(0))
        z = self.quantile(level)
        if whole and (count := D.shape[1]):  # Scheffe's bound over all turns
            z = np.sqrt(count * special.fdtri(count, self.scores.dof, level))
        ends = f + np.hypot(ends - f, z * sd[:, None]) * [-1, 1]
        return ends.clip(*getattr(self.model.curve, "bounds", (-np.inf, np.inf)))

    @property
    def errors(self) -> Array:
        """The standard error of each entry of the direction, which has length 1."""
        coef = self.whole.coef.to_numpy()
        moves = self.turns - np.outer(coef, coef @ self.turns)
        return np.sqrt(np.einsum("ij,ij->i", moves @ self._covariance, moves).clip(0))

    def _turned(self, X: Table) -> Array:
        """The change in f at each row for each turn."""
        gaussian, index = self.leading.gaussian, self.whole.index(X)
        step = _STEP * np.ptp(gaussian.sites.X.values[0]) or 1.0
        below, above = (
            gaussian.matrix(Table(index.columns, (index.values[0] + shift,))) @ gaussian.c
            for shift in (-step, step)
        )
        slope = (above - below) / (2 * step)
        return slope[:, None] * ((np.column_stack(X.values) - self.centre) @ self.turns)

    @cached_property
    def _absorbed(self) -> Array:
        """The coefficients of the link's fit to each turn."""
        gaussian, D = self.leading.gaussian, self._turned(self.X) * self.scores.h[:, None]
        b = [gaussian.design.transposed_times(gaussian.sites.total(d)) for d in D.T]
        return gaussian.T @ gaussian.inverse @ np.reshape(b, (-1, len(gaussian.b))).T

    @cached_property
    def _covariance(self) -> Array:
        scores, clusters = self.scores, self.rows.dependence.clusters()
        B = self.leading.gaussian.matrix(self.whole.index(self.X))
        D = self._turned(self.X) - B @ self._absorbed
        U = D * scores.values[:, None] if clusters is None else totals(clusters, scores.values) @ D
        inverse = np.linalg.pinv(D.T @ (D * scores.h[:, None]), hermitian=True)
        left = max(1 - (scores.edf + D.shape[1]) / len(U), 0.5)
        return inverse @ (U.T @ U) @ inverse / left
