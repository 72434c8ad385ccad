"""The figure of a blend of candidates."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from decomp.data.tables import Data
from decomp.models.blend import Blend
from decomp.plotting.canvas import DATA, along, panels, plain
from decomp.plotting.univariate import draw_fit, grid_table

_MOST_CURVES = 4


def plot_blend(model: Blend, data: Data) -> Figure:
    figure, (fit, parts, weights) = panels(3)
    figure.set_figwidth(13)
    draw_fit(fit, model, data, "Blend")

    grid, order = grid_table(data), np.argsort(model.weights, kind="stable")
    x, labels = along(parts, data.X.columns[0], grid.values[0]), list(map(plain, model.names))
    colours: list[Any] = [DATA] * len(order)
    for j in order[::-1][: min(np.count_nonzero(model.weights), _MOST_CURVES)]:
        colours[j] = parts.plot(x, model.models[j].predict(grid), lw=1)[0].get_color()
    parts.set_title("The candidates of most weight")

    weights.barh(range(len(order)), model.weights[order], color=[colours[j] for j in order])
    weights.set_yticks(range(len(order)), [labels[j] for j in order], fontsize="small")
    weights.set(xlabel="weight", title="Each candidate's weight")
    return figure
