"""What a class is relaxed by, and the values that its L may take."""

from collections.abc import Callable
from dataclasses import dataclass
from math import factorial
from typing import Any

import numpy as np

from decomp.arrays import Array
from decomp.errors import ShapeError

Candidates = float | tuple[float, ...] | None


@dataclass(frozen=True)
class Power:
    """The function x^k / k!. Its derivatives are known exactly, wherever x lies."""

    k: int

    def __call__(self, x: Array) -> Array:
        return x**self.k / factorial(self.k)


@dataclass(frozen=True)
class Relaxation:
    """The term L * by(x). `L` is fixed, a tuple of candidates, or None to search."""

    by: Callable[..., Any]
    L: Candidates = None
    signed: bool = False

    @property
    def given(self) -> tuple[float, ...] | None:
        return (self.L,) if isinstance(self.L, float) else self.L


def read_candidates(L: Any) -> Candidates:
    """A user's L as a float, a tuple of floats, or None."""
    if L is None:
        return None
    values = np.asarray(L if np.isscalar(L) or hasattr(L, "shape") else list(L))
    if values.dtype.kind not in "fiu" or values.ndim > 1 or not values.size:
        raise ShapeError(f"L must be None, a number or a non-empty list of numbers, found {L!r}.")
    if not np.isfinite(values).all():
        raise ShapeError(f"L must be finite, found {L!r}; leave it out to have it chosen.")
    return float(values) if values.ndim == 0 else tuple(values.astype(float).tolist())
