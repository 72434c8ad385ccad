"""Weights for combining any fitted models, from what they predict for held-out rows."""

from collections.abc import Sequence

import numpy as np

from decomp.arrays import Array
from decomp.kernels.simplex import simplex_weights
from decomp.losses import Loss
from decomp.losses.working import Working
from decomp.selection.splits import Split

# Held-out losses are noisy, by about the root of the noise's variance times a fit's own. A fit pays
# this many of those for its weight, so that it does not win by luck.
_CAUTION = 3.0


def stack(
    predictions: Array, splits: Sequence[Split], loss: Loss, y: Array, w: Array, robust: bool
) -> tuple[Array, Array]:
    """Each model's weight and mean held-out loss.

    ``predictions[m, s]`` is the fit of model m to the training rows of split s, at every row. The
    weights minimise a quadratic model of the held-out loss, which if `robust` ignores wild rows.
    """
    at = np.concatenate([split.test for split in splits])
    f = np.hstack([predictions[:, s, split.test] for s, split in enumerate(splits)])
    losses = np.array([np.average(loss.score(y[at], own), weights=w[at]) for own in f])
    best = f[losses.argmin()]
    z, h = Working.at(loss, y[at], w[at], best)(best)
    if robust and loss.shifts:
        distance = np.abs(z - best)
        h = h / np.maximum(distance / (3 * np.median(distance) + 1e-9), 1.0)
    R = (f - z) * np.sqrt(h)
    G = R @ R.T
    variances = (len(splits) - 1) * predictions.var(axis=1) @ w / w.sum()  # by the jackknife
    penalty = _CAUTION * np.sqrt(G.diagonal().min() / len(at) * h.sum() * variances)
    return mixing_weights(G, penalty), losses


def mixing_weights(G: Array, linear: Array) -> Array:
    """The weights a, non-negative and of sum 1, that minimise a'Ga + linear'a."""
    return simplex_weights(G + np.add.outer(linear, linear) / 2)
