"""Sums of terms."""

from dataclasses import dataclass, replace
from typing import Any

from decomp.errors import ShapeError
from decomp.shapes.base import Shape, grouped
from decomp.shapes.latex import text
from decomp.shapes.smooth import Auto


@dataclass(frozen=True)
class Term:
    """A shape on some columns, perhaps times another. A bare `Auto` has no columns."""

    shape: Shape
    columns: tuple[Any, ...]
    by: Any = None

    def __repr__(self) -> str:
        arguments = [*map(repr, self.columns), *[f"by={self.by!r}"] * (self.by is not None)]
        return (
            f"{grouped(self.shape)}.on({', '.join(arguments)})" if arguments else repr(self.shape)
        )


@dataclass(frozen=True)
class Additive:
    """A sum of terms. Made by ``A.on(a) + B.on(b)``."""

    terms: tuple[Term, ...]

    def __add__(self, other: Any) -> "Additive":
        return add(self, other)

    def __radd__(self, other: Any) -> "Additive":
        return add(other, self)

    def __sub__(self, other: Any) -> "Additive":
        return self + -other

    def __neg__(self) -> "Additive":
        return Additive(tuple(replace(term, shape=-term.shape) for term in self.terms))

    def __and__(self, other: Any) -> "Additive":
        raise ShapeError("& joins two shapes, before they get their column: (A & B).on(...).")

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.terms))

    def _repr_latex_(self) -> str:
        parts, conditions = [], []
        for j, term in enumerate(self.terms):
            f, columns = f"f_{{{j + 1}}}", ", ".join(map(text, term.columns)) or r"\ldots"
            parts.append(f"{f}({columns})" + rf" \cdot {text(term.by)}" * (term.by is not None))
            conditions.append(term.shape.latex(f))
        return rf"${' + '.join(parts)} :\ " + r";\ ".join(conditions) + "$"


def term(shape: Shape, columns: tuple[Any, ...], by: Any) -> Additive:
    """What ``shape.on(*columns, by=by)`` gives."""
    if len(columns) == 1 and isinstance(columns[0], list):
        columns = tuple(columns[0])
    if not columns or len(set(columns)) < len(columns):
        raise ShapeError(f"on() takes one or more different columns, found {columns!r}.")
    return Additive((Term(shape, columns, by),))


def add(left: Any, right: Any) -> Additive:
    """What ``left + right`` gives."""
    terms = _terms(left) + _terms(right)
    if sum(not term.columns for term in terms) > 1:
        raise ShapeError("A sum can have one bare Auto(), which takes all the other columns.")
    return Additive(terms)


def _terms(part: Any) -> tuple[Term, ...]:
    if isinstance(part, Additive):
        return part.terms
    if isinstance(part, Auto):
        return (Term(part, ()),)
    if isinstance(part, int) and part == 0:  # sum() starts at 0
        return ()
    raise ShapeError(
        f"Give {part!r} its column with .on(...) before adding it, as in F(1).on('a') + "
        "C(2).on('b'). Only Auto() may go without."
    )
