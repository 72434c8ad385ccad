"""Covariates, responses and weights as users hold them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from decomp.arrays import Array
from decomp.data.columns import Column, as_array, read_column, read_numbers
from decomp.errors import DataError


@dataclass(frozen=True)
class Table:
    """Covariates as one float array per column. `named` says if the user gave the names."""

    columns: tuple[Column, ...]
    values: tuple[Array, ...]
    named: bool = False

    def __len__(self) -> int:
        return len(self.values[0])

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def take(self, rows: Any) -> "Table":
        return Table(self.columns, tuple(values[rows] for values in self.values), self.named)

    def position(self, key: str | int) -> int:
        """The position of a column given by name or position."""
        if isinstance(key, str) and key in self.names:
            return self.names.index(key)
        if not isinstance(key, str) and -len(self.columns) <= key < len(self.columns):
            return key % len(self.columns)
        raise DataError(f"There is no column {key!r}; the columns are {self.names}.")

    def like(self, X: Any, model: str = "the model") -> "Table":
        """New rows in this table's encoding. Named columns are matched by name."""
        names, raw = _split(X)
        if self.named and names is not None and (isinstance(X, dict) or hasattr(X, "columns")):
            missing = [name for name in self.names if name not in names]
            if missing:
                raise DataError(f"X lacks the columns {missing} of the fit; it has {names}.")
            raw = [raw[names.index(name)] for name in self.names]
        if len(raw) != len(self.columns):
            raise DataError(
                f"X has {len(raw)} features, but {model} is expecting {len(self.columns)} "
                "features as input. Reshape your data to one column for each."
            )
        values = (column.encode(held) for column, held in zip(self.columns, raw, strict=True))
        return Table(self.columns, tuple(values), self.named)


@dataclass(frozen=True)
class Data:
    """A checked training set, in the user's row order and units."""

    X: Table
    y: Array
    w: Array | None = None
    groups: np.ndarray | None = None
    response: str = "y"

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Any) -> "Data":
        w, groups = (None if part is None else part[rows] for part in (self.w, self.groups))
        return Data(self.X.take(rows), self.y[rows], w, groups, self.response)


def read_table(X: Any) -> Table:
    """Read an array, a list, or a pandas or polars object. One dimension means one column."""
    names, raw = _split(X)
    labels = names or (["x"] if len(raw) == 1 else [f"x{j}" for j in range(len(raw))])
    columns, values = zip(*map(read_column, raw, labels), strict=True)
    if not len(values[0]):
        raise DataError("x has 0 samples; at least one row is needed.")
    return Table(columns, values, names is not None)


def read_data(X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Data:
    """Read and check a training set. Nothing in the result shares memory with the input."""
    if y is None:
        raise DataError("The fit requires y to be passed, but the target y is None.")
    table = read_table(X)
    require_same_order(X, y, sample_weight)
    name = getattr(y, "name", None)
    return Data(
        table,
        read_numbers(y, "y", len(table)),
        read_weights(sample_weight, len(table)),
        None if groups is None else np.array(groups),
        name if name and isinstance(name, str) else "y",
    )


def require_same_order(*parts: Any) -> None:
    """Refuse pandas objects whose labels show that their rows are not paired by position."""
    indexes = [part.index for part in parts if isinstance(part, pd.Series | pd.DataFrame)]
    for index in indexes[1:]:
        if not index.equals(indexes[0]) and set(index) == set(indexes[0]):
            raise DataError(
                "The inputs have the same index in different orders, and rows are paired by "
                "position. Align them, as in y.loc[x.index], or pass arrays."
            )


def read_weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    w = read_numbers(sample_weight, "sample_weight", rows)
    if (w < 0).any():
        raise DataError(f"sample_weight is negative in {(w < 0).sum()} rows; use 0 to omit a row.")
    if not w.any():
        raise DataError("sample_weight is zero in every row; at least one weight must be positive.")
    return w


def _split(X: Any) -> tuple[list[str] | None, list[Any]]:
    """The columns of X, and their names if all are text."""
    if sparse.issparse(X):
        raise DataError("Sparse data are not supported; convert them with X.toarray().")
    if hasattr(X, "collect"):
        raise DataError("X is a lazy table; call its collect() first.")
    if isinstance(X, dict):
        names, raw = list(X), [v if hasattr(v, "dtype") else as_array(v, k) for k, v in X.items()]
        if any(np.shape(values) != (np.size(raw[0]),) for values in raw):
            raise DataError(f"The columns {names} must be lists of the same length.")
    elif hasattr(X, "get_columns"):
        names, raw = list(X.columns), X.get_columns()
    elif isinstance(X, pd.DataFrame):
        names, raw = list(X.columns), [values for _, values in X.items()]
    elif hasattr(X, "name") and len(X.shape) == 1:
        names, raw = [X.name], [X]
    else:
        array = np.atleast_1d(as_array(X, "x"))
        if array.ndim > 2:
            raise DataError(f"x must have one or two dimensions, found the shape {array.shape}.")
        names, raw = [None], list(array.T) if array.ndim == 2 else [array]
    if not raw:
        raise DataError(
            f"X has 0 feature(s) (shape={np.shape(X)}) while a minimum of 1 is required."
        )
    if not all(name and isinstance(name, str) for name in names):
        return None, raw
    if len(set(names)) < len(names):
        raise DataError(f"X has repeated column names, {names}; rename them.")
    return names, raw
