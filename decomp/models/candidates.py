"""The `shape` of an estimator that takes one column only."""

from typing import Any

from decomp.data.tables import Data
from decomp.errors import DataError, ShapeError
from decomp.shapes.sums import Additive


def read_shapes(shape: Any, data: Data, estimator: str) -> list[Any]:
    """A shape, a list of shapes or None, as a list. The data must have one ordered column."""
    if len(data.X.columns) > 1:
        raise DataError(
            f"{estimator} takes one column, but X has {len(data.X.columns)}: {data.X.names}. "
            "Pass the one that the shape is about."
        )
    data.X.columns[0].require_order()
    if shape is None:
        return []
    shapes = list(shape) if isinstance(shape, list | tuple) else [shape]
    if not shapes:
        raise ShapeError("The list of shapes is empty; give at least one, or None.")
    for each in shapes:
        if isinstance(each, Additive) or getattr(each, "joint", False) is True:
            raise ShapeError(
                f"{estimator} takes classes of one column, such as F(1), not {each!r}."
            )
    return shapes
