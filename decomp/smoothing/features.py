"""Terms that are linear in a few coefficients with independent normal priors.

Lines, levels, penalised splines and their products all take this form, so one solver and one
restricted likelihood serve them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import reduce
from itertools import product

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from decomp.arrays import Array, Index, Mask
from decomp.bases.knots import separated, subdivided
from decomp.bases.spline import Spline
from decomp.data.samples import Sample, Scale
from decomp.kernels.splines import normal_equations
from decomp.smoothing.bandwidths import SplineFit
from decomp.smoothing.expansions import Basis, CurveBasis, LevelBasis, TensorBasis
from decomp.smoothing.jumps import Break

MOST_CELLS = 400  # the solves here are dense
_SLIVER = 1e-5  # of the range of x, in which a spline turns as at a kink
FREE, DROPPED = 0.0, np.inf


class Part(IntEnum):
    """What a coefficient stands for."""

    CONSTANT, LINE, POWERS, BENDS, BREAKS, LEVELS, MISSING = range(7)


@dataclass(frozen=True)
class Features:
    """The functions with the coefficients ``T @ beta`` in a basis, under ``penalty @ beta**2``.

    T is None for the identity. Those with one `group` share a factor on their penalty, if they are
    `tuned`. The first of a curve or a surface is the constant.
    """

    basis: Basis
    T: Array | None
    part: Index
    group: Index
    penalty: Array
    tuned: Mask

    def __len__(self) -> int:
        return len(self.part)

    def coefficients(self, beta: Array) -> Array:
        return beta if self.T is None else self.T @ beta

    def having(self, parts: Sequence[Part], penalty: float, tuned: bool = False) -> "Features":
        """With a new penalty on some parts."""
        chosen = np.isin(self.part, parts)
        penalties = np.where(chosen, penalty, self.penalty)
        return replace(self, penalty=penalties, tuned=np.where(chosen, tuned, self.tuned))


@dataclass(frozen=True)
class Prior:
    """The penalty on f^(k)^2 in each cell between `breaks`; jumps and kinks have none."""

    k: int
    breaks: Array
    penalty: Array
    features: Sequence[Break] = ()

    @staticmethod
    def of(fit: SplineFit) -> "Prior":
        return Prior(fit.basis.degree, fit.basis.breaks, fit.penalty, fit.features)

    @staticmethod
    def plain(x: Array, cells: int, k: int = 2) -> "Prior":
        """On distinct sorted x, with knots mostly by rank, and some by distance for a tail.

        A wide cell has few rows to check it, so it may bend less than its width would allow.
        """
        x = x[np.linspace(0, len(x) - 1, min(len(x), 1000)).astype(np.intp)]
        progress = 0.75 * np.linspace(0, 1, len(x)) + 0.25 * (x - x[0]) / (x[-1] - x[0])
        breaks = np.interp(np.linspace(0, 1, max(min(cells, len(x) - 1), 1) + 1), progress, x)
        return Prior(k, breaks, np.diff(breaks) ** (2 * k - 1.5))

    def stiffness(self, x: Array) -> Array:
        """The penalty per unit of length."""
        cell = np.searchsorted(self.breaks[1:-1], x)
        return (self.penalty / np.diff(self.breaks))[cell]


def level_features(codes: Array, shrink: bool) -> Features:
    """An indicator for each of the sorted codes, of which the last may be NaN."""
    part, penalty = np.full(len(codes), Part.LEVELS), np.full(len(codes), float(shrink))
    return Features(LevelBasis(codes), None, part, 0 * part, penalty, penalty > 0)


def curve_features(
    prior: Prior, sample: Sample, scale: Scale, degree: int = 0, marks: Array | None = None
) -> Features:
    """A constant, powers below k, bends, and breaks, on a spline of at least a `degree`.

    Only the bends have a penalty, and the constant is dropped. A class that must hold on the spline
    gives the `marks` that it needs as knots, and gets enough knots to bind only where it should.
    """
    k, breaks = prior.k, prior.breaks
    if len(breaks) > MOST_CELLS:
        breaks = breaks[np.linspace(0, len(breaks) - 1, MOST_CELLS).round().astype(np.intp)]
    if marks is not None:
        breaks = separated(np.union1d(subdivided(breaks, 48), marks), 1e-7)
    basis = Spline(breaks, max(k, degree))
    left, right = basis.supports(k)
    penalty = prior.stiffness((left + right) / 2) * (right - left) / (basis.degree - k + 1)
    T = np.diag(penalty**-0.5)
    for m in range(k, 0, -1):  # integrate, and add the constant of integration
        T = np.vstack([np.zeros(T.shape[1]), np.cumsum(T * basis.widths(m)[:, None], axis=0)])
        T = np.column_stack([np.ones(len(T)), T])
    bends = slice(k, T.shape[1])
    part = [*np.minimum(range(k), Part.POWERS), *[Part.BENDS] * len(penalty)]
    if prior.features:
        basis, T = _with_breaks(basis, T, prior.features)
        part += [Part.BREAKS] * len(prior.features)
    G = symmetric(normal_equations(basis.knots, basis.degree, sample.x, sample.x, sample.w)[0])
    G /= sample.w.sum()
    for m in range(k):  # each power takes its share of the later ones, and of the bends
        along = G @ T[:, m]
        size = T[:, m] @ along
        factor = size**-0.5 if size > 1e-13 * np.abs(T[:, m]).max() ** 2 else 0.0
        T[:, m] *= factor
        later = slice(m + 1, bends.stop if m else None)
        T[:, later] -= np.outer(T[:, m], factor * along @ T[:, later])
    variance = np.sum(T[:, bends] * (G @ T[:, bends]))
    penalties = np.zeros(len(part))
    if variance > 1e-13 * np.sum(T[:, bends] ** 2) / len(T):
        T[:, bends] /= np.sqrt(variance)
        penalties[bends] = 1 / variance
    else:
        penalties[bends] = DROPPED  # the rows cannot tell any bend from a polynomial
    penalties[0], parts = DROPPED, np.array(part)
    tuned = (parts == Part.BENDS) & np.isfinite(penalties)
    return Features(CurveBasis(basis, scale), T, parts, parts, penalties, tuned)


def with_missing(features: Features) -> Features:
    """A curve that is zero where its column has no value, and an effect for such rows."""
    assert isinstance(features.basis, CurveBasis)
    assert features.T is not None
    T = np.pad(features.T, (0, 1))
    T[-1, [0, -1]] = 1.0
    part = np.append(features.part, Part.MISSING)
    penalty, tuned = np.append(features.penalty, 1.0), np.append(features.tuned, True)
    return Features(replace(features.basis, missing=True), T, part, part, penalty, tuned)


def tensor_features(margins: Sequence[Features], without: Sequence[bool]) -> Features:
    """Products of the margins' features, as in smoothing-spline ANOVA.

    Each margin starts with its constant. The main effects of those marked `without` are left out.
    Products of the same parts share a variance; beyond two columns, so do all that bend.
    """
    T = reduce(np.kron, [np.asarray(margin.T) for margin in margins])
    parts = np.array(list(product(*(margin.part for margin in margins))))
    present, bent = parts != Part.CONSTANT, (parts == Part.BENDS).any(axis=1)
    order = present.sum(axis=1)
    unusable = product(*(np.isinf(m.penalty) & (m.part != Part.CONSTANT) for m in margins))
    kept = ~np.any(list(unusable), axis=1) & ((order != 1) | ~present[:, list(without)].any(axis=1))
    keys = parts if len(margins) == 2 else np.column_stack([present, bent])
    group = np.unique(keys, axis=0, return_inverse=True)[1]
    part = np.where(bent, Part.BENDS, np.minimum(order, Part.LINE))
    penalty = np.where(order > 0, 1.0, DROPPED)
    basis = TensorBasis(tuple(margin.basis for margin in margins))
    return Features(basis, T[:, kept], part[kept], group[kept], penalty[kept], order[kept] > 0)


def symmetric(bands: Array) -> Array:
    """The dense matrix whose entry (i, i + d) is ``bands[i, d]``."""
    G, at = np.zeros((len(bands), len(bands))), np.arange(len(bands))
    for d in range(min(bands.shape[1], len(bands))):
        rows = at[: len(at) - d]
        G[rows, rows + d] = G[rows + d, rows] = bands[rows, d]
    return G


def _with_breaks(basis: Spline, T: Array, features: Sequence[Break]) -> tuple[Spline, Array]:
    """A finer spline that holds the same functions, and a column for each break.

    The break is then part of the spline, so constraints on its coefficients govern the break too.
    """
    d, extra = basis.degree, []
    for feature in features:
        if feature.kink:
            extra.append(feature.at + _SLIVER * np.arange(d))
        else:
            passed, at = feature.ramp.pieces[1:, 0], feature.ramp.breaks
            extra.append(np.interp(np.linspace(0.01, 0.99, 2 * d + 1), passed, at))
    inner = np.concatenate(extra).clip(*basis.breaks[[0, -1]])
    finer = Spline(separated(np.union1d(basis.breaks, inner), 1e-10), d)
    refined = splu(sparse.csc_array(finer.design(finer.sites))).solve(basis.design(finer.sites) @ T)
    columns, (left, right) = [], finer.supports(0)
    for feature, knots in zip(features, extra, strict=True):
        if feature.kink:
            columns.append(np.maximum(finer.sites - knots.mean(), 0.0))
        else:  # it rises only where a B-spline lies wholly within the ramp
            rising = (left >= knots[0] - 1e-10) & (right <= knots[-1] + 1e-10)
            passed = np.cumsum(rising) / (rising.sum() + 1)
            columns.append(
                np.where((right > knots[-1] + 1e-10) & (left >= knots[0] - 1e-10), 1.0, passed)
            )
    return finer, np.column_stack([refined, *columns])
