"""A convex problem as arrays: minimise x'Px / 2 + q'x subject to b - Ax in a cone."""

from dataclasses import dataclass
from operator import add
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from decomp.arrays import Array, Index, Mask


@dataclass(frozen=True)
class Cones:
    """The counts or the sizes of each kind of cone, in the order of their rows."""

    zero: int = 0
    nonneg: int = 0
    soc: tuple[int, ...] = ()
    psd: tuple[int, ...] = ()
    exp: int = 0
    p3d: tuple[float, ...] = ()
    pnd: tuple[Any, ...] = ()

    @staticmethod
    def of(dims: Any) -> "Cones":
        """From cvxpy's."""
        soc, psd, p3d, pnd = (tuple(getattr(dims, name)) for name in ("soc", "psd", "p3d", "pnd"))
        return Cones(dims.zero, dims.nonneg, soc, psd, dims.exp, p3d, pnd)

    def __add__(self, other: "Cones") -> "Cones":
        return Cones(*map(add, vars(self).values(), vars(other).values()))

    @property
    def lengths(self) -> list[list[int]]:
        """For each kind, the rows of each cone."""
        psd, pnd = [m * (m + 1) // 2 for m in self.psd], [len(a) + 1 for a in self.pnd]
        simple = [1] * self.zero, [1] * self.nonneg, list(self.soc)
        return [*simple, psd, [3] * self.exp, [3] * len(self.p3d), pnd]

    @property
    def kinds(self) -> Index:
        """The kind of each row."""
        counts = list(map(sum, self.lengths))
        return np.repeat(np.arange(len(counts)), counts)

    @property
    def is_quadratic(self) -> bool:
        return not (self.psd or self.exp or self.p3d or self.pnd)


@dataclass(frozen=True)
class Conic:
    """Rows are equalities, then inequalities, then other cones."""

    P: sparse.csc_array
    q: Array
    A: sparse.csc_array
    b: Array
    dims: Cones

    @property
    def linear_rows(self) -> int:
        return self.dims.zero + self.dims.nonneg

    def slack(self, x: Array) -> Array:
        """The slack in the cones that is near b - Ax, if they are linear or second-order."""
        s, at = self.b - self.A @ x, self.linear_rows
        s[:at] = np.maximum(s[:at], 0.0)
        s[: self.dims.zero] = 0.0
        for size in self.dims.soc:
            s[at] = max(s[at], np.linalg.norm(s[at + 1 : at + size]))
            at += size
        return s

    @np.errstate(all="ignore")  # a solver that diverged gives huge numbers, which just fail
    def kkt_residual(self, x: Array, s: Array, z: Array) -> float:
        """How far a point, its slacks and its multipliers are from optimal. Under 1 passes."""
        signed = slice(self.dims.zero, self.linear_rows)
        Px, Az = self.P @ x, self.A.T @ z
        primal = _norm(self.A @ x + s - self.b, s[: self.dims.zero], np.minimum(s[signed], 0))
        dual = _norm(Px + self.q + Az, np.minimum(z[signed], 0))
        gap = abs(x @ Px + self.q @ x + self.b @ z)
        # Interior-point methods reach fewer digits on curved cones.
        tolerance = 1e-9 if self.linear_rows == len(self.b) else 1e-7
        residuals = (
            primal / max(_norm(x), 1.0),
            dual / max(_norm(Px, self.q), 1.0) / 100,
            gap / max(abs(x @ Px / 2 + self.q @ x), 1.0) / 10,
        )
        return float(np.nan_to_num(np.max(residuals) / tolerance, nan=np.inf))

    def refutes(self, z: Array) -> bool:
        """Whether the multipliers z prove that no point of any sensible size is feasible."""
        return bool(self.b @ z < 0 and _norm(self.A.T @ z) < 1e-6 * -(self.b @ z))

    def polished(self, x: Array, s: Array, z: Array) -> tuple[Array, Array, Array]:
        """Solve with the rows that look binding as equalities. All rows must be linear."""
        binding = z > s
        binding[: self.dims.zero] = True
        A = self.A.tocsr()[binding]
        K = sparse.block_array([[self.P, A.T], [A, None]], format="csc")
        damping = np.repeat([1e-10, -1e-12], [len(x), A.shape[0]])
        factor = splu(K + sparse.diags_array(damping, format="csc"))
        point, target = np.append(x, z[binding]), np.append(-self.q, self.b[binding])
        for _ in range(4):
            point += factor.solve(target - K @ point)
        x, z = point[: len(x)], np.zeros(len(z))
        z[binding] = point[len(x) :]
        return x, self.slack(x), z


def balance(A: sparse.csc_array, standard: Mask, dims: Cones) -> tuple[Array, Array]:
    """Row and column scales for A, given which columns are in standard units already.

    Constraints come in the user's units, and so do the variables that cvxpy adds for them. Scales
    spread outward from the standard columns until each row's largest entry is 1.
    """
    entries = A.tocoo()
    i, j, size = entries.row, entries.col, np.abs(entries.data)
    power = np.flatnonzero(dims.kinds == 5).reshape(-1, 3)  # such a cone's rows may differ in units
    lengths = [length for kind in dims.lengths[:5] for length in kind]
    lengths += [1] * power.size + dims.lengths[6]
    cone = np.repeat(np.arange(len(lengths)), lengths)
    rows, columns = np.zeros(len(lengths)), standard.astype(float)
    for _ in range(8):
        _fill(rows, cone[i], size * columns[j])
        if columns.all():
            break
        _fill(columns, j, size * rows[cone[i]])
    rows, alpha = np.where(rows > 0, rows, 1.0)[cone], np.array(dims.p3d)
    rows[power[:, 2]] = rows[power[:, 0]] ** alpha * rows[power[:, 1]] ** (1 - alpha)
    return rows, np.where(columns > 0, columns, 1.0)


def _fill(scales: Array, at: np.ndarray, sizes: Array) -> None:
    largest = np.zeros(len(scales))
    np.maximum.at(largest, at, sizes)
    new = (scales == 0) & (largest > 0)
    scales[new] = 1 / largest[new]


def rescaled(matrix: sparse.csc_array, rows: Array, columns: Array) -> sparse.csc_array:
    data = matrix.data * rows[matrix.indices] * np.repeat(columns, np.diff(matrix.indptr))
    return sparse.csc_array((data, matrix.indices, matrix.indptr), matrix.shape)


def _norm(*vectors: Array) -> float:
    return np.max([np.abs(vector).max(initial=0.0) for vector in vectors])
