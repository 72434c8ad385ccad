"""What the joint engines share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from decomp.arrays import Array
from decomp.bases.lattice import Lattice
from decomp.data.points import Frame
from decomp.shapes.base import Shape
from decomp.shapes.forms import Form
from decomp.shapes.relaxation import Relaxation, evaluate_by
from decomp.solvers.base import Stage

Surface = Callable[[Array], Array]  # from points to values, both in standard units


@dataclass(frozen=True)
class JointStage(Stage):
    """A stage of several columns. A class with no `form` is fitted on the `lattice`."""

    lattice: Lattice | None = None

    @property
    def shape(self) -> Shape:
        return self.trace.shape

    @property
    def frame(self) -> Frame:
        return self.units

    @property
    def form(self) -> Form | None:
        return self.trace.form

    @property
    def relaxations(self) -> tuple[Relaxation, ...]:
        return self.trace.relaxations

    @property
    def bounds(self) -> tuple[float, float]:
        return self.trace.bounds

    @property
    def standard_bounds(self) -> Array:
        return self.frame.y.standard(np.array(self.bounds))

    def terms(self, x: Array) -> Array:
        """What each L multiplies (columns), at rows of the user's x."""
        terms = np.zeros((len(x), len(self.trace.constants)))
        for relaxation in self.relaxations:
            terms[:, relaxation.constant] = relaxation.sign * evaluate_by(relaxation.by, x)
        return terms

    def shift(self, u: Array, L: Array) -> Array:
        """g - f, in standard units."""
        return self.terms(self.frame.user(u)) @ L / self.frame.y.unit


class JointEngine(ABC):
    """Least squares in a class, at distinct points `x` in lexicographic order."""

    name: str
    rows = 0.0  # what multiplies a penalty, if not the total weight

    def __init__(self, stage: JointStage, x: Array) -> None:
        self.stage, self.x = stage, x

    @abstractmethod
    def solve(self, y: Array, w: Array, L: Array) -> tuple[Array, Array]:
        """The fit's coefficients, and its values at `x`. L is in the user's units."""

    @abstractmethod
    def surface(self, c: Array, w: Array, L: Array) -> Surface:
        """The member of the class with these coefficients."""


@dataclass(frozen=True)
class Shifted:
    """f, from the g that has the shape."""

    g: Surface
    stage: JointStage
    L: Array
    limits: tuple[float, float] = (-np.inf, np.inf)

    def __call__(self, u: Array) -> Array:
        return (self.g(u) - self.stage.shift(u, self.L)).clip(*self.limits)
