"""The figure of a blend of candidates."""

import numpy as np
from matplotlib.figure import Figure

from decomp.data.tables import Data
from decomp.models.aggregate import AggregateModel
from decomp.plotting.canvas import DATA, FIT, along, panels, plain
from decomp.plotting.univariate import draw_fit, grid_table


def plot_aggregate(model: AggregateModel, data: Data) -> Figure:
    figure, (fit, where, losses) = panels(3)
    figure.set_figwidth(13)
    draw_fit(fit, model, data, "Blend")

    x = grid_table(data).values[0]
    weights = model.weights(model.units.x.standard(x))
    weights = weights.loc[:, weights.any()]
    labels = [plain(name) for name in weights]
    where.stackplot(along(where, data.X.columns[0], x), weights.T, labels=labels, alpha=0.8)
    where.set(ylabel="weight", ylim=(0, 1), title="Who carries the weight, and where")
    where.margins(x=0)
    where.legend(fontsize="small", loc="lower center", framealpha=0.85)

    table = model.parts().sort_values("held-out loss", ascending=False)
    rows = np.arange(len(table))
    losses.scatter(table["held-out loss"], rows, c=np.where(table["weight"] > 0, FIT, DATA))
    losses.set_yticks(rows, [plain(name) for name in table["candidate"]], fontsize="small")
    losses.set(xlabel="held-out loss", title="Each candidate at its best L")
    losses.locator_params(axis="x", nbins=4)
    losses.grid(axis="y", alpha=0.3)
    return figure
