"""The `Shape` interface and its algebra."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, NoReturn

import cvxpy as cp
import numpy as np
import pandas as pd
from scipy import sparse

from decomp.errors import ShapeError
from decomp.shapes.latex import text
from decomp.shapes.relaxation import Candidates, Relaxation, read_candidates


class Shape(ABC):
    """A convex class of functions. A subclass writes one method, `constraints`.

    ``A & B`` is the intersection, and ``-A`` the class of the functions -f for f in A.

    Examples
    --------
    >>> import cvxpy as cp
    >>> from decomp import Shape, ShapeRegressor
    >>> class StarShaped(Shape):
    ...     def constraints(self, f):
    ...         return [cp.diff(f.values / f.x) >= 0]
    >>> ShapeRegressor(StarShaped()).fit([1, 2], [3, 1]).predict([1, 2]).round(4)
    array([1., 2.])
    """

    @abstractmethod
    def constraints(self, f: Any) -> list[cp.Constraint]:
        """The cvxpy constraints that put the `Function` f in the class."""

    @property
    def joint(self) -> bool:
        """Whether the class is one of functions of all columns together."""
        return False

    def relax(
        self, by: Callable[..., Any] | None = None, L: Any = None, signed: bool = False
    ) -> "Shape":
        """The class of f for which ``f + L * by(x)`` is in this one.

        Parameters
        ----------
        by : callable, optional
            A NumPy function of x. Built-in cones have a default, such as x^k / k! for ``C(k)``.
        L : float or list of float, optional
            A fixed value, or candidates, in the data's units. By default L is searched.
        signed : bool
            Search negative L too.
        """
        by = self.default_relaxation() if by is None else by
        if not callable(by):
            raise ShapeError(f"relax(by=...) takes a function of x, found {by!r}.")
        return Relaxed(self, by, read_candidates(L), bool(signed))

    def default_relaxation(self) -> Callable[..., Any]:
        """The `by` of ``relax()``."""
        raise ShapeError(f"Say what to relax {self!r} by, as in .relax(by=lambda x: x**2).")

    def between(self, low: Any = None, high: Any = None) -> "Shape":
        """The class of f that have this shape for low <= x <= high. None leaves an end open."""
        return Between(self, low, high)

    def on(self, column: str | int) -> "Additive":
        """This class as the term of an additive model for a column, given by name or position."""
        if self.joint:
            raise ShapeError(f"{self!r} spans all columns, so it cannot be a term for one.")
        return Additive(((column, self),))

    def latex(self, f: str = "f") -> str:
        """The class's condition on the function written `f`. Override it to show your own."""
        return rf"{f} \in {text(repr(self))}"

    def __and__(self, other: "Shape") -> "Shape":
        if not isinstance(other, Shape):
            raise ShapeError(
                f"& joins two shapes, found {other!r}. For one column: (A & B).on(...)."
            )
        if other.joint and not self.joint:
            return other & self  # a joint class knows which others it can take
        if self.joint != other.joint:
            raise ShapeError(f"One of {self!r} and {other!r} spans all columns and one does not.")
        return Intersection(self, other)

    def __neg__(self) -> "Shape":
        return Mirror(self)

    def __add__(self, other: Any) -> NoReturn:
        raise ShapeError("Give each term of a sum its column, as in F(1).on('a') + C(2).on('b').")

    def __bool__(self) -> NoReturn:
        raise TypeError("A shape is neither true nor false. Write A & B, not `A and B`.")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # @dataclass keeps methods that a class has itself; those it writes fail on arrays.
        if "__eq__" not in vars(cls):
            for name in ("__eq__", "__hash__"):
                setattr(cls, name, getattr(cls, name))

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and same_value(_state(self), _state(other))

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in vars(self).items() if name[0] != "_")
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_latex_(self) -> str:
        return rf"$\{{\, f : {self.latex()} \,\}}$"


def same_value(a: Any, b: Any) -> bool:
    """Equality that looks inside containers, and at every entry of an array."""
    if a is b:
        return True
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same_value(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same_value, a, b))
    if isinstance(a, pd.Series | pd.DataFrame):
        return a.equals(b)
    if sparse.issparse(a) and sparse.issparse(b):
        return a.shape == b.shape and not (a != b).nnz
    if hasattr(a, "__array__") or hasattr(b, "__array__"):
        a, b = np.asarray(a), np.asarray(b)
        return a.shape == b.shape and bool(((a == b) | ((a != a) & (b != b))).all())
    if is_dataclass(a) and not isinstance(a, Shape | type):
        return type(a) is type(b) and same_value(_state(a), _state(b))
    return (a == b) is True  # cvxpy's == makes a constraint


