"""The shapes that are a penalty on roughness."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import cvxpy as cp

from decomp.errors import ShapeError
from decomp.shapes.base import Shape, Wrapper, constraints_of
from decomp.shapes.constants import read_candidates
from decomp.shapes.function import Function
from decomp.shapes.latex import derivative


@dataclass(frozen=True, repr=False)
class Smooth(Shape):
    """A spline with a penalty on the mean square of its derivative of order k.

    Restricted likelihood sets the penalty's strength. As `L_` it is shown as a frequency, one over
    the bandwidth; at L = 0 the fit is a polynomial of degree k - 1. On several columns it is a
    surface, with a strength for each column and each interaction.

    Parameters
    ----------
    k : int
        From 1 to 4. ``Smooth(2)`` is like a cubic smoothing spline.
    jumps : bool
        Add a step wherever the data show a clear one.
    ranked : bool
        Measure the bandwidth partly in ranks of x, so that it narrows where the data are dense.
    adaptive : bool
        Lighten the penalty where the fit is rough, and stiffen it elsewhere.
    kinks : bool
        Add a few changes of slope, if the data call for them.
    strength : float or list of float, optional
        A fixed weight for the penalty, or candidates for held-out rows to choose from. The fit
        minimises the mean loss plus this times the penalty, and the options above do not apply.

    Examples
    --------
    >>> import numpy as np
    >>> from decomp import ShapeRegressor, Smooth
    >>> x = np.linspace(0, 1, 200)
    >>> model = ShapeRegressor(Smooth(3, jumps=True)).fit(x, x**2 - (x > 0.5))
    >>> model.predict([0.4, 0.6]).round(2)
    array([ 0.16, -0.64])
    """

    k: int = 2
    jumps: bool = False
    ranked: bool = False
    adaptive: bool = False
    _: KW_ONLY
    kinks: bool = False
    strength: Any = None

    def __post_init__(self) -> None:
        if self.k not in (1, 2, 3, 4):
            raise ShapeError(f"Smooth takes an order k from 1 to 4, found {self.k!r}.")
        if self.strength is not None:
            object.__setattr__(self, "strength", read_candidates(self.strength, "strength"))

    def penalty(self, f: Function) -> cp.Expression:
        options = self.jumps, self.ranked, self.adaptive, self.kinks
        return f.tuned("strength", self.strength) * f.roughness(self.k, *options)

    def latex(self, f: str = "f") -> str:
        return rf"\textstyle\int ({derivative(f, self.k)})^2 \text{{ is small}}"

    def __neg__(self) -> Shape:
        return self

    def __repr__(self) -> str:
        shown = (name for name, on in vars(self).items() if on is not None and on is not False)
        options = (f", {name}={getattr(self, name)}" for name in shown if name != "k")
        return f"{type(self).__name__}({self.k}{''.join(options)})"


@dataclass(frozen=True, repr=False)
class Auto(Shape):
    """The default: a penalised spline whose order, bandwidth, jumps and kinks come from the data.

    ``Auto() & A`` is such a fit that is surely in the class A. On a table, or in a sum, a bare
    ``Auto()`` gives a term to each column that no other term names. It takes missing values, and
    columns of text or categories. It also adds each pair of those columns that the data support.

    Such a pair is the term ``Auto().on(a, b)``. Beside terms for a and b, it holds only what they
    cannot, and it may jump along either column.

    Parameters
    ----------
    interactions : int, optional
        The most pairs of columns that a bare ``Auto()`` may add. 0 keeps the model additive.

    Examples
    --------
    >>> import numpy as np
    >>> from decomp import Auto, C, ShapeRegressor
    >>> x = np.linspace(0, 1, 500)
    >>> y = np.random.default_rng(0).normal(x**2 + (x > 0.5), 0.1)
    >>> ShapeRegressor(Auto() & C(1)).fit(x, y).predict([0.3, 0.7]).round(1)
    array([0.1, 1.5])
    """

    interactions: int | None = None

    def __post_init__(self) -> None:
        most = self.interactions
        if most is not None and not (isinstance(most, Integral) and most >= 0):
            raise ShapeError(f"interactions must be None or a whole number from 0, found {most!r}.")

    def penalty(self, f: Function) -> cp.Expression:
        return f.tuned("strength") * f.roughness(None, jumps=True, adaptive=True, kinks=True)

    def latex(self, f: str = "f") -> str:
        return rf"{f} \text{{ is smooth but for a few jumps and kinks}}"

    def __neg__(self) -> Shape:
        return self

    def __repr__(self) -> str:
        return f"Auto({'' if self.interactions is None else f'interactions={self.interactions}'})"


class Unpenalised(Wrapper):
    """The class of a shape, without its penalty."""

    def constraints(self, f: Function) -> list[cp.Constraint]:
        return constraints_of(self.base, f)

    def penalty(self, f: Function) -> None:
        return None

    def __repr__(self) -> str:
        return f"the class of {self.base!r}"
