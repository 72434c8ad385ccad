"""Which figure a model gets."""

from matplotlib.figure import Figure

from decomp.data.tables import Data
from decomp.losses import Loss
from decomp.models.base import Model
from decomp.models.blend import Blend
from decomp.plotting.additive import plot_additive
from decomp.plotting.blend import plot_blend
from decomp.plotting.joint import plot_joint
from decomp.plotting.univariate import plot_univariate


def plot_model(model: Model, data: Data, loss: Loss) -> Figure:
    if model.curve is not None and len(data.X.columns) == 1:
        return plot_blend(model, data) if isinstance(model, Blend) else plot_univariate(model, data)
    if model.leading.alone:
        return plot_joint(model, data, loss)
    figure = plot_additive(model.leading, data, not loss.shifts)
    if isinstance(model, Blend):
        figure.suptitle("The candidate of most weight")
    return figure
