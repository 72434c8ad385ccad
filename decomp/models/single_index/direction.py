"""The direction that minimises a loss when the link is a penalised spline.

A class's fit cannot steer: at order 1 its slope is -L almost everywhere, whatever the trend.
"""

from dataclasses import dataclass, replace

import numpy as np

from decomp.arrays import Array, Index, Mask
from decomp.bases.curve import Curve
from decomp.data.samples import Sample, Scale
from decomp.losses import Loss, Squared
from decomp.losses.working import MOST_MOVE, Working
from decomp.models.single_index.starts import moment_directions, scanned_directions
from decomp.noise.outliers import excess
from decomp.smoothing.evidence import damping, tuned_penalty
from decomp.smoothing.features import Part, Prior, curve_features, symmetric

_SAMPLE = 3000  # rows on which the starts compete

_CLOSE = 0.99  # the correlation of two indices that tell the same story


@dataclass(frozen=True)
class _Fit:
    """A direction b whose index has variance 1, the fit f, and its estimated error on new rows."""

    b: Array
    f: Array
    risk: float = np.inf


@dataclass(frozen=True)
class _Problem:
    """U has standardised columns. The link has so many `cells`."""

    U: Array
    y: Array
    w: Array
    loss: Loss
    cells: int

    def start(self, b: Array) -> _Fit:
        return _Fit(self._unit(b), np.full(len(self.y), self.loss.start(self.y, self.w)))

    def descend(self, at: _Fit, steps: int, tolerance: float) -> _Fit:
        """Alternate between the link and the direction, until a step gains so many rows' noise."""
        for _ in range(steps):
            z, h = Working.at(self.loss, self.y, self.w, at.f)(at.f)
            t = self.U @ at.b
            link, edf = self.link(t, z, h, at.f)
            b, f, used = self._turn(at.b, t, link, z, h)
            move, error = f - at.f, h @ (z - f) ** 2 + 1e-14 * h.sum()
            risk = error * _optimism(edf + used, len(t))
            f = f if self.loss.shifts else at.f + move.clip(-MOST_MOVE, MOST_MOVE)
            at, last = _Fit(self._unit(b), f, risk), at
            stalled = self.loss.is_quadratic and risk > last.risk * (1 - tolerance / len(t))
            if stalled or h @ move**2 <= tolerance * error / len(t):
                break
        return at

    def linear(self) -> Array:
        """The coefficients of ridge regression. A loose start could settle on interpolation."""
        U, y, w = self.U, self.y, self.w
        G, tuned = U.T @ (U * w[:, None]), np.ones(U.shape[1], bool)
        return self._ridge(G, (w * y) @ U, float(w @ y**2), w, G.diagonal(), tuned, 1 * tuned)[0]

    def prefers(self, found: _Fit, plain: Array) -> bool:
        """Whether a direction that was searched for only refines a plain one, or clearly beats it.

        With few rows for each column, or a few wild y, a search finds patterns in noise. Those
        gains are within what its degrees of freedom buy, or come from a handful of rows.
        """
        indices = [self.U @ b for b in (found.b, self._unit(plain))]
        if abs(np.average(indices[0] * indices[1], weights=self.w)) > _CLOSE:
            return True
        z, h = Working.at(self.loss, self.y, self.w, found.f)(found.f)
        errors, risks = [], []
        for t, f, used in zip(indices, (found.f, 0 * z), (len(plain), 0), strict=True):
            link, edf = self.link(t, z, h, f)
            errors.append(h * (z - link(t)) ** 2)
            risks.append(errors[-1].sum() * _optimism(edf + used, len(z)))
        return bool(risks[1] - risks[0] > 2 * np.sqrt(len(z)) * np.std(errors[1] - errors[0]))

    def _unit(self, b: Array) -> Array:
        return b / Scale.of_spread(self.U @ b, self.w).unit

    def link(self, t: Array, z: Array, h: Array, f: Array) -> tuple[Curve, float]:
        """The spline along t by restricted likelihood, and its effective degrees of freedom.

        Knots gather where the last fit f is steep, since those rows decide the direction.
        """
        order, level = np.argsort(t), np.average(z, weights=h)
        sample = Sample(t[order], z[order] - level, h[order])
        probe = order[np.linspace(0, len(t) - 1, min(len(t), 500)).astype(np.intp)]
        even, rise = (
            np.linspace(0, 1, len(probe)),
            np.append(0.0, np.cumsum(np.abs(np.diff(f[probe])))),
        )
        progress = even + rise / max(rise[-1], 1e-6)
        # Discrete columns tie rows, and knots must differ.
        prior = Prior.plain(
            np.interp(even * progress[-1], progress, t[probe]) + 1e-6 * even, self.cells
        )
        own = curve_features(prior, sample.pooled(ends=sample.bin_ends(500)), Scale())
        spline, T = own.basis.spline, np.asarray(own.T)  # type: ignore[union-attr]
        G, b = spline.normal_equations(sample)
        G, b, start = (
            T.T @ symmetric(G) @ T,
            b @ T,
            np.where(own.tuned, 1e-3 * h.mean(), own.penalty),
        )
        start[0] = 0.0
        beta, _, edf = self._ridge(
            G, b, float(sample.w @ sample.y**2), h, start, own.tuned, own.part
        )
        return spline.curve(T @ beta + level), edf

    def _turn(
        self, b: Array, t: Array, link: Curve, z: Array, h: Array
    ) -> tuple[Array, Array, float]:
        """A Gauss-Newton step on the index; the new direction, fit, and degrees of freedom.

        The coefficients have a ridge penalty, which matters only if there are few rows for each.
        """
        link = link.continued(1, 1)
        f, slope = link(t), Curve(link.breaks, link.pieces[:, 1:] * [1.0, 2.0])(t)
        J, r = np.column_stack([slope[:, None] * self.U, slope]), z - f + slope * t
        J, r = J - h @ J / h.sum(), r - h @ r / h.sum()
        G, tuned = J.T @ (J * h[:, None]), np.arange(len(b) + 1) < len(b)
        if not G.any():
            return b, f, 0.0
        start = 1e-3 * G.diagonal().mean() * tuned
        beta, penalty, edf = self._ridge(G, (h * r) @ J, h @ r**2, h, start, tuned, 1 * tuned)
        if not beta[:-1].any():  # no column is of use, so the direction does not matter
            return b, f, len(b) / 2

        def cost(c: Array, f: Array) -> float:
            return float(h @ (z - f) ** 2 - (h @ (z - f)) ** 2 / h.sum() + penalty[0] * c @ c)

        for length in (1.0, 1 / 3, 1 / 9):
            c = b + length * (beta[:-1] - b)
            moved = link(self.U @ c + length * beta[-1])
            if cost(c, moved) < cost(b, f):
                return c, moved + h @ (z - moved) / h.sum(), edf - 1
        return b, f, edf - 1

    def _ridge(
        self, G: Array, b: Array, total: float, h: Array, start: Array, tuned: Mask, part: Index
    ) -> tuple[Array, Array, float]:
        """Coefficients, penalties and degrees of freedom, by restricted likelihood."""
        kinds = part, part == Part.BENDS, start, tuned
        penalty, used = tuned_penalty(G, b, total, len(h), *kinds, None, np.ones(len(b)))
        kept, beta = np.flatnonzero(np.isfinite(penalty)), np.zeros(len(b))
        beta[kept] = np.linalg.solve(
            (G + np.diag(penalty + damping(G)))[np.ix_(kept, kept)], b[kept]
        )
        return beta, penalty, float(used.sum())


