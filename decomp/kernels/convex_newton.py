"""One predictor-corrector step of the interior-point method for convex regression.

A point's slope appears in that point's rows only, so the slopes are eliminated one at a time,
which leaves a positive definite system in the n values.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from decomp.arrays import Array, Index
from decomp.kernels.jit import fast
from decomp.kernels.misfits import DAMPING, Misfit

LEAST_RIDGE = 1e-14  # without it, slopes of 1e10 would fit the rounding errors of points in a line
ANCHOR_WEIGHT = 1e16


@dataclass(frozen=True)
class Iterate:
    """Values f, slopes b, and rows that ask f[j] - f[i] - b[i] @ step + offset = slack >= 0.

    Rows are sorted by i. One with j = i bounds a slope. The last point is an anchor at 0.
    """

    misfit: Misfit
    f: Array
    b: Array
    i: Index
    j: Index
    step: Array
    offset: Array
    slack: Array
    dual: Array

    @property
    def gap(self) -> float:
        own = self.misfit
        total = np.einsum("r,r", self.slack, self.dual) + own.slack @ own.dual
        return float(total) / (len(self.slack) + len(own.slack))

    def with_rows(self, *new: np.ndarray) -> "Iterate":
        """Add rows, given as the fields from `i` on."""
        old = self.i, self.j, self.step, self.offset, self.slack, self.dual
        order = np.argsort(np.append(self.i, new[0]), kind="stable")
        pairs = zip(old, new, strict=True)
        rows: list[np.ndarray] = [np.concatenate(pair).take(order, axis=0) for pair in pairs]
        return Iterate(self.misfit, self.f, self.b, *rows)


class NewtonSystem:
    """The optimality conditions, linearised at one iterate.

    Slopes on the edge of the data are unbounded. A penalty on their length holds them; it is the
    size of the duality gap, and all but vanishes with it.
    """

    def __init__(self, z: Iterate) -> None:
        n, f = len(z.f), z.f[:-1]
        self._z, self._first = z, np.searchsorted(z.i, np.arange(n + 1))
        rise = np.einsum("ra,ra->r", z.b.take(z.i, axis=0), z.step)
        self._primal = z.f[z.j] - z.f[z.i] - rise + z.offset - z.slack
        self._pull_f = np.append(z.misfit.pull(f), -ANCHOR_WEIGHT * z.f[-1])
        self._pull_f += np.bincount(z.j, z.dual, n) - np.bincount(z.i, z.dual, n)
        self._pull_b = -np.add.reduceat(z.step * z.dual[:, None], self._first[:-1])
        primal = self._primal / (1 + z.slack)
        errors = (np.abs(r).max() for r in (primal, self._pull_f, self._pull_b))
        self.residual = max(*errors, z.misfit.error(f))

    def advanced(self, matrix: Array, least_gap: float) -> Iterate:
        """The next iterate. `matrix` is n by n scratch space."""
        z, first = self._z, self._first
        misfit, f, m, gap = z.misfit, z.f[:-1], len(z.slack), z.gap
        slack, dual = np.append(z.slack, misfit.slack), np.append(z.dual, misfit.dual)
        weight, w = 1 / (z.slack / z.dual + DAMPING), np.append(misfit.curvature, ANCHOR_WEIGHT)
        hold = 1 / np.sqrt(1 + np.einsum("ia,ia->i", z.b, z.b))
        q, inverse = _eliminate(first, z.j, z.step, weight, w, gap * hold + LEAST_RIDGE, matrix)
        factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)

        def solve(centring: Array, ridge: float) -> tuple[float, tuple[Array, ...]]:
            force = weight * (centring[:m] / z.dual - self._primal)
            pull_f = self._pull_f.copy()
            pull_f[:-1] += misfit.force(f, centring[m:])
            pull_b = self._pull_b - (ridge * hold + LEAST_RIDGE)[:, None] * z.b
            rhs, part = _condense(first, z.j, z.step, q, inverse, force, pull_f, pull_b)
            df = cho_solve(factor, rhs, check_finite=False)
            db, ddual = _expand(first, z.j, q, inverse, weight, force, part, df)
            ddual = np.append(ddual, misfit.dual_change(f, df, centring[m:]))
            dslack = (centring - slack * ddual) / dual
            length = 1 / max(1.0, -(dslack / slack).min(), -(ddual / dual).min())
            return length, (df, db, dslack, ddual)

        length, (_, _, dslack, ddual) = solve(-slack * dual, 0.0)
        reach = np.mean((slack + length * dslack) * (dual + length * ddual))
        target = max(gap * (reach / gap) ** 3, least_gap)
        length, changes = solve(target - slack * dual - length * dslack * ddual, target)
        df, db, dslack, ddual = (0.99 * length * change for change in changes)
        slack, dual = slack + dslack, dual + ddual
        misfit = misfit.moved(slack[m:], dual[m:])
        return Iterate(misfit, z.f + df, z.b + db, z.i, z.j, z.step, z.offset, slack[:m], dual[:m])


@fast
def _eliminate(
    first: Index,
    j: Index,
    step: Array,
    weight: Array,
    w: Array,
    ridge: Array,
    matrix: Array,
) -> tuple[Array, Array]:
    """Fill the upper triangle of `matrix` with the system in the values.

    Each point's weighted steps, above its ridge, are factored as Q R by Gram-Schmidt: normal
    equations would lose every digit. Returns sqrt(weight) Q and the inverses of R.
    """
    n, (m, d) = len(w), step.shape
    q, inverse = np.empty((m, d)), np.empty((n, d, d))
    basis = np.empty((d, n + 2 * d))
    root = np.sqrt(weight)
    for i in range(n):
        for k in range(i, n):
            matrix[i, k] = 0.0
    for i in range(n):
        start, size = first[i], first[i + 1] - first[i]
        for a in range(d):
            column = basis[a, : size + d]
            for r in range(size):
                column[r] = root[start + r] * step[start + r, a]
            for c in range(d):
                column[size + c] = np.sqrt(ridge[i]) if c == a else 0.0
            for sweep in range(2 * a):  # twice over, for orthogonality
                earlier, overlap = basis[sweep % a], 0.0
                for r in range(size + d):
                    overlap += earlier[r] * column[r]
                for r in range(size + d):
                    column[r] -= overlap * earlier[r]
            norm = 0.0
            for r in range(size + d):
                norm += column[r] ** 2
            for r in range(size + d):
                column[r] /= np.sqrt(norm)
            for r in range(size):
                q[start + r, a] = root[start + r] * column[r]
            for c in range(d):
                inverse[i, c, a] = column[size + c] / np.sqrt(ridge[i])
        matrix[i, i] += w[i]
        for r in range(start, start + size):
            if j[r] == i:
                continue
            total = 0.0
            for s in range(start, start + size):
                if j[s] == i:
                    continue
                entry = weight[r] if s == r else 0.0
                for a in range(d):
                    entry -= q[r, a] * q[s, a]
                matrix[j[r], j[s]] += entry
                total += entry
            matrix[min(i, j[r]), max(i, j[r])] -= total
            matrix[i, i] += total
    return q, inverse


@fast
def _condense(
    first: Index,
    j: Index,
    step: Array,
    q: Array,
    inverse: Array,
    force: Array,
    pull_f: Array,
    pull_b: Array,
) -> tuple[Array, Array]:
    """Return the right-hand side in the values, and the slopes' own part in Q's coordinates."""
    n, d = pull_b.shape
    rhs, part = pull_f.copy(), np.zeros((n, d))
    for i in range(n):
        for c in range(d):
            pull = pull_b[i, c]
            for r in range(first[i], first[i + 1]):
                pull -= force[r] * step[r, c]
            for a in range(c, d):
                part[i, a] += inverse[i, c, a] * pull
        for r in range(first[i], first[i + 1]):
            total = force[r]
            for a in range(d):
                total += q[r, a] * part[i, a]
            rhs[j[r]] += total
            rhs[i] -= total
    return rhs, part


@fast
def _expand(
    first: Index,
    j: Index,
    q: Array,
    inverse: Array,
    weight: Array,
    force: Array,
    part: Array,
    df: Array,
) -> tuple[Array, Array]:
    """Recover the changes in the slopes and the multipliers from the change in the values."""
    n, d = part.shape
    db, ddual = np.zeros((n, d)), force.copy()
    for i in range(n):
        for r in range(first[i], first[i + 1]):
            ddual[r] -= weight[r] * (df[j[r]] - df[i])
        for a in range(d):
            total = part[i, a]
            for r in range(first[i], first[i + 1]):
                total += q[r, a] * (df[j[r]] - df[i])
            for r in range(first[i], first[i + 1]):
                ddual[r] += q[r, a] * total
            for c in range(a + 1):
                db[i, c] += inverse[i, c, a] * total
    return db, ddual
