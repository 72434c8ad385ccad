"""Where a curve jumps, and by how much."""

from dataclasses import dataclass

import numpy as np

from decomp.arrays import Array
from decomp.inference.gaussian import Gaussian

_REACH = 200  # distinct x on each side within which a jump may lie, beyond its own ramp
_TEMPER = 1.5  # the curve around a jump is refitted at each place, which flattens the likelihood


@dataclass(frozen=True)
class Jump:
    """A jump in term j, in standard units. It has been passed at `u` with the given `chance`.

    `ramp` has the coefficients, in the term's basis, of the unit step that the fit used.
    """

    j: int
    size: float
    error: float
    u: Array
    chance: Array
    ramp: Array

    def place(self, share: float) -> float:
        return float(np.interp(share, self.chance, self.u))


def jumps_of(gaussian: Gaussian) -> list[Jump]:
    """Those of every term, each in the order of x."""
    found = [_jump(gaussian, j, k) for j, term in enumerate(gaussian.terms) for k in term.steps]
    return sorted(found, key=lambda jump: (jump.j, jump.place(0.5)))


def _jump(gaussian: Gaussian, j: int, k: int) -> Jump:
    """Its place has the likelihood of the partial residuals, under a flat prior."""
    term, scores, rows = gaussian.terms[j], gaussian.scores, gaussian.scores.rows
    assert term.curve is not None
    spline, column = term.curve.spline, gaussian.design.starts[j] + k
    ramp = term.T[: len(spline), k]
    size, ramp = gaussian.beta[column] * (ramp[-1] - ramp[0]), (ramp - ramp[0]) / np.ptp(ramp)
    row = gaussian.inverse[column]
    error = np.sqrt(row @ gaussian.with_bias(gaussian.meat) @ row) * np.ptp(
        term.T[: len(spline), k]
    )

    position = term.placed.positions[0]
    u = term.curve.scale.standard(rows.column(position))
    m = term.multiplier(rows.data.X) if term.placed.by else np.ones(len(u))
    at = np.flatnonzero(~np.isnan(u) & (m != 0))
    at = at[np.argsort(u[at], kind="stable")]
    u, centre = u[at], float(np.interp(0.5, ramp, spline.sites))
    others = [np.interp(0.5, _unit(term.T[: len(spline), own]), spline.sites) for own in term.steps]
    low = max([-np.inf, *((centre + other) / 2 for other in others if other < centre - 1e-12)])
    high = min([np.inf, *((centre + other) / 2 for other in others if other > centre + 1e-12)])
    middle = np.searchsorted(u, centre)
    reach = max(_REACH, len(u) // 20)
    start = max(middle - reach, min(np.searchsorted(u, low), middle - 1), 0)
    stop = min(middle + reach, max(np.searchsorted(u, high), middle + 1))
    start, stop = np.searchsorted(u, u[start]), np.searchsorted(u, u[stop - 1 : stop][0], "right")
    u, at = u[start:stop], at[start:stop]

    # Each row's loss on the far side of the jump, less that on the near side.
    passed, step = spline.curve(ramp)(u), size * m[at]
    f = scores.f[at] + (0.0 if rows.offset is None else rows.offset[at]) - step * passed
    change = rows.w[at] * (rows.loss.score(rows.y[at], f + step) - rows.loss.score(rows.y[at], f))
    ratio = scores.variance[at].sum() / scores.h[at].sum()
    if scores.known is not None:
        change *= scores.h[at] / rows.w[at]
    noise = _TEMPER * ratio * _inflation(gaussian)
    log = np.cumsum(change)[:-1] / (2 * noise)
    log[np.diff(u) == 0] = -np.inf
    mass = np.exp(log - log.max()) * np.diff(u)
    first, last = np.flatnonzero(mass > 1e-9 * mass.max())[[0, -1]]
    chance = np.append(0.0, np.cumsum(mass[first : last + 1]))
    return Jump(j, float(size), float(error), u[first : last + 2], chance / chance[-1], ramp)


def _unit(step: Array) -> Array:
    return (step - step[0]) / np.ptp(step)


def _inflation(gaussian: Gaussian) -> float:
    serial = gaussian.scores.rows.dependence.serial
    return serial.inflation if serial else 1.0
