"""The figure of a joint model: a map for two columns, and slices for any other number."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from decomp.arrays import Array, Index
from decomp.data.tables import Data, Table
from decomp.losses import Loss
from decomp.models.base import Model
from decomp.plotting.canvas import FIT, SECOND, THIRD, along, draw_path, draw_points, panels, plain
from decomp.plotting.univariate import draw_fit
from decomp.selection.search import Path

MOST_COLUMNS = 12
MOST_DOTS = 2000


def plot_joint(model: Model, data: Data, loss: Loss) -> Figure:
    data = data if data.w is None else data.take(data.w > 0)
    (term,) = model.leading.terms
    d, path, title = len(data.X.columns), term.search, repr(term.shape)
    varied = [j for j in range(len(path.best)) if len(np.unique(path.Ls[:, j])) > 1][:MOST_COLUMNS]
    views = 1 + (term.relaxed and model is model.leading) if d == 2 else min(d, MOST_COLUMNS)
    count = views + len(varied)
    figure, axes = panels(count, {4: 2, 7: 4, 8: 4}.get(count, 3))
    if d == 1:
        draw_fit(axes[0], model, data, title)
    elif d == 2:
        _draw_maps(axes[:views], model, data, loss)
        figure.suptitle(plain(title), wrap=True)
    else:
        _draw_slices(axes[:views], model, data, loss)
        figure.suptitle(f"{plain(title)}, along each column", wrap=True)
    for ax, j in zip(axes[views:], varied, strict=True):
        rows = _line(path, j)
        draw_path(ax, path.Ls[rows, j], path.loss[rows], path.best[j], model.path.columns[j])
        ax.set_xlabel(plain(term.L_names[j]))
    return figure


def _line(path: Path, j: int) -> Index:
    """The best of the searches along L number j, each of which held the other L fixed."""
    lines = np.unique(np.delete(path.Ls, j, axis=1), return_inverse=True, axis=0)[1]
    counts = np.bincount(lines)
    searched = np.flatnonzero(counts[lines] >= min(counts.max(), 5))
    return np.flatnonzero(lines == lines[searched[path.loss[searched].argmin()]])


def _draw_maps(axes: list[Axes], model: Model, data: Data, loss: Loss) -> None:
    """The fit with the data on the same colour scale; then g, if there is a second panel."""
    (first, second), (x0, x1) = data.X.columns, data.X.values
    mesh = np.meshgrid(*(np.linspace(x.min(), x.max(), 120) for x in (x0, x1)))
    parts = model.components(Table(data.X.columns, tuple(x.ravel() for x in mesh)))
    fit = loss.inverse_link(parts["f"].to_numpy())
    maps = {"Fit and data": fit, "g, which has the shape": parts.get("g", parts["f"]).to_numpy()}
    for ax, (title, values) in zip(axes, maps.items(), strict=False):
        norm = Normalize(values.min(), values.max())
        ax.figure.colorbar(
            ScalarMappable(norm), ax=ax, label=plain(data.response) if values is fit else "g"
        )
        across, up = along(ax, first, mesh[0][0]), _upward(mesh[1][:, 0], data)
        z = values.reshape(mesh[0].shape)
        ax.pcolormesh(across, up, z, norm=norm, rasterized=True)
        ax.contour(across, up, z, 8, colors="white", linewidths=0.4, linestyles="solid")
        ax.set(title=title, ylabel=plain(second.name) + " (days)" * (second.kind == "durations"))
        if values is fit:
            rows = np.random.default_rng(0).permutation(len(data))[:MOST_DOTS]
            ax.scatter(
                along(ax, first, x0[rows]), _upward(x1[rows], data), c=data.y[rows],
                s=np.clip(5000 / len(rows), 4, 24), norm=norm, edgecolors="k", lw=0.2,
            )  # fmt: skip


def _upward(x: Array, data: Data) -> Array:
    column = data.X.columns[1]
    return column.decode(x) if column.kind == "dates" else x


def _draw_slices(axes: list[Axes], model: Model, data: Data, loss: Loss) -> None:
    """The fit along each column, with all the others at one of their quartiles."""
    levels = {
        0.75: ("upper quartile", SECOND),
        0.5: ("median", FIT),
        0.25: ("lower quartile", THIRD),
    }
    for j, ax in enumerate(axes):
        column, x = data.X.columns[j], data.X.values[j]
        draw_points(ax, column, x, data.y)
        grid = np.linspace(x.min(), x.max(), 200)
        for q, (label, colour) in levels.items():
            values = [
                np.full(len(grid), np.quantile(v, q, method="nearest")) for v in data.X.values
            ]
            values[j] = grid
            f = model.predict(Table(data.X.columns, tuple(values)))
            ax.plot(along(ax, column, grid), loss.inverse_link(f), c=colour, label=label)
    axes[0].set_ylabel(plain(data.response))
    axes[0].legend(title="others at their", fontsize="small", title_fontsize="small")
