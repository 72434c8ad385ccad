"""A reference fit whose error can be estimated, as that of a shape-restricted fit cannot.

It is a penalised spline with steps. Its posterior variance counts the smoothing bias as well as the
noise, so its intervals hold their level on average over x. The penalty and the noise both vary with
x. Everything here is in the standard units of y.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, special

from decomp.arrays import Array
from decomp.data.tables import Table
from decomp.errors import DataError
from decomp.inference.terms import CurveTerm, Design, LevelTerm
from decomp.kernels.intervals import means_and_variances, moments
from decomp.noise.spread import Spread

_SPARE_ROWS = 10  # beyond the unpenalised coefficients, to measure the noise
_LEAST_NOISE = 1e-10  # variance
_EXTRA = 0.8  # degrees of freedom that each curve gets beyond what the likelihood asks
_POOLING = 1.0  # degrees of freedom that tie a local penalty to its curve's overall one
_REACH = 4  # bends on each side that share in a local penalty
_ROUGHER = 8.0  # a band's prior variances, over a pointwise interval's
_SHARP = 3.0  # z-score of a bend that asks for more knots
_REFINEMENTS, _MOST_NEW_KNOTS = 3, 200


@dataclass(frozen=True)
class Posterior:
    """Coefficients, and their covariance by the noise model and by the residuals themselves."""

    c: Array
    V: Array
    sandwich: Array
    freedom: float


class Reference:
    """The fit of an intercept and some terms, each centred on the rows."""

    def __init__(
        self, terms: Sequence[CurveTerm | LevelTerm], X: Table, y: Array, w: Array, whole: bool
    ) -> None:
        self.y, self.whole = y, whole
        most = sum(map(len, terms)) + _MOST_NEW_KNOTS
        # With even noise, add knots until they can follow the curve.
        for _ in range(_REFINEMENTS + 1):
            self._pose(terms, X, w)
            precision, prior = self._tune(w * 100, np.full(len(self.owner), 0.1), self.same, 4)
            c, V = self._solve(*self._moments(precision), prior)
            bends, variances = means_and_variances(*self.bends, c, V)
            sharp = bends**2 > _SHARP**2 * variances
            terms = [
                term.refined(sharp[self.owner == j]) if isinstance(term, CurveTerm) else term
                for j, term in enumerate(terms)
            ]
            if not self.size <= sum(map(len, terms)) <= most:
                break

        # Then learn where the noise is large, and where the curve is rough.
        residuals = self._residuals(precision, c, V)
        features = [X.values[term.position] for term in terms] + [w] * bool(np.ptp(w))
        if len(terms) > 1:
            features.append(y - residuals)
        size = Spread.of(features, residuals * np.sqrt(w))(features)
        precision = w / (size**2 + _LEAST_NOISE)
        precision, prior = self._tune(precision, prior, self.same, 3)
        precision, prior = self._tune(precision, prior, self.near, 3, _POOLING)
        self.fit = self._posterior(precision, prior * (_ROUGHER if whole else 1))

    def interval(self, X: Table, level: float, term: int | None = None) -> Array:
        """Lower and upper ends at each row, for the sum or for one term."""
        fit, design = self.fit, self._design(X, term)
        mean, variance = means_and_variances(*design, fit.c, fit.V)
        variance = np.maximum(variance, means_and_variances(*design, fit.c, fit.sandwich)[1])
        miss = self._miss_per_point(1 - level) if self.whole else 1 - level
        half = special.stdtrit(fit.freedom, miss / 2) * np.sqrt(variance)
        ends = np.column_stack([mean + half, mean - half])
        for j, own in enumerate(self.terms):
            if isinstance(own, CurveTerm) and term in (None, j):
                c = fit.c[self.starts[j] : self.starts[j + 1]]
                ends += own.doubt(X.values[own.position], c, miss, self.whole)
        return ends

    def _design(self, X: Table, only: int | None) -> Design:
        parts = [(np.zeros((len(X), 1), np.intp), np.ones((len(X), 1)))] * (only is None)
        for j, term in enumerate(self.terms):
            if only in (None, j):
                columns, values = term.design(X.values[term.position])
                parts.append((columns + self.starts[j], values))
        return np.hstack([p[0] for p in parts]), np.hstack([p[1] for p in parts])

    def _pose(self, terms: Sequence[CurveTerm | LevelTerm], X: Table, w: Array) -> None:
        """The design, the penalised bends, which of them are neighbours, and the centring."""
        self.terms, self.starts = terms, np.cumsum([1, *map(len, terms)])
        self.size, self.rows = int(self.starts[-1]), self._design(X, None)
        curves = [(j, t.bends) for j, t in enumerate(self.terms) if isinstance(t, CurveTerm)]
        self.bends = (
            np.vstack([np.empty((0, 3), np.intp), *(b[0] + self.starts[j] for j, b in curves)]),
            np.vstack([np.empty((0, 3)), *(b[1] for _, b in curves)]),
        )
        self.owner = np.searchsorted(self.starts, self.bends[0][:, 0], side="right") - 1
        needed = self.size - len(self.owner) - len(terms) + _SPARE_ROWS
        if len(w) < needed:
            raise DataError(
                f"An interval for this model needs at least {needed} rows to measure the noise, "
                f"found {len(w)}."
            )
        self.same = np.equal.outer(self.owner, self.owner).astype(float)
        at = np.arange(len(self.owner))
        self.near = self.same * np.maximum(1 - np.abs(at[:, None] - at) / _REACH, 0)
        columns, values = self.rows
        means = np.bincount(columns.ravel(), (values * w[:, None]).ravel(), self.size) / w.sum()
        block = np.searchsorted(self.starts, np.arange(self.size), side="right")
        self.centring = np.outer(means, means) * np.equal.outer(block, block)
        self.centring[0, 0] = 0.0

    def _moments(self, precision: Array) -> tuple[Array, Array]:
        return moments(*self.rows, self.y, precision, self.size)

    def _solve(self, G: Array, b: Array, prior: Array) -> tuple[Array, Array]:
        A = moments(*self.bends, prior, 1 / prior, self.size)[0] + G
        A += 1e3 * G[0, 0] * self.centring
        A.flat[:: self.size + 1] *= 1 + 1e-13
        A.flat[:: self.size + 1] += 1e-4  # what the data leave open gets a vast, finite variance
        root = linalg.lapack.dtrtri(linalg.cholesky(A, check_finite=False))[0]
        return root @ (b @ root), root @ root.T

    def _tune(
        self, precision: Array, prior: Array, together: Array, rounds: int, pooling: float = 0.0
    ) -> tuple[Array, Array]:
        """Fellner-Schall updates of the noise level and of each difference's prior variance."""
        G, b = self._moments(precision)
        overall, total, factor = prior, precision @ self.y**2, 1.0
        extra = _EXTRA * together.sum(axis=1) / self.same.sum(axis=1)
        for _ in range(rounds):
            c, V = self._solve(factor * G, factor * b, prior)
            bends, variances = means_and_variances(*self.bends, c, V)
            used = together @ np.maximum(1 - variances / prior, 1e-9)
            wanted = (together @ bends**2 + extra * prior + pooling * overall) / (used + pooling)
            # The plain update falls slowly towards a line, so a fall is taken further.
            hurry = 1.0 if pooling else np.minimum(wanted / prior, 1.0)
            prior = (wanted * hurry).clip(1e-3 * _LEAST_NOISE, 1e3)
            left = max(len(self.y) - factor * np.vdot(G, V), 1.0)
            factor = float(left / max(total - c @ (2 * b - G @ c), _LEAST_NOISE * G[0, 0]))
        return precision * factor, prior

    def _residuals(self, precision: Array, c: Array, V: Array) -> Array:
        """Each scaled up for the pull that its own row has on the fit."""
        mean, variance = means_and_variances(*self.rows, c, V)
        return (self.y - mean) / np.sqrt(np.maximum(1 - precision * variance, 0.05))

    def _posterior(self, precision: Array, prior: Array) -> Posterior:
        G, b = self._moments(precision)
        c, V = self._solve(G, b, prior)
        seen = self._moments((precision * self._residuals(precision, c, V)) ** 2)[0]
        # The noise is measured locally, so each point has only a share of the spare rows.
        freedom = max((len(self.y) - np.vdot(G, V)) / 4, 3.0)
        return Posterior(c, V, V + V @ (seen - G) @ V, freedom)

    def _miss_per_point(self, miss: float) -> float:
        """The pointwise error rate at which a whole curve is missed at the rate `miss`.

        Rice's formula counts the upcrossings from the length of the standardised error's path.
        """
        term, V = self.terms[0], self.fit.V
        assert isinstance(term, CurveTerm)
        breaks = term.spline.breaks
        u = np.interp(np.arange(0, len(breaks) - 0.9, 0.5), np.arange(len(breaks)), breaks)
        columns, values = term.design(term.scale.user(u))
        B = np.zeros((len(u), self.size))
        B[:, 0] = 1.0
        np.put_along_axis(B, columns + 1, values, axis=1)
        BV = B @ V
        sd = np.sqrt((BV * B).sum(axis=1))
        length = np.arccos(((BV[1:] * B[:-1]).sum(axis=1) / sd[1:] / sd[:-1]).clip(-1, 1)).sum()

        def excess(z: float) -> float:
            return 2 * special.ndtr(-z) + length / np.pi * np.exp(-(z**2) / 2) - miss

        return 2 * special.ndtr(-optimize.brentq(excess, 0, 40))
