"""A response of labels."""

from typing import Any

import numpy as np
import pandas as pd

from decomp.data.columns import read_vector
from decomp.errors import DataError


def read_labels(y: Any) -> tuple[np.ndarray, Any]:
    """The sorted labels, and each row's position among them, under y's own name and index."""
    if y is None:
        return np.empty(0), None
    column, floats = read_vector(y, "y")
    values = np.asarray(y).ravel()
    if column.kind == "numbers" and values.dtype == object:
        values = np.array(values.tolist())
    classes, codes = np.unique(values, return_inverse=True)
    if len(classes) > 2 and (floats % 1).any():
        raise DataError(
            f"Unknown label type: y is continuous, with {len(classes)} distinct values. Pass "
            "labels, or use ShapeRegressor."
        )
    if isinstance(y, pd.Series | pd.DataFrame):
        return classes, pd.Series(codes, y.index, name=getattr(y, "name", None))
    return classes, codes
