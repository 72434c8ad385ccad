"""Which figure a model gets."""

from matplotlib.figure import Figure

from decomp.data.tables import Data
from decomp.losses import Loss, Squared
from decomp.models.base import Model
from decomp.models.blend import Blend
from decomp.models.bundle import Bundle
from decomp.models.functions import Levels
from decomp.plotting.additive import plot_additive
from decomp.plotting.blend import plot_blend
from decomp.plotting.intervals import Shading, shade_fit
from decomp.plotting.joint import plot_joint
from decomp.plotting.losses import on_response, plot_bundle
from decomp.plotting.univariate import plot_univariate


def plot_model(
    model: Model, data: Data, loss: Loss, shading: Shading | None = None, residuals: bool = False
) -> Figure:
    data = data if data.w is None else data.take(data.w > 0)
    if isinstance(model, Bundle):
        return plot_bundle(model, data, loss, shading)
    leading, one_column = model.leading, len(data.X.columns) == 1
    if not leading.alone or isinstance(leading.terms[0].f, Levels):
        figure = plot_additive(leading, data, loss, shading, residuals)
        if isinstance(model, Blend):
            title = figure.get_suptitle()
            figure.suptitle("The candidate of most weight" + f"\n{title}" * bool(title))
        return figure
    if model.curve is None or not one_column:
        figure = plot_joint(model, data, loss)
    elif isinstance(model, Blend):
        figure = plot_blend(model, data)
    else:
        figure = plot_univariate(model, data)
    if one_column and type(loss) is not Squared:
        on_response(figure, model, data, loss)
    if one_column and shading:
        shade_fit(figure.axes[0], data, shading)
    return figure
