"""The constants of a declaration that stage two chooses."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from decomp.arrays import Array
from decomp.errors import ShapeError

Candidates = float | tuple[float, ...] | None


@dataclass(frozen=True)
class Constant:
    """`given` holds its candidates, or is None if it is searched. A `weight` is in a penalty."""

    name: str
    given: tuple[float, ...] | None = None
    signed: bool = False
    weight: bool = False

    @property
    def fixed(self) -> bool:
        return self.given is not None and len(self.given) == 1


@dataclass(frozen=True)
class Multiple:
    """A number, or that times a tuned constant."""

    factor: float
    constant: int | None = None

    def at(self, L: Array) -> float:
        return self.factor * (1.0 if self.constant is None else float(L[self.constant]))


def read_candidates(given: Any, name: str = "L") -> Candidates:
    """A user's constant as a float, a tuple of floats, or None."""
    if given is None:
        return None
    values = np.asarray(given if np.isscalar(given) or hasattr(given, "shape") else list(given))
    if values.dtype.kind not in "fiu" or values.ndim > 1 or not values.size:
        raise ShapeError(
            f"{name} must be None, a number or a non-empty list of numbers, found {given!r}."
        )
    if not np.isfinite(values).all():
        raise ShapeError(f"{name} must be finite, found {given!r}; leave it out to have it chosen.")
    return float(values) if values.ndim == 0 else tuple(values.astype(float).tolist())
