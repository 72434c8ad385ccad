"""Every estimator gives the clean result on tables as people hold them, or names the fault."""

from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest

from decomp import (
    C,
    Convex,
    DataError,
    F,
    Monotone,
    Quantile,
    ShapeClassifier,
    ShapeDensity,
    ShapeIVRegressor,
    ShapeRegressor,
    SingleIndexRegressor,
    shape_test,
)

rng = np.random.default_rng(0)
N = 90
# Whole numbers, so that every dtype holds them exactly.
X = pd.DataFrame({"a": rng.integers(0, 60, N), "b": rng.integers(0, 100, N)}).astype(float)
X["b"] = (X["b"] + X["a"]) // 2
Y = (10 * np.sin(X["a"] / 12) + X["b"] / 4 + rng.normal(20, 2, N)).round()


def column(X, j):
    if isinstance(X, dict):
        return X["ab"[j]]
    return X[:, j] if isinstance(X, np.ndarray) else X[X.columns[j]]


def predicted(model, X, y):
    return model.fit(X, y).predict(X)


USES = {
    "one class": lambda X, y: predicted(ShapeRegressor(F(2)), column(X, 0), y),
    "default": lambda X, y: predicted(ShapeRegressor(), column(X, 0), y),
    "quantile": lambda X, y: predicted(ShapeRegressor(C(1), loss=Quantile(0.7)), column(X, 0), y),
    "poisson": lambda X, y: predicted(ShapeRegressor(-C(2), loss="poisson"), column(X, 0), y),
    "additive": lambda X, y: predicted(ShapeRegressor(), X, y),
    "sum": lambda X, y: predicted(ShapeRegressor(F(1).on(0) + C(2).on(1)), X, y),
    "monotone": lambda X, y: predicted(ShapeRegressor(Monotone()), X, y),
    "concave": lambda X, y: predicted(ShapeRegressor(-Convex()), X, y),
    "index": lambda X, y: predicted(SingleIndexRegressor(F(1)), X, y),
    "classifier": lambda X, y: ShapeClassifier().fit(X, np.array(y) > 30).predict_proba(X),
    "density": lambda X, y: ShapeDensity(F(1)).fit(column(X, 0)).pdf(column(X, 0)),
    "instruments": lambda X, y: (
        ShapeIVRegressor(C(1)).fit(column(X, 0), y, instruments=column(X, 1)).predict(column(X, 0))
    ),
    "test": lambda X, y: shape_test(C(1), column(X, 0), y).statistic,
    "interval": lambda X, y: (
        ShapeRegressor(F(1)).fit(column(X, 0), y).predict_interval(column(X, 0))
    ),
}


def locked_view(values):
    view = np.repeat(np.asarray(values), 2, axis=0)[::2]
    view.flags.writeable = False
    return view


def durations():
    return X.assign(a=pd.to_timedelta(X["a"], "D"))


def zoned():
    dates = pd.Timestamp("2021-03-01", tz="UTC") + durations()["a"]  # spans a change of the clocks
    return X.assign(a=dates.dt.tz_convert("Europe/Paris"))


def polars_zoned():
    utc = zoned()["a"].dt.tz_convert(None).to_numpy()
    dates = pl.Series(utc).dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Paris")
    return pl.DataFrame({"a": dates, "b": X["b"].to_numpy()})


ODD = pd.MultiIndex.from_arrays([list("xyz") * (N // 3), np.arange(N)[::-1] // 9])
FORMS = {
    "nullable": lambda: (X.astype({"a": "Int64", "b": "Float32"}), Y.astype("UInt8")),
    "objects": lambda: (X.astype(object).assign(b=X["b"].map(Decimal)), Y.astype(object)),
    "narrow": lambda: (X.astype("uint8"), Y.astype("float16")),
    "zoned dates": lambda: (zoned(), Y),
    "durations": lambda: (durations(), Y),
    "dict": lambda: (X.to_dict("list"), Y),
    "odd index": lambda: (X.set_axis(ODD), Y.set_axis(ODD)),
    "locked views": lambda: (locked_view(X), locked_view(Y)),
    "polars": lambda: (pl.DataFrame(X.astype("int16").to_dict("list")), pl.Series(list(Y))),
    "polars dates": lambda: (polars_zoned(), list(Y)),
}


@cache
def clean(use):
    return USES[use](X, Y)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("use", USES)
def test_each_form_gives_the_clean_result(use, form):
    np.testing.assert_allclose(USES[use](*FORMS[form]()), clean(use), atol=1e-6)


@pytest.mark.parametrize("use", sorted(USES.keys() - {"instruments", "density"}))
def test_booleans_are_zeros_and_ones(use):
    flags = X.assign(a=X["a"] > 30)
    found = USES[use](flags.astype({"a": "boolean"}), Y)
    np.testing.assert_allclose(found, USES[use](flags.astype(float), Y), atol=1e-6)


@pytest.mark.parametrize("use", ["additive", "classifier"])
def test_categories_are_text(use):
    text = X.assign(b=np.where(X["b"] > 40, "high", "low"))
    unused = pd.CategoricalDtype(["never", "low", "high"])
    polars = pl.DataFrame(text.to_dict("list")).cast({"b": pl.Categorical})
    for table in (text.astype({"b": unused}), text.astype({"b": "string"}), polars):
        np.testing.assert_allclose(USES[use](table, Y), USES[use](text, Y), atol=1e-6)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda a: a.astype("Int64").mask(a.index == 3), "missing.* in 1 of 90"),
        (lambda a: zoned()["a"].mask(a.index < 2), "missing.* in 2 of 90"),
        (lambda a: a.astype(object).mask(a.index == 3, "n/a"), "holds float and str"),
    ],
    ids=["NA", "NaT", "stray text"],
)
@pytest.mark.parametrize("use", USES)
def test_a_bad_cell_names_its_column(use, spoil, cause):
    if "missing" in cause and use in ("additive", "classifier", "default"):
        assert np.isfinite(USES[use](X.assign(a=spoil(X["a"])), Y)).all()
        return
    with pytest.raises(DataError, match=f"'a'.*{cause}"):
        USES[use](X.assign(a=spoil(X["a"])), Y)


@pytest.mark.parametrize("use", sorted(USES.keys() - {"additive", "classifier", "default"}))
def test_text_is_refused_where_an_order_is_needed(use):
    with pytest.raises(DataError, match="'a' holds text"):
        USES[use](X.assign(a=X["a"].astype(str)), Y)
