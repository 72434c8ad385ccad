"""Tables of every library are read alike, and nothing in them is silently misread."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import GroupKFold

from decomp import (
    C,
    Categorical,
    DataError,
    F,
    Linear,
    ShapeClassifier,
    ShapeDensity,
    ShapeIVRegressor,
    ShapeRegressor,
    Sigma,
    SingleIndexRegressor,
    Through,
    check_shape,
    shape_test,
    stage_one,
)
from tests.support import fitted, wave

A, B = np.random.default_rng(0).random((2, 40))
Y = A - 3 * B
PLANE = Linear().on(0) + Linear().on(1)
LIBRARIES = {
    "dict": lambda table: {name: table[name] for name in table.column_names},
    "pandas": lambda table: table.to_pandas(),
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "Arrow": lambda table: table,
    "Arrow batch": lambda table: table.to_batches()[0],
}
DATES = pd.date_range("2020-01-01", periods=40, unit="ns")


@pytest.fixture(params=LIBRARIES)
def table(request):
    return lambda **columns: LIBRARIES[request.param](pa.table(columns))


@pytest.mark.parametrize("unit", ["ns", "us", "s"])
def test_dates_may_span_centuries(unit):
    dates = pd.date_range("1700", "2020", freq="YS", unit=unit)
    y = np.arange(321.0)
    np.testing.assert_allclose(fitted(C(1), dates, y, at=dates.as_unit("ns")), y, atol=1e-9)


def test_columns_are_matched_by_name(table):
    model = ShapeRegressor(PLANE).fit(pd.DataFrame({"a": A, "b": B}), Y)
    np.testing.assert_allclose(model.predict(table(b=B, other=Y, a=A)), Y, atol=1e-6)
    model.fit(table(a=A, b=B), pa.array(Y))
    assert list(model.feature_names_in_) == ["a", "b"]
    np.testing.assert_allclose(model.predict(pd.DataFrame({"b": B, "a": A})), Y, atol=1e-6)
    with pytest.raises(DataError, match="lacks the columns"):
        model.predict(table(a=A, c=B))


@pytest.mark.parametrize(
    "labels", [[("u", "a"), ("u", "b")], ["a", 1], [10, 20], [0, 1], [0.5, 1.5], ["", "b"]], ids=str
)
def test_labels_of_any_type_are_matched(labels):
    X = pd.DataFrame(np.c_[A, B], columns=pd.Index(labels))
    model = ShapeRegressor(PLANE).fit(X, Y)
    for new in (X.iloc[:, ::-1], X.to_numpy(), pd.DataFrame(X.to_numpy())):
        np.testing.assert_allclose(model.predict(new), Y, atol=1e-6)


@pytest.mark.parametrize("name", ["collect", "get_columns", "name", "to_pandas", "dtype"])
def test_a_column_may_have_any_name(table, name):
    np.testing.assert_allclose(fitted(C(1), table(**{name: A}), A), A)


def test_a_lazy_table_is_refused():
    with pytest.raises(DataError, match="lazy"):
        fitted(C(1), pl.LazyFrame({"a": A}), A)


def test_dictionary_columns_are_categories(table):
    labels = np.where(A > 0.5, "high", "low")
    X = table(g=pa.array(labels).dictionary_encode())
    model = ShapeRegressor(Categorical()).fit(X, A > 0.5)
    np.testing.assert_allclose(model.predict(labels), A > 0.5, atol=1e-6)
    with pytest.raises(DataError, match="the category 'new', which the fit never saw"):
        model.predict(table(g=pa.array(["low", "new"]).dictionary_encode()))
    with pytest.raises(DataError, match="text or categories"):
        fitted(C(1), X, A)


def test_time_zones_are_kept(table):
    zoned = DATES.tz_localize("Asia/Tokyo")
    found = fitted(C(1), table(t=pa.array(zoned)), np.arange(40), at=zoned.tz_convert("UTC"))
    np.testing.assert_allclose(found, np.arange(40), atol=1e-9)


@pytest.mark.parametrize(
    "levels", [[False, True], [3, 7], [0.5, 1.5], DATES[:2], DATES[:2].tz_localize("CET")], ids=str
)
def test_categories_and_their_plain_values_stand_for_each_other(levels):
    plain = pd.Series(levels).repeat(5)
    y = np.repeat([1.0, 2.0], 5)
    for old, new in ((plain.astype("category"), plain), (plain, plain.astype("category"))):
        np.testing.assert_allclose(fitted(Categorical(), old, y, at=new), y, atol=1e-6)


SIZES, HELD = ["small", "medium", "large", "huge"], ["large", "small", "medium", "small"]
ORDERED = pd.Series(pd.Categorical(HELD, SIZES, ordered=True))


@pytest.mark.parametrize(
    "x",
    [
        ORDERED,
        ORDERED.array,
        pl.Series(HELD, dtype=pl.Enum(SIZES)),
        pa.array(ORDERED),
        pa.table({"size": ORDERED}),
        pa.table({"size": ORDERED}).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_ordered_categories_keep_their_declared_order(x):
    np.testing.assert_allclose(fitted(C(1), x, [2, 0, 4, 0], at=SIZES), [0, 3, 3, 3], atol=1e-9)
    with pytest.raises(DataError, match="'huge'"):
        fitted(Categorical(), x, [2, 0, 4, 0], at=SIZES)
    with pytest.raises(DataError, match="text or categories"):
        ShapeDensity().fit(x)


@pytest.mark.parametrize(
    "values",
    [
        pa.array([1, None, 2]),
        pa.array([True, None, False]),
        pa.array(["a", None, "b"]),
        pa.array(["a", None, "b"]).dictionary_encode(),
        pa.array([1, None, 2], pa.timestamp("ms", "UTC")),
        pa.array([1, None, 2], pa.date32()),
        pa.array([1, None, 2], pa.duration("ms")),
    ],
    ids=lambda values: str(values.type),
)
def test_missing_values_of_every_kind_are_named(table, values):
    model = ShapeRegressor(Categorical()).fit(table(v=values.drop_null()), [1, 2])
    with pytest.raises(DataError, match=r"'v' is missing.* 1 of 3 rows, first at position 1"):
        model.predict(table(v=values))
    with pytest.raises(DataError, match="'v' is missing"):
        model.predict([None])
    with pytest.raises(DataError, match=r"'v' is missing.* 1 of 3 rows"):
        model.fit(table(v=values), [1, 2, 3])


@pytest.mark.parametrize(
    "read",
    [
        lambda x: ShapeClassifier(C(1)).fit(x, A > 0.5),
        lambda x: ShapeDensity().fit(x),
        lambda x: SingleIndexRegressor().fit(x, Y),
        lambda x: ShapeIVRegressor().fit(x, Y, instruments=B),
        lambda x: ShapeIVRegressor().fit(B, Y, instruments=x),
        lambda x: ShapeRegressor(C(1)).fit(A, Y).score(x, Y),
        lambda x: shape_test(C(1), x, Y),
        lambda x: stage_one(C(1), x, Y),
        lambda x: check_shape(C(1), x),
    ],
)
def test_every_entry_refuses_a_missing_covariate(read):
    with pytest.raises(DataError, match="missing"):
        read(np.append(np.nan, A[1:]))


@pytest.mark.parametrize("x", [DATES, DATES - DATES[0]], ids=["dates", "durations"])
def test_a_point_may_be_in_nanoseconds(x):
    found = fitted(C(1) & Through(x.to_numpy()[5], 0.25), x, A)
    assert found[5] == pytest.approx(0.25)


@pytest.mark.parametrize("end", [20, np.int64(20), np.uint8(20), np.float32(20), Decimal(20)])
def test_a_number_is_not_a_date(end):
    with pytest.raises(DataError, match="held dates"):
        fitted(C(1).between(end, None), DATES, A)


@pytest.mark.parametrize("gap", [5e-324, 1e-310, 1e-200])
@pytest.mark.parametrize("shape", [C(1), F(1, L=1.0), Sigma(1, L=5.0), C(2)], ids=repr)
def test_x_may_be_all_but_tied(shape, gap):
    found = fitted(shape, [0, gap, 1, 2], [1, 2, 3, 4], at=[0, gap / 2])
    assert ((found >= 1 - 1e-6) & (found <= 2 + 1e-6)).all()


SITE = np.arange(40) % 5


@pytest.mark.parametrize(
    ("groups", "words"),
    [
        (pd.Series(SITE)[::-1], "different orders"),
        (SITE[1:], "groups has 39 rows"),
        ([None, *SITE[1:]], "'groups' is missing"),
        (np.c_[SITE, SITE], "one column"),
    ],
)
def test_bad_groups_are_refused(groups, words):
    with pytest.raises(DataError, match=words):
        ShapeRegressor(F(1), cv=GroupKFold(2)).fit(pd.Series(A), Y, groups=groups)


@pytest.mark.parametrize(
    "labels",
    [list("abcde"), [1, 2, "a", "b", "c"], [(1, j) for j in range(5)], list(DATES[:5])],
    ids=["text", "mixed", "tuples", "dates"],
)
def test_groups_may_be_any_labels_in_any_row_order(labels):
    x, y, _ = wave(40)
    model = ShapeRegressor(F(1), cv=GroupKFold(2))
    expected = model.fit(x, y, groups=SITE).path_
    found = model.fit(x[::-1], y[::-1], groups=[labels[j] for j in SITE[::-1]]).path_
    pd.testing.assert_frame_equal(found, expected)


def test_a_splitter_sees_the_labels_of_the_groups():
    class Later:
        def split(self, X, y, groups):
            yield np.flatnonzero(groups < 2003), np.flatnonzero(groups >= 2003)

    expected = ShapeRegressor(F(1), cv=[(SITE < 3, SITE >= 3)]).fit(A, Y).path_
    found = ShapeRegressor(F(1), cv=Later()).fit(A, Y, groups=2000 + SITE).path_
    pd.testing.assert_frame_equal(found, expected)
