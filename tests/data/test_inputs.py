"""Data as users hold them give the clean result, or an error that names the cause."""

import copy
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decomp import Bounded, C, DataError, F, ShapeRegressor, Sigma
from tests.support import fitted, wave, waves

SOLVERS = pytest.mark.parametrize("solver", ["auto", "clarabel", "osqp"])
SHAPES = pytest.mark.parametrize("shape", [F(1), -F(2), F(3), Sigma(1), None], ids=repr)


@SOLVERS
@pytest.mark.parametrize(
    ("shape", "x", "y", "expected"),
    [
        (C(1), [1, 2, 2, 2, 3], [6, 1, 2, 3, 7], [3, 3, 3, 3, 7]),
        (C(1), [1, 1, 2, 3], [0, 4, 3, 5], [2, 2, 3, 5]),
        (C(1), [3, 1, 2, 1], [5, 4, 3, 0], [5, 2, 3, 2]),
        (C(1) & Bounded(0, 4), [1, 2, 3, 4], [-3, 5, 1, 9], [0, 3, 3, 4]),
        (C(1), np.float32([1, 2, 3, 4]), [0, 1, 0, 1], [0, 0.5, 0.5, 1]),
        (C(1), [[1], [2], [3]], [2, 1, 6], [1.5, 1.5, 6]),
        (C(1), [1, 2, 3, 4], 1e-9 * np.array([3, 1, 2, 6]), 1e-9 * np.array([2, 2, 2, 6])),
        *[(C(2), [0, 1, 3], [0, 14 * m, 0], [6 * m, 5 * m, 3 * m]) for m in (1e-9, 1, 1e9)],
    ],
)
def test_small_cases_with_known_answers(solver, shape, x, y, expected):
    found = fitted(shape, x, y, solver=solver)
    assert found.shape == (len(y),)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8 * np.std(y))


@SOLVERS
def test_zero_weights_omit_their_rows(solver):
    found = fitted(C(1), [1, 2, 3, 4, 5], [1, 50, -50, 3, 2], [1, 0, 0, 1, 1], solver=solver)
    np.testing.assert_allclose(found, [1, 1.5, 2, 2.5, 2.5], atol=1e-8)


@pytest.mark.parametrize(("extrapolate", "expected"), [("auto", [1, 4]), ("linear", [0, 8])])
def test_predictions_out_of_range_are_finite(extrapolate, expected):
    found = fitted(C(1), [1, 2, 3], [1, 2, 4], at=[0, 5], extrapolate=extrapolate)
    np.testing.assert_allclose(found, expected, atol=1e-12)


@SHAPES
@settings(max_examples=8)
@given(waves(), st.sampled_from([5, "half"]))
def test_row_order_changes_nothing(shape, data, cv):
    x, y, w = data
    y, order = y.round(1), np.random.default_rng(0).permutation(len(x))
    found = fitted(shape, x[order], y[order], w[order], at=x, cv=cv)
    np.testing.assert_array_equal(found, fitted(shape, x, y, w, cv=cv))


@SHAPES
@settings(max_examples=8)
@given(waves(least=30), *[st.sampled_from([1e-9, 0.37, 1e9])] * 3)
def test_units_change_nothing(shape, data, a, b, c):
    x, y, w = data
    found = fitted(shape, a * (x + 10), b * (y - 100), c * w) / b + 100
    np.testing.assert_allclose(found, fitted(shape, x, y, w), atol=1e-5)


@SHAPES
def test_unix_times_and_large_offsets(shape):
    x, y, _ = wave(200)
    seconds = (x * 1e5).round()
    found = fitted(shape, 1.7e9 + seconds, y + 1e9) - 1e9
    np.testing.assert_allclose(found, fitted(shape, seconds, y), atol=1e-4)


@pytest.mark.parametrize(
    "shape", [F(1), F(2), Sigma(3), F(4), F(1) & Bounded(0, 9), None], ids=repr
)
@pytest.mark.parametrize(
    ("x", "y"), [([1, 2], [3, 3]), ([5, 5, 5], [1, 2, 6]), (range(9), [3] * 9)], ids=str
)
def test_degenerate_data_give_the_mean(shape, x, y):
    np.testing.assert_allclose(fitted(shape, list(x), y, at=[-9, 1.5, 99]), 3, atol=1e-6)


def test_one_row():
    assert fitted(C(2), [1], [4], at=[0, 9]) == pytest.approx(4)
    with pytest.raises(DataError, match="fixed L"):
        fitted(F(1), [1], [4])


