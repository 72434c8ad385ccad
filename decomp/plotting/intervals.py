"""Shading intervals on a model's figure."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from decomp.arrays import Array
from decomp.data.columns import Column
from decomp.data.tables import Data, Table
from decomp.models.functions import Levels
from decomp.models.sum import Sum
from decomp.plotting.additive import shown_terms
from decomp.plotting.canvas import FIT, along, fine_grid
from decomp.plotting.univariate import grid_table

_STYLE: dict[str, Any] = {"color": FIT, "alpha": 0.25, "lw": 0}


def shade_fit(figure: Figure, data: Data, interval: Callable[[Table], Array], label: str) -> None:
    """Around the curve in the first panel."""
    grid, ax = grid_table(data), figure.axes[0]
    _shade(ax, data.X.columns[0], grid.values[0], interval(grid), label, ax.get_ylim())
    ax.legend(frameon=False)


def shade_terms(
    figure: Figure,
    model: Sum,
    data: Data,
    interval: Callable[[Table, int], Array],
    label: str,
) -> None:
    """Around each term in its own panel."""
    places = {term.position: j for j, term in enumerate(model.terms)}
    view = figure.axes[0].get_ylim()
    for ax, term in zip(figure.axes, shown_terms(model), strict=True):
        x = np.unique(data.X.values[term.position])
        x = x if isinstance(term.f, Levels) or len(x) <= 2 else fine_grid(x)
        ends = interval(Table(data.X.columns, (x,) * len(data.X.columns)), places[term.position])
        if isinstance(term.f, Levels):
            ax.bar(np.arange(len(x)), np.ptp(ends, axis=1), 0.7, ends[:, 0], label=label, **_STYLE)
        else:
            _shade(ax, data.X.columns[term.position], x, ends, label, view)
    figure.axes[0].legend(frameon=False)


def _shade(
    ax: Axes, column: Column, x: Array, ends: Array, label: str, view: tuple[float, float]
) -> None:
    """A band that is very wide somewhere runs off the panel, so that the fit stays readable."""
    (low, high), room = ax.get_ylim(), 0.15 * (view[1] - view[0])
    ends = ends.clip(view[0] - room, view[1] + room)
    ax.fill_between(along(ax, column, x), *ends.T, label=label, **_STYLE)
    ax.set_ylim(min(low, ends.min()), max(high, ends.max()))
