"""What two columns do together, beyond their main effects.

Each column has a few centred piecewise linear functions. A pair holds those of their products that
have the most prior variance, so it stays small however fine its knots are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from decomp.arrays import Array, Index
from decomp.bases.spline import Spline
from decomp.data.samples import Sample, Scale
from decomp.smoothing.expansions import CurveBasis, LevelBasis, TensorBasis
from decomp.smoothing.features import Features, Part, Prior

Gap = tuple[float, float]  # the stretch of standard x within which a jump lies


@dataclass(frozen=True)
class Margin:
    """Functions of one column, with the coefficients `T`, mean 0, and their prior `variance`."""

    basis: CurveBasis | LevelBasis
    T: Array
    part: Index
    variance: Array
    gaps: tuple[Gap, ...] = ()

    def __len__(self) -> int:
        return len(self.part)

    def at(self, x: Array) -> Array:
        """The design of its spline at standard x."""
        assert isinstance(self.basis, CurveBasis)
        return _hats(self.basis.spline.breaks, x)

    def leading(self, x: Array, count: int) -> tuple[Array, Array]:
        """The functions of most variance, as rows of their values at x, and those variances."""
        picked = np.argsort(-self.variance.round(9), kind="stable")[:count]
        T = self.T[:, picked].T
        values = sum(T[:, at] * own for at, own in zip(*self.basis.planes(x), strict=True))
        return np.asarray(values), self.variance[picked]


def level_margin(codes: Array, shares: Array) -> Margin:
    """Exchangeable effects for levels that have these shares of the rows."""
    T, variance = _principal(np.eye(len(shares)) - shares, shares)
    return Margin(LevelBasis(codes), T, np.full(len(variance), Part.LINE), variance)


def curve_margin(
    sample: Sample, scale: Scale, cells: int, gaps: Sequence[Gap], missing: float
) -> Margin:
    """A line, a random walk, a step in each gap, and an effect for a `missing` share of rows.

    The `sample` has distinct x. The walk goes mostly by rank, so a long tail cannot dominate it.
    """
    x, w = sample.x, sample.w / sample.w.sum()
    knots = x if len(x) <= cells + 1 else Prior.plain(x, cells).breaks
    for low, high in gaps:
        knots = np.union1d(knots[(knots < low - 1e-9) | (knots > high + 1e-9)], [low, high])
    knots = knots if len(knots) > 1 else np.arange(2.0)
    shares = w @ _hats(knots, x)
    ranks = (np.linspace(0, 1, len(x)) + np.cumsum(w) - w / 2) / 2  # of values, and of rows
    progress = 0.8 * np.interp(knots, x, ranks) + 0.2 * knots
    walk = np.tri(len(knots), len(knots) - 1, -1) * np.sqrt(np.diff(progress))
    line, linear = _principal((knots - shares @ knots)[:, None], shares)
    walk -= shares @ walk
    walk -= line @ (line.T @ (shares[:, None] * walk))
    parts = [(Part.LINE, line, linear), (Part.BENDS, *_principal(walk, shares))]
    for low, high in gaps:
        step = np.interp(knots, [low, high], [0.0, 1.0])
        parts.append((Part.BREAKS, *_principal((step - shares @ step)[:, None], shares)))
    T = np.hstack([own for _, own, _ in parts])
    part = np.concatenate([np.full(len(variance), kind) for kind, _, variance in parts])
    variance = np.concatenate([own for _, _, own in parts])
    if missing:
        T = np.pad(T, (0, 1))
        T[:, -1] = -missing
        T[-1, -1] += 1
        part, variance = np.append(part, Part.MISSING), np.append(variance, missing * (1 - missing))
    basis = CurveBasis(Spline(knots, 1), scale, bool(missing))
    return Margin(basis, T, part, variance, tuple(gaps))


def pair_features(first: Margin, second: Margin, most: int) -> Features:
    """The `most` products of largest prior variance.

    Those that jump share a penalty, as do the others that bend, and the rest.
    """
    variance = np.outer(first.variance, second.variance)
    ranked = np.argsort(-variance.round(12), axis=None, kind="stable")
    # Products of equal variance, as of levels of one size, stay or go together.
    least = variance.flat[ranked[:most][-1]] * (1 - 1e-6)
    a, b = np.nonzero(variance >= least)
    T = (first.T[:, None, a] * second.T[:, b]).reshape(-1, len(a)) * np.sqrt(variance[a, b])
    bent = (first.part[a] == Part.BENDS) | (second.part[b] == Part.BENDS)
    broken = (first.part[a] == Part.BREAKS) | (second.part[b] == Part.BREAKS)
    group = np.where(broken, 2, bent)
    basis, part = TensorBasis((first.basis, second.basis)), np.where(bent, Part.BENDS, Part.LINE)
    return Features(basis, T, part, group, np.ones(len(a)), np.ones(len(a), bool))


def _hats(knots: Array, x: Array) -> Array:
    return np.column_stack([np.interp(x, knots, unit) for unit in np.eye(len(knots))])


def _principal(T: Array, shares: Array) -> tuple[Array, Array]:
    """The principal components of T times white noise, with unit size, and their shares."""
    variance, V = np.linalg.eigh(T.T @ (shares[:, None] * T))
    kept = np.flatnonzero(variance > 1e-9 * variance[-1] + 1e-18)[::-1]
    return T @ V[:, kept] / np.sqrt(variance[kept]), variance[kept] / variance[kept].sum()
