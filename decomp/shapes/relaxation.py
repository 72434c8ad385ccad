"""What a class is relaxed by."""

from collections.abc import Callable
from dataclasses import dataclass
from math import factorial
from typing import Any

import numpy as np

from decomp.arrays import Array
from decomp.errors import ShapeError

WHOLE = (-np.inf, np.inf)


@dataclass(frozen=True)
class Power:
    """The function x^k / k!. Its derivatives are known exactly, wherever x lies."""

    k: int

    def __call__(self, x: Array) -> Array:
        return x**self.k / factorial(self.k)


@dataclass(frozen=True)
class Relaxation:
    """On `interval`, it is ``f + sign * L[constant] * by(x)`` that has the shape."""

    constant: int
    by: Callable[..., Any]
    sign: int = 1
    interval: tuple[float, float] = WHOLE


def evaluate_by(by: Callable[..., Any], x: Array) -> Array:
    """A relaxation's function at x, which is one column or an (n, d) array, checked."""
    with np.errstate(all="ignore"):
        values = np.asarray(by(x.copy()), dtype=float)
    if values.shape != (len(x),) or not np.isfinite(values).all():
        where = (
            f"each x from {x.min():g} to {x.max():g}"
            if x.ndim == 1
            else "each row of an (n, d) array, such as lambda x: x[:, 0] * x[:, 1]"
        )
        raise ShapeError(
            f"relax(by=...) needs a NumPy function that gives one finite number for {where}."
        )
    return values


def constant_derivative(by: Callable[..., Any], m: int, x: Array) -> float | None:
    """Derivative m of a polynomial of degree m or less, or None for any other function.

    Differences of its values would lose every digit where the x are close.
    """
    if isinstance(by, Power):
        return float(m == by.k) if m >= by.k else None
    x = np.append(x, np.linspace(x[0], x[-1], 4 * m + 4))
    values = evaluate_by(by, x)
    rounding = 1e-13 * np.abs(values).max()
    for degree in (m - 1, m):
        fit = np.polynomial.Chebyshev.fit(x, values, degree)
        if np.abs(fit(x) - values).max() <= rounding:
            return float(fit.deriv(m).coef[0])
    return None
