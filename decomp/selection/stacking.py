"""Weights for combining fits, from their held-out residuals."""

from dataclasses import dataclass

import numpy as np

from decomp.arrays import Array
from decomp.kernels.simplex import simplex_weights

_OWN_LOSS = 0.15  # share of the criterion that is the members' own loss, not the blend's
_BORROW = 0.5  # weight of the whole range in a window, as a share of the window's own
_WINDOWS = (3, 9, 27)
_FOLDS = 5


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

        Weights are fitted in overlapping windows of several widths. A second round of
        cross-validation then blends the widths.
        """
        R = self.residuals
        G = R @ R.T
        overall = self._solve(G, 1.0)
        plain = overall @ G @ overall
        levels = {}
        for windows in (m for m in _WINDOWS if local and 25 * m <= R.shape[1]):
            knots = [self._window(G, windows, j) for j in range(windows + 1)]
            gain = plain - np.sum(self._blend(knots) ** 2)
            if gain > 4 * self.noise * (windows + 1):  # else cross-validation would only refuse it
                levels[windows] = knots
        if not levels:
            return overall[None]

        fold = np.arange(R.shape[1]) % _FOLDS
        tested = np.zeros((len(levels) + 1, R.shape[1]))
        for held in (fold == f for f in range(_FOLDS)):
            rest = Stacking(R[:, ~held], self.rank[~held], self.price, self.noise)
            test = Stacking(R[:, held], self.rank[held], self.price, self.noise)
            G_rest = G - test.residuals @ test.residuals.T
            tested[0, held] = rest._solve(G_rest, 1.0) @ test.residuals
            for row, m in zip(tested[1:], levels, strict=True):
                row[held] = test._blend([rest._window(G_rest, m, j) for j in range(m + 1)])
        price = 3 * self.noise * np.log2([1, *levels])
        shares = simplex_weights(tested @ tested.T + (price[:, None] + price) / 2)
        if shares[0] == 1:
            return overall[None]
        grid = np.linspace(0, 1, max(levels) + 1)
        blends = (_hats(grid, m).T @ knots for m, knots in levels.items())
        return shares[0] * overall + sum(map(np.multiply, shares[1:], blends))

    def _solve(self, G: Array, price_share: float) -> Array:
        linear = (_OWN_LOSS * G.diagonal() + price_share * self.price) / 2
        return simplex_weights((1 - _OWN_LOSS) * G + linear[:, None] + linear)

    def _window(self, G: Array, windows: int, j: int) -> Array:
        near = slice(*np.searchsorted(self.rank, [(j - 1) / windows, (j + 1) / windows]))
        R = self.residuals[:, near] * np.sqrt(abs(1 - abs(self.rank[near] * windows - j)))
        return self._solve(R @ R.T + _BORROW / windows * G, 0.5)

    def _blend(self, knots: list[Array]) -> Array:
        """The residuals of the blend whose weights run straight from knot to knot."""
        return np.einsum("ji,ji->i", _hats(self.rank, len(knots) - 1), knots @ self.residuals)


def _hats(rank: Array, windows: int) -> Array:
    return np.maximum(1 - abs(rank * windows - np.arange(windows + 1)[:, None]), 0.0)
