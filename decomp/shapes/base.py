"""The `Shape` interface and its algebra."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass, replace
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn

import cvxpy as cp
import numpy as np
import pandas as pd
from scipy import sparse

from decomp.errors import ShapeError
from decomp.shapes.constants import read_candidates
from decomp.shapes.latex import text
from decomp.shapes.tilts import Tilt, read_per_column

# cvxpy numbers and compiles expressions through global state.
CVXPY_LOCK = threading.RLock()


class Shape:
    """A class of functions. A subclass writes `constraints`, `penalty`, or both.

    ``A & B`` is the intersection, whose penalty is the sum of theirs. ``A | B`` is the union, whose
    fit is the better of theirs. ``-A`` is the class of the functions -f for f in A.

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

    def constraints(self, f: Any) -> list[cp.Constraint]:
        """The cvxpy constraints that put the `Function` f in the class."""
        return []

    def penalty(self, f: Any) -> cp.Expression | None:
        """A convex cvxpy expression. Stage one minimises the mean loss plus this."""
        return None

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
            A NumPy function of x, which is an (n, d) array for a joint class. Built-in cones have a
            default: x^k / k! for ``C(k)``, half the squared norm for `Convex`, and for `Monotone`
            each column, with an L of its own.
        L : float or list of float, optional
            A fixed value, or candidates, in the data's units. By default L is searched. With an L
            for each column: one number for all, or a list or dict with such an entry for each.
        signed : bool
            Search negative L too.
        """
        term = self.default_relaxation() if by is None else by
        if not (callable(term) or isinstance(term, Tilt)):
            raise ShapeError(f"relax(by=...) takes a function of x, found {term!r}.")
        each = isinstance(term, Tilt) and not term.bend
        L = read_per_column(L, read_candidates) if each else read_candidates(L)
        return Relaxed(self, term, L, bool(signed))

    def default_relaxation(self) -> Any:
        """The `by` of ``relax()``."""
        example = "x[:, 0] * x[:, 1]" if self.joint else "x**2"
        raise ShapeError(f"Say what to relax {self!r} by, as in .relax(by=lambda x: {example}).")

    def between(self, low: Any = None, high: Any = None) -> "Shape":
        """The class of f that have this shape for low <= x <= high. None leaves an end open."""
        return Between(self, low, high)

    def on(self, *columns: str | int, by: str | int | None = None) -> Any:
        """This class as a term of a sum, for columns that are given by name or position."""
        return _sums().term(self, columns, by)

    def latex(self, f: str = "f") -> str:
        """The class's condition on the function written `f`. Override it to show your own."""
        return rf"{f} \in {text(repr(self))}"

    def __and__(self, other: "Shape") -> "Shape":
        if not isinstance(other, Shape):
            raise ShapeError(
                f"& joins two shapes, found {other!r}. For one column: (A & B).on(...)."
            )
        return Intersection(self, other)

    def __or__(self, other: "Shape") -> "Shape":
        if not isinstance(other, Shape):
            raise ShapeError(
                f"| joins two shapes, found {other!r}. For one column: (A | B).on(...)."
            )
        return Either(self, other)

    def __neg__(self) -> "Shape":
        return Mirror(self)

    def __add__(self, other: Any) -> Any:
        return _sums().add(self, other)

    def __radd__(self, other: Any) -> Any:
        return _sums().add(other, self)

    def __bool__(self) -> NoReturn:
        raise TypeError("A shape is neither true nor false. Write A & B or A | B, not `A and B`.")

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


def _sums() -> ModuleType:
    """Sums are made of shapes, so that module imports this one."""
    return import_module("decomp.shapes.sums")


def is_built_in(value: Any) -> bool:
    """Whether a shape holds none of the user's code or arrays, which might change."""
    if isinstance(value, tuple):
        return all(map(is_built_in, value))
    if type(value).__module__.startswith("decomp."):
        return all(map(is_built_in, vars(value).values()))
    return value is None or isinstance(value, int | float | str)


def constraints_of(shape: Shape, f: Any) -> list[cp.Constraint]:
    """Call a class's `constraints` and check what it returns."""
    name = type(shape).__name__
    if type(shape).constraints is Shape.constraints and type(shape).penalty is Shape.penalty:
        raise ShapeError(
            f"{name} declares nothing: give it constraints(self, f) or penalty(self, f)."
        )
    if shape.joint and getattr(shape, "knots", None) is not None:
        f.unknown.record.knots.append(shape.knots)  # type: ignore[attr-defined]
    built = shape.constraints(f)
    built = [built] if isinstance(built, cp.Constraint) else built
    if not isinstance(built, list | tuple) or not all(isinstance(c, cp.Constraint) for c in built):
        raise ShapeError(
            f"{name}.constraints must return a list of cvxpy constraints, found {built!r}."
        )
    return list(built)


def penalty_of(shape: Shape, f: Any) -> cp.Expression | None:
    """Call a class's `penalty` and check what it returns."""
    built = shape.penalty(f)
    if built is not None and not (isinstance(built, cp.Expression) and built.size == 1):
        raise ShapeError(
            f"{type(shape).__name__}.penalty must return one number as a cvxpy expression, found "
            f"{built!r}."
        )
    return built


