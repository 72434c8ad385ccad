"""Data and independent references that several test modules share."""

from math import factorial

import numpy as np
from hypothesis import strategies as st
from scipy.optimize import nnls

from decomp import ShapeRegressor

# scikit-learn's checks that the estimators fail by design
EXEMPT = {
    "check_fit1d": "A 1-D x is one column, by design.",
    "check_sample_weight_equivalence_on_dense_data": "Repeated rows go to different folds.",
    "check_supervised_y_2d": "A one-column y is read without a warning, like a one-column x.",
    "check_dtype_object": "A column of mixed objects raises DataError, not TypeError.",
}
DESIGNS = {
    "uniform": lambda rng, n: rng.random(n),
    "tied": lambda rng, n: rng.integers(0, max(n // 4, 2), n).astype(float),
    "clustered": lambda rng, n: rng.integers(0, 3, n) + 0.02 * rng.standard_normal(n),
    "skewed": lambda rng, n: rng.lognormal(0, 1.5, n),
}


def wave(n, seed=0, design="uniform", noise=0.2):
    """x, y and weights. y is a sine in the rank of x, so it varies wherever the data are."""
    rng = np.random.default_rng(seed)
    x = DESIGNS[design](rng, n)
    y = np.sin(6 * np.searchsorted(np.sort(x), x) / n) + noise * rng.standard_normal(n)
    return x, y, rng.uniform(0.1, 2, n)


def waves(least=8, most=150):
    seeds, designs = st.integers(0, 10**6), st.sampled_from(list(DESIGNS))
    drawn = st.builds(wave, st.integers(least, most), seeds, designs)
    return drawn.filter(lambda data: np.ptp(data[0]) > 0)


def fitted(shape, x, y, w=None, at=None, **options):
    return ShapeRegressor(shape, **options).fit(x, y, w).predict(x if at is None else at)


def cone_fit(free, hinges, y, w):
    """Weighted least squares with any coefficients on `free` and non-negative ones on `hinges`."""
    root = np.sqrt(w)
    Q = np.linalg.qr(free * root[:, None])[0]
    A, b = hinges * root[:, None], y * root
    A, rest = A - Q @ (Q.T @ A), b - Q @ (Q.T @ b)
    norms = np.linalg.norm(A, axis=0)
    A = A[:, norms > 1e-13] / norms[norms > 1e-13]
    if A.size:  # nnls aborts the process on an empty matrix
        rest = rest - A @ nnls(A, rest, maxiter=100_000)[0]
    return y - rest / root


def truncated_power_fit(k, L, x, y, w, knots):
    """F(k, L) as a polynomial plus non-negative multiples of (x - knot)_+^(k - 1)."""
    gap = x[:, None] - knots
    hinges = np.where(gap > 0, gap ** (k - 1), 0.0)
    shift = L * x**k / factorial(k)
    return cone_fit(np.vander(x, k), hinges, y + shift, w) - shift


def derivative(model, k, low, high, points=201):
    """Differences of order k on an even grid, in units of the derivative."""
    grid, step = np.linspace(low, high, points, retstep=True)
    return np.diff(model.predict(grid), k) / step**k
