"""The posterior of one sum of penalised terms, with a sandwich in place of its likelihood.

With A = X'HX + S, the covariance is A^-1 (M + phi S) A^-1. M is the covariance of the scores, and
phi S stands for the bias of smoothing, so that intervals hold their level on average over x.
Everything here is in standard units.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from decomp.arrays import Array, Index
from decomp.data.tables import Table
from decomp.inference.expanded import Expanded
from decomp.inference.sandwich import clustered, serial_excess, serial_factor
from decomp.inference.scores import Scores
from decomp.kernels.intervals import means_and_variances
from decomp.smoothing.design import Design
from decomp.smoothing.evidence import damping
from decomp.smoothing.expansions import Planes
from decomp.smoothing.features import Part, level_features

_FIRM = 1e3  # times the total weight: a penalty that acts as a constraint
_YIELDING = 1e-4  # times its information: lets an unpenalised twin take a constant's effect


@dataclass(frozen=True)
class Sites:
    """The points X at which a design is built. Row i lies `at` one, where the fit is `f`."""

    X: Table
    at: Index
    f: Array
    pooled: bool

    def total(self, values: Array) -> Array:
        return np.bincount(self.at, values, len(self.f)).astype(float) if self.pooled else values


class Gaussian:
    """`beta` has the coefficients of all features, and then the intercept.

    `T` takes them to those of the bases, in which each term without `by` has mean zero.
    """

    def __init__(
        self, terms: Sequence[Expanded], scores: Scores, sites: Sites, rougher: float = 1.0
    ) -> None:
        self._given = terms
        self.scores, self.sites, self.h = scores, sites, sites.total(scores.h)
        terms = [term.with_movable_kinks() for term in terms]
        constant = level_features(np.zeros(1), shrink=False)
        planes = [term.planes(sites.X) for term in terms]
        planes.append(constant.basis.planes(np.zeros(len(sites.f))))
        self.design = design = Design([*(term.features for term in terms), constant], planes)
        self.starts = np.cumsum([0, *(len(term.T) for term in terms), 1])
        self.G, self.b = self._equations()
        crowding = max(15 * len(terms) / len(scores.r), 1.0) ** 2
        self.terms = [
            term.loosened(np.diag(self.G)[design.columns(j)], crowding, rougher)
            for j, term in enumerate(terms)
        ]
        penalty = np.concatenate([*(term.features.penalty for term in self.terms), [0.0]])
        self.kept = kept = np.isfinite(penalty)
        yielding = (design.stacked("part") == Part.CONSTANT) & (penalty > 0)
        self.prior = np.where(kept & ~yielding, penalty, 0.0) + damping(self.G)
        self.S = np.diag(self.prior + yielding * _YIELDING * np.diag(self.G)) + self._constraints()
        self.inverse, both = np.zeros_like(self.G), np.ix_(kept, kept)
        self.inverse[both] = _inverse((self.G + self.S)[both])
        self.beta = self.inverse @ self.b
        ends = zip(design.starts[1:], terms, strict=False)
        if held := [k for end, term in ends for k in range(end - term.movable, end)]:
            block = self.inverse[np.ix_(held, held)]
            self.beta -= self.inverse[:, held] @ np.linalg.solve(block, self.beta[held])

    def undersmoothed(self, factor: float) -> "Gaussian":
        return Gaussian(self._given, self.scores, self.sites, factor)

    def basis(self, j: int) -> slice:
        return slice(self.starts[j], self.starts[j + 1])

    @cached_property
    def T(self) -> Array:
        T, w = self._raw.copy(), self.sites.total(self.scores.rows.w)
        for j, term in enumerate(self.terms):
            if term.placed.by is None:  # its basis adds up to 1
                index, values = self.design.planes[j]
                shares = np.bincount(index.ravel(), (values * w).ravel(), len(term.T)) / w.sum()
                mean = shares @ T[self.basis(j)]
                T[self.basis(j)] -= mean
                T[-1] += mean
        return T

    @cached_property
    def c(self) -> Array:
        return self.T @ self.beta

    def matrix(self, X: Table, only: Sequence[int] | None = None) -> sparse.csr_array:
        """The bases at X: of some terms, or of all and the intercept."""
        chosen = range(len(self.terms)) if only is None else only
        planes = {j: self.terms[j].planes(X) for j in chosen}
        if only is None:
            planes[len(self.terms)] = np.zeros((1, len(X)), np.int32), np.ones((1, len(X)))
        return self.stacked(planes)

    def stacked(self, planes: dict[int, Planes]) -> sparse.csr_array:
        """Every row has as many entries, so they can be read as planes again."""
        index = np.vstack([own[0] + self.starts[j] for j, own in planes.items()])
        values, (width, n) = np.vstack([own[1] for own in planes.values()]), index.shape
        entries = values.T.ravel(), index.T.ravel(), np.arange(n + 1) * width
        return sparse.csr_array(entries, (n, self.starts[-1]))

    def variance(self, B: sparse.csr_array, V: Array | None = None) -> Array:
        """The diagonal of B V B'. By default V is the covariance of `c`."""
        index, values = (part.reshape(B.shape[0], -1) for part in (B.indices, B.data))
        return means_and_variances(
            index.astype(np.intp), values, self.c, self.V if V is None else V
        )[1]

    @cached_property
    def smooth(self) -> bool:
        """Whether some term is local, so that few rows speak for the noise of each estimate."""
        return any(term.bends for term in self.terms)

    @cached_property
    def meat(self) -> Array:
        """M by the model of the noise, for whatever rests on few rows."""
        dependence = self.scores.rows.dependence
        if dependence.groups is not None or not (self.smooth or dependence.serial):
            return self.empirical_meat
        return self._with_serial(self._modelled)

    @cached_property
    def empirical_meat(self) -> Array:
        """M by the residuals themselves. The model puts back what each row's leverage took."""
        scores, sites, dependence = self.scores, self.sites, self.scores.rows.dependence
        if dependence.serial:
            return self.meat
        hat = self._raw @ self.inverse @ self._raw.T
        if dependence.groups is None:
            leverage = scores.h * self.variance(self._B, hat)[sites.at]
            return self.design.gram(sites.total(scores.values**2 + leverage * scores.variance))
        M = self._raw.T @ clustered(scores, self._B, sites.at, hat) @ self._raw
        # Where a term has a level for each group, the groups' totals are zero by construction.
        for j, term in enumerate(self.terms):
            if term.features.T is None:
                own = self.design.columns(j)
                seen, alone = np.diag(M)[own], np.diag(self._modelled)[own]
                M[own, own] += np.diag(alone * (seen < 0.05 * alone))
        return M

    @property
    def noise(self) -> float:
        """The long-run variance of a row of weight 1."""
        return float(np.vdot(self.inverse, self.meat) / np.vdot(self.inverse, self.G))

    def with_bias(self, meat: Array) -> Array:
        """M + phi S. Each term's phi is the noise that it sees, so it may differ by term."""
        term, inverse = self.design.term, self.inverse
        seen, unit = (
            np.bincount(term, np.einsum("ij,ji->i", inverse, own)) for own in (meat, self.G)
        )
        # A term with few degrees of freedom measures it poorly, so it leans on the others.
        phi = (np.maximum(seen, 0) + 0.1 * seen.sum() / unit.sum()) / (np.maximum(unit, 0) + 0.1)
        return meat + np.diag(phi[term] * self.prior)

    @cached_property
    def root(self) -> Array:
        """R such that RR' is the covariance of `c`."""
        both = np.ix_(self.kept, self.kept)
        middle = self.with_bias(self.meat)[both]
        size = np.sqrt(np.abs(np.diag(middle))) + 1e-150
        values, vectors = linalg.eigh(middle / size / size[:, None], check_finite=False)
        half = (vectors * np.sqrt(values.clip(0))) @ vectors.T  # unlike the vectors, it is unique
        return self.T[:, self.kept] @ (self.inverse[both] @ (size[:, None] * half))

    @cached_property
    def V(self) -> Array:
        outer = self.T @ self.inverse
        return outer @ self.with_bias(self.meat) @ outer.T

    def errors(self, count: int, rng: np.random.Generator) -> Array:
        """Draws of `c` less its mean, as columns."""
        return self.root @ rng.standard_normal((self.root.shape[1], count))

    def _equations(self) -> tuple[Array, Array]:
        """X'HX and X'Hz."""
        z = self.h * self.sites.f + self.sites.total(self.scores.values)
        return self.design.gram(self.h), self.design.transposed_times(z)

    @cached_property
    def _raw(self) -> Array:
        return linalg.block_diag(*(term.T for term in self.terms), [[1.0]])

    @cached_property
    def _B(self) -> sparse.csr_array:
        return self.stacked(dict(enumerate(self.design.planes)))

    @cached_property
    def _modelled(self) -> Array:
        v = self.scores.variance + self.scores.excess
        ratio = v / self.scores.h
        if np.ptp(ratio) < 1e-9 * ratio[0]:
            return ratio[0] * self.G
        return self.design.gram(self.sites.total(v))

    def _with_serial(self, M: Array) -> Array:
        dependence = self.scores.rows.dependence
        if dependence.serial is None:
            return M
        curve, position = self.terms[0].curve, self.terms[0].placed.positions[0]
        along = curve and dependence.position == position and not curve.scale.periodic
        if self.sites.pooled and along:  # a curve is slow beside the noise
            return M * dependence.serial.inflation * serial_factor(self.scores)
        B = self._B[self.sites.at] if self.sites.pooled else self._B
        return M + self._raw.T @ serial_excess(self.scores, B) @ self._raw

    def _constraints(self) -> Array:
        """Penalties that hold free levels to a mean of zero, and join the ends of a cycle."""
        S, total = np.zeros_like(self.G), self.h.sum()
        for j, term in enumerate(self.terms):
            own, features = self.design.columns(j), term.features
            if features.T is None and not (features.penalty.any() or term.placed.by):
                row = self.G[-1, own] / total
            elif term.curve and term.curve.scale.periodic:
                row = term.T[len(term.curve.spline) - 1] - term.T[0]
            else:
                continue
            S[own, own] = _FIRM * total * np.outer(row, row)
        return S


def _inverse(A: Array) -> Array:
    root = linalg.lapack.dtrtri(linalg.cholesky(A, check_finite=False))[0]
    return root @ root.T
