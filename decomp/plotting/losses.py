"""Figures under losses other than squared error, and of several fits at once."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from decomp.arrays import Array
from decomp.data.tables import Data, Table
from decomp.losses import Logistic, Loss, Tweedie
from decomp.models.base import Model
from decomp.models.bundle import Bundle
from decomp.models.sum import Sum
from decomp.plotting.canvas import FIT, along, draw_points, fine_grid, panels, plain
from decomp.plotting.intervals import Shading, shade

_MOST_PANELS = 24
LINKS: dict[type, str] = {Logistic: "log-odds", Tweedie: "log mean"}


def on_response(figure: Figure, model: Model, data: Data, loss: Loss) -> None:
    """Redraw the first panel of a curve's figure on the scale of y."""
    if len(data.X.columns) == 1 and model.leading.alone:
        ax = figure.axes[0]
        title = ax.get_title()
        ax.clear()
        grid = fine_grid(data.X.values[0])
        fit = loss.inverse_link(model.predict(Table(data.X.columns, (grid,))))
        _draw_data(ax, data, fit, loss)
        ax.plot(along(ax, data.X.columns[0], grid), fit, color=FIT, lw=2)
        ax.set_ylabel(plain(data.response))
        ax.set_title(title, wrap=True)
    if model.curve is not None and isinstance(model, Sum) and model.terms[0].relaxed:
        figure.axes[1].set_ylabel(LINKS.get(type(loss), ""))


def _draw_data(ax: Axes, data: Data, fit: Array, loss: Loss) -> None:
    """The rows, less those so far off that they would flatten the fit. Labels get local shares."""
    column, x, y = data.X.columns[0], data.X.values[0], data.y
    if isinstance(loss, Logistic):
        w = np.ones(len(x)) if data.w is None else data.w
        edges = np.quantile(x, np.linspace(0, 1, int(2 * len(x) ** (1 / 3)) + 1)[1:-1])
        bins = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
        at, share = (np.bincount(bins, w * part) / np.bincount(bins, w) for part in (x, y))
        ax.plot(along(ax, column, at), share, "o", c="k", ms=3, label="observed share")
        ax.legend(fontsize="small", bbox_to_anchor=(0, 0.08, 1, 0.84))  # between the two labels
    low, high = np.quantile(y, [0.02, 0.98])
    low, high = min(low, np.quantile(fit, 0.02)), max(high, np.quantile(fit, 0.98))
    near = (np.abs(y - (low + high) / 2) <= 1.5 * (high - low)) | (not loss.shifts)
    draw_points(ax, column, x[near], y[near])
    if not near.all():
        ax.text(1, 0, f"{(~near).sum()} far rows hidden", ha="right", va="bottom", size="small",
                transform=ax.transAxes)  # fmt: skip


def plot_bundle(model: Bundle, data: Data, loss: Loss, shading: Shading | None) -> Figure:
    """A curve for each fit along each column, with the others held at a typical value."""
    columns = data.X.columns[:_MOST_PANELS]
    figure, axes = panels(len(columns), 4 if len(columns) in (4, 7, 8) else 3)
    typical = [np.nanquantile(x, 0.5, method="nearest") for x in data.X.values]
    colours = colormaps["viridis"](np.linspace(0, 0.85, len(model.keys)))
    for position, (ax, column) in enumerate(zip(axes, columns, strict=True)):
        x = data.X.values[position]
        x = x[~np.isnan(x)]
        levels = position in model.categorical or column.kind == "categories"
        grid = np.unique(x) if levels else fine_grid(x)
        values = [np.full(len(grid), value) for value in typical]
        values[position] = grid
        fits = loss.inverse_link(model.predict(Table(data.X.columns, tuple(values))))
        if isinstance(loss, Logistic):
            fits = fits / fits.sum(axis=1, keepdims=True)
        elif len(columns) == 1 and not levels:
            _draw_data(ax, data, fits, loss)
        shown, style = along(ax, column, grid), "-"
        if levels:
            shown, style = [plain(level) for level in column.decode(grid)], "o"
        for key, fit, colour in zip(model.keys, fits.T, colours, strict=True):
            ax.plot(shown, fit, style, color=colour, label=plain(key))
        if shading and not levels:
            ends = shading.ends(Table(data.X.columns, tuple(values)), None)
            for k, colour in enumerate(colours):
                shade(ax, shown, ends[:, k], colour)
        if ax is not axes[0]:
            ax.sharey(axes[0])
    axes[0].autoscale(axis="y")
    axes[0].set_ylabel("probability" if isinstance(loss, Logistic) else plain(data.response))
    lines = axes[0].lines[-len(model.keys) :]
    figure.legend(handles=lines, title=model.keys.name, frameon=False, loc="outside right center")
    if len(data.X.columns) > 1:
        figure.suptitle("Along each column, with the others at their medians")
    return figure
