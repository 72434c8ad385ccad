"""The direction that least squares gives when the link is a spline.

A class's fit cannot steer: at order 1 its slope is -L almost everywhere, whatever the trend.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.bases.spline import Spline
from decomp.kernels.splines import normal_equations
from decomp.models.single_index.starts import moment_directions, scanned_directions
from decomp.smoothing.features import Prior

_SAMPLE = 3000  # rows on which the starts compete


@dataclass(frozen=True)
class _Profile:
    """The spline of so many `cells` that fits best along the unit vector b, and its error."""

    b: Array
    cells: int
    basis: Spline
    G: Array
    link: Curve
    residual: Array
    error: float


@dataclass(frozen=True)
class _Problem:
    Z: Array
    y: Array
    w: Array

    def profile(self, b: Array, cells: int) -> _Profile:
        b = b / np.linalg.norm(b)
        t = self.Z @ b
        order = np.argsort(t)
        ranked = t[order]
        # Discrete columns tie rows, and knots must differ.
        basis = Spline(Prior.plain(ranked + 1e-6 * np.linspace(-1, 1, len(t)), cells).breaks, 2)
        G, right = normal_equations(basis.knots, 2, ranked, self.y[order], self.w[order])
        G[:, 0] += 1e-9
        link = basis.curve(solveh_banded(G.T, right, lower=True))
        residual = self.y - link(t)
        return _Profile(b, cells, basis, G, link, residual, float(self.w @ residual**2))

    def descend(self, b: Array, cells: int, steps: int, tolerance: float) -> _Profile:
        """Gauss-Newton steps on the direction, with the link refitted at each."""
        at = self.profile(b, cells)
        for _ in range(steps):
            t = self.Z @ at.b
            slope = Curve(at.link.breaks, at.link.pieces[:, 1:] * [1.0, 2.0])(t)
            J = slope[:, None] * (self.Z - np.outer(t, at.b))
            weighted = J * self.w[:, None]
            shared = at.basis.design(t).T @ weighted
            H = J.T @ weighted - shared.T @ solveh_banded(at.G.T, shared, lower=True)
            step = np.linalg.lstsq(H, at.residual @ weighted, rcond=1e-10)[0]
            step /= max(2 * float(np.linalg.norm(step)), 1.0)
            trials = (self.profile(at.b + step / 3**k, cells) for k in range(3))
            last, at = at, next((trial for trial in trials if trial.error < at.error), at)
            if last.error - at.error <= tolerance * at.error / len(t) + 1e-20:
                break
        return at

    def risk(self, at: _Profile) -> float:
        """Generalised cross-validation, with degrees of freedom counted half as much again."""
        used = 1.5 * (at.cells + 1 + len(at.b)) / len(self.y)
        return (at.error + 1e-14 * len(self.y)) / max(1 - used, 1e-3 / used) ** 2


def best_direction(Z: Array, y: Array, w: Array, rng: np.random.Generator) -> Array:
    """A unit vector, for whitened Z and standardised y in random row order."""
    if Z.shape[1] == 1:
        return np.ones(1)
    few, full = _Problem(Z[:_SAMPLE], y[:_SAMPLE], w[:_SAMPLE]), _Problem(Z, y, w)
    cells = int(np.clip(np.sqrt(len(few.y)) / 2.5, 1, 20))
    # Outliers would own the moments, and a coarse link has the wider basin.
    tamed = np.clip(y, *np.quantile(y, [0.01, 0.99]))
    tamed -= np.average(tamed, weights=w)
    coarse = [few.descend(b, max(cells // 4, 1), 8, 1.0) for b in moment_directions(Z, tamed, w)]
    starts = [at.b for at in coarse] + scanned_directions(few.Z, tamed[:_SAMPLE], few.w, rng)
    best = min(coarse + [few.descend(b, cells, 12, 1.0) for b in starts], key=few.risk)

    # A finer link sharpens the direction, most of all at a jump.
    at = best = full.descend(best.b, best.cells, 30, 0.01)
    while at.cells <= min(2 * best.cells, len(y) // 20):
        at = full.descend(best.b, 2 * at.cells, 15, 0.01)
        best = min(best, at, key=full.risk)
    return best.b
