"""What joint classes are relaxed by, and options that have an entry for each column."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from decomp.arrays import Array
from decomp.data.points import Frame
from decomp.errors import ShapeError


@dataclass(frozen=True)
class Ramp:
    """One column, in the direction in which the class is monotone."""

    column: int
    sign: float
    zero: float

    def __call__(self, x: Array) -> Array:
        return self.sign * (x[:, self.column] - self.zero)


@dataclass(frozen=True, eq=False)
class Bowl:
    """Half the squared distance from `centre`, negated for a concave class."""

    sign: int
    centre: Array

    def __call__(self, x: Array) -> Array:
        return self.sign * ((x - self.centre) ** 2).sum(axis=1) / 2


def read_per_column(option: Any, read: Callable[[Any], Any]) -> Any:
    """An option as one entry for all columns, a list of entries, or a dict of them."""
    if hasattr(option, "items"):
        return {key: read(entry) for key, entry in option.items()}
    if np.iterable(option) and not isinstance(option, str):
        return [read(entry) for entry in option]
    return read(option)


def per_column(option: Any, frame: Frame, name: str) -> list[Any]:
    """The entry for each column, from `read_per_column`. It is None where a dict has none."""
    d = len(frame.columns)
    if isinstance(option, dict):
        given = {frame.position(key): entry for key, entry in option.items()}
        return [given.get(j) for j in range(d)]
    if not isinstance(option, list):
        return [option] * d
    if len(option) != d:
        hint = f" To try the same candidates in each, write L=[{option}] * {d}." * (name == "L")
        raise ShapeError(
            f"Expected one {name} for each of the {d} columns, found {len(option)}.{hint}"
        )
    return option
