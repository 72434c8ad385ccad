"""Which figure a model gets."""

from matplotlib.figure import Figure

from decomp.data.tables import Data
from decomp.models.base import Model
from decomp.models.univariate import UnivariateModel
from decomp.plotting.univariate import plot_univariate


def plot_model(model: Model, data: Data) -> Figure:
    return _PLOTS[type(model)](model, data)


_PLOTS: dict = {UnivariateModel: plot_univariate}
