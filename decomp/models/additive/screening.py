"""Score tests on the residuals of a sum: for pairs of columns, and for a jump within a pair."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from decomp.arrays import Array
from decomp.models.additive.backfit import Backfit
from decomp.models.additive.descent import working
from decomp.models.axis import Cells
from decomp.noise.dependence import Dependence
from decomp.smoothing.leverage import unevenness
from decomp.smoothing.pairs import Gap, Margin

_SIZES = 4.0 ** np.arange(1, 5)  # the sums of squares that a pair may add, in noise variances
_JUMP = 18.0  # the squared z-score that a jump needs


@dataclass(frozen=True)
class Scores:
    """Each row's weight `h` times its residual, and the `variance` of that at a weight of 1.

    A test takes the larger of the model's variance and the sandwich's, so neither unequal noise nor
    a run of equal labels can mislead it.
    """

    values: Array
    h: Array
    variance: float

    @staticmethod
    def of(fit: Backfit, edf: float) -> "Scores":
        z, h = working(fit)
        values = h * (z - fit.f)
        variance = Dependence().variance(values * unevenness(h, edf), h, edf)
        return Scores(values, h, max(variance, 1e-12 * h.mean()))

    def pairs(self, columns: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
        """A rough log Bayes factor for each two columns, and the noise variance that they see.

        A column is a few functions at the rows, with their prior variances. Their products
        are taken to be orthogonal to each other and to the fit.
        """
        U, prior = map(np.concatenate, zip(*columns, strict=True))
        values, h, squares = self.values, self.h, U**2
        model = self.variance * (squares * h) @ squares.T + 1e-300
        V = np.maximum((squares * values**2) @ squares.T, model)
        z2 = ((U * values) @ U.T) ** 2 / V
        member = np.eye(len(columns)).repeat([len(own) for _, own in columns], axis=1)
        ratios = (size * np.outer(prior, prior) * (1e-9 * V.max() < V) for size in _SIZES)
        logs = [member @ (z2 * r / (1 + r) - np.log1p(r)) @ member.T / 2 for r in ratios]
        weight = member * prior
        excess = (weight @ V @ weight.T + 1e-300) / (weight @ model @ weight.T + 1e-300)
        return np.logaddexp.reduce(logs) - np.log(len(logs)), self.variance * excess

    def jump(self, cells: Cells, margin: Margin, u: Array, inflation: float) -> Gap | None:
        """Where a step along a column, times u, would clearly add to its margin times u."""
        count, scores = len(cells.site), self.values * u
        g, w, squares = (
            np.bincount(cells.cell, part, count)[:count]
            for part in (scores, self.h * u**2, scores**2)
        )
        B = margin.at(cells.site)
        # Each row of `fitted` is the margin's least-squares fit to the step after one cell.
        cross = np.cumsum(B * w[:, None], axis=0)
        fitted = cross @ np.linalg.pinv(B.T * w @ B, 1e-10, hermitian=True)
        score = np.cumsum(g) - fitted @ (g @ B)
        left = np.maximum(np.cumsum(w) - np.sum(fitted * cross, axis=1), 1e-6 * w.mean() + 1e-300)
        shared = fitted @ (B.T * squares @ B) - 2 * np.cumsum(B * squares[:, None], axis=0)
        sandwich = np.cumsum(squares) + np.sum(fitted * shared, axis=1)
        z2 = (score**2 / (inflation * np.maximum(self.variance * left, sandwich) + 1e-300))[:-1]
        if not z2.max() > _JUMP:
            return None
        at = int(np.argmax((score**2 / left)[:-1] * (z2 > _JUMP / 2)))
        start, stop = cells.site[at : at + 2].tolist()
        known = any(start <= high and low <= stop for low, high in margin.gaps)
        return None if known else (start, stop)
