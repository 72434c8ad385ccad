"""For each class of the gallery, its fit at sorted x by a method that shares no code with ours."""

import cvxpy as cp
import numpy as np
from scipy.interpolate import BSpline, make_smoothing_spline
from scipy.optimize import brentq, least_squares, lsq_linear, nnls
from scipy.optimize import isotonic_regression as pava
from scipy.spatial.distance import cdist

from tests.support import cone_fit


def solved(f, y, constraints=(), penalty=0):
    problem = cp.Problem(cp.Minimize(cp.sum_squares(f - y) + len(y) * penalty), list(constraints))
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10)
    return f.value


def total_variation(x, y, budget):
    f = cp.Variable(len(y))
    return solved(f, y, [cp.tv(f) <= budget])


def trend_filter(k):
    def fit(x, y, strength):
        """A lasso on truncated powers."""
        knots = np.union1d(np.linspace(x[0], x[-1], 120), x[:: len(x) // 120])[1:-1]
        powers = np.maximum(x[:, None] - knots, 0) ** k / np.prod(range(1, k + 1))
        Q, R = np.linalg.qr(np.column_stack([np.vander(x, k + 1), powers]))
        beta = cp.Variable(R.shape[1])
        cost = len(y) / len(R) * strength * cp.norm1(beta[k + 1 :])
        return Q @ solved(R @ beta, y @ Q, penalty=cost)

    return fit


def sobolev_ball(x, y, radius):
    def spline(t):
        return make_smoothing_spline(x, y, lam=np.exp(t))

    grid = np.linspace(x[0], x[-1], 4000)
    t = brentq(lambda t: np.trapezoid(spline(t)(grid, 2) ** 2, grid) - radius**2, -9, 1, xtol=0.02)
    return spline(t)(x)


def close_pairs(reach, y):
    """Adds broken pairs until there are none."""
    f, held, values = cp.Variable(len(y)), np.zeros(reach.shape, bool), y
    while (excess := (values[:, None] - values) / (reach + 1e-7)).max() > 1 + 1e-5:
        rows, broken = np.arange(len(y)), excess.max(axis=1) > 1
        held[rows[broken], excess.argmax(axis=1)[broken]] = True
        held[excess.argmax(axis=0), rows] |= excess.max(axis=0) > 1
        i, j = np.nonzero(held)
        values = solved(f, y, [f[i] - f[j] <= reach[i, j]])
    return values


def nearly_isotonic(x, y, strength):
    f = cp.Variable(len(y))
    return solved(f, y, penalty=strength * cp.sum(cp.pos(f[:-1] - f[1:])))


def quickening(x, y, L):
    f = cp.Variable(len(y))
    return solved(f, y, [cp.abs(cp.diff(f)) <= L * np.diff(x**2) / 2])


def best(fits, y):
    return min(fits, key=lambda f: np.sum((f - y) ** 2))


def unimodal(x, y):
    ends = range(1, len(y))
    return best((np.append(pava(y[:j]).x, pava(y[j:], increasing=False).x) for j in ends), y)


def s_shaped(x, y):
    """Non-negative multiples of ramps that reach the inflection point (Feng and others)."""

    def fit(m):
        ramps = np.where(x < m, np.maximum(x[:, None] - x, 0).clip(None, m - x), 0)
        ramps = ramps + np.where(x > m, (x[:, None] - m).clip(0, np.abs(x - m)), 0)
        return cone_fit(np.ones((len(x), 1)), ramps, y, np.ones(len(x)))

    return best(map(fit, x), y)


def completely_monotone(x, y):
    decays = np.exp(-np.outer(x - x[0], np.append(0, np.geomspace(0.01, 2000, 400)) / np.ptp(x)))
    return decays @ nnls(decays, y, maxiter=100_000)[0]


def log_convex(x, y):
    """The exponential of a convex broken line."""
    knots = np.unique(np.r_[x[1:8], x[-8:-1], np.linspace(x[0], x[-1], 60)[1:-1]])
    hinges = np.where(knots < 0.5, knots - x[:, None], x[:, None] - knots).clip(0)
    B = np.column_stack([np.vander(x, 2), hinges / hinges.max(axis=0)])
    low = np.append([-np.inf, -np.inf], 0 * knots)
    found = least_squares(
        lambda b: np.exp(B @ b) - y,
        np.full(len(low), 0.01),
        lambda b: np.exp(B @ b)[:, None] * B,
        (low, np.inf),
    )
    return np.exp(B @ found.x)


def symmetric(x, y):
    order, f = np.argsort(-np.abs(x - 0.5)), np.empty(len(y))
    f[order] = pava(y[order]).x
    return f


def lorenz(x, y):
    """A mixture of the extreme curves, which are flat and then straight."""
    knots = np.append(0, x)
    B = 2 * np.maximum(x[:, None] - knots, 0) / (1 - knots)
    return B @ nnls(np.vstack([B, np.full(len(knots), 1e4)]), np.append(y, 1e4))[0]


def inelastic(x, y):
    """f rises, and f / x falls."""
    f = cp.Variable(len(y))
    return solved(f, y, [cp.diff(f) >= 0, f[1:] <= cp.multiply(x[1:] / x[:-1], f[:-1])])


def option_price(x, y):
    """A constant plus puts, whose weights add up to at most the discount factor."""
    B = np.column_stack([np.ones(len(x)), np.maximum(x[1:] - x[:, None], 0), 0 * x])
    total = np.append(0, np.full(len(x), 1e4))
    return B @ nnls(np.vstack([B, total]), np.append(y, 3e4))[0]


def above_control(x, y):
    groups = (x[:, None] == np.unique(x)).astype(float)
    groups[:, 0] = 1
    low = np.append(-np.inf, np.zeros(groups.shape[1] - 1))
    return groups @ lsq_linear(groups, y, (low, np.inf), "bvls").x


def supermodular(X, y, knots):
    """On a lattice: any sum of two broken lines, plus non-negative products of ramps."""
    ramps = []
    for x in X.T:
        axis = np.quantile(x, np.linspace(0, 1, knots), method="nearest")
        ramps.append(x[:, None].clip(axis[:-1], axis[1:]) - axis[:-1])
    products = (ramps[0][:, :, None] * ramps[1][:, None]).reshape(len(y), -1)
    return cone_fit(np.column_stack([np.ones(len(y)), *ramps]), products, y, np.ones(len(y)))


def homogeneous(X, y, knots):
    """The total times a spline in the first column's share."""
    share = X[:, 0] / X.sum(axis=1)
    breaks = np.linspace(share.min(), share.max(), 2 * knots - 1)
    B = BSpline.design_matrix(share, np.r_[breaks[0], breaks, breaks[-1]], 1).toarray()
    B *= X.sum(axis=1)[:, None]
    return B @ np.linalg.lstsq(B, y)[0]


# Each reference, the root mean square by which a fit may differ, and the most rows it can take.
# The noise has sd 0.2. Where the two use different knots, they agree less closely.
REFERENCES = {
    "total variation": (total_variation, 1e-5, 2000),
    "trend filter 1": (trend_filter(1), 2e-3, 2000),
    "trend filter 2": (trend_filter(2), 2e-3, 2000),
    "trend filter 3": (trend_filter(3), 2e-3, 2000),
    "Sobolev ball": (sobolev_ball, 1e-3, 2000),
    "Hoelder ball": (lambda x, y, L: close_pairs(L * np.abs(x - x[:, None]) ** 0.5, y), 1e-4, 2000),
    "nearly isotonic": (nearly_isotonic, 1e-5, 2000),
    "an L that varies": (quickening, 1e-5, 2000),
    "unimodal": (unimodal, 1e-9, 2000),
    "S-shaped": (s_shaped, 1e-5, 200),
    "completely monotone": (completely_monotone, 1e-3, 2000),
    "log-convex": (log_convex, 3e-3, 2000),
    "symmetric": (symmetric, 1e-4, 2000),
    "Lorenz curve": (lorenz, 1e-4, 2000),
    "bounded elasticity": (inelastic, 1e-5, 2000),
    "option price": (option_price, 1e-4, 2000),
    "ordered dose groups": (above_control, 1e-7, 2000),
    "Lipschitz": (lambda X, y, L: close_pairs(L * cdist(X, X), y), 1e-4, 2000),
    "supermodular": (supermodular, 5e-3, 2000),
    "homogeneous": (homogeneous, 3e-2, 2000),
}
