import datetime
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from siftlearn.features.columns import open_input
from siftlearn.features.numeric import NumericView
from siftlearn.features.schema import Kind, infer_schema

COLUMNS = {
    "age": [30, None, 50, 40],
    "city": ["Oslo", "Lima", None, "Oslo"],
    "seen": [datetime.datetime(1970, 1, 3), None, *[datetime.datetime(1970, 1, 1, 12)] * 2],
    "note": ["a very good thing", "a very bad thing", None, "not good at all"],
    "paid": [True, False, None, True],
}


def read(X, **options):
    content, names = open_input(X)
    n_rows = len(content[0].cells) if isinstance(content, list) else content.shape[0]
    return infer_schema(content, names, np.ones(n_rows), **options).read(content)


@pytest.mark.parametrize(
    "build",
    [
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).astype({"city": "category"}),
        lambda columns: pd.DataFrame(columns).to_numpy(),
        pl.DataFrame,
        lambda columns: pl.DataFrame(columns).cast({"city": pl.Categorical}),
        pa.table,
        lambda columns: [list(row) for row in zip(*columns.values(), strict=True)],
    ],
)
def test_every_container_gives_the_same_table(build):
    table = read(build(COLUMNS))
    kinds = [Kind.NUMBER, Kind.CATEGORY, Kind.DATE, Kind.TEXT, Kind.NUMBER]
    assert table.schema.kinds.tolist() == kinds
    nan = np.nan
    expected = [[30, 1, 2, 0, 1], [nan, 0, nan, 0, 0], [50, nan, 0.5, 0, nan], [40, 1, 0.5, 0, 1]]
    np.testing.assert_array_equal(table.values, expected)
    assert table.texts[3][2] == ""


@pytest.mark.parametrize("order", "CF")
def test_a_complete_array_is_not_copied(order):
    X = np.ones((5, 3), order=order)
    table = read(X)
    assert NumericView.fit(table, np.ones(5)).transform(table) is X


def test_numeric_view_fills_holes_and_names_its_features():
    table = read(pl.DataFrame(COLUMNS).select("age", "city"))
    view = NumericView.fit(table, np.ones(4), drop_first=True)
    assert view.names() == ["age", "city=Oslo", "age is missing", "city is missing"]
    expected = [[30, 1, 0, 0], [40, 0, 1, 0], [50, 2 / 3, 0, 1], [40, 1, 0, 0]]
    np.testing.assert_allclose(view.transform(table), expected)


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_holes_match_dense_holes(layout):
    X = np.array([[0, np.nan, 1], [2, 0, 0], [0, 4, np.nan]])
    dense, compressed = (
        NumericView.fit(t, np.ones(3)).transform(t) for t in map(read, [X, layout(X)])
    )
    np.testing.assert_allclose(compressed.toarray(), dense)


def test_an_id_column_has_no_levels():
    assert read([[f"row-{i}"] for i in range(100)]).schema.categories == {0: []}


@pytest.mark.parametrize("change", [{"age": ["old"] * 4}, {"city": [1] * 4}, {"seen": [1] * 4}])
def test_a_column_that_changes_type_is_named(change):
    schema = read(pl.DataFrame(COLUMNS)).schema
    with pytest.raises(ValueError, match=f"Column '{next(iter(change))}' holds"):
        schema.read(open_input(pl.DataFrame(COLUMNS | change))[0])


@pytest.mark.parametrize("library", [pl, pd])
def test_one_long_text_is_not_paid_for_in_every_row(library):
    frame = library.DataFrame({"text": ["word " * 20_000, *["a short one"] * 500]})
    tracemalloc.start()
    (column,), _ = open_input(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6
    assert column.cells[1] == "a short one"
