"""The intercept and all features, solved together so that their correlation costs nothing."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from decomp.arrays import Array
from decomp.smoothing.design import Design
from decomp.smoothing.evidence import damping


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
        if not len(kept := self.kept):
            return np.zeros(len(r))
        G = self.gram(h)
        penalty, slack = self.penalty[kept], damping(G)[kept]
        if self._factor is None:
            self._factor = cho_factor(G[np.ix_(kept, kept)] + np.diag(penalty + slack))
        b, beta = self.design.transposed_times(h * r, kept), self.beta[kept]
        for _ in range(2):  # damping is towards the last answer, so repeating removes its bias
            beta = cho_solve(self._factor, b + slack * beta, check_finite=False)
        self.beta = np.zeros(len(self.beta))
        self.beta[kept] = beta
        return self.design.times(self.beta)
