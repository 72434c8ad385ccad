"""An interior-point method for few variables under many dense second-order cones.

Mehrotra's steps in Nesterov and Todd's scaling, through the normal equations, which are small
where a sparse solver would eliminate row by row. Vectors have a row for each cone, and an
inequality is a cone padded with zeros.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from decomp.arrays import Array
from decomp.solvers.conic import Conic

_MOST_STEPS = 60
_MOST_VARIABLES = 600
_DONE, _ENOUGH = 1e-4, 1e-1  # as shares of the residual that passes verification


def suits(conic: Conic) -> bool:
    (m, n), dims = conic.A.shape, conic.dims
    plain = dims.is_quadratic and not dims.zero and set(dims.soc) == {3}
    return plain and n <= _MOST_VARIABLES and conic.A.nnz > m * n / 4


@np.errstate(all="ignore")  # rounding ends the run, and the best point so far is kept
def solve_dense_cones(conic: Conic) -> tuple[Array, Array, Array] | None:
    """The optimal point, its slacks and its multipliers, or None if they were not reached."""
    real = np.ones((conic.dims.nonneg + len(conic.dims.soc), 3), bool)
    real[: conic.dims.nonneg, 1:] = False
    P, x = conic.P.toarray(), np.zeros(len(conic.q))
    A, b, one = np.zeros((*real.shape, len(x))), np.zeros(real.shape), np.zeros(real.shape)
    A[real], b[real], one[:, 0] = conic.A.toarray(), conic.b, 1.0
    s, z = one * (1 + np.abs(b).sum(axis=1, keepdims=True)), one
    best, least = None, _ENOUGH
    for _ in range(_MOST_STEPS):
        if (residual := conic.kkt_residual(x, s[real], z[real])) < least:
            best, least = (x, s[real], z[real]), residual
        if least <= _DONE or (best and residual > least):
            break
        try:
            x, s, z = _advanced(P, conic.q, A, b, x, s, z)
        except (np.linalg.LinAlgError, ValueError):  # not positive definite, or not finite
            break
    return best


def _advanced(
    P: Array, q: Array, A: Array, b: Array, x: Array, s: Array, z: Array
) -> tuple[Array, Array, Array]:
    inverse, rows = _inverse_scaling(s, z), A.reshape(-1, len(x))
    B, point = (inverse @ A).reshape(rows.shape), _times(inverse, s)
    factor = cho_factor(P + B.T @ B)
    primal, dual = (rows @ x).reshape(b.shape) + s - b, P @ x + q + z.ravel() @ rows
    excess = _times(inverse, primal)

    def solve(aim: Array) -> tuple[float, Array, Array, Array]:
        """The step whose scaled changes in s and z add up to `aim`, and the room for it."""
        dx: Array = np.zeros(len(x))
        dz: Array = (aim + excess).ravel()
        for _ in range(2):  # the second pass recovers digits that the normal equations lose
            change = cho_solve(factor, -dual - P @ dx - dz @ B)
            dx, dz = dx + change, dz + B @ change
        dz = dz.reshape(b.shape)
        return 1 / max(_shrinkage(point, dz), _shrinkage(point, aim - dz), 0.99), dx, aim - dz, dz

    length, _, ds, dz = solve(-point)
    centring = -_product(ds, dz)
    centring[:, 0] += (1 - min(length, 1.0)) ** 3 * np.vdot(s, z) / len(s)
    length, dx, _, dz = solve(_quotient(centring, point) - point)
    ds, length = -primal - (rows @ dx).reshape(b.shape), 0.99 * length
    return x + length * dx, s + length * ds, z + length * _times(inverse, dz)


def _inverse_scaling(s: Array, z: Array) -> Array:
    """For each cone, the inverse of the W for which W z is W^-1 s."""
    sizes = np.sqrt([_form(s, s), _form(z, z)])
    s, z = s / sizes[0, :, None], z / sizes[1, :, None]
    w = (z + s * [1, -1, -1]) / np.sqrt(2 + 2 * (s * z).sum(axis=1, keepdims=True))
    w[:, 0] += 1
    unit = w[:, :, None] * w[:, None] / w[:, :1, None] - np.diag([1, -1, -1])
    return unit * np.sqrt(sizes[1] / sizes[0])[:, None, None]


def _shrinkage(u: Array, step: Array) -> float:
    """One over the longest multiple of `step` that keeps u in the cones."""
    a, b, c = _form(u, u), _form(u, step), _form(step, step)
    return float(((np.sqrt(np.maximum(b * b - a * c, 0.0)) - b) / a).max())


def _form(u: Array, v: Array) -> Array:
    return (u * v) @ np.array([1.0, -1.0, -1.0])


def _times(matrices: Array, u: Array) -> Array:
    return np.einsum("cij,cj->ci", matrices, u)


def _product(u: Array, v: Array) -> Array:
    """Jordan's."""
    return np.column_stack([(u * v).sum(axis=1), u[:, :1] * v[:, 1:] + v[:, :1] * u[:, 1:]])


def _quotient(c: Array, u: Array) -> Array:
    """The v whose product with u is c."""
    first = _form(u, c) / _form(u, u)
    return np.column_stack([first, (c[:, 1:] - first[:, None] * u[:, 1:]) / u[:, :1]])
