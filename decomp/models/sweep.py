"""The fits of one class, and their held-out loss, along each of its tuned constants."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from decomp.arrays import Array
from decomp.data.tables import Data
from decomp.errors import ShapeError
from decomp.models.additive.slots import tuned_roughness
from decomp.models.axis import Axis
from decomp.models.fit import fit_model
from decomp.models.sum import Sum
from decomp.models.terms import Placed, place
from decomp.models.univariate import UnivariateTask, fit_curve
from decomp.selection.search import Grid
from decomp.selection.splits import Split
from decomp.settings import Settings
from decomp.shapes.base import Shape
from decomp.shapes.constants import Constant
from decomp.two_stage import HeldOut, cross_validate

_STEPS = 24  # on each side of the chosen value


@dataclass(frozen=True)
class Track:
    """The held-out `loss` at some `values` of one constant, with the others as they were chosen."""

    position: int
    name: str
    values: Array
    loss: Array


@dataclass(frozen=True)
class Sweep:
    """A class on its data, the constants that were `chosen`, and a track for each free one."""

    term: Placed
    task: UnivariateTask
    chosen: Array
    tracks: tuple[Track, ...]

    @staticmethod
    def of(shape: Shape, data: Data) -> "Sweep":
        if not isinstance(shape, Shape) or shape.joint:
            raise ShapeError(f"explore takes one class of one column, such as F(2), not {shape!r}.")
        settings = Settings()
        task = UnivariateTask(*Axis.of(data, settings).stage(shape))
        constants, roughness = task.stage.trace.constants, tuned_roughness(task.stage.trace)
        if all(constant.fixed for constant in constants):
            raise ShapeError(
                f"{shape!r} has no constant to tune; explore needs one, as in F(2) or Smooth(2)."
            )
        if roughness and (
            roughness.jumps or roughness.ranked or roughness.adaptive or roughness.kinks
        ):
            raise ShapeError(
                f"{shape!r} learns more than a strength from the data, so no slider can show it; "
                "explore a plain Smooth(k) instead."
            )
        splits = task.splits()
        search = cross_validate(task, splits, settings)
        chosen = search.best
        if roughness:  # restricted likelihood chooses its strength, and not the folds
            tuned = fit_model(shape, data, settings).tuned
            chosen = np.array(
                [tuned.get(c.name, L) for c, L in zip(constants, chosen, strict=True)]
            )

        tracks = []
        for j, constant in enumerate(constants):
            if not constant.fixed:
                grids = [Grid(given=(value,)) for value in chosen]
                grids[j] = Grid(given=constant.given or _even(constant, chosen[j], search.Ls[:, j]))
                path = cross_validate(_Line(grids, task.w, task.held_out), splits, settings)
                kept = np.isfinite(path.loss)
                loss = task.stage.loss.in_units(path.loss[kept], task.stage.units.y)
                tracks.append(Track(j, constant.name, path.Ls[kept, j], loss))
        return Sweep(place(shape, data.X)[0], task, chosen, tuple(tracks))

    @property
    def data(self) -> Data:
        return self.task.axis.data

    def at(self, values: Sequence[float]) -> Sum:
        """The fit to all rows, at a value for each track."""
        L = self.chosen.copy()
        L[[track.position for track in self.tracks]] = values
        return fit_curve(self.term, self.task.axis, self.task.stage, L)


@dataclass(frozen=True)
class _Line:
    """A task with other grids."""

    grids: Sequence[Grid]
    w: Array
    held_out: Callable[[Split], HeldOut]


def _even(constant: Constant, chosen: float, tried: Array) -> tuple[float, ...]:
    """Values in equal ratios, through the chosen one, from too stiff a fit to too rough a one."""
    sizes = np.abs(tried[tried != 0])
    centre = abs(chosen) or float(np.median(sizes))
    # A penalty's weight goes as a high power of the bandwidth, so it must move much further.
    ratio = (1e5 if constant.weight else 1e2) ** (1 / _STEPS)
    # A choice of almost no flexibility must not hide the rough fits that the search saw.
    further = np.log(centre / sizes.min() if constant.weight else sizes.max() / centre)
    steps = np.arange(-_STEPS, max(_STEPS, int(further / np.log(ratio))) + 1)
    values = np.sort(centre * ratio ** (-steps if constant.weight else steps)).tolist()
    negative = [-value for value in values[::-1]] if constant.signed else []
    zero = [0.0] if chosen == 0 or not constant.weight else []
    return (*negative, *zero, *values)
