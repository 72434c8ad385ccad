"""The bases of functions of several columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from math import prod

import numpy as np
from scipy import sparse
from scipy.interpolate import NdBSpline

from decomp.arrays import Array
from decomp.bases.spline import Spline


@dataclass(frozen=True)
class Lattice:
    """The tensor product of splines whose breaks are the `axes`. Coefficients are in C order.

    At degree 1 it is multilinear, and its coefficients are its values at the nodes.
    """

    axes: tuple[Array, ...]
    degree: int = 1

    @staticmethod
    def over(x: Array, knots: int, degree: int = 1) -> "Lattice":
        """Each column's distinct values, or `knots` of their quantiles if there are more."""
        axes = []
        for column in x.T:
            axis = np.unique(column)
            if len(axis) > knots:
                axis = np.quantile(axis, np.linspace(0, 1, knots), method="nearest")
            axes.append(axis if len(axis) > 1 else np.append(axis, axis + 1.0))
        return Lattice(tuple(axes), degree)

    @cached_property
    def splines(self) -> tuple[Spline, ...]:
        return tuple(Spline(axis, self.degree) for axis in self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.splines))

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nodes(self) -> Array:
        """The point that each coefficient stands for."""
        return product([spline.sites for spline in self.splines])

    def holds(self, x: Array) -> bool:
        """Whether every row of x is at a break of each axis."""
        return all(np.isin(column, axis).all() for column, axis in zip(x.T, self.axes, strict=True))

    def design(self, x: Array) -> sparse.csr_array:
        """The matrix from coefficients to values at the rows of x, held constant outside."""
        return row_products([s.design(column) for s, column in zip(self.splines, x.T, strict=True)])

    def coefficients(self, values: Array) -> Array:
        """Those of the member with the given values at the nodes."""
        c = values.reshape(self.shape)
        for j, spline in enumerate(self.splines):
            c = spline.coefficients(c.swapaxes(0, j)).swapaxes(0, j)
        return c.ravel()

    def differences(self, columns: Sequence[int], divided: bool = True) -> sparse.csr_array:
        """The coefficients' differences by each column in turn; if divided, the derivative's."""
        return kron([s.differences(columns.count(j), divided) for j, s in enumerate(self.splines)])

    def surface(self, c: Array) -> Callable[[Array], Array]:
        knots = tuple(spline.knots for spline in self.splines)
        box = np.array([axis[[0, -1]] for axis in self.axes]).T
        return partial(_held, NdBSpline(knots, c.reshape(self.shape), self.degree), box)


@dataclass(frozen=True)
class Scattered:
    """A free value at each of some distinct points. The class itself says how to join them."""

    nodes: Array

    @property
    def size(self) -> int:
        return len(self.nodes)

    def coefficients(self, values: Array) -> Array:
        return values


def _held(surface: NdBSpline, box: Array, x: Array) -> Array:
    return surface(x.clip(*box))


def product(axes: Sequence[Array]) -> Array:
    """Every combination of a value from each axis, as rows in C order."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))


def kron(factors: Sequence[sparse.csr_array]) -> sparse.csr_array:
    return reduce(partial(sparse.kron, format="csr"), factors)


def row_products(factors: Sequence[sparse.csr_array]) -> sparse.csr_array:
    """The Kronecker product of each row. A factor has as many entries in every row."""
    n = factors[0].shape[0]
    at, shares = np.zeros((n, 1, 1), np.intp), np.ones((n, 1, 1))
    for B in factors:
        at = (at * B.shape[1] + B.indices.reshape(n, 1, -1)).reshape(n, -1, 1)
        shares = (shares * B.data.reshape(n, 1, -1)).reshape(n, -1, 1)
    starts, size = np.arange(n + 1) * at.shape[1], prod(B.shape[1] for B in factors)
    return sparse.csr_array((shares.ravel(), at.ravel(), starts), (n, size))
