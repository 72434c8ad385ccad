"""Where to search each constant of a stage."""

from dataclasses import replace

from decomp.arrays import Array
from decomp.selection.search import Grid
from decomp.shapes.tilts import Bowl
from decomp.solvers.base import Stage
from decomp.solvers.choose import has_path_kernel


def grids(stage: Stage, x: Array) -> list[Grid]:
    """A grid for each constant, in the user's units, from the stage's x in standard units."""
    trace, found = stage.trace, []
    bowls = {r.constant for r in trace.relaxations if isinstance(r.by, Bowl)}
    levels = {bound.constant for bound in trace.recognised if not bound.k}
    origins = trace.scales(x, stage.units)[1] if trace.fixes_level else 0 * stage.L_units
    for j, (constant, unit) in enumerate(zip(trace.constants, stage.L_units, strict=True)):
        if constant.weight:
            grid = Grid(unit=unit * stage.loss_unit / stage.units.y.unit**2, falling=True)
            grid = replace(grid, ratio=2.5, length=5, rounds=3)
        elif origins[j] or j in levels:  # only those within the range of y matter
            grid = Grid(unit=unit, ratio=1.3, length=10)
        elif j in bowls:  # each candidate costs a convex fit in several columns
            grid = Grid(unit=unit, first=2.0, ratio=3.0, rounds=2)
        elif x.ndim > 1:
            grid = Grid(unit=unit, first=0.25, rounds=3)
        elif has_path_kernel(stage):
            grid = Grid(
                unit=unit, first=0.05, ratio=1.09, length=80, growth=20, refine=10, rounds=2
            )
        else:  # the constant goes as the frequency to the power of the order
            grid = Grid(unit=unit, first=0.5, ratio=1.0 + 0.75 * trace.order)
        found.append(replace(grid, given=constant.given, signed=constant.signed, origin=origins[j]))
    return found
