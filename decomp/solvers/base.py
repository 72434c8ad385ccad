"""What every stage-one solver offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from decomp.arrays import Array
from decomp.bases.arcs import arcs
from decomp.bases.curve import Curve
from decomp.bases.ends import without_swings
from decomp.bases.spline import Spline
from decomp.data.samples import Sample
from decomp.errors import EmptyClassError
from decomp.losses import Loss, Squared
from decomp.shapes.trace import Trace
from decomp.shapes.unknown import derivative_unit


@dataclass(frozen=True)
class Stage:
    """A class and a loss on one data set. Curves are in standard units; L is in the user's."""

    trace: Trace
    units: Any  # `Units`, or a `Frame` for several columns
    L_units: Array
    loss: Loss = field(default_factory=Squared)
    solver: str = "auto"
    # Beside an intercept, a class that fixes a level is "free" to keep it, or holds when "centred".
    anchor: str = field(default="", kw_only=True)

    @property
    def loss_unit(self) -> float:
        """What a loss of 1 in standard units is in the user's."""
        return float(np.ptp(self.loss.in_units(np.array([0.0, 1.0]), self.units.y)))

    def bound(self, L: Array) -> Array:
        """The kernel's bound in standard units, at one L or at each row of several."""
        kernel = self.trace.kernel
        return kernel.at(L) * self.units.x.unit**kernel.k / self.units.y.unit

    def variation(self, L: Array, n: float) -> tuple[float, float | None]:
        """In standard units: its price beside a loss of total weight n, and its budget, if any."""
        variation = self.trace.variation
        if variation is None:
            return 0.0, None
        size, unit = variation.size.at(L), derivative_unit(self.units, (variation.order,))
        return (0.0, size / unit) if variation.budget else (n * size * unit / self.loss_unit, None)

    def curve(self, basis: Spline, c: Array, L: Array) -> Curve:
        """The member of the class with these coefficients."""
        if self.trace.arcs and basis.degree == 1:
            return arcs(basis.breaks, c, float(self.bound(L)), self.trace.kernel.sign)
        return basis.curve(c)


class Engine(ABC):
    """Stage one on one training set. An L is a vector, with an entry for each tuned constant."""

    name: str
    penalty_scale = 1.0  # multiplies the penalty, if least squares stands in for another loss

    def __init__(self, stage: Stage) -> None:
        self.stage = stage

    @abstractmethod
    def fit(self, L: Array) -> Curve:
        """The best member of the class, constant beyond the data."""

    @abstractmethod
    def update(self, sample: Sample) -> None:
        """Take new y and weights at the same distinct x, keeping any warm start."""

    def losses(self, Ls: Array, tests: Sequence[Sample]) -> Array:
        """Total loss of the fit at each row of Ls (rows) on each test sample (columns)."""
        return self.losses_of(self.fit, Ls, tests)

    def losses_of(self, fit: Callable[[Array], Curve], Ls: Array, tests: Sequence[Sample]) -> Array:
        losses = np.full((len(Ls), len(tests)), np.inf)
        for row, L in zip(losses, Ls, strict=True):
            try:
                row[:] = self.scores(fit(L), tests)
            except EmptyClassError:
                continue  # another L may leave room
        return losses

    def tamed(self, curve: Curve, x: Array) -> Curve:
        """A fit at distinct sorted x, without its swings across wide gaps if a bound is searched.

        A spike at the edge of a gap sends every member of the class that fits it far away. A class
        with given bounds is a promise, and is kept.
        """
        trace = self.stage.trace
        if trace.order == 1 or not trace.only_bounds or all(c.given for c in trace.constants):
            return curve
        return curve if trace.variation else without_swings(curve, x)

    def scores(self, curve: Curve, tests: Sequence[Sample]) -> list[float]:
        score = self.stage.loss.score
        return [np.einsum("i,i", test.w, score(test.y, curve(test.x))) for test in tests]
