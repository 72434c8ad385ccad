"""A penalised spline plus steps, as a candidate for one term."""

from dataclasses import dataclass, replace

import numpy as np

from decomp.data.samples import Sample
from decomp.selection.search import Grid
from decomp.shapes.smooth import Smooth
from decomp.solvers.base import Engine, Stage
from decomp.solvers.jumps import find_steps
from decomp.solvers.smoothing import SmoothingEngine

STEPPED = Smooth(2, jumps=True)


@dataclass(frozen=True)
class SteppedStage(Stage):
    """Its L is the frequency of `Smooth`. Each engine finds its own steps, in its own rows."""

    @staticmethod
    def like(relaxed: Stage) -> "SteppedStage":
        """With the units and the tails of a relaxed class."""
        return SteppedStage(**vars(replace(relaxed, L_units=np.array([1 / relaxed.units.x.unit]))))

    @property
    def grid(self) -> Grid:
        return Grid(first=3.0 * self.L_units[0], ratio=1.7, length=4, rounds=0)

    def engine(self, sample: Sample) -> Engine:
        return SmoothingEngine(self, sample, STEPPED, None, find_steps(sample))
