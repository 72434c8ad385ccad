"""One column of user data, read as floats."""

from dataclasses import dataclass
from numbers import Number
from typing import Any, Literal

import numpy as np
import pandas as pd

from decomp.arrays import Array, Mask
from decomp.data.native import as_column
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
    Categories map to their position in `levels`, which are all the declared ones if `ordered`.
    A missing value maps to NaN, and a category outside `levels` to -1.
    """

    name: str
    kind: Kind = "numbers"
    origin: Any = None
    zone: Any = None
    levels: tuple[Any, ...] = ()
    ordered: bool = False
    boolean: bool = False

    @property
    def has_order(self) -> bool:
        return self.kind != "categories" or self.ordered

    def encode(self, values: Any) -> Array:
        """New values of this column as floats."""
        values = as_column(values, self.name)
        if self.kind != "categories" and isinstance(values.dtype, pd.CategoricalDtype):
            values = pd.Series(values).astype(object)
        kind, array, zone = _parse(values, self.name)
        if self.kind == "categories":
            codes, labels = pd.factorize(pd.Series(values))
            place = {level: j for j, level in enumerate(self.levels)}
            return np.array([*(place.get(label, -1) for label in labels), np.nan])[codes]
        if kind != self.kind and pd.isna(array).all():
            return np.full(len(array), np.nan)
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

    def require_known(self, x: Array, labels: Any = None) -> None:
        """Refuse missing values and unseen categories in x, which encodes `labels`."""
        refuse_missing(np.isnan(x), self.name)
        if self.kind == "categories" and (x < 0).any():
            which = "a category" if labels is None else f"the category {labels[x.argmin()]!r}"
            raise DataError(
                f"{self.name!r} has {which}, which the fit never saw; use one of "
                f"{list(self.levels[:20])}, or fit again with it."
            )

    def locate(self, point: Any) -> float:
        """A point given in a class's declaration, as a float. Dates may be written as text."""
        if isinstance(point, np.generic) and point.dtype.kind not in "mM":
            point = point.item()
        if self.kind == "dates" and not isinstance(point, Number):
            point = pd.Timestamp(point)
            point = point.tz_localize(self.zone) if point.tz is None else point
        elif self.kind == "durations" and isinstance(point, str):
            point = pd.Timedelta(point)
        x = self.encode([point])
        self.require_known(x, [point])
        return float(x[0])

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
        if not self.has_order:
            raise DataError(
                f"{self.name!r} holds text or categories, such as {self.levels[0]!r}, but numbers "
                "or dates are needed; convert it with pandas.to_numeric or pandas.to_datetime."
            )

    def _floats(self, array: np.ndarray) -> Array:
        if self.kind == "numbers":
            return array
        if self.kind == "durations":
            return array / _DAY
        days = array.astype("datetime64[D]")  # a difference in nanoseconds overflows at 292 years
        return (days - self.origin) / _DAY + (array - days) / _DAY


def read_column(values: Any, name: str) -> tuple[Column, Array]:
    """Describe a column and give its floats, in an array of their own."""
    values = as_column(values, name)
    kind, array, zone = _parse(values, name)
    if kind == "categories":
        ordered = getattr(values.dtype, "ordered", False)
        codes, levels = (
            (pd.Categorical(values).codes, pd.Categorical(values).categories)
            if ordered
            else pd.factorize(array, sort=True)
        )
        column = Column(name, kind, levels=tuple(levels.tolist()), ordered=bool(ordered))
        return column, np.where(codes < 0, np.nan, codes.astype(float))
    origin = np.nanmin(array).astype("datetime64[D]") if kind == "dates" else None
    column = Column(name, kind, origin, zone, boolean=values.dtype.kind == "b")
    return column, column._floats(array)


def read_vector(values: Any, name: str, rows: int | None = None) -> tuple[Column, Array]:
    """As `read_column`, for a response or weights, which must have one value for each row."""
    column, floats = read_column(values, name)
    if rows is not None:
        require_rows(floats, name, rows)
    column.require_known(floats)
    return column, floats


def read_numbers(values: Any, name: str, rows: int | None = None) -> Array:
    """As `read_vector`, for values that can only be numbers."""
    column, floats = read_vector(values, name, rows)
    if column.kind != "numbers":
        found = "text or categories" if column.kind == "categories" else column.kind
        raise DataError(f"{name} must hold numbers, found {found}; convert it first.")
    return floats


def require_rows(values: Any, name: str, rows: int) -> None:
    if len(values) != rows:
        raise DataError(f"{name} has {len(values)} rows but x has {rows}; pass one value per row.")


def refuse_missing(bad: Mask, name: str) -> None:
    if bad.any():
        raise DataError(
            f"{name!r} is missing (NaN) or infinite in {bad.sum()} of {len(bad)} rows, first at "
            f"position {bad.argmax()}; drop or fill those rows."
        )


def _parse(values: np.ndarray | pd.Series, name: str) -> tuple[Kind, np.ndarray, Any]:
    """A column's kind, its values as a plain array, and its time zone."""
    if values.dtype.kind == "c":
        raise DataError(f"Complex data not supported: {name!r} must hold real numbers.")
    if values.dtype.kind in "fiub" and isinstance(values.dtype, np.dtype):
        return "numbers", _finite(np.array(values, dtype=float), name), None

    series = pd.Series(values)
    if isinstance(series.dtype, pd.CategoricalDtype):
        return "categories", np.asarray(series.astype(object)), None
    known = series.notna().to_numpy()
    present = series[known]
    inferred = pd.api.types.infer_dtype(present) if known.any() else "empty"
    kind, zone = _INFERRED.get(inferred), None
    if kind is None:
        types = sorted({type(value).__name__ for value in present})
        raise DataError(
            f"{name!r} holds {' and '.join(types)}; expected all numbers, all dates or all text. "
            "Convert it first, for example with pandas.to_numeric."
        )
    if kind == "categories":
        return kind, np.asarray(series, dtype=object), None
    if kind == "numbers":
        floats = np.full(len(series), np.nan)
        floats[known] = np.array(present, dtype=float)
        return kind, _finite(floats, name), None
    if kind == "durations":
        times = pd.to_timedelta(pd.Index(present)).to_numpy()
    else:
        present = pd.PeriodIndex(present).to_timestamp() if inferred == "period" else present
        zone = getattr(next(iter(present)), "tzinfo", None)
        times = pd.DatetimeIndex(pd.to_datetime(present, utc=True)).tz_localize(None).to_numpy()
    array = np.full(len(series), "NaT", times.dtype)
    array[known] = times
    return kind, array, zone


def _finite(floats: Array, name: str) -> Array:
    refuse_missing(np.isinf(floats), name)
    return floats
