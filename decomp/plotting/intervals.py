"""Shading intervals on a model's figure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from decomp.arrays import Array
from decomp.data.tables import Data, Table
from decomp.plotting.canvas import FIT, along
from decomp.plotting.univariate import grid_table


@dataclass(frozen=True)
class Shading:
    """The `ends` of an interval at some rows, for the term of a name or for the whole model."""

    ends: Callable[[Table, str | None], Array]
    label: str


def shade(ax: Axes, x: Any, ends: Array, colour: Any = FIT, label: str | None = None) -> None:
    ax.fill_between(x, *ends.T, color=colour, alpha=0.22, lw=0, label=label)


def shade_fit(ax: Axes, data: Data, shading: Shading) -> None:
    """A band that is very wide somewhere runs off the panel, so that the fit stays readable."""
    grid, (low, high) = grid_table(data), ax.get_ylim()
    room = 0.15 * (high - low)
    ends = shading.ends(grid, None).clip(low - room, high + room)
    shade(ax, along(ax, data.X.columns[0], grid.values[0]), ends, label=shading.label)
    ax.set_ylim(min(low, ends.min()), max(high, ends.max()))
    # A classifier's rows lie along the top and the bottom.
    ax.legend(frameon=False, fontsize="small", bbox_to_anchor=(0, 0.08, 1, 0.84))
