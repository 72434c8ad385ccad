"""Covariates, responses and weights as users hold them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from decomp.arrays import Array, Index
from decomp.data.columns import Column, read_column, read_numbers
from decomp.data.groups import read_groups
from decomp.data.native import as_column, split_table
from decomp.errors import DataError


@dataclass(frozen=True)
class Table:
    """Covariates as one float array per column: NaN where missing, and -1 for an unseen category.

    `named` says if the user named every column with text; any other labels are kept in `labels`.
    `unseen` holds, by position, the rows of each column that has an unseen category.
    """

    columns: tuple[Column, ...]
    values: tuple[Array, ...]
    named: bool = False
    labels: tuple[Hashable, ...] = ()
    unseen: Mapping[int, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values[0])

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def take(self, rows: Any) -> "Table":
        values = tuple(values[rows] for values in self.values)
        unseen = {j: held[rows] for j, held in self.unseen.items()}
        return Table(self.columns, values, self.named, self.labels, unseen)

    def position(self, key: Any) -> int:
        """The position of a column given by name or position."""
        if isinstance(key, Integral):
            if -len(self.columns) <= int(key) < len(self.columns):
                return int(key) % len(self.columns)
        elif key in self.names:
            return self.names.index(key)
        elif key in self.labels:
            return self.labels.index(key)
        raise DataError(f"There is no column {key!r}; the columns are {self.names}.")

    def require_known(self, positions: Iterable[int] | None = None) -> None:
        """Refuse missing values and unseen categories in these columns; by default, in all."""
        for j in range(len(self.columns)) if positions is None else positions:
            self.columns[j].require_known(self.values[j], self.unseen.get(j))

    def like(self, X: Any, model: str = "the model") -> "Table":
        """New rows in this table's encoding. Labelled columns are matched by label."""
        labels, raw = _split(X)
        own = self.names if self.named else self.labels
        if set(own) == set(labels) or not (_positional(own) or _positional(labels)):
            missing = [label for label in own if label not in labels]
            if missing:
                raise DataError(f"X lacks the columns {missing} of the fit; it has {labels}.")
            raw = [raw[labels.index(label)] for label in own] or raw
        if len(raw) != len(self.columns):
            raise DataError(
                f"X has {len(raw)} features, but {model} is expecting {len(self.columns)} "
                "features as input. Reshape your data to one column for each."
            )
        values = tuple(column.encode(held) for column, held in zip(self.columns, raw, strict=True))
        unseen = {
            j: np.array(pd.Series(as_column(raw[j], column.name)), dtype=object)
            for j, column in enumerate(self.columns)
            if column.kind == "categories" and (values[j] < 0).any()
        }
        return Table(self.columns, values, self.named, self.labels, unseen)


@dataclass(frozen=True)
class Data:
    """A checked training set, in the user's row order and units.

    `groups` are codes from 0 with none unused. A splitter is shown their `group_labels`, if any.
    """

    X: Table
    y: Array
    w: Array | None = None
    groups: Index | None = None
    response: str = "y"
    group_labels: np.ndarray | None = field(default=None, kw_only=True)
    offset: Array | None = None
    exposure: Array | None = None  # already part of y and w

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Any) -> "Data":
        optional = {name: getattr(self, name) for name in ("w", "offset", "exposure")}
        taken = {name: part[rows] for name, part in optional.items() if part is not None}
        data = replace(self, X=self.X.take(rows), y=self.y[rows], **taken)
        if self.groups is None:
            return data
        used, groups = np.unique(self.groups[rows], return_inverse=True)
        labels = None if self.group_labels is None else self.group_labels[used]
        return replace(data, groups=groups, group_labels=labels)


def read_table(X: Any) -> Table:
    """Read an array, a list, or a table of any library. One dimension means one column."""
    labels, raw = _split(X)
    if not labels and len(raw) == 1 and _is_text(getattr(raw[0], "name", None)):
        labels = [raw[0].name]
    if not all(isinstance(label, Integral) for label in labels):
        names = [str(label) or f"x{j}" for j, label in enumerate(labels)]
    else:
        names = ["x"] if len(raw) == 1 else [f"x{j}" for j in range(len(raw))]
    columns, values = zip(*map(read_column, raw, names), strict=True)
    if not len(values[0]):
        raise DataError("x has 0 samples; at least one row is needed.")
    named = bool(labels) and all(map(_is_text, labels))
    return Table(columns, values, named, () if named else tuple(labels))


def read_data(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    offset: Any = None,
    *,
    table: Table | None = None,
) -> Data:
    """Read and check rows. X may have missing values; `table` is X, if that was read already.

    Nothing in the result shares memory with the input.
    """
    if y is None:
        raise DataError("The fit requires y to be passed, but the target y is None.")
    table = read_table(X) if table is None else table
    require_same_order(X, y, sample_weight, groups, offset)
    name = getattr(y, "name", None)
    codes, labels = (None, None) if groups is None else read_groups(groups, len(table))
    return Data(
        table,
        read_numbers(y, "y", len(table)),
        read_weights(sample_weight, len(table)),
        codes,
        name if name and isinstance(name, str) else "y",
        None if offset is None else read_numbers(offset, "offset", len(table)),
        group_labels=labels,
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


def _split(X: Any) -> tuple[list[Hashable], list[Any]]:
    """The labels that tell the columns of X apart, if it has any, and the columns."""
    labels, raw = split_table(X)
    if labels and len(set(map(str, labels))) < len(labels):
        if not all(isinstance(label, Integral) for label in labels):
            raise DataError(f"X has repeated column names, {labels}; rename them.")
        labels = None  # as when unnamed frames are put side by side
    return labels or [], raw


def _positional(labels: Sequence[Hashable]) -> bool:
    """Whether the labels are absent, or pandas' default ones."""
    return list(labels) == list(range(len(labels)))


def _is_text(label: Any) -> bool:
    return isinstance(label, str) and label != ""
