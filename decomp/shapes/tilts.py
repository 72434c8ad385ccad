"""What joint classes are relaxed by, and options that have an entry for each column."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from decomp.arrays import Array
from decomp.data.points import Frame
from decomp.data.tables import Table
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


@dataclass(frozen=True)
class Tilt:
    """The default relaxation of a joint cone: a bowl if it bends, or else a ramp in each column.

    `directions` are those of `Monotone`, if the cone is `monotone`; `flip` is -1 if it is mirrored.
    """

    bend: int = 0
    monotone: bool = False
    directions: Any = None
    flip: int = 1

    def __neg__(self) -> "Tilt":
        return replace(self, bend=-self.bend, flip=-self.flip)

    def __and__(self, other: "Tilt") -> "Tilt | None":
        if (self.bend and other.bend) or (self.monotone and other.monotone):
            return None
        return replace(self if self.monotone else other, bend=self.bend or other.bend)

    def signs(self, frame: Frame) -> Array:
        """1 or -1 for each column."""
        directions = per_column(self.directions, frame, "direction")
        return self.flip * np.array([sign or 1.0 for sign in directions])

    def terms(self, frame: Frame, L: Any) -> list[tuple[str, Any, Any]]:
        """The name of each constant, what it multiplies, and its candidates."""
        # About a distant zero, the term would swamp every digit of f.
        zero, signs = frame.origin * (abs(frame.origin) > 100 * frame.unit), self.signs(frame)
        if self.bend:
            # A monotone class widens with L only if the bowl rises in its own direction.
            centre = frame.user(frame.top * (self.bend * signs < 0)) if self.monotone else zero
            return [("L", Bowl(self.bend, centre), L)]
        names = [f"L_{name}" for name in frame.names] if len(signs) > 1 else ["L"]
        Ls = per_column(L, frame, "L")
        return [(names[j], Ramp(j, signs[j], zero[j]), own) for j, own in enumerate(Ls)]

    def latex(self) -> str:
        if self.bend:
            return rf"{'-+'[self.bend > 0]} \tfrac{{L}}{{2}} \|x\|^2"
        return rf"+ \textstyle\sum_k {'' if self.directions is None else 's_k '}L_k x_k"


def read_per_column(option: Any, read: Callable[[Any], Any]) -> Any:
    """An option as one entry for all columns, a list of entries, or a dict of them."""
    if hasattr(option, "items"):
        return {key: read(entry) for key, entry in option.items()}
    if np.iterable(option) and not isinstance(option, str):
        return [read(entry) for entry in option]
    return read(option)


def per_column(option: Any, frame: Frame | Table, name: str) -> list[Any]:
    """The entry for each column, from `read_per_column`. It is None where a dict has none."""
    d = len(frame.columns)
    if isinstance(option, dict):
        given = {Table(frame.columns, ()).position(key): entry for key, entry in option.items()}
        return [given.get(j) for j in range(d)]
    if not isinstance(option, list):
        return [option] * d
    if len(option) != d:
        hint = f" To try the same candidates in each, write L=[{option}] * {d}." * (name == "L")
        raise ShapeError(
            f"Expected one {name} for each of the {d} columns, found {len(option)}.{hint}"
        )
    return option
