"""The figure of a single-index model."""

from dataclasses import replace

from matplotlib.figure import Figure

from decomp.data.tables import Data
from decomp.models.single_index import SingleIndexModel
from decomp.plotting.canvas import FIT, panels, plain
from decomp.plotting.univariate import draw_fit


def plot_single_index(model: SingleIndexModel, data: Data) -> Figure:
    figure, (link, bars) = panels(2)
    draw_fit(link, model.link, replace(data, X=model.index(data.X)), "The link")
    shown = sorted(abs(model.reach).argsort()[-20:])
    labels = [plain(name) for name in model.coef.index[shown]]
    bars.barh(range(len(shown)), model.reach[shown], color=FIT, tick_label=labels)
    bars.invert_yaxis()
    bars.set(title="The index", xlabel="coefficient \N{MULTIPLICATION SIGN} standard deviation")
    return figure
