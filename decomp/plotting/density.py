"""The figure of a density."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from decomp.arrays import Array
from decomp.data.tables import Data
from decomp.models.density.model import ClassDensity, DensityModel
from decomp.plotting.canvas import DATA, FIT, along, panels, plain
from decomp.plotting.choice import choice_panels, draw_choice


def plot_density(model: DensityModel, data: Data) -> Figure:
    column, distribution = model.column, model.distribution
    scale, w = distribution.scale, np.ones(len(data)) if data.w is None else data.w
    x = scale.user(scale.standard(data.X.values[0]))[w > 0]
    order = np.argsort(x)
    x, w = x[order], w[w > 0][order] / w.sum()
    # Far tails are left out, or the bulk would be a single bar.
    low, first, third, high = np.quantile(x, [0, 0.25, 0.75, 1])
    reach = 6 * (third - first) or np.inf
    low, high = max(low, first - reach), min(high, third + reach)
    pad = 0.04 * (high - low) * (not scale.periodic)
    grid = np.linspace(low - pad, high + pad, 2000)[:-1]

    figure, axes = panels(2 + choice_panels(model))
    edges = _bin_edges(x, low, high)
    heights = np.histogram(x, edges, weights=w)[0] / np.diff(edges)
    axes[0].fill_between(
        along(axes[0], column, edges),
        np.append(heights, 0),
        step="post",
        color=DATA,
        alpha=0.4,
        lw=0,
    )
    axes[0].plot(along(axes[0], column, grid), distribution.pdf(grid), color=FIT, lw=2)
    axes[0].set(ylabel="density" + " per day" * (column.kind != "numbers"), ylim=(0, None))
    title = model.facts()["class"] if isinstance(model, ClassDensity) else "Mixture"
    axes[0].set_title(plain(title), wrap=True)
    _draw_cdf(axes[1], model, grid, np.append(0, np.cumsum(w))[np.searchsorted(x, grid, "right")])
    draw_choice(axes[2:], model)
    return figure


def _bin_edges(x: Array, low: float, high: float) -> Array:
    """Equal bins. On rounded data, each holds a whole number of the steps."""
    step = np.diff(np.unique(x)).min()
    width = (high - low) / np.clip(3 * len(x) ** (1 / 3), 5, 120)
    width = step * np.ceil(width / step) if step > width / 50 else width
    return low - step / 2 + width * np.arange(np.ceil((high - low + step) / width) + 1)


def _draw_cdf(ax: Axes, model: DensityModel, grid: Array, seen: Array) -> None:
    at = along(ax, model.column, grid)
    ax.plot(at, seen, color=DATA, lw=4, alpha=0.5, label="data")
    ax.plot(at, model.distribution.cdf(grid), color=FIT, label="fit")
    ax.set(ylabel="probability", title="Distribution function")
    ax.legend(frameon=False)
