"""Kernel smoothers of binned rows, quick enough to try every bandwidth."""

import numpy as np

from decomp.arrays import Array
from decomp.noise.spread import gaussian_kernels


def local_lines(x: Array, w: Array, wx: Array, wy: Array, ridge: float) -> Array:
    """Local linear fits at the bins' centres x, one for each column of the bins' weighted sums.

    Bandwidths are averaged by how well each predicts a bin from the others. `ridge` draws each
    slope towards the overall one, which steadies the two ends.
    """
    kernels, x = gaussian_kernels(len(x)), x[:, None]
    own_x, own_y = wx / (w + 1e-300), wy / (w + 1e-300)
    sums = np.stack([w, wx, wy, wx * own_x, wx * own_y])
    S, Sx, Sy, Sxx, Sxy = (kernels.reshape(-1, len(x)) @ sums).reshape(5, len(kernels), *w.shape)
    mean_x, mean_y = Sx / S, Sy / S
    spread = Sxx - Sx * mean_x + 1e-10 * Sxx + 1e-300
    rise, offset = Sxy - Sx * mean_y, own_x - mean_x
    pull = ridge * np.sort(spread, axis=1)[:, [len(x) // 2]]
    slope = (rise + pull * rise[-1] / spread[-1]) / (spread + pull)
    free = np.maximum(1 - w / S - w * offset**2 / (spread + pull), 1e-3)
    errors = (w * ((own_y - mean_y - slope * offset) / free) ** 2).sum(axis=1) + 1e-12
    trust = (errors.min(axis=0) / errors) ** ((w > 0).sum(axis=0) / 2)
    return np.einsum("hj,hbj->bj", trust / trust.sum(axis=0), mean_y + slope * (x - mean_x))
