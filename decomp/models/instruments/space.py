"""The functions of the instruments, on which residuals are projected."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from decomp.arrays import Array, Index
from decomp.bases.spline import Spline
from decomp.data.samples import Scale
from decomp.smoothing.design import Design
from decomp.smoothing.expansions import Basis, CurveBasis, LevelBasis, Planes
from decomp.smoothing.features import Features, Part

Functions = tuple[Features, Planes]


@dataclass(frozen=True)
class Space:
    """The columns of ``design @ W``, which are orthonormal in the weighted mean.

    The first `included` span the constant and the exogenous terms. The rest are what the excluded
    instruments add. Rows with one code in `clusters` share their noise.
    """

    design: Design
    W: Array
    included: int
    clusters: Index | None

    @staticmethod
    def of(
        included: Sequence[Functions],
        excluded: Sequence[Functions],
        w: Array,
        clusters: Index | None,
    ) -> "Space":
        design = Design(*zip(*included, *excluded, strict=True))
        G = design.gram(w) / w.sum()
        size = np.sqrt(np.where(G.diagonal() > 1e-24, G.diagonal(), np.inf))
        own, rest = np.split(np.diag(1 / size), [design.starts[len(included)]], axis=1)
        own = _orthonormal(own, G)
        rest = _orthonormal(rest - own @ (own.T @ G @ rest), G)
        return Space(design, np.hstack([own, rest]), own.shape[1], clusters)

    @property
    def excluded(self) -> int:
        return self.W.shape[1] - self.included

    def moments(self, r: Array) -> Array:
        """The sum over rows of r times each function."""
        return self.design.transposed_times(r) @ self.W

    def values(self, moments: Array) -> Array:
        """The function with these coefficients, at each row."""
        return self.design.times(self.W @ moments)

    def noise(self, r: Array) -> Array:
        """The sandwich estimate of the variance of each of `moments`, if r has mean zero."""
        if self.clusters is None:
            return np.sum(self.W * (self.design.gram(r**2) @ self.W), axis=0)
        by_cluster = sparse.csr_array((r, (self.clusters, np.arange(len(r)))))
        totals = by_cluster @ self._matrix
        return np.sum(self.W * ((totals.T @ totals) @ self.W), axis=0)

    @cached_property
    def _matrix(self) -> sparse.csr_array:
        return self.design.matrix()


def functions(basis: Basis, *z: Array, times: Array | None = None) -> Functions:
    """All the functions of a basis, at the rows of some columns."""
    part, (index, values) = np.full(len(basis), Part.LEVELS), basis.planes(*z)
    features = Features(basis, None, part, part, np.zeros(len(part)), part < 0)
    return features, (index, values if times is None else values * times)


def undropped(features: Features) -> Features:
    """Without the coefficients that an infinite penalty holds at zero."""
    if features.T is None or not (kept := np.isfinite(features.penalty)).any():
        return features
    names = "part", "group", "penalty", "tuned"
    own = {name: getattr(features, name)[kept] for name in names}
    return replace(features, T=features.T[:, kept], **own)


def small_basis(levels: Array, df: int | None) -> Basis:
    """For sorted distinct values: indicators, or `df` splines besides the constant."""
    if df is None or len(levels) <= df + 1:
        return LevelBasis(levels)
    degree, scale = min(df, 3), Scale.of_range(levels[[0, -1]])
    ranks = np.linspace(0, len(levels) - 1, df - degree + 2)
    below, above = (levels[at.astype(np.intp)] for at in (np.floor(ranks), np.ceil(ranks)))
    breaks = scale.standard(below + ranks % 1 * (above - below))
    return CurveBasis(Spline(np.unique(breaks), degree), scale)


def _orthonormal(V: Array, G: Array) -> Array:
    values, vectors = np.linalg.eigh(V.T @ G @ V)
    kept = values > 1e-10
    return V @ (vectors[:, kept] / np.sqrt(values[kept]))
