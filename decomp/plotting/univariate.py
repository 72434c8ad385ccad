"""The figure of one class of one covariate."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from decomp.data.tables import Data, Table
from decomp.models.base import Model
from decomp.plotting.canvas import (
    FIT,
    SECOND,
    THIRD,
    along,
    draw_path,
    draw_points,
    fine_grid,
    panels,
    plain,
)


def grid_table(data: Data) -> Table:
    """A fine grid over the one covariate."""
    x = data.X.values[0]
    return Table(data.X.columns, (fine_grid(x if data.w is None else x[data.w > 0]),))


def draw_fit(ax: Axes, model: Model, data: Data, title: str) -> None:
    column, grid = data.X.columns[0], grid_table(data)
    draw_points(ax, column, data.X.values[0], data.y)
    ax.plot(along(ax, column, grid.values[0]), model.predict(grid), color=FIT, lw=2)
    ax.set_ylabel(plain(data.response))
    ax.set_title(plain(title), wrap=True)


def draw_decomposition(ax: Axes, model: Model, data: Data) -> None:
    grid = grid_table(data)
    parts, x = model.components(grid), along(ax, data.X.columns[0], grid.values[0])
    # Measured from the first x, the polynomial shares a scale with f.
    polynomial = model.leading.terms[0].polynomial(grid, from_start=True)
    ax.plot(x, parts["f"] + polynomial, color=SECOND, label="g, which has the shape")
    ax.plot(x, polynomial, color=THIRD, ls="--", label="polynomial")
    ax.plot(x, parts["f"], color=FIT, label="f")
    ax.set_title("f = g \N{MINUS SIGN} polynomial")
    ax.legend(frameon=False)


def plot_univariate(model: Model, data: Data) -> Figure:
    (term,) = model.leading.terms
    path, relaxed = term.search, term.relaxed
    varied = [j for j in range(len(path.best)) if len(np.unique(path.Ls[:, j])) > 1]
    figure, axes = panels(1 + relaxed + len(varied))
    draw_fit(axes[0], model, data, repr(term.shape))
    if relaxed:
        draw_decomposition(axes[1], model, data)
    for ax, j in zip(axes[1 + relaxed :], varied, strict=True):
        # With several L, each value shows its best loss over the others.
        profile = model.path.groupby(path.Ls[:, j])["loss"].min()
        draw_path(
            ax, profile.index.to_numpy(), profile.to_numpy(), path.best[j], model.path.columns[j]
        )
    return figure
