"""Any table survives being saved, and any damage gives data or a one-line message."""

import gzip
import random

import numpy as np
import polars as pl
import pytest

from siftlearn.io import InputError, read_batches, read_data
from tests.io.samples import (
    CLEAN,
    NAMES,
    ROWS,
    as_csv,
    as_idx,
    as_xlsx,
    as_zip,
    members_of,
    mutated,
    written,
)

WORKBOOK = as_xlsx(flats=[NAMES, *ROWS])
SEEDS = {
    "csv": as_csv().encode(),
    "tsv": as_csv([["Title"], NAMES, *ROWS], delimiter="\t").encode(),
    "numbers": b"1.5 2 3\n4 5.5 6\n7 8 9\n",
    "one column": b"a\n1\n2\n3\n",
    "utf-16": as_csv(delimiter=";").encode("utf-16"),
    "gzip": gzip.compress(as_csv().encode(), mtime=0),
    "json lines": written(CLEAN.write_ndjson),
    "json list": written(CLEAN.write_json),
    "parquet": written(CLEAN.write_parquet),
    "pages": written(lambda file: CLEAN.write_parquet(file, compression="uncompressed")),
    "xlsx": WORKBOOK,
    "sheet": WORKBOOK,
    "idx": as_idx(np.arange(12, dtype="i2").reshape(2, 3, 2)),
    "svmlight": b"1 3:0.5 1:2\n-1 qid:2 2:1e-3 # note\n1 4:1\n",
}


def damaged(form, seed):
    rng = random.Random(seed)
    if form == "pages":
        # Keeping the length keeps the footer's offsets, so that the pages get decoded.
        content = bytearray(SEEDS[form])
        content[rng.randrange(len(content))] = rng.choice([0, 1, 127, 255, rng.randrange(256)])
        return bytes(content)
    if form != "sheet":
        return mutated(SEEDS[form], rng)
    members, sheet = members_of(WORKBOOK), "xl/worksheets/sheet1.xml"
    return as_zip(members | {sheet: mutated(members[sheet], rng)})


def check_reading(path, like):
    for read in (lambda: [read_data(path)], lambda: list(read_batches(path, like))):
        try:
            assert all(data.n_rows for data in read())
        except InputError as error:
            assert str(error).startswith(f"{path}: ")
            assert str(error).isprintable()


@pytest.mark.parametrize("form", SEEDS)
def test_damage_gives_data_or_one_line(form, saved, capfd):
    like = read_data(saved(SEEDS[form])).layout()
    for seed in range(25):
        check_reading(saved(damaged(form, seed)), like)
    assert capfd.readouterr().err == ""


def random_table(rng):
    words = ["Oslo", "São Paulo", "a, b", "c; d", 'the "e"', "f\ng", "h|i", "12 Main St"]
    makers = [
        lambda: rng.randint(-(10**6), 10**6),
        lambda: rng.gauss(0, 1) * 10 ** rng.randint(-8, 8),
        lambda: rng.choice(words) + " x",
        lambda: rng.random() < 0.5,
    ]
    columns = [makers[1], *rng.choices(makers, k=rng.randint(1, 5))]
    rows = [
        [None if n and c and rng.random() < 0.2 else make() for c, make in enumerate(columns)]
        for n in range(rng.choice([1, 3, 90]))
    ]
    return [f"name {c}" for c in "abcdef"[: len(columns)]], rows


def check_round_trip(seed, saved):
    rng = random.Random(seed)
    names, rows = random_table(rng)
    text = as_csv(
        [*rng.choice([[], [["A title"], []]]), names, *rows],
        hole=rng.choice(["", "NA", "?"]),
        spell={float: rng.choice([str, lambda number: str(number).replace(".", ",")])},
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n"]),
    )
    path = saved(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
    assert read_data(path).frame.equals(pl.DataFrame(rows, names, orient="row")), text


def test_random_tables_come_back_exactly(saved):
    for seed in range(80):
        check_round_trip(seed, saved)
