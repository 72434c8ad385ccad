"""Tables and columns of any library, as NumPy and pandas objects."""

from collections.abc import Hashable
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from decomp.errors import DataError


def as_array(values: Any, name: str) -> np.ndarray:
    """A NumPy array in which nothing was turned into text and masked values are missing."""
    if np.ma.is_masked(values):
        if values.dtype.kind in "mM":
            return values.filled(values.dtype.type("NaT", "s"))
        return np.where(values.mask, np.array(None), values.data)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise DataError(f"The rows of {name} differ in length; pass a rectangle.") from error
    return np.array(values, dtype=object) if array.dtype.kind in "US" else array


def as_column(values: Any, name: str) -> np.ndarray | pd.Series:
    """One column, with its time zone and the order of its categories."""
    found = _recognised(values, name)
    if isinstance(found, pd.DataFrame | nw.DataFrame) and found.shape[1] == 1:
        return as_column(split_table(values)[1][0], name)
    if isinstance(found, nw.Series):
        return _from_narwhals(found)
    if isinstance(found, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        if isinstance(found.dtype, pd.ArrowDtype):
            return as_column(pd.array(found).__arrow_array__(), name)
        return pd.Series(found.to_flat_index() if isinstance(found, pd.Index) else found)
    array = as_array(found, name)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise DataError(f"{name} must be one column, found the shape {array.shape}.")
    return array.reshape(len(array))


def split_table(X: Any) -> tuple[list[Hashable] | None, list[Any]]:
    """The labels of the columns of X, if it is a table, and the columns."""
    if sparse.issparse(X):
        raise DataError("Sparse data are not supported; convert them with X.toarray().")
    X, labels = _recognised(X, "X"), None
    if isinstance(X, dict):
        labels = list(X)
        raw = [as_column(values, str(label)) for label, values in X.items()]
        if len(set(map(len, raw))) > 1:
            raise DataError(f"The columns {labels} must be lists of the same length.")
    elif isinstance(X, nw.DataFrame):
        labels, raw = list(X.columns), [_from_narwhals(series) for series in X.iter_columns()]
    elif isinstance(X, pd.DataFrame):
        labels, raw = list(X.columns), [values for _, values in X.items()]
    elif isinstance(X, nw.Series | pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        raw = [X]
    else:
        array = np.atleast_1d(as_array(X, "x"))
        if array.ndim > 2:
            raise DataError(f"x must have one or two dimensions, found the shape {array.shape}.")
        raw = list(array.T) if array.ndim == 2 else [array]
    if not raw:
        raise DataError(
            f"X has 0 feature(s) (shape={np.shape(X)}) while a minimum of 1 is required."
        )
    return labels, raw


def _recognised(values: Any, name: str) -> Any:
    """The tables and columns of libraries other than NumPy and pandas, through narwhals."""
    if isinstance(values, np.ndarray | list | dict | pd.Series | pd.DataFrame):
        return values
    try:
        found = nw.from_native(values, pass_through=True, allow_series=True)
    except nw.exceptions.DuplicateError as error:
        raise DataError(f"{name} has repeated column names; rename them.") from error
    if isinstance(found, nw.LazyFrame):
        raise DataError(f"{name} is a lazy table; call its collect() first.")
    if not isinstance(found, nw.DataFrame | nw.Series) and hasattr(found, "to_pandas"):
        return found.to_pandas()  # narwhals leaves out Arrow's arrays and record batches
    return found


def _from_narwhals(series: nw.Series[Any]) -> np.ndarray | pd.Series:
    dtype = series.dtype
    if isinstance(dtype, nw.Enum):
        return pd.Series(pd.Categorical(series.to_list(), dtype.categories, ordered=True))
    if isinstance(dtype, nw.Categorical):
        if series.implementation.is_pyarrow():
            return series.to_native().to_pandas()  # narwhals hides a dictionary's order
        return pd.Series(series.to_list(), dtype="category")
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.Series(utc).dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    if dtype.is_nested():
        return pd.Series(series.to_list(), dtype=object)
    return series.to_numpy()