def _optimism(edf: float, rows: int) -> float:
    """Generalised cross-validation's factor, with degrees of freedom counted half as much again."""
    share = 1.5 * edf / rows
    return max(1 - share, 1e-6 / share) ** -2


def best_direction(U: Array, y: Array, w: Array, loss: Loss, rng: np.random.Generator) -> Array:
    """Coefficients for the standardised columns of U, whose rows are in random order."""
    variances, axes = np.linalg.eigh(U.T @ (U * w[:, None]) / len(w))
    kept = variances > 1e-10
    if kept.sum() == 1:
        return axes[:, -1]
    whiten = axes[:, kept] / np.sqrt(variances[kept])
    if kept.all():
        whiten = whiten @ axes.T  # unlike the axes, this does not jump when the data are rounded
    y, n = loss.shrunken(y, w), min(len(y), _SAMPLE)
    level = np.full(len(y), loss.start(y, w))
    # Starts compete in least squares on the loss's first working response, which outliers must
    # not own.
    z = Working.at(loss, y, w, level)(level)[0]
    z = np.clip(z, *np.quantile(z, [0.01, 0.99]))
    z, Z = z - np.average(z, weights=w), U @ whiten
    plain = _Problem(U, z, w, Squared(), 1).linear()
    plain = plain if plain.any() else axes[:, -1]  # with no trend, one that owes nothing to y
    starts = moment_directions(Z, z, w) + scanned_directions(Z[:n], z[:n], w[:n], rng)
    few = _Problem(U[:n], z[:n], w[:n], Squared(), int(np.clip(np.sqrt(n) / 2, 1, 20)))
    fits = [few.descend(few.start(whiten @ b), 2, 1.0) for b in starts]
    fits = [few.descend(fit, 10, 1.0) for fit in sorted(fits, key=lambda fit: fit.risk)[:3]]
    best = min(fits, key=lambda fit: fit.risk)

    full = _Problem(U, y, w, loss, int(np.clip(len(y) // 20, few.cells, 80)))
    if loss.is_quadratic:  # a gross outlier would turn the index towards itself
        t = U @ best.b
        extra = excess((y - few.link(t, z, w, level)[0](t)) * np.sqrt(w))
        full = full if extra is None else replace(full, w=w * np.where(extra, 1e-9, 1.0))
    best = full.descend(full.start(best.b), 30, 0.01)
    return best.b if full.prefers(best, plain) else plain
