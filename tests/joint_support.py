"""Data in several columns, and the plain cvxpy problems that the joint fits must match."""

import cvxpy as cp
import numpy as np
from hypothesis import strategies as st

DESIGNS = {
    "uniform": lambda rng, size: rng.random(size),
    "lattice": lambda rng, size: rng.integers(0, 4, size) / 3,
    "clustered": lambda rng, size: rng.integers(0, 2, size) + 0.05 * rng.standard_normal(size),
    "skewed": lambda rng, size: rng.lognormal(0, 1, size) / 4,
    "correlated": lambda rng, size: rng.random((size[0], 1)) + 0.1 * rng.random(size),
}


def cloud(n, d=2, seed=0, design="uniform"):
    """X, y and weights."""
    rng = np.random.default_rng(seed)
    X = DESIGNS[design](rng, (n, d))
    y = np.sin(4 * X[:, 0]) + X[:, -1] ** 2 + 0.3 * rng.standard_normal(n)
    return X, y, rng.uniform(0.1, 2, n)


def clouds(most, columns=4):
    designs = st.sampled_from(list(DESIGNS))
    return st.builds(
        cloud, st.integers(3, most), st.integers(1, columns), st.integers(0, 10**6), designs
    )


def least_squares(f, y, w, constraints):
    problem = cp.Problem(cp.Minimize(w @ cp.square(f - y)), constraints)
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10)
    return f.value


def monotone_reference(X, y, w):
    """With a constraint for every comparable pair."""
    i, j = np.nonzero((X[:, None] <= X).all(axis=2) & ~np.eye(len(X), dtype=bool))
    f = cp.Variable(len(y))
    return least_squares(f, y, w, [f[i] <= f[j]] if len(i) else [])


def convex_reference(X, y, w, signs=0, bounds=(-1e3, 1e3)):
    """With a plane for every row, and a constraint for every pair."""
    i, j = np.nonzero(~np.eye(len(X), dtype=bool))
    f, b = cp.Variable(len(y)), cp.Variable(X.shape)
    planes = f[i] + cp.sum(cp.multiply(b[i], X[j] - X[i]), axis=1) <= f[j]
    signed = cp.multiply(b, np.broadcast_to(signs, X.shape)) >= 0
    return least_squares(f, y, w, [planes, signed, f >= bounds[0], f <= bounds[1]])


def pairs_around(X, count=2000, margin=0.0):
    """Two sets of random points in the data's box, widened by a share of its size."""
    reach = margin * np.ptp(X, axis=0)
    size = (2, count, X.shape[1])
    return np.random.default_rng(0).uniform(X.min(axis=0) - reach, X.max(axis=0) + reach, size)
