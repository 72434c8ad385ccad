"""The time or population over which counts arose."""

from dataclasses import replace
from typing import Any

import numpy as np

from decomp.arrays import Array
from decomp.data.columns import read_vector
from decomp.data.tables import Data, require_same_order
from decomp.errors import DataError


def read_exposure(exposure: Any, X: Any, rows: int) -> Array:
    """One number for all the rows of X, or one for each. Durations count days."""
    require_same_order(X, exposure)
    values = [exposure] * rows if np.ndim(exposure) == 0 else exposure
    column, floats = read_vector(values, "exposure", rows)
    if column.kind not in ("numbers", "durations"):
        raise DataError(f"exposure must hold numbers or durations, found {column.kind}.")
    if (floats < 0).any():
        raise DataError(
            f"exposure is negative in {(floats < 0).sum()} rows; do not take its logarithm."
        )
    return floats


def per_exposure(data: Data, exposure: Array) -> Data:
    """Counts as rates weighted by exposure, which have the same likelihood."""
    w = np.ones(len(data)) if data.w is None else data.w / data.w[data.w > 0].mean()
    impossible = (exposure == 0) & (data.y != 0) & (w > 0)
    if impossible.any():
        raise DataError(f"{impossible.sum()} rows have a count but no exposure; drop or fix them.")
    if not (w * exposure).any():
        raise DataError("exposure is zero in every row that has weight.")
    rates = data.y / np.where(exposure > 0, exposure, 1.0)
    response = f"{data.response} per unit of exposure"
    return replace(data, y=rates, w=w * exposure, response=response, exposure=exposure)
