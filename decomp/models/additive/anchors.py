"""Classes that adding a constant can leave, such as `Bounded`, beside the free intercept."""

from dataclasses import replace

import numpy as np

from decomp.data.samples import Scale
from decomp.errors import ShapeError
from decomp.shapes.level import Level
from decomp.solvers.base import Stage

PULL = 1e-6  # of a term's mean towards 0, which settles its level where the class does not


def anchored(stage: Stage, level: Level | None) -> Stage:
    """The stage itself if its class ignores constants. Otherwise, one that knows how it does not.

    If the class takes any function that is raised or lowered far enough, an intercept would undo
    it, so it is imposed on the centred term.
    """
    shape, unit = stage.trace.shape, stage.units.y.unit
    if level is None:
        return stage
    if not (level.one_sided and level.alone):
        # Solvers need numbers near 1, so a class that lies far from 0 gets an origin near it.
        origin = 100 * np.round(level.height / unit / 100) * unit
        return replace(stage, units=replace(stage.units, y=Scale(origin, unit)), anchor="free")
    if stage.trace.bounds[0] >= 0 or stage.trace.bounds[1] <= 0:
        raise ShapeError(
            f"{shape!r} restricts only the level of a term, which the intercept would undo. Give "
            f"the term a shape too, as in F(2) & {shape!r}."
        )
    return replace(stage, anchor="centred")
