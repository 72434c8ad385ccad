"""Multilinear functions on a lattice, with a coefficient for the value at each node."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod

import numpy as np
from scipy import sparse
from scipy.interpolate import RegularGridInterpolator

from decomp.arrays import Array


@dataclass(frozen=True)
class Lattice:
    """The product of increasing `axes`, each of two or more knots. Nodes are in C order."""

    axes: tuple[Array, ...]

    @staticmethod
    def over(x: Array, knots: int) -> "Lattice":
        """Each column's distinct values, or `knots` of their quantiles if there are more."""
        axes = []
        for column in x.T:
            axis = np.unique(column)
            if len(axis) > knots:
                axis = np.quantile(axis, np.linspace(0, 1, knots), method="nearest")
            axes.append(axis if len(axis) > 1 else np.append(axis, axis + 1.0))
        return Lattice(tuple(axes))

    @property
    def size(self) -> int:
        return prod(map(len, self.axes))

    @property
    def nodes(self) -> Array:
        return np.stack(np.meshgrid(*self.axes, indexing="ij"), -1).reshape(self.size, -1)

    def design(self, x: Array) -> sparse.csr_array:
        """The matrix that takes coefficients to values at points inside the lattice."""
        n = len(x)
        corners, shares = np.zeros((n, 1), np.intp), np.ones((n, 1))
        for axis, column in zip(self.axes, x.T, strict=True):
            cell = np.searchsorted(axis[1:-1], column, side="right")
            t = (column - axis[cell]) / np.diff(axis)[cell]
            corners = corners * len(axis) + cell[:, None]
            corners = np.hstack([corners, corners + 1])
            shares = np.hstack([shares * (1 - t[:, None]), shares * t[:, None]])
        starts = np.arange(n + 1) * shares.shape[1]
        return sparse.csr_array((shares.ravel(), corners.ravel(), starts), (n, self.size))

    def differences(self, columns: Sequence[int], divided: bool = True) -> sparse.csr_array:
        """The matrix of differences by each of the columns in turn."""
        factors = []
        for j, axis in enumerate(self.axes):
            D = np.eye(len(axis))
            for m in range(1, columns.count(j) + 1):
                widths = (axis[m:] - axis[:-m])[:, None] / m if divided else 1.0
                D = np.diff(D, axis=0) / widths
            factors.append(sparse.csr_array(D))
        return sparse.csr_array(reduce(sparse.kron, factors))

    def surface(self, c: Array) -> RegularGridInterpolator:
        return RegularGridInterpolator(self.axes, c.reshape([len(axis) for axis in self.axes]))
