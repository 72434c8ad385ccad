"""Weights for combining fits, from their held-out residuals."""

from dataclasses import dataclass

import numpy as np

from decomp.arrays import Array
from decomp.kernels.simplex import simplex_weights

_OWN_LOSS = 0.15  # share of the criterion that is the members' own loss, not the blend's
_BORROW = 0.5  # weight of the whole range in a window, as a share of the window's own
_WINDOWS = (3, 9, 27)
_CHARGE = 2.5  # for each window, in noise variances


@dataclass(frozen=True)
class Stacking:
    """Held-out residuals, a row for each member and a column for each point, with root weights.

    `rank` is each point's place in [0, 1], increasing. `price` is what each member's weight costs,
    and `noise` the variance of one point; both are in units of summed squared residuals.
    """

    residuals: Array
    rank: Array
    price: Array
    noise: float

    def weights(self, local: bool) -> Array:
        """Weights (columns) at evenly spaced ranks (rows); one row if they do not vary.

        Weights are fitted in overlapping windows of several widths. A width is taken if it lowers
        the held-out loss by more than its extra weights are charged.
        """
        R = self.residuals
        G = R @ R.T
        best = self._solve(G, 1.0)[None]
        least = best[0] @ G @ best[0]
        for windows in (m for m in _WINDOWS if local and 25 * m <= R.shape[1]):
            knots = np.array([self._window(G, windows, j) for j in range(windows + 1)])
            hats = np.maximum(1 - abs(self.rank * windows - np.arange(windows + 1)[:, None]), 0.0)
            blend = np.einsum("ji,ji->i", hats, knots @ R)
            loss = blend @ blend + _CHARGE * self.noise * (windows + 2)
            if loss < least:
                best, least = knots, loss
            elif loss - least > 0.7 * _CHARGE * self.noise * windows and windows > 3:
                break  # narrower windows would be charged three times as much
        return best

    def _solve(self, G: Array, price_share: float) -> Array:
        linear = (_OWN_LOSS * G.diagonal() + price_share * self.price) / 2
        return simplex_weights((1 - _OWN_LOSS) * G + linear[:, None] + linear)

    def _window(self, G: Array, windows: int, j: int) -> Array:
        near = slice(*np.searchsorted(self.rank, [(j - 1) / windows, (j + 1) / windows]))
        R = self.residuals[:, near] * np.sqrt(abs(1 - abs(self.rank[near] * windows - j)))
        return self._solve(R @ R.T + _BORROW / windows * G, 0.5)
