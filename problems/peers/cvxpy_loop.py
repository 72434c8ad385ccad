"""The two-stage estimator as one would write it in plain cvxpy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from problems.peers.base import Peer


@dataclass(frozen=True)
class Polyline:
    """The fit at one L, joined by straight lines."""

    L: float
    knots: np.ndarray
    values: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.interp(x[:, 0], self.knots, self.values)


class CvxpyLoop(Peer):
    """One Clarabel solve for each fold and L, compiled once a fold, then a refit.

    Parameters
    ----------
    constraints : callable
        Takes the sorted distinct x, the variable f and the parameter L; returns constraints.
    L : sequence of float
        The candidates.
    cv : scikit-learn splitter
        The folds.
    loss : callable
        Takes residuals; returns a cvxpy expression of their total loss.

    Examples
    --------
    >>> from sklearn.model_selection import KFold
    >>> x = np.linspace(0, 1, 20)
    >>> folds = KFold(2, shuffle=True, random_state=0)
    >>> loop = CvxpyLoop(lambda x, f, L: [cp.diff(f + L * x) >= 0], [0, 2], folds)
    >>> loop.fit(x, -x).model_.L
    2
    """

    def __init__(
        self,
        constraints: Callable[[np.ndarray, cp.Variable, cp.Parameter], list[cp.Constraint]],
        L: Sequence[float],
        cv: Any,
        loss: Callable[[Any], cp.Expression] = cp.sum_squares,
    ) -> None:
        self.constraints = constraints
        self.L = L
        self.cv = cv
        self.loss = loss

    def train(self, x: np.ndarray, y: np.ndarray) -> Polyline:
        held_out = np.zeros(len(self.L))
        for train, test in self.cv.split(x):
            fits = self._path(x[train], y[train], self.L)
            held_out += np.array([self.loss(y[test] - fit.predict(x[test])).value for fit in fits])
        return next(self._path(x, y, [self.L[int(np.argmin(held_out))]]))

    def _path(
        self, x: np.ndarray, y: np.ndarray, candidates: Sequence[float]
    ) -> Iterator[Polyline]:
        knots, index = np.unique(x[:, 0], return_inverse=True)
        f, L = cp.Variable(len(knots)), cp.Parameter()
        problem = cp.Problem(cp.Minimize(self.loss(y - f[index])), self.constraints(knots, f, L))
        for candidate in candidates:
            L.value = candidate
            problem.solve(solver=cp.CLARABEL)
            yield Polyline(candidate, knots, np.array(f.value, dtype=float))
