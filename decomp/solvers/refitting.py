"""The general engine for a run of weighted problems, compiled once."""

import cvxpy as cp
import numpy as np
from scipy.linalg import cholesky_banded
from scipy.linalg.lapack import dtbtrs

from decomp.data.samples import Sample
from decomp.solvers.general import GeneralEngine


class RefittingEngine(GeneralEngine):
    """Takes the data as Parameters: a banded root of the normal equations, and its target.

    Compiling costs the square of the basis's size, so this suits a few hundred coefficients.
    """

    _posed_for: object = None

    def update(self, sample: Sample) -> None:
        G, b = self.basis.normal_equations(sample)
        if self._posed_for is not self.unknown:
            self._posed_for = self.unknown
            self._root = [cp.Parameter(len(b)) for _ in range(G.shape[1])]
            self._target = cp.Parameter(len(b))
            super().update(sample)
        self.sample = sample
        G[:, 0] *= 1 + 1e-13  # so that rounding cannot leave it indefinite
        root = cholesky_banded(G.T, lower=True)
        for parameter, diagonal in zip(self._root, root, strict=True):
            parameter.value = diagonal
        self._target.value = dtbtrs(root, b, uplo="L")[0]

    def objective(self, sample: Sample) -> cp.Expression:
        c, rows = self.unknown.c, np.arange(len(self.basis))
        terms = (
            cp.multiply(part, c[np.minimum(rows + d, rows[-1])])
            for d, part in enumerate(self._root)
        )
        return cp.sum_squares(sum(terms) - self._target)
