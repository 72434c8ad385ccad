"""The intercept and all features, solved together so that their correlation costs nothing."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from decomp.arrays import Array, Index
from decomp.kernels.design import add_gram, times, transposed_times
from decomp.models.additive.features import Features, level_features

_WORK = 20_000_000  # rows times pairs of terms between returns to Python, where Ctrl-C is seen


class Design:
    """The features of each term side by side, then the intercept.

    `term` and `group` say whose each coefficient is.
    """

    def __init__(self, features: Sequence[Features], w: Array) -> None:
        parts = [*features, level_features(np.zeros(len(w), int), 1)]
        self.bases = [part.basis for part in features]
        self.starts = np.cumsum([0, *(part.T.shape[0] for part in parts)])
        firsts = [part.first + start for part, start in zip(parts, self.starts, strict=False)]
        self.first = np.array(firsts, dtype=np.int32)
        self.values = np.array([part.values for part in parts])
        self.T = sparse.block_diag([part.T for part in parts], format="csr")
        self.Tt = self.T.T.tocsr()
        self.term = np.repeat(np.arange(len(parts)), [len(part.group) for part in parts])
        self.group = 2 * self.term + np.concatenate([part.group for part in parts])
        self._w, self._gram = w, self._summed(w)

    def gram(self, h: Array) -> Array:
        if 2 * np.count_nonzero(h != self._w) < np.count_nonzero(h):
            return self._gram + self._summed(h - self._w)  # a fold leaves out few rows
        return self._summed(h)

    def times(self, beta: Array) -> Array:
        return times(self.first, self.values, np.unique(self.term[beta != 0]), self.T @ beta)

    def transposed_times(self, r: Array, wanted: Index | slice = slice(None)) -> Array:
        terms = np.unique(self.term[wanted])
        return (self.Tt @ transposed_times(self.first, self.values, terms, r, self.starts[-1]))[
            wanted
        ]

    def coefficients(self, beta: Array, j: int) -> Array:
        """Term j in its own basis."""
        return (self.T @ beta)[self.starts[j] : self.starts[j + 1]]

    def matrix(self) -> sparse.csr_array:
        terms, n = self.first.shape
        columns = (self.first.T[:, :, None] + np.arange(3)).ravel()
        entries = self.values.transpose(1, 0, 2).ravel(), columns, 3 * terms * np.arange(n + 1)
        return sparse.csr_array(entries, (n, self.starts[-1])) @ self.T

    def _summed(self, h: Array) -> Array:
        G, rows = np.zeros((self.starts[-1], self.starts[-1])), np.flatnonzero(h)
        step = min(_WORK // len(self.first) ** 2 + 1, 2048)  # few enough to stay in the cache
        for start in range(0, len(rows), step):
            add_gram(self.first, self.values, h, rows[start : start + step], G)
        return self.Tt @ (self.Tt @ (np.triu(G) + np.triu(G, 1).T)).T


class Ridge:
    """Least squares on a design, with a `penalty` on each coefficient. Infinity drops it."""

    def __init__(self, design: Design, penalty: Array) -> None:
        self.design, self.beta = design, np.zeros(len(penalty))
        self._h, self._G = np.empty(0), np.empty((0, 0))
        self.penalise(penalty)

    def penalise(self, penalty: Array) -> None:
        self.penalty, self.kept = penalty, np.flatnonzero(np.isfinite(penalty))
        self.beta = np.where(np.isfinite(penalty), self.beta, 0.0)
        self._factor = None

    @property
    def cost(self) -> float:
        return float(self.penalty[self.kept] @ self.beta[self.kept] ** 2)

    def gram(self, h: Array) -> Array:
        if not np.array_equal(h, self._h):
            self._h, self._G, self._factor = h, self.design.gram(h), None
        return self._G

    def fit(self, r: Array, h: Array) -> Array:
        """The fitted values at every row, those of no weight too."""
        G, kept = self.gram(h), self.kept
        penalty, slack = self.penalty[kept], damping(G)[kept]
        if self._factor is None:
            self._factor = cho_factor(G[np.ix_(kept, kept)] + np.diag(penalty + slack))
        b, beta = self.design.transposed_times(h * r, kept), self.beta[kept]
        for _ in range(2):  # damping is towards the last answer, so repeating removes its bias
            beta = cho_solve(self._factor, b + slack * beta, check_finite=False)
        self.beta = np.zeros(len(self.beta))
        self.beta[kept] = beta
        return self.design.times(self.beta)


def damping(G: Array) -> Array:
    """What to add to the diagonal so that collinear and empty features can be solved for."""
    return 1e-10 * np.abs(np.diag(G)) + 1e-13 * G[-1, -1]