def _state(value: Any) -> dict[str, Any]:
    if "__dataclass_fields__" in vars(type(value)):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.compare}
    return vars(value)


def constraints_of(shape: Shape, f: Any) -> list[cp.Constraint]:
    """Call a class's `constraints` and check what it returns."""
    built = shape.constraints(f)
    built = [built] if isinstance(built, cp.Constraint) else built
    if not isinstance(built, list | tuple) or not all(isinstance(c, cp.Constraint) for c in built):
        raise ShapeError(
            f"{type(shape).__name__}.constraints must return a list of cvxpy constraints, "
            f"found {built!r}."
        )
    return list(built)


@dataclass(frozen=True, repr=False)
class Intersection(Shape):
    left: Shape
    right: Shape

    def constraints(self, f: Any) -> list[cp.Constraint]:
        return constraints_of(self.left, f) + constraints_of(self.right, f)

    @property
    def joint(self) -> bool:
        return self.left.joint

    def latex(self, f: str = "f") -> str:
        return rf"{self.left.latex(f)},\ {self.right.latex(f)}"

    def __repr__(self) -> str:
        return f"{self.left!r} & {self.right!r}"


@dataclass(frozen=True, repr=False)
class Wrapper(Shape):
    """A class made from one other."""

    base: Shape

    @property
    def joint(self) -> bool:
        return self.base.joint


@dataclass(frozen=True, repr=False)
class Mirror(Wrapper):
    def constraints(self, f: Any) -> list[cp.Constraint]:
        return constraints_of(self.base, -f)

    def relax(
        self, by: Callable[..., Any] | None = None, L: Any = None, signed: bool = False
    ) -> Shape:
        # By default the class should widen as L grows, so the default term is mirrored too.
        return -self.base.relax(None, L, signed) if by is None else super().relax(by, L, signed)

    def latex(self, f: str = "f") -> str:
        return self.base.latex(f"(-{f})")

    def __neg__(self) -> Shape:
        return self.base

    def __repr__(self) -> str:
        return f"-({self.base!r})" if isinstance(self.base, Intersection) else f"-{self.base!r}"


@dataclass(frozen=True, repr=False)
class Relaxed(Wrapper):
    by: Callable[..., Any]
    L: Candidates = None
    signed: bool = False

    @property
    def relaxation(self) -> Relaxation:
        return Relaxation(self.by, self.L, self.signed)

    def constraints(self, f: Any) -> list[cp.Constraint]:
        return constraints_of(self.base, f.plus(f.parameter(self.relaxation), self.by))

    def latex(self, f: str = "f") -> str:
        return self.base.latex(rf"({f} + {self._latex_L()}\,b)")

    def _latex_L(self) -> str:
        return f"{self.L:g}" if isinstance(self.L, float) else "L"

    def _options(self) -> list[str]:
        L = list(self.L) if isinstance(self.L, tuple) else self.L
        return [f"L={L}"] * (L is not None) + ["signed=True"] * self.signed

    def __repr__(self) -> str:
        by = f"by={getattr(self.by, '__name__', self.by)}"
        return f"{_grouped(self.base)}.relax({', '.join([by, *self._options()])})"


@dataclass(frozen=True, repr=False)
class Between(Wrapper):
    low: Any
    high: Any

    def constraints(self, f: Any) -> list[cp.Constraint]:
        return constraints_of(self.base, f.between(self.low, self.high))

    def latex(self, f: str = "f") -> str:
        low = r"-\infty" if self.low is None else text(self.low)
        high = r"\infty" if self.high is None else text(self.high)
        return rf"{self.base.latex(f)} \text{{ on }} [{low}, {high}]"

    def __repr__(self) -> str:
        return f"{_grouped(self.base)}.between({self.low!r}, {self.high!r})"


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
        return " + ".join(f"{_grouped(shape)}.on({column!r})" for column, shape in self.terms)

    def _repr_latex_(self) -> str:
        names = [f"f_{{{j + 1}}}" for j in range(len(self.terms))]
        pairs = list(zip(names, self.terms, strict=True))
        total = " + ".join(f"{f}({text(column)})" for f, (column, _) in pairs)
        return rf"${total} :\ " + r";\ ".join(shape.latex(f) for f, (_, shape) in pairs) + "$"


def _grouped(shape: Shape) -> str:
    return f"({shape!r})" if isinstance(shape, Intersection | Mirror) else repr(shape)
