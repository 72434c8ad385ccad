"""The plain terms of an additive model."""

from dataclasses import dataclass

import cvxpy as cp

from decomp.shapes.base import Shape
from decomp.shapes.function import Function
from decomp.shapes.latex import derivative


class Linear(Shape):
    """The straight lines.

    Examples
    --------
    >>> from decomp import C, Linear, ShapeRegressor
    >>> X, y = [[0, 0], [1, 0], [0, 1], [1, 1]], [0, 2, 5, 7]
    >>> ShapeRegressor(Linear().on(0) + C(1).on(1)).fit(X, y).predict([[3, 1]]).round(4)
    array([11.])
    """

    def constraints(self, f: Function) -> list[cp.Constraint]:
        return [f.derivative(2) == 0]

    def latex(self, f: str = "f") -> str:
        return f"{derivative(f, 2)} = 0"

    def __neg__(self) -> Shape:
        return self


@dataclass(frozen=True, repr=False)
class Categorical(Shape):
    """An effect for each level of a column of text, categories or numeric codes.

    Parameters
    ----------
    shrink : bool
        Make it a random effect: the levels are drawn towards their mean, by as much as restricted
        likelihood asks. A missing value is then a level, and a new level has an effect of zero.

    Examples
    --------
    >>> import pandas as pd
    >>> from decomp import C, Categorical, ShapeRegressor
    >>> X = pd.DataFrame({"site": list("aabb"), "dose": [1, 2, 1, 2]})
    >>> model = ShapeRegressor(Categorical().on("site") + C(1).on("dose")).fit(X, [0, 1, 4, 5])
    >>> model.components(X)["site"].round(4).tolist()
    [-2.0, -2.0, 2.0, 2.0]
    """

    shrink: bool = False

    def constraints(self, f: Function) -> list[cp.Constraint]:
        return []

    def __repr__(self) -> str:
        return f"Categorical({'shrink=True' * bool(self.shrink)})"

    def latex(self, f: str = "f") -> str:
        return rf"{f} \text{{ free at each level}}"

    def __neg__(self) -> Shape:
        return self
