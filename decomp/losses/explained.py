"""The share of a loss that a fit explains."""

import numpy as np
from scipy.optimize.elementwise import bracket_minimum, find_minimum

from decomp.arrays import Array
from decomp.data.tables import Data
from decomp.losses.base import Loss
from decomp.losses.declared import Declared
from decomp.losses.robust import Quantile


def explained(loss: Loss, data: Data, f: Array) -> float:
    """1 for a perfect f and 0 for the best constant, under a settled loss; f is before the link."""
    if isinstance(loss, Quantile) and f.ndim == 2:
        pairs = zip(loss.q, f.T, strict=True)
        return float(np.mean([explained(Quantile(q), data, column) for q, column in pairs]))
    loss = loss.settled(data)
    w = np.ones(len(data)) if data.w is None else data.w / data.w.max()
    y, f, w = data.y[w > 0], f[w > 0], w[w > 0]
    if not np.ptp(y):
        return float(np.array_equal(loss.inverse_link(f), y))  # as scikit-learn's R squared
    scale = loss.scale(y, w)
    y, f = scale.standard(y), scale.standard(f)
    constant = np.full(len(y), loss.start(y, w))
    floor = _saturated(loss, y, constant) if isinstance(loss, Declared) else 0.0
    own, null = (w @ (loss.score(y, fit) - floor) for fit in (f, constant))
    return float(1 - own / null) if null > 0 else float(own <= 0)


@np.errstate(all="ignore")
def _saturated(loss: Loss, y: Array, start: Array) -> Array:
    """Each row's least loss. A user's likelihood need not be 0 at a perfect fit."""

    def at(f: Array, y: Array) -> Array:
        return loss.score(y, f)

    around = bracket_minimum(at, start, args=(y,), maxiter=60)
    return np.fmin.reduce([*around.f_bracket, find_minimum(at, around.bracket, args=(y,)).f_x])
