"""What a fit minimises, and what held-out rows are scored by."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import cvxpy as cp

from decomp.arrays import Array
from decomp.data.samples import Scale


class Loss(ABC):
    """A convex loss, in standard units."""

    @abstractmethod
    def expression(self, y: Array, f: cp.Expression) -> cp.Expression:
        """Each row's loss, as a cvxpy expression."""

    @abstractmethod
    def score(self, y: Array, f: Array) -> Array:
        """Each row's loss, in NumPy."""

    def scale(self, y: Array, w: Array) -> Scale:
        """The standard units of y and f."""
        return Scale.of_spread(y, w)

    @abstractmethod
    def in_units(self, loss: Array, scale: Scale) -> Array:
        """A loss in standard units as one in the user's."""


@dataclass(frozen=True)
class Squared(Loss):
    def expression(self, y: Array, f: cp.Expression) -> cp.Expression:
        return cp.square(y - f)

    def score(self, y: Array, f: Array) -> Array:
        return (y - f) ** 2

    def in_units(self, loss: Array, scale: Scale) -> Array:
        return loss * scale.unit**2


def read_loss(loss: Any) -> Loss:
    if loss == "squared":
        return Squared()
    raise ValueError(f"loss must be 'squared', found {loss!r}.")
