"""The figure of a single-index model."""

import numpy as np
from matplotlib.figure import Figure

from decomp.data.tables import Data, Table
from decomp.losses import Loss
from decomp.models.single_index import SingleIndexModel
from decomp.plotting.canvas import FIT, draw_points, fine_grid, panels, plain


def plot_single_index(model: SingleIndexModel, data: Data, loss: Loss) -> Figure:
    figure, (link, bars) = panels(2)
    data = data if data.w is None else data.take(data.w > 0)
    index = model.index(data.X)
    grid = fine_grid(index.values[0])
    draw_points(link, index.columns[0], index.values[0], data.y)
    fit = loss.inverse_link(model.inner.predict(Table(index.columns, (grid,))))
    link.plot(grid, fit, color=FIT, lw=2)
    link.set(title="The link", xlabel="index", ylabel=plain(data.response))
    shown = np.sort(abs(model.reach).argsort()[-20:])
    labels = [plain(name) for name in model.coef.index[shown]]
    bars.barh(range(len(shown)), model.reach[shown], color=FIT, tick_label=labels)
    bars.invert_yaxis()
    bars.set(title="The index", xlabel="coefficient \N{MULTIPLICATION SIGN} standard deviation")
    return figure
