"""The penalty on bends that settles what the instruments leave open.

A few moments cannot pin down a curve: many members of a class meet them about equally well, and
most of those are wild. Held-out moments cannot tell them apart either. So the penalty's weight
comes from the marginal likelihood of the moments. It is zero on lines, and fades as 1 / n.
"""

from dataclasses import dataclass

import numpy as np

from decomp.arrays import Array
from decomp.bases.spline import Spline
from decomp.models.density.knots import spread_knots
from decomp.models.instruments.design import Design

CELLS = 40
_BENDS = np.geomspace(0.003, 30, 60)  # the sd of f about a line, as a share of that of y
_PRIOR = -0.5 * (np.log(_BENDS / 0.5) / 1.2) ** 2


@dataclass(frozen=True)
class Smoothing:
    """`weight` times the integral of f''^2, each stretch scaled by the cube of its knots' gap."""

    knots: Array
    weight: float = 1.0

    def root(self, basis: Spline) -> Array:
        """R such that the penalty on coefficients c is ``|Rc|^2``."""
        slopes = np.diff(np.eye(len(basis)), axis=0) / basis.widths(1)[:, None]
        middles = (self.knots[1:] + self.knots[:-1]) / 2
        gap = np.interp(basis.sites[1:-1], middles, np.diff(self.knots))
        return np.sqrt(self.weight * gap**3 / basis.widths(2))[:, None] * np.diff(slopes, axis=0)


def choose_smoothing(design: Design, factor: float) -> Smoothing:
    """The weight that suits the data, times a factor. A trace is kept to break ties."""
    x = np.unique(design.x)
    knots = x[0] + np.ptp(x) * spread_knots((x - x[0]) / np.ptp(x), CELLS)
    knots = np.linspace(x[0], x[-1], 4) if len(knots) < 4 else knots
    basis = Spline(knots, 1)
    B, R, p = basis.design(design.x), Smoothing(knots).root(basis), design.w / design.w.sum()
    A, t = design.moments(basis, None)

    # Unit bends, less the lines that fit them best, and their total variance over the data.
    lines, bends = np.vander(knots, 2), np.linalg.pinv(R)
    gram = (B.T @ B.multiply(p[:, None])).toarray()
    bends -= lines @ np.linalg.solve(lines.T @ gram @ lines, lines.T @ gram @ bends)
    variances = _BENDS**2 / max(np.einsum("ij,ij", bends, gram @ bends), 1e-3)
    contrasts = np.linalg.svd(A @ lines)[0][:, 2:].T
    reach, axes = np.linalg.eigh(contrasts @ A @ bends @ (contrasts @ A @ bends).T)
    seen = axes.T @ contrasts @ t

    noise = 1 / design.size
    for _ in range(3):
        spread = noise + np.outer(variances, np.maximum(reach, 0.0))
        evidence = _PRIOR - (np.log(spread) + seen**2 / spread).sum(axis=1) / 2
        chance = np.exp(evidence - evidence.max())
        weight = noise / np.exp(np.average(np.log(variances), weights=chance))
        c = np.linalg.lstsq(np.vstack([A, weight**0.5 * R]), np.append(t, np.zeros(len(R))))[0]
        noise = np.clip(p @ (design.y - B @ c) ** 2, 1e-4, 4.0) / design.size
    return Smoothing(knots, float(weight * max(factor, 1e-4)))
