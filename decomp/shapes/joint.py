"""Classes of functions of all columns together, and their algebra."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from decomp.arrays import Array
from decomp.data.points import Frame
from decomp.errors import ShapeError
from decomp.kernels.dominance import cover_edges
from decomp.shapes.base import Intersection, Mirror, Shape, Wrapper, constraints_of
from decomp.shapes.declarations import Bounded, Positive
from decomp.shapes.joint_function import JointFunction
from decomp.shapes.joint_terms import Bowl, Ramp, per_column, read_per_column
from decomp.shapes.relaxation import Relaxation, read_candidates


class JointShape(Shape):
    """A convex class of functions of all columns. A subclass writes one method, `constraints`.

    That method receives a `JointFunction`. ``&``, unary ``-`` and `relax` work as for one column,
    and `Bounded` joins in too.

    Attributes
    ----------
    knots : int, optional
        The most knots on each column of the lattice. By default the data's own values are used if
        they form a lattice, and otherwise there are about ten rows to a node.

    Examples
    --------
    >>> from decomp import JointShape, ShapeRegressor
    >>> class Supermodular(JointShape):
    ...     def constraints(self, f):
    ...         return [f.partial(0, 1) >= 0]
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> ShapeRegressor(Supermodular()).fit(X, [0, 3, 3, 2]).predict(X).round(4)
    array([1., 2., 2., 3.])
    """

    knots: int | None = None

    @property
    def joint(self) -> bool:
        return True

    def relax(
        self, by: Callable[..., Any] | None = None, L: Any = None, signed: bool = False
    ) -> Shape:
        """The class of f for which ``f + L * by(x)`` is in this one.

        Parameters
        ----------
        by : callable, optional
            A NumPy function from an (n, d) array to n numbers. For `Convex` the default is half
            the squared norm. For `Monotone` it is each column, with an L of its own.
        L : float or list of float, optional
            A fixed value, or candidates, in the data's units. By default L is searched. With an L
            for each column: one number for all, or a list or dict with such an entry for each.
        signed : bool
            Search negative L too.
        """
        if by is not None and not callable(by):
            raise ShapeError(f"relax(by=...) takes a function of x, found {by!r}.")
        form = form_of(self)
        if by is None and (form is None or form.relaxed or form.bounded):
            raise ShapeError(
                f"Say what to relax {self!r} by, as in .relax(by=lambda x: x[:, 0] * x[:, 1])."
            )
        each = by is None and form is not None and not form.bend
        L = read_per_column(L, read_candidates) if each else read_candidates(L)
        return JointRelaxed(self, by, L, bool(signed))

    def __and__(self, other: Shape) -> Shape:
        if isinstance(other, Shape) and (other.joint or isinstance(other, Bounded)):
            return JointIntersection(self, other)
        return super().__and__(other)

    def __neg__(self) -> Shape:
        return JointMirror(self)


@dataclass(frozen=True, repr=False)
class Monotone(JointShape):
    """The functions that rise, or fall, in each column while the others are held.

    ``Monotone().relax()`` is the class of f for which ``f + L_1 x_1 + ... + L_d x_d`` is monotone.
    It holds every Lipschitz function.

    Parameters
    ----------
    directions : list or dict, optional
        1 or "increasing", or -1 or "decreasing", for each column. A dict is keyed by name or
        position. The default, also for a column that a dict leaves out, is increasing.

    Examples
    --------
    >>> from decomp import Monotone, ShapeRegressor
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> ShapeRegressor(Monotone([1, -1])).fit(X, [1, 3, 6, 5]).predict(X).round(4)
    array([2., 2., 6., 5.])
    """

    directions: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "directions", read_per_column(self.directions, _read_direction))

    def signs(self, frame: Frame) -> Array:
        """1 or -1 for each column."""
        return np.array([s or 1.0 for s in per_column(self.directions, frame, "direction")])

    def constraints(self, f: JointFunction) -> list[cp.Constraint]:
        x = f.unknown.sites * self.signs(f.unknown.frame)
        order = np.lexsort(x.T[::-1])
        lower, upper = (order[ends] for ends in cover_edges(x[order]))
        return [f.values[lower] <= f.values[upper]] if len(lower) else []

    def latex(self, f: str = "f") -> str:
        sign = "" if self.directions is None else "s_j "
        return rf"{sign}\partial_j {f} \ge 0"

    def __hash__(self) -> int:
        return hash(Monotone)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({'' if self.directions is None else self.directions})"


@dataclass(frozen=True, repr=False)
class Convex(JointShape):
    """The convex functions of all columns. ``-Convex()`` is the concave ones.

    ``Convex().relax()`` is the class of f for which ``f + L |x|^2 / 2`` is convex. It holds every
    function with a bounded Hessian.

    Examples
    --------
    >>> from decomp import Convex, ShapeRegressor
    >>> X = [[0, 0], [0, 2], [2, 0], [2, 2], [1, 1]]
    >>> ShapeRegressor(Convex()).fit(X, [0, 0, 0, 0, 5]).predict(X).round(4)
    array([1., 1., 1., 1., 1.])
    """

    def constraints(self, f: JointFunction) -> list[cp.Constraint]:
        return _has_supporting_planes(f, np.zeros(len(f.columns)))

    def latex(self, f: str = "f") -> str:
        return rf"\nabla^2 {f} \succeq 0"


def _has_supporting_planes(f: JointFunction, signs: Array) -> list[cp.Constraint]:
    """Through each value passes a plane that is below all others, with slopes of these signs."""
    x = f.unknown.sites
    i, j = np.nonzero(~np.eye(len(x), dtype=bool))
    if not len(i):
        return []
    slopes = cp.Variable(x.shape, name="slopes")
    rise = cp.sum(cp.multiply(slopes[i], x[j] - x[i]), axis=1) * f.unknown.frame.y.unit
    signed = [sign * slopes[:, column] >= 0 for column, sign in enumerate(signs) if sign]
    return [f.values[i] + rise <= f.values[j], *signed]


def _read_direction(direction: Any) -> int | None:
    known = {1: 1, -1: -1, "increasing": 1, "decreasing": -1, None: None}
    if direction is False or not (direction is None or np.isscalar(direction)):
        direction = repr(direction)
    if direction not in known:
        raise ShapeError(
            f"A direction is 1, -1, 'increasing' or 'decreasing', found {direction!r}. For a "
            "column with no known direction, use Monotone().relax(L={...}) to give it an L."
        )
    return known[direction]


class JointIntersection(JointShape, Intersection):
    def constraints(self, f: JointFunction) -> list[cp.Constraint]:
        # Values may be convex, and monotone, with no one function through them that is both.
        form = form_of(self)
        if form is None or not form.monotone or not form.bend or isinstance(self.right, Bounded):
            return super().constraints(f)
        signs = form.bend * form.signs(f.unknown.frame)
        planes = _has_supporting_planes(f if form.bend > 0 else -f, signs)
        return planes + super().constraints(f) if form.bounded else planes


class JointMirror(JointShape, Mirror):
    def __neg__(self) -> Shape:
        return self.base


@dataclass(frozen=True, repr=False)
class JointRelaxed(JointShape, Wrapper):
    by: Callable[..., Any] | None
    L: Any
    signed: bool

    def constraints(self, f: JointFunction) -> list[cp.Constraint]:
        for relaxation in self._relaxations(f.unknown.frame):
            f = f.plus(f.parameter(relaxation), relaxation.by)
        return constraints_of(self.base, f)

    def _relaxations(self, frame: Frame) -> list[Relaxation]:
        if self.by is not None:
            return [Relaxation(self.by, self.L, self.signed)]
        form = form_of(self.base)
        assert form is not None  # relax() has checked
        # About a distant zero, the term would swamp every digit of f.
        zero, signs = frame.origin * (abs(frame.origin) > 100 * frame.unit), form.signs(frame)
        if form.bend:
            # A monotone class widens with L only if the bowl rises in its own direction.
            centre = frame.user(frame.top * (form.bend * signs < 0)) if form.monotone else zero
            return [Relaxation(Bowl(form.bend, centre), self.L, self.signed)]
        Ls = per_column(self.L, frame, "L")
        return [Relaxation(Ramp(j, signs[j], zero[j]), L, self.signed) for j, L in enumerate(Ls)]

    def latex(self, f: str = "f") -> str:
        form = form_of(self.base)
        if self.by is not None or form is None:
            return self.base.latex(rf"({f} + L\,b)")
        if form.bend:
            return self.base.latex(rf"({f} {'-+'[form.bend > 0]} \tfrac{{L}}{{2}} \|x\|^2)")
        plain = self.base == Monotone()
        return self.base.latex(rf"({f} + \textstyle\sum_k {'' if plain else 's_k '}L_k x_k)")

    def __hash__(self) -> int:
        return hash(self.base)

    def __repr__(self) -> str:
        base = f"({self.base!r})" if isinstance(self.base, Intersection | Mirror) else self.base
        options = {"by": getattr(self.by, "__name__", self.by)}
        options["L"] = list(self.L) if isinstance(self.L, tuple) else self.L
        shown = [f"{name}={value}" for name, value in options.items() if value is not None]
        return f"{base}.relax({', '.join(shown + ['signed=True'] * self.signed)})"


@dataclass(frozen=True)
class Form:
    """A class made of built-in parts, whose values at scattered points extend to a member.

    `bend` is 1 for convex and -1 for concave, and `flip` is -1 if `order` is mirrored. If
    `relaxed`, these describe f plus its terms; bounds are always on f.
    """

    bend: int = 0
    order: Monotone | None = None
    flip: int = 1
    relaxed: bool = False
    bounded: bool = False

    @property
    def monotone(self) -> bool:
        return self.order is not None

    def signs(self, frame: Frame) -> Array:
        """Each column's direction, or 0 if there is none."""
        return 0 * frame.top if self.order is None else self.flip * self.order.signs(frame)


def form_of(shape: Any) -> Form | None:
    """Matching is by exact type, so a subclass with more constraints inherits no shortcut."""
    kind = type(shape)
    if kind in (Bounded, Positive):
        return Form(bounded=True)
    if kind in (Monotone, Convex):
        return Form(bend=1) if kind is Convex else Form(order=shape)
    if kind is JointIntersection:
        return _intersect(form_of(shape.left), form_of(shape.right))
    base = form_of(shape.base) if kind in (JointMirror, JointRelaxed) else None
    if base is None or kind is JointMirror:
        return base and replace(base, bend=-base.bend, flip=-base.flip)
    return None if base.relaxed or base.bounded else replace(base, relaxed=True)


def _intersect(a: Form | None, b: Form | None) -> Form | None:
    if a is None or b is None:
        return None
    if b == Form(bounded=True):
        return replace(a, bounded=True)
    if a.relaxed or b.relaxed or (a.bend and b.bend) or (a.monotone and b.monotone):
        return None
    return replace(a if a.monotone else b, bend=a.bend or b.bend, bounded=a.bounded or b.bounded)
