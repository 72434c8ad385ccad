"""The figure of a test of a shape."""

import numpy as np
from matplotlib.figure import Figure

from decomp.inference.verdict import Departure, Stretch
from decomp.plotting.canvas import DATA, FIT, SECOND, along, draw_points, panels, plain


def plot_departure(departure: Departure, stretches: list[Stretch], title: str) -> Figure:
    figure, (fits, gaps) = panels(2)
    figure.set_size_inches(10, 3.8)
    step = max(len(departure.x) // 4000, 1)
    column, smooth, gap = departure.column, departure.smooth[::step], departure.gap[::step]
    draw_points(fits, column, departure.x, departure.y)
    x = along(fits, column, departure.x[::step])
    fits.plot(x, smooth, color=SECOND, lw=2, label="free smooth")
    fits.plot(x, smooth - gap, color=FIT, lw=2, label="nearest in the class")
    fits.set_ylabel(plain(departure.response))
    fits.set_title(plain(title), wrap=True)
    fits.legend(frameon=False)

    gaps.axhline(0, color=DATA, lw=1)
    gaps.plot(along(gaps, column, departure.x[::step]), gap, color=SECOND)
    gaps.set(ylabel="free smooth \N{MINUS SIGN} nearest", title="Where the data leave the class")
    for start, end, _, _ in stretches:
        for ax in (fits, gaps):
            ax.axvspan(*along(ax, column, np.array([start, end])), color=SECOND, alpha=0.1, lw=0)
    return figure