DAYS = np.array([3, 0, 1, 7, 4, 4, 9, 12, 6, 2])
DATES = pd.Timestamp("2021-03-25") + pd.to_timedelta(DAYS, "D")
Y = np.array([2.0, 1, 4, 0, 5, 3, 1, 2, 2, 6])
READ_ONLY = np.frombuffer(DAYS.astype(float).tobytes())
FORMS = {
    "list": DAYS.tolist(),
    "uint8": DAYS.astype("uint8"),
    "float16": DAYS.astype("float16"),
    "big-endian": DAYS.astype(">f8"),
    "read-only": READ_ONLY,
    "strided": np.repeat(DAYS, 2)[::2],
    "masked": np.ma.array(DAYS),
    "object": DAYS.astype(object),
    "decimal": [Decimal(int(day)) for day in DAYS],
    "nullable": pd.Series(DAYS, dtype="Int64"),
    "odd index": pd.DataFrame({"t": DAYS}, index=list("aabbccddee")),
    "dates": DATES,
    "numpy days": DATES.to_numpy().astype("datetime64[D]"),
    "nanoseconds": DATES.as_unit("ns").to_frame(),
    "date objects": list(DATES.date),
    "periods": DATES.to_period("D"),
    "zoned": pd.Series(DATES.tz_localize("UTC").tz_convert("Europe/Paris")),
    "durations": pd.to_timedelta(DAYS, "D"),
    "polars": pl.Series("t", DAYS),
    "polars dates": pl.DataFrame({"t": list(DATES.date)}),
    "polars zoned": pl.Series(DATES.to_numpy()).dt.replace_time_zone("Asia/Tokyo"),
    "polars durations": pl.Series(DAYS.astype("timedelta64[D]").astype("timedelta64[ms]")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_x_gives_the_clean_result(form):
    clean = ShapeRegressor(F(1, L=[0.1, 0.5])).fit(DAYS.astype(float), Y)
    model = ShapeRegressor(F(1, L=[0.1, 0.5])).fit(FORMS[form], Y)
    assert model.L_ == clean.L_
    np.testing.assert_allclose(model.predict(FORMS[form]), clean.predict(DAYS))


def test_dates_are_matched_across_zones_and_not_with_numbers():
    model = ShapeRegressor(C(1)).fit(FORMS["zoned"], DAYS)
    np.testing.assert_allclose(model.predict(DATES.tz_localize("UTC")), DAYS, atol=1e-12)
    for other, words in ((DATES, "time zone"), (DAYS, "held dates")):
        with pytest.raises(DataError, match=words):
            model.predict(other)


BAD = [
    ({"X": pd.DataFrame({"dose": [1, 2, np.nan, np.nan]})}, "'dose' is missing.* 2 of 4 rows"),
    ({"X": pd.Series([1, None, 3, 4], dtype="Int8")}, "missing"),
    ({"X": pl.DataFrame({"dose": [1, None, 3, 4]})}, "'dose' is missing"),
    ({"X": pd.to_datetime(["2020-01-01", None, None, None])}, "missing"),
    ({"X": np.ma.masked_equal([1, 2, 3, 4], 2)}, "missing"),
    ({"X": [1, 2, np.inf, 4]}, "infinite"),
    ({"X": ["a", "b", "c", "d"]}, "text"),
    ({"X": [1, 2, "3", 4]}, "int and str"),
    ({"X": [1j, 2, 3, 4]}, "Complex"),
    ({"X": [[1], [2, 3], [4], [5]]}, "differ in length"),
    ({"X": [], "y": []}, "0 samples"),
    ({"y": [1, 2, np.nan, 4]}, "'y' is missing"),
    ({"y": ["1", "2", "3", "4"]}, "y must hold numbers"),
    ({"y": [1, 2, 3]}, "3 rows but x has 4"),
    ({"y": np.ones((4, 2))}, "one column"),
    ({"sample_weight": [1, -1, 1, 1]}, "negative"),
    ({"sample_weight": [0, 0, 0, 0]}, "zero in every row"),
    ({"X": pd.Series([1, 2, 3, 4]), "y": pd.Series([1, 2, 3, 4])[::-1]}, "different orders"),
]


@pytest.mark.parametrize(("change", "words"), BAD, ids=[words for _, words in BAD])
def test_bad_input_is_named_and_leaves_the_model_as_it_was(change, words):
    good = {"X": [1, 2, 3, 4], "y": [2, 0, 5, 4]}
    model = ShapeRegressor(C(1)).fit(**good)
    with pytest.raises(DataError, match=words):
        model.fit(**{**good, **change})
    np.testing.assert_allclose(model.predict(good["X"]), [1, 1, 4.5, 4.5])


@SHAPES
def test_the_users_arrays_are_neither_changed_nor_kept(shape):
    arrays = wave(50, design="tied")
    originals = copy.deepcopy(arrays)
    model = ShapeRegressor(shape).fit(*arrays)
    model.predict(arrays[0])
    np.testing.assert_array_equal(arrays, originals)
    assert not any(map(np.shares_memory, arrays, (*model.data_.X.values, model.data_.y)))
