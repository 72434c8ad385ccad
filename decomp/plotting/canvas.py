"""Pieces that the figures share."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from decomp.arrays import Array
from decomp.data.columns import Column

FIT, SECOND, THIRD, DATA = "#0072b2", "#d55e00", "#009e73", "#8c8c8c"


class _ShownOnce(Figure):
    """A notebook draws a cell's last value, and then each open figure. This one closes itself."""

    def _repr_mimebundle_(self, **_: Any) -> None:
        if "inline" in plt.get_backend():
            plt.close(self)


def panels(count: int, per_row: int = 3) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels."""
    columns = min(count, per_row)
    rows = -(-count // columns)
    size = (max(4.0 * columns, 5.5), 3.4 * rows)
    figure = plt.figure(figsize=size, layout="constrained", FigureClass=_ShownOnce)
    axes = [figure.add_subplot(rows, columns, at + 1) for at in range(count)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def plain(name: Any) -> str:
    """A name that matplotlib will not read as maths, or hide from a legend."""
    return str(name).replace("$", r"\$").replace("_", "\N{WORD JOINER}_", str(name).startswith("_"))


def along(ax: Axes, column: Column, x: Array) -> Any:
    """Label the horizontal axis for a column, and give x as it should be drawn."""
    ax.set_xlabel(plain(column.name) + " (days)" * (column.kind == "durations"))
    if column.kind != "dates":
        return x
    ax.xaxis_date(column.zone)
    locator = AutoDateLocator(column.zone, minticks=2, maxticks=6)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, column.zone))
    return column.decode(x)


def fine_grid(x: Array) -> Array:
    """Points for drawing a function: evenly spread, and also where the data are."""
    return np.union1d(np.linspace(x.min(), x.max(), 600), x[:: max(len(x) // 2000, 1)])


def draw_points(ax: Axes, column: Column, x: Array, y: Array) -> None:
    """Scatter the data, or 20,000 rows of it."""
    rows = np.random.default_rng(0).permutation(len(x))[:20_000]
    size, alpha = np.clip(3000 / len(rows), 3, 16), np.clip(20 / np.sqrt(len(rows)), 0.2, 0.7)
    ax.scatter(
        along(ax, column, x[rows]), y[rows], s=size, c=DATA, alpha=alpha, lw=0, rasterized=True
    )


def draw_path(ax: Axes, L: Array, loss: Array, best: float, name: str = "L") -> None:
    """The validation curve, with the chosen value of a constant marked."""
    finite = np.isfinite(loss)
    L, loss = L[finite], loss[finite]
    ax.plot(L, loss, ".-", color=FIT, ms=4, lw=1)
    ax.axvline(best, color=SECOND, ls="--", lw=1, label=f"{plain(name)} = {best:.3g}")
    if L.any():
        ax.set_xscale("symlog", linthresh=10 ** np.ceil(np.log10(np.abs(L[L != 0]).min())))
        ax.set_xlim(left=None if L.min() else 0)
    if loss.min() > 0 and loss.max() > 10 * loss.min():
        ax.set_yscale("log")
    ax.set(xlabel=plain(name), ylabel="held-out loss", title="Validation curve")
    ax.legend(frameon=False)
