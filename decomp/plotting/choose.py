"""Which figure a model gets."""

from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

from decomp.data.tables import Data
from decomp.models.additive import AdditiveModel
from decomp.models.aggregate import AggregateModel
from decomp.models.base import Model
from decomp.models.joint import JointModel
from decomp.models.univariate import UnivariateModel
from decomp.plotting.additive import plot_additive
from decomp.plotting.aggregate import plot_aggregate
from decomp.plotting.joint import plot_joint
from decomp.plotting.univariate import plot_univariate

_PLOTS: dict[type, Callable[[Any, Data], Figure]] = {
    UnivariateModel: plot_univariate,
    AggregateModel: plot_aggregate,
    AdditiveModel: plot_additive,
    JointModel: plot_joint,
}


def plot_model(model: Model, data: Data) -> Figure:
    return _PLOTS[type(model)](model, data)
