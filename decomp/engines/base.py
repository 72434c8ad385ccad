"""What every stage-one solver offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from decomp.arrays import Array
from decomp.bases.curve import Curve
from decomp.data.samples import Sample
from decomp.errors import EmptyClassError
from decomp.losses import Loss, Squared
from decomp.shapes.function import Units
from decomp.shapes.survey import Survey


@dataclass(frozen=True)
class Stage:
    """A class and a loss on one data set. Curves are in standard units; L is in the user's."""

    survey: Survey
    units: Units
    L_units: Array
    loss: Loss = field(default_factory=Squared)
    solver: str = "auto"


class Engine(ABC):
    """Stage one on one training set. An L is a vector, with an entry for each relaxation."""

    name: str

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

    def scores(self, curve: Curve, tests: Sequence[Sample]) -> list[float]:
        score = self.stage.loss.score
        return [np.einsum("i,i", test.w, score(test.y, curve(test.x))) for test in tests]

    def standard(self, L: Array) -> float:
        """The one L of a band, in standard units."""
        return float(L[0] / self.stage.L_units[0]) if len(L) else 0.0
