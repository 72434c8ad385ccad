"""One column of user data, read as floats."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from decomp.arrays import Array
from decomp.errors import DataError

Kind = Literal["numbers", "dates", "durations", "categories"]

_DAY = np.timedelta64(1, "D")
_INFERRED: dict[str, Kind] = {
    **dict.fromkeys(
        ["integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"], "numbers"
    ),
    **dict.fromkeys(["datetime64", "datetime", "date", "period"], "dates"),
    **dict.fromkeys(["timedelta64", "timedelta"], "durations"),
    **dict.fromkeys(["string", "bytes", "categorical"], "categories"),
}


@dataclass(frozen=True)
class Column:
    """How a column's values map to floats.

    Durations count days. Dates count days from `origin`, the midnight (UTC) before the first date.
    Categories map to their position in `levels`.
    """

    name: str
    kind: Kind = "numbers"
    origin: Any = None
    zone: Any = None
    levels: tuple[Any, ...] = ()

    def encode(self, values: Any) -> Array:
        """New values of this column as floats."""
        kind, array, zone = _parse(values, self.name)
        if not len(array):
            return np.empty(0)
        if self.kind == "categories":
            codes = pd.Index(self.levels).get_indexer(array)
            if (codes < 0).any():
                raise DataError(
                    f"{self.name!r} has the category {array[codes < 0][0]!r}, which the fit never "
                    f"saw; use one of {list(self.levels[:20])}, or fit again with it."
                )
            return codes.astype(float)
        if kind != self.kind:
            to = {"numbers": "numeric", "dates": "datetime", "durations": "timedelta"}[self.kind]
            raise DataError(
                f"{self.name!r} held {self.kind} in the fit, but now holds "
                f"{'text' if kind == 'categories' else kind}; convert it, as by pandas.to_{to}."
            )
        if (zone is None) != (self.zone is None):
            raise DataError(
                f"{self.name!r} mixes dates with and without a time zone; the fit's zone was "
                f"{self.zone}. Use tz_localize to make them alike."
            )
        return self._floats(array)

    def locate(self, point: Any) -> float:
        """A point given in a class's declaration, as a float. Dates may be written as text."""
        if self.kind == "dates" and not isinstance(point, int | float):
            point = pd.Timestamp(point)
            point = point.tz_localize(self.zone) if point.tz is None else point
        elif self.kind == "durations" and isinstance(point, str):
            point = pd.Timedelta(point)
        return float(self.encode([point])[0])

    def decode(self, x: Array) -> Any:
        """Floats back as values of the column's own kind."""
        if self.kind == "numbers":
            return x
        if self.kind == "categories":
            return np.array(self.levels, dtype=object)[x.astype(int)]
        elapsed = pd.to_timedelta(np.round(x * 86_400e6).astype("timedelta64[us]"))
        if self.kind == "durations":
            return elapsed
        dates = pd.Timestamp(self.origin) + elapsed
        return dates if self.zone is None else dates.tz_localize("UTC").tz_convert(self.zone)

    def require_order(self) -> None:
        """Refuse categories where a shape needs an ordered axis."""
        if self.kind == "categories":
            raise DataError(
                f"{self.name!r} holds text or categories, such as {self.levels[0]!r}, but numbers "
                "or dates are needed; convert it with pandas.to_numeric or pandas.to_datetime."
            )

    def _floats(self, array: np.ndarray) -> Array:
        if self.kind == "numbers":
            return array
        return (array - self.origin if self.kind == "dates" else array) / _DAY


def read_column(values: Any, name: str) -> tuple[Column, Array]:
    """Describe a column and give its floats, in an array of their own."""
    kind, array, zone = _parse(values, name)
    if kind == "categories":
        codes, levels = pd.factorize(array, sort=True)
        return Column(name, kind, levels=tuple(levels.tolist())), codes.astype(float)
    origin = array.min().astype("datetime64[D]") if kind == "dates" and len(array) else None
    column = Column(name, kind, origin, zone)
    return column, column._floats(array)


def read_vector(values: Any, name: str, rows: int | None = None) -> tuple[Column, Array]:
    """As `read_column`, for a response or weights, which must have one value for each row."""
    if not hasattr(values, "dtype") or values.shape[1:]:
        values = as_array(values, name)
        if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
            raise DataError(f"{name} must be one column, found the shape {values.shape}.")
        values = values.ravel()
    if rows is not None and len(values) != rows:
        raise DataError(f"{name} has {len(values)} rows but x has {rows}; pass one value per row.")
    return read_column(values, name)


def read_numbers(values: Any, name: str, rows: int | None = None) -> Array:
    """As `read_vector`, for values that can only be numbers."""
    column, floats = read_vector(values, name, rows)
    if column.kind != "numbers":
        found = "text or categories" if column.kind == "categories" else column.kind
        raise DataError(f"{name} must hold numbers, found {found}; convert it first.")
    return floats


def as_array(values: Any, name: str) -> np.ndarray:
    """A NumPy array in which nothing was turned into text and masked values are missing."""
    if np.ma.is_masked(values):
        return np.where(values.mask, np.array(None), values.data)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise DataError(f"The rows of {name} differ in length; pass a rectangle.") from error
    return np.array(values, dtype=object) if array.dtype.kind in "US" else array


def _parse(values: Any, name: str) -> tuple[Kind, np.ndarray, Any]:
    """A column's kind, its values as a plain array, and its time zone."""
    if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        zone = getattr(getattr(values, "dtype", None), "time_zone", None)  # polars drops it below
        values = as_array(values, name)
        if zone:
            values = pd.to_datetime(values, utc=True).tz_convert(zone)
    if values.dtype.kind == "c":
        raise DataError(f"Complex data not supported: {name!r} must hold real numbers.")

    kind: Kind | None = "numbers"
    if values.dtype.kind not in "fiub" or not isinstance(values.dtype, np.dtype):
        values = pd.Series(values)
        _refuse(np.asarray(values.isna()), name)
        if isinstance(values.dtype, pd.CategoricalDtype):
            return "categories", np.asarray(values, dtype=object), None
        inferred = pd.api.types.infer_dtype(values)
        kind = _INFERRED.get(inferred)
        if inferred == "period":
            values = pd.PeriodIndex(values).to_timestamp()
    if kind is None:
        types = sorted({type(value).__name__ for value in values})
        raise DataError(
            f"{name!r} holds {' and '.join(types)}; expected all numbers, all dates or all text. "
            "Convert it first, for example with pandas.to_numeric."
        )
    if kind == "categories":
        return kind, np.asarray(values, dtype=object), None
    if kind == "durations":
        return kind, pd.to_timedelta(pd.Index(values)).to_numpy(), None
    if kind == "dates":
        zone = getattr(next(iter(values)), "tzinfo", None)
        utc = pd.DatetimeIndex(pd.to_datetime(values, utc=True))
        return kind, utc.tz_localize(None).to_numpy(), zone
    floats = np.array(values, dtype=float)
    _refuse(~np.isfinite(floats), name)
    return kind, floats, None


def _refuse(bad: np.ndarray, name: str) -> None:
    if bad.any():
        raise DataError(
            f"{name!r} is missing (NaN) or infinite in {bad.sum()} of {len(bad)} rows, first at "
            f"position {bad.argmax()}; drop or fill those rows."
        )
