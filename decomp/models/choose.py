"""Which kind of model a shape and a table call for."""

from typing import Any

from decomp.data.tables import Data
from decomp.errors import ShapeError
from decomp.models.additive import fit_additive
from decomp.models.aggregate import fit_aggregate
from decomp.models.base import Model
from decomp.models.joint import fit_joint
from decomp.models.univariate import fit_univariate
from decomp.settings import Settings
from decomp.shapes.base import Shape
from decomp.shapes.smooth import Smooth
from decomp.shapes.sums import Additive
from decomp.shapes.terms import Categorical


def fit_model(shape: Any, data: Data, settings: Settings) -> Model:
    """Fit whatever `ShapeRegressor` takes as its shape."""
    if isinstance(shape, Shape) and shape.joint:
        return fit_joint(shape, data, settings)
    columns = data.X.columns
    if type(shape) is Categorical and len(columns) == 1:
        shape = shape.on(0)
    one_axis = len(columns) == 1 and columns[0].kind != "categories"
    if isinstance(shape, Additive) or (shape is None and not one_axis):
        return fit_additive(shape, data, settings)
    if len(columns) > 1:
        raise ShapeError(
            f"{shape!r} is a class of functions of one column, but X has {len(columns)}. Say which "
            f"column each class is for, as in F(1).on({columns[0].name!r}) + F(2).on("
            f"{columns[1].name!r}), or give no shape."
        )
    if shape is None or isinstance(shape, list | tuple):
        return fit_aggregate(shape, data, settings)
    if isinstance(shape, Smooth):
        return fit_aggregate([shape], data, settings)
    return fit_univariate(shape, data, settings)