def branch_constraints(shape: Shape, f: Any) -> list[cp.Constraint]:
    """The constraints of one class in a union. No decomposition holds for the whole union."""
    known = list(f.unknown.record.relaxations)
    if penalty_of(shape, f) is not None:
        raise ShapeError(
            f"{shape!r} has a penalty, so it cannot be in a union. Put the penalty outside, as in "
            "(A | B) & Smooth(), or give a list of candidates."
        )
    built = constraints_of(shape, f)
    f.unknown.record.relaxations = known
    return built


@dataclass(frozen=True, repr=False)
class Intersection(Shape):
    left: Shape
    right: Shape

    def constraints(self, f: Any) -> list[cp.Constraint]:
        return constraints_of(self.left, f.apart(0)) + constraints_of(self.right, f.apart(1))

    def penalty(self, f: Any) -> cp.Expression | None:
        left, right = penalty_of(self.left, f.apart(0)), penalty_of(self.right, f.apart(1))
        return right if left is None else left if right is None else left + right

    @property
    def joint(self) -> bool:
        return self.left.joint or self.right.joint

    def default_relaxation(self) -> Any:
        with suppress(ShapeError):
            left, right = self.left.default_relaxation(), self.right.default_relaxation()
            if isinstance(left, Tilt) and isinstance(right, Tilt) and (both := left & right):
                return both
        return super().default_relaxation()

    def latex(self, f: str = "f") -> str:
        return rf"{self.left.latex(f)},\ {self.right.latex(f)}"

    def __repr__(self) -> str:
        sides = (f"({s!r})" if isinstance(s, Either) else repr(s) for s in (self.left, self.right))
        return " & ".join(sides)


@dataclass(frozen=True, repr=False)
class Either(Shape):
    left: Shape
    right: Shape

    def constraints(self, f: Any) -> list[cp.Constraint]:
        # Both are declared, so that every branch has the same constants.
        chosen = f.choice(2)
        return [
            branch_constraints(side, replace(f.apart(j), idle=f.idle or j != chosen))
            for j, side in enumerate((self.left, self.right))
        ][chosen]

    @property
    def joint(self) -> bool:
        return self.left.joint or self.right.joint

    def latex(self, f: str = "f") -> str:
        return rf"({self.left.latex(f)}) \text{{ or }} ({self.right.latex(f)})"

    def __repr__(self) -> str:
        return f"{self.left!r} | {self.right!r}"


@dataclass(frozen=True, repr=False)
class Wrapper(Shape):
    """A class made from one other."""

    base: Shape

    def penalty(self, f: Any) -> cp.Expression | None:
        return penalty_of(self.base, f)

    @property
    def joint(self) -> bool:
        return self.base.joint


@dataclass(frozen=True, repr=False)
class Picked(Wrapper):
    """A class with some of the choices of its unions made."""

    picks: tuple[tuple[int, Any], ...]

    def constraints(self, f: Any) -> list[cp.Constraint]:
        return constraints_of(self.base, replace(f, picks=self.picks))

    def __repr__(self) -> str:
        return repr(self.base)


@dataclass(frozen=True, repr=False)
class Mirror(Wrapper):
    def constraints(self, f: Any) -> list[cp.Constraint]:
        return constraints_of(self.base, -f)

    def penalty(self, f: Any) -> cp.Expression | None:
        return penalty_of(self.base, -f)

    def default_relaxation(self) -> Any:
        by = self.base.default_relaxation()
        return -by if isinstance(by, Tilt) else super().default_relaxation()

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
        return f"-{grouped(self.base)}"


@dataclass(frozen=True, repr=False)
class Relaxed(Wrapper):
    """A penalty stays on f itself."""

    by: Any
    L: Any = None
    signed: bool = False

    def constraints(self, f: Any) -> list[cp.Constraint]:
        terms = [("L", self.by, self.L)]
        if isinstance(self.by, Tilt):
            terms = self.by.terms(f.unknown.units, self.L)
        for name, by, L in terms:
            f = f.plus(f.apart().tuned(name, L, self.signed), by)
        return constraints_of(self.base, f)

    def latex(self, f: str = "f") -> str:
        term = self.by.latex() if isinstance(self.by, Tilt) else rf"+ {self._latex_L()}\,b"
        return self.base.latex(f"({f} {term})")

    def _latex_L(self) -> str:
        return f"{self.L:g}" if isinstance(self.L, float) else "L"

    def _options(self) -> list[str]:
        L = list(self.L) if isinstance(self.L, tuple) else self.L
        return [f"L={L}"] * (L is not None) + ["signed=True"] * self.signed

    def __repr__(self) -> str:
        by = [f"by={getattr(self.by, '__name__', self.by)}"] * (not isinstance(self.by, Tilt))
        return f"{grouped(self.base)}.relax({', '.join(by + self._options())})"


@dataclass(frozen=True, repr=False)
class Between(Wrapper):
    low: Any
    high: Any

    def constraints(self, f: Any) -> list[cp.Constraint]:
        return constraints_of(self.base, f.between(self.low, self.high))

    def penalty(self, f: Any) -> cp.Expression | None:
        return penalty_of(self.base, f.between(self.low, self.high))

    def latex(self, f: str = "f") -> str:
        low = r"-\infty" if self.low is None else text(self.low)
        high = r"\infty" if self.high is None else text(self.high)
        return rf"{self.base.latex(f)} \text{{ on }} [{low}, {high}]"

    def __repr__(self) -> str:
        return f"{grouped(self.base)}.between({self.low!r}, {self.high!r})"


def grouped(shape: Shape) -> str:
    return f"({shape!r})" if isinstance(shape, Intersection | Either | Mirror) else repr(shape)
