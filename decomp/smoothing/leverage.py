"""Residuals as they would be if each row were left out."""

import numpy as np

from decomp.arrays import Array
from decomp.smoothing.design import Design
from decomp.smoothing.evidence import damping
from decomp.smoothing.expansions import Planes
from decomp.smoothing.features import Features


def left_out(features: Features, planes: Planes, penalty: Array, r: Array, h: Array) -> Array:
    """The leave-one-out residuals of one term's penalised fit to r, with weights h."""
    design, kept = Design([features], [planes]), np.flatnonzero(np.isfinite(penalty))
    G = design.gram(h)
    T = features.coefficients(np.eye(len(features))[:, kept])
    A = G[np.ix_(kept, kept)] + np.diag((penalty + damping(G))[kept])
    covariance, (index, values) = T @ np.linalg.solve(A, T.T), planes
    c = covariance @ np.bincount(index.ravel(), (values * h * r).ravel(), len(T))
    leverage = h * sum(
        own * np.sum(covariance[at, index] * values, axis=0)
        for at, own in zip(index, values, strict=True)
    )
    return (r - np.sum(c[index] * values, axis=0)) / np.maximum(1 - leverage, 1e-6)


def unevenness(h: Array, edf: float) -> Array:
    """How many times more a fit shrinks each row's residual than it would at equal weights.

    The odds of a row's leverage are taken to be in proportion to its weight.
    """
    n = len(h)
    if not np.ptp(h) or not 0 < edf < np.count_nonzero(h) - 1:
        return np.ones(n)
    odds = h * edf / h.sum()
    for _ in range(8):
        odds *= edf / np.sum(odds / (1 + odds))
    return (1 + odds) * (1 - edf / n)
