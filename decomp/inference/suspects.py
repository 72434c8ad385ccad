"""Jumps that are too faint for a fit to act on, but too likely for an interval to rule out."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from decomp.arrays import Array
from decomp.data.samples import Sample
from decomp.smoothing.bandwidths import Bandwidths, Target
from decomp.smoothing.candidates import LEAST_NOISE
from decomp.smoothing.features import Prior
from decomp.smoothing.jumps import Break

_COSINES, _STIFFNESS = 30, np.geomspace(1e-6, 1.0, 7)
_MOST = 6
_LEAST_ROWS = 10  # on each side of a jump
_PLACE = 2.0  # what the search for a jump costs in -2 log likelihood; its size costs log n, by BIC
_ANY = 8.0  # what it costs that there are any more at all
_NEGLIGIBLE = 0.2


def suspected(
    sample: Sample, fitted: Array, edf: float, noise: float, known: Sequence[Break]
) -> tuple[float, Prior | None]:
    """The chance that a curve has more steps than the `known`, and the spline that has them.

    A flexible spline hides a faint jump by bending, so steps are added by forward selection at each
    stiffness, and the restricted likelihoods are compared.
    """
    noise = max(noise, LEAST_NOISE)
    x, root = sample.x, np.sqrt(sample.w / noise)
    if len(x) < 5 * _LEAST_ROWS:
        return 0.0, None
    waves = np.arange(1, _COSINES + 1)
    B = np.column_stack(
        [np.cos(np.pi * np.outer(x, waves)), x**0, x, x**2, *(own(x) for own in known)]
    )
    penalty = np.append(waves**4.0, np.zeros(3 + len(known))) * (root @ root)
    found = [
        _forward(B * root[:, None], sample.y * root, root, own * penalty) for own in _STIFFNESS
    ]
    _, score, rows = min(found, key=lambda own: own[1])
    chance = float(expit((min(own[0] for own in found) - score - _ANY) / 2))
    if not rows or chance < _NEGLIGIBLE:
        return 0.0, None
    steps = [*known, *(Break.across(x[row - 1], x[row]) for row in rows)]
    fit = Bandwidths(Target(sample, steps, noise), 2).best()
    # Steps also stand in for what is too sharp for the cosines, so Mallows' criterion must agree.
    spent = fit.edf - edf + _PLACE * len(rows)
    better = sample.w @ (sample.y - fitted) ** 2 - fit.error > 2 * noise * spent
    return (chance, Prior.of(fit)) if better else (0.0, None)


def _forward(B: Array, y: Array, root: Array, penalty: Array) -> tuple[float, float, list[int]]:
    """-2 log restricted likelihood without steps and with them, and the first row of each."""
    A = B.T @ B + np.diag(penalty + 1e-9 * (root @ root))
    factor = np.linalg.cholesky(A)
    Q = B @ np.linalg.inv(factor).T
    r = y - Q @ (y @ Q)
    plain = score = y @ r + 2 * np.log(np.diag(factor)).sum() - np.log(penalty[penalty > 0]).sum()

    def after(values: Array) -> Array:
        return np.cumsum((values.T * root).T[::-1], axis=0)[::-1]

    information, rows = after(root) - np.sum(after(Q) ** 2, axis=1), []
    free = np.ones(len(y), bool)
    free[:_LEAST_ROWS] = free[-_LEAST_ROWS:] = False
    cost = _PLACE + np.log(len(y))
    for _ in range(_MOST):
        gain = free * after(r) ** 2 / np.maximum(information, 1e-6 * (root @ root))
        if gain[row := int(gain.argmax())] < cost:
            break
        step = root * (np.arange(len(y)) >= row)
        q = (step - Q @ (step @ Q)) / np.sqrt(information[row])
        Q, r, information = np.column_stack([Q, q]), r - q * (q @ y), information - after(q) ** 2
        score, free[row - _LEAST_ROWS : row + _LEAST_ROWS] = score + cost - gain[row], False
        rows.append(row)
    return float(plain), float(score), rows
