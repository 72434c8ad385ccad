"""The figures' common look: data in grey, the fit in blue, the truth dashed in black on top."""

import matplotlib.pyplot as plt
import numpy as np

BLUE, ORANGE, GREEN, PINK, GREY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#a6a6a6"

plt.rcParams.update(
    {
        "axes.prop_cycle": plt.cycler(color=[BLUE, ORANGE, GREEN, PINK]),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": "medium",
        "figure.dpi": 90,
        "legend.fontsize": "small",
        "legend.frameon": False,
    }
)


def row(count, **options):
    """The axes of a new figure with `count` panels side by side."""
    size = (max(3.7 * count, 5.5), 3.1)
    return plt.subplots(1, count, figsize=size, layout="constrained", **options)[1]


def show(ax, x, y, fit, truth, title=None):
    """Draw the data, and the functions `fit` and `truth`, over the range of x."""
    grid = np.linspace(np.min(x), np.max(x), 1000)
    ax.plot(x, y, ".", color=GREY, ms=4 if len(x) < 400 else 2)
    ax.plot(grid, fit(grid), color=BLUE, lw=2, label="fit")
    ax.plot(grid, truth(grid), "k--", lw=1, label="truth")
    ax.set(xlabel="x", title=title)
