"""Integrals over the cells of a spline."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial.legendre import Legendre, leggauss

from decomp.arrays import Array
from decomp.bases.curve import Curve

_NEGLIGIBLE = 45.0  # this far below its top, a log-density adds nothing to an integral
_NODES, _WEIGHTS = leggauss(5)


def gauss(left: Array, right: Array) -> tuple[Array, Array]:
    """Nodes inside each interval (rows), and their weights. They are exact up to degree 9."""
    half = (right - left) / 2
    return left[:, None] + np.outer(half, _NODES + 1), np.outer(half, _WEIGHTS)


def integrals(f: Callable[[Array], Array], left: Array, right: Array) -> Array:
    nodes, weights = gauss(left, right)
    return np.einsum("ij,ij->i", f(nodes.ravel()).reshape(nodes.shape), weights)


@cache
def _lobatto(points: int) -> tuple[Array, Array]:
    legendre = Legendre.basis(points - 1)
    t = np.concatenate([[-1.0], legendre.deriv().roots().real, [1.0]])
    return (t + 1) / 2, 1 / (points * (points - 1) * legendre(t) ** 2)


def lobatto(breaks: Array, points: int) -> tuple[Array, Array]:
    """Nodes and weights that are exact for continuous pieces of degree ``2 * points - 3``.

    The breaks are nodes, so a fit cannot hide mass in a spike at one.
    """
    (t, share), h = _lobatto(points), np.diff(breaks)
    nodes = np.append(breaks[:-1, None] + np.outer(h, t[:-1]), breaks[-1])
    weights = np.append(np.outer(h, share[:-1]), 0.0)
    weights[points - 1 :: points - 1] += h * share[-1]
    return nodes, weights


def resolved(curve: Curve, change: float) -> Array:
    """A log-density's breaks, and enough more that it moves by at most `change` in a cell."""
    breaks = curve.breaks
    for _ in range(20):
        h, pieces = np.diff(breaks), curve.on(breaks).pieces[1:-1]
        terms = pieces[:, 1:] * h[:, None] ** np.arange(1, curve.degree + 1)
        # Higher terms count for more, since quadrature errs on them sooner.
        moves = (np.abs(terms) ** (1 / np.arange(1, curve.degree + 1))).sum(axis=1)
        top = pieces[:, 0] + np.maximum(terms, 0).sum(axis=1)
        matters = (top > pieces[:, 0].max() - _NEGLIGIBLE) & (h > 1e-12)
        parts = np.where(matters, np.ceil(moves / change).clip(1, 16), 1)
        if parts.max() == 1:
            break
        at = np.append(0, np.cumsum(parts))
        breaks = np.interp(np.arange(at[-1] + 1), at, breaks)
    return breaks
