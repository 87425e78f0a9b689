"""Outputs appear whole or not at all, and their text stays text."""

import csv

import pandas as pd
import polars as pl
import pytest

from siftlearn.io import InputError, TableWriter, discard_unfinished, write_file, write_folder

FRAME = pl.DataFrame({"id": ["a,b", 'c"', "é\nf"], "x": [0.1, -2.5, 1e-300]})


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv", pd.read_csv),
        ("out.csv.gz", pd.read_csv),
        ("out.tsv", pd.read_table),
        ("out.parquet", pd.read_parquet),
        ("out.jsonl", lambda path: pd.read_json(path, lines=True, precise_float=True)),
    ],
)
def test_batches_become_one_file(name, read, tmp_path):
    with TableWriter(tmp_path / name) as writer:
        writer.write(FRAME[:2])
        writer.write(FRAME[2:])
        assert not (tmp_path / name).exists()
    assert read(tmp_path / name).to_dict("list") == FRAME.to_dict(as_series=False)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_parquet_takes_batches_whose_types_differ(tmp_path):
    with TableWriter(tmp_path / "out.parquet") as writer:
        for value in (None, 7, "x"):
            writer.write(pl.DataFrame({"id": [value]}))
    assert pl.read_parquet(tmp_path / "out.parquet")["id"].to_list() == [None, "7", "x"]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_spreadsheet_finds_no_formula(dtype, tmp_path):
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1"]
    harmless = ["-1.5", "+3", "-", "a=b"]
    with TableWriter(tmp_path / "out.csv") as writer:
        writer.write(pl.DataFrame({"=name": pl.Series(risky + harmless, dtype=dtype)}))
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == [f"'{cell}" for cell in ["=name", *risky]] + harmless


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
@pytest.mark.parametrize("fault", [ValueError, KeyboardInterrupt])
def test_a_failed_run_leaves_the_earlier_file(name, fault, saved, tmp_path):
    with pytest.raises(fault), TableWriter(saved("earlier", name)) as writer:
        writer.write(FRAME)
        raise fault
    assert contents(tmp_path) == {name: "earlier"}


def test_a_folder_changes_only_its_named_files(saved, tmp_path):
    saved("earlier", "a").chmod(0o600)
    saved("mine", "other")
    with write_folder(tmp_path, ["a", "b"]) as staging:
        (staging / "a").write_text("1")
        (staging / "b").write_text("2")
        assert (tmp_path / "a").read_text() == "earlier"
    assert contents(tmp_path) == {"a": "1", "b": "2", "other": "mine"}
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


def test_discarding_leaves_no_scratch_files(saved, tmp_path):
    with TableWriter(saved("earlier", "out.csv")) as writer:
        writer.write(FRAME)
        discard_unfinished()
        assert contents(tmp_path) == {"out.csv": "earlier"}
    assert contents(tmp_path) == {"out.csv": "earlier"}


def test_no_input_is_overwritten_under_any_name(saved, tmp_path):
    source = saved("data", "texts/good/1.txt")
    (tmp_path / "link").symlink_to(source)
    (tmp_path / "twin").hardlink_to(source)
    for path in (source, tmp_path / "link", tmp_path / "twin"):
        with pytest.raises(InputError, match="is an input"):
            write_file(path, "new", [source])
    with pytest.raises(InputError, match="is an input"):
        write_file(source, "new", [tmp_path / "texts"])
    assert source.read_text() == "data"


def test_an_impossible_output_is_named(saved, tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        write_file(tmp_path, "new")
    with pytest.raises(InputError, match="cannot be written"):
        write_file(saved("x") / "below", "new")
    with pytest.raises(InputError, match="workbooks cannot be written"):
        TableWriter(tmp_path / "out.xlsx")
