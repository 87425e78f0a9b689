"""Batches hold what a whole read holds, wherever the blocks happen to end."""

import gzip

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import sparse

from siftlearn.io import InputError, parquet, read_batches, read_data, streams
from tests.io.samples import CLEAN, NAMES, ROWS, as_csv, as_idx, as_xlsx, written

LONG = pl.concat([CLEAN] * 60)
TEXT = as_csv([NAMES, *ROWS * 60])
FORMS = {
    "csv": TEXT,
    "tsv": as_csv([["A title"], NAMES, *ROWS * 60], delimiter="\t", lineterminator="\r\n"),
    "gzip": gzip.compress(TEXT.encode()),
    "utf-16": TEXT.encode("utf-16"),
    "cp1252": TEXT.encode("cp1252"),
    "xlsx": as_xlsx(flats=[NAMES, *ROWS * 60]),
    "parquet": written(LONG.write_parquet),
    "json lines": written(LONG.write_ndjson),
}


@pytest.fixture(autouse=True, params=[1000, 1544])
def small_blocks(request, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", request.param)
    monkeypatch.setattr(streams, "_FIRST_BYTES", 512)
    monkeypatch.setattr(parquet, "_CELLS_PER_BATCH", request.param)


@pytest.mark.parametrize("form", FORMS)
def test_tables(form, saved):
    path = saved(FORMS[form])
    whole = read_data(path)
    batches = list(read_batches(path, whole.layout(), batch_rows=70))
    assert max(batch.n_rows for batch in batches) <= 70
    assert_frame_equal(whole.frame, LONG)
    assert_frame_equal(pl.concat(batch.frame for batch in batches), LONG)


@pytest.mark.parametrize(
    "content",
    [
        as_idx(np.arange(6000, dtype="i2").reshape(200, 5, 6)),
        "".join(f"{n % 2} {n % 11 + 3}:{n} {n % 3}:0.5\n" for n in range(500)),
    ],
    ids=["idx", "svmlight"],
)
def test_matrices(content, saved):
    whole = read_data(path := saved(content))
    parts = [sparse.csr_array(batch.matrix) for batch in read_batches(path, whole.layout([]))]
    assert len(parts) > 3
    assert (sparse.vstack(parts) != sparse.csr_array(whole.matrix)).nnz == 0


def test_ids_are_verbatim_and_rows_of_holes_keep_their_place(saved):
    like = read_data(saved("id,x\n1,0.5\n")).layout(["x"])
    (batch,) = read_batches(saved("id,x\n007,1\n,\n1.50,NA\n"), like, keep=["id"])
    assert batch.kept["id"].to_list() == ["007", None, "1.50"]
    assert batch.frame["x"].to_list() == [1, None, None]


def test_a_late_fault_names_its_row_after_the_first_batches_came(saved):
    like = read_data(saved(TEXT)).layout()
    batches = read_batches(saved(TEXT + "1O0,1,,,,\n"), like)
    assert next(batches).n_rows < 100
    with pytest.raises(InputError, match="'1O0' in row 302"):
        list(batches)


def test_an_accent_past_the_sample_is_refused_and_not_garbled(saved):
    path = saved(("a,b\n" + "x,1\n" * 2000 + "café,1\n").encode("cp1252"))
    with pytest.raises(InputError, match=r"caf.*--encoding"):
        read_data(path)


@pytest.mark.parametrize("shift", range(4))
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_sample_may_end_inside_a_character(shift, encoding, saved):
    path = saved(("a" * shift + "a,b\n" + "🙂東京é🙂🙂,1\n" * 400).encode(encoding))
    assert read_data(path).frame.to_series().to_list() == ["🙂東京é🙂🙂"] * 400
