"""Sums of terms."""

from dataclasses import dataclass
from typing import Any

from decomp.errors import ShapeError
from decomp.shapes.base import Shape, grouped
from decomp.shapes.latex import text


@dataclass(frozen=True)
class Additive:
    """A sum of terms, each a column and its class. Made by ``A.on(a) + B.on(b)``."""

    terms: tuple[tuple[str | int, Any], ...]

    def __add__(self, other: "Additive") -> "Additive":
        if not isinstance(other, Additive):
            raise ShapeError(f"Give {other!r} its column with .on(...) before adding it.")
        return Additive(self.terms + other.terms)

    def __radd__(self, other: Any) -> "Additive":
        return self if isinstance(other, int) and other == 0 else self + other  # sum() starts at 0

    def __sub__(self, other: "Additive") -> "Additive":
        return self + -other

    def __neg__(self) -> "Additive":
        return Additive(tuple((column, -shape) for column, shape in self.terms))

    def __repr__(self) -> str:
        return " + ".join(f"{grouped(shape)}.on({column!r})" for column, shape in self.terms)

    def _repr_latex_(self) -> str:
        names = [f"f_{{{j + 1}}}" for j in range(len(self.terms))]
        pairs = list(zip(names, self.terms, strict=True))
        total = " + ".join(f"{f}({text(column)})" for f, (column, _) in pairs)
        return rf"${total} :\ " + r";\ ".join(shape.latex(f) for f, (_, shape) in pairs) + "$"


def term(shape: Shape, columns: tuple[str | int, ...], by: str | int | None) -> Additive:
    """What ``shape.on(*columns, by=by)`` gives."""
    if shape.joint:
        raise ShapeError(f"{shape!r} spans all columns, so it cannot be a term for one.")
    if len(columns) != 1 or by is not None:
        raise ShapeError("A term takes one column.")
    return Additive(((columns[0], shape),))


def add(left: Any, right: Any) -> Additive:
    """What ``left + right`` gives, where either is a shape."""
    raise ShapeError("Give each term of a sum its column, as in F(1).on('a') + C(2).on('b').")
