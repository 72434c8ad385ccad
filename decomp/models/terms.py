"""From what the user wrote to terms on a table's columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any

import numpy as np

from decomp.arrays import Array
from decomp.data.tables import Table
from decomp.errors import DataError, ShapeError
from decomp.shapes.base import Shape
from decomp.shapes.smooth import Auto
from decomp.shapes.sums import Additive, Term
from decomp.shapes.terms import Categorical

MOST_TERMS = 500
MOST_CURVES = 50  # that one `by` factor makes


@dataclass(frozen=True)
class By:
    """What multiplies a term: the column at `position`, or whether it has one `level`."""

    position: int
    level: float | None = None

    def __call__(self, values: Array) -> Array:
        return values if self.level is None else (values == self.level).astype(float)


@dataclass(frozen=True)
class Placed:
    """A shape on the columns at `positions`. An `implied` term was supplied by a bare `Auto`."""

    name: str
    shape: Shape
    positions: tuple[int, ...]
    by: By | None = None
    implied: bool = False

    @property
    def lenient(self) -> bool:
        """Whether it takes missing values and new levels."""
        shape = self.shape
        return type(shape) is Auto or (isinstance(shape, Categorical) and shape.shrink)

    @property
    def used(self) -> tuple[int, ...]:
        return (*self.positions, self.by.position) if self.by else self.positions

    def require_known(self, X: Table) -> None:
        X.require_known(self.used[len(self.positions) * self.lenient :])


def place(shape: Any, X: Table) -> list[Placed]:
    """The terms of a sum, or of one shape on all columns."""
    terms = shape.terms if isinstance(shape, Additive) else (_whole(shape, X),)
    named = {X.position(key) for term in terms for key in term.columns}
    named |= {X.position(term.by) for term in terms if term.by is not None}
    placed: list[Placed] = []
    for term in terms:
        rest = (j for j in range(len(X.columns)) if j not in named and not term.columns)
        placed += (Placed(X.names[j], term.shape, (j,), implied=True) for j in rest)
        placed += _by_level(term, X) if term.columns else []
    if len(placed) > MOST_TERMS:
        raise DataError(
            f"An additive model takes at most {MOST_TERMS} columns, found {len(placed)}; select "
            "some first, for example with sklearn.feature_selection."
        )
    names: list[str] = []
    for own in placed:
        own.require_known(X)
        names.append(unused_name(own.name, names))
    return [replace(own, name=name) for own, name in zip(placed, names, strict=True)]


def unused_name(name: str, taken: list[str]) -> str:
    """The name, with a number if another term or the intercept has it."""
    numbered = (f"{name} ({number})" for number in count(2))
    return next(own for own in chain([name], numbered) if own not in ["intercept", *taken])


def one_column_shapes(shape: Any, reason: str) -> list[Any]:
    """A shape, a list of shapes or None, as a list. The `reason` says why each takes one column."""
    shapes = [] if shape is None else list(shape) if isinstance(shape, list | tuple) else [shape]
    if shape is not None and not shapes:
        raise ShapeError("The list of shapes is empty; give at least one, or None.")
    for each in shapes:
        if isinstance(each, Additive | Categorical) or getattr(each, "joint", False) is True:
            raise ShapeError(
                f"{reason}, so its shape must be that of a curve, such as F(2) or Smooth(), with "
                f"no levels, .on() or sum; found {each!r}."
            )
    return shapes


def _whole(shape: Any, X: Table) -> Term:
    if not isinstance(shape, Shape):
        hint = f"write {shape.__name__}(...)" if isinstance(shape, type) else "try C(1) or F(2)"
        raise ShapeError(f"Expected a shape, found {shape!r}; {hint}.")
    if type(shape) is Auto:
        return Term(shape, ())
    if len(X.columns) > 1 and not shape.joint:
        first, second = X.names[:2]
        raise ShapeError(
            f"{shape!r} is a class of functions of one column, but X has {len(X.columns)}. Say "
            f"which column each class is for, as in F(1).on({first!r}) + F(2).on({second!r}), or "
            "give no shape."
        )
    return Term(shape, tuple(range(len(X.columns))))


def _by_level(term: Term, X: Table) -> Iterator[Placed]:
    positions = tuple(map(X.position, term.columns))
    name = ":".join(X.names[j] for j in positions)
    if term.by is None:
        yield Placed(name, term.shape, positions)
        return
    j = X.position(term.by)
    column, values = X.columns[j], X.values[j]
    X.require_known([j])
    if column.kind != "categories" and not column.boolean:
        yield Placed(f"{name}:{column.name}", term.shape, positions, By(j))
        return
    codes = np.unique(values)
    if len(codes) > MOST_CURVES:
        raise DataError(
            f"by= makes a curve for each of at most {MOST_CURVES} levels, and {column.name!r} has "
            f"{len(codes)}; merge rare levels."
        )
    for code, level in zip(codes, column.decode(codes), strict=True):
        label = bool(level) if column.boolean else level
        yield Placed(f"{name}:{column.name}={label}", term.shape, positions, By(j, code))
