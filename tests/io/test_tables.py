"""A table as people save it gives the clean table, or a message that names the cause."""

import bz2
import csv
import datetime
import gzip
import json
import lzma

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from siftlearn import read_table
from siftlearn.io import InputError, ReadOptions, read_data
from tests.io.samples import CLEAN, NAMES, ROWS, as_csv, as_xlsx, as_zip, written

TEXT = as_csv()
RECORDS = [json.dumps(row, default=str) for row in CLEAN.to_dicts()]
TITLE = [["Flats for sale"], []]


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def dates(pattern):
    return as_csv(spell={datetime.date: lambda day: day.strftime(pattern)})


FORMS = {
    "plain": TEXT,
    **{f"separator {s!r}": as_csv(delimiter=s) for s in ";\t|"},
    "separator hint": "sep=;\n" + as_csv(delimiter=";"),
    "windows line ends": as_csv(lineterminator="\r\n"),
    "mac line ends": TEXT.replace("\n", "\r"),
    "no last line end": TEXT.rstrip(),
    "all quoted": as_csv(quoting=csv.QUOTE_ALL),
    "trailing separator": as_csv([[*row, ""] for row in (NAMES, *ROWS)]),
    "padded cells": as_csv(spell=dict.fromkeys([str, int, float], " {} ".format)),
    "decimal commas": as_csv(spell={float: german}, delimiter=";"),
    "quoted decimal commas": as_csv(spell={float: german}),
    "thousands": as_csv(spell={float: "{:,}".format}),
    "currency": as_csv(spell={float: lambda x: f"${x:,}" if x > 0 else f"(${-x})"}),
    "whole floats": as_csv(spell={int: "{:.1f}".format}),
    **{f"dates {p}": dates(p) for p in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%b %d, %Y")},
    **{e: TEXT.encode(e) for e in ("utf-8-sig", "utf-16", "utf-32", "cp1252")},
    "utf-16 big-endian": ("\ufeff" + TEXT).encode("utf-16-be"),
    "title": as_csv([*TITLE, NAMES, *ROWS]),
    "padded title": "Flats for sale,,,,,\n,,,,,\n" + TEXT,
    "comments": "# exported, today\n" + TEXT + "# the end\n",
    "empty rows": as_csv([[], NAMES, *ROWS[:2], [], [""] * 6, *ROWS[2:], [], []]),
    "repeated header": as_csv([NAMES, *ROWS[:2], NAMES, *ROWS[2:]]),
    "totals": TEXT + "Total,14,,,,\n",
    **{f"holes {hole}": as_csv(hole=hole) for hole in ("NA", "?", " ", "null", "#N/A", "NaN")},
    "gzip": gzip.compress(TEXT.encode()),
    "bzip2": bz2.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode()),
    "zip": as_zip({"flats.csv": TEXT, "__MACOSX/._flats.csv": "x"}),
    "xlsx": as_xlsx(flats=[NAMES, *ROWS]),
    "xlsx title and gap": as_xlsx(flats=[*TITLE, NAMES, *ROWS[:2], [], *ROWS[2:]]),
    "xlsx offset": as_xlsx(flats=[[], *([None, *row] for row in (NAMES, *ROWS))]),
    "xlsx cover sheet": as_xlsx(cover=[["Read me"]], flats=[NAMES, *ROWS]),
    "xlsx holes": as_xlsx(flats=[NAMES, *(["NA" if c is None else c for c in r] for r in ROWS)]),
    "parquet": written(CLEAN.write_parquet),
    "arrow": written(CLEAN.write_ipc),
    "json lines": "\n".join(RECORDS),
    "json lines with gaps": "\r\n\r\n".join(RECORDS),
    "json lines gzip": gzip.compress("\n".join(RECORDS).encode()),
    "json list": f"[{','.join(RECORDS)}]",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(form, saved):
    assert_frame_equal(read_data(saved(FORMS[form])).frame, CLEAN, check_exact=True)


@pytest.mark.parametrize("content", [as_csv(ROWS), as_xlsx(flats=ROWS)], ids=["csv", "xlsx"])
def test_a_table_with_no_header_keeps_its_first_row(content, saved):
    data = read_data(saved(content))
    assert data.frame.rows() == CLEAN.rows()
    assert data.frame.columns[0] == "column_1"
    assert "--header" in data.notes[0]


def test_columns_aligned_with_spaces(saved):
    assert read_table(saved(" 1.5   2\n-3    40\n")).rows() == [(1.5, 2), (-3.0, 40)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "row 4 has 3 fields"),
        ('a,b\n1,x\n2,"y\nmore\ntext\n', "row 3 has a quote"),
        ("a,day\n1,01/02/2024\n2,03/04/2024\n", "'01/02/2024' in row 2.*date_order="),
        ("a,day\n1,31/01/2024\n2,01/31/2024\n", "mixes two ways"),
        ("a;b\nx;1,234\ny;5,678\n", "'1,234' in row 2.*decimal="),
        ("a,b\n1.5,x\ninf,y\n", "infinity.*row 3"),
        ("a,b\n" + "".join(f"{n},x\n" for n in range(30)) + "1O0,x\n", "'1O0' in row 32"),
        ('{"a": 1}\n{"a": \n', "row 2 is not valid JSON"),
        ('{"a": ' * 5000 + "1" + "}" * 5000, "not valid JSON"),
        (TEXT.replace("€", "").encode("ascii", "ignore").decode().encode("utf-16-le"), "UTF-16"),
        (b"a,b\n\x81\x8d,1\n", "encoding="),
        (gzip.compress(TEXT.encode())[:-20], "cannot be read"),
        (written(CLEAN.write_parquet)[:-20], "cannot be read"),
        (as_zip({"a.csv": TEXT, "b.csv": TEXT}), "one file"),
        (b"%PDF-1.7", "a PDF"),
        (b"\xd0\xcf\x11\xe0", "old Excel"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_the_message_names_the_file_and_the_cause(content, message, saved):
    with pytest.raises(InputError, match=rf"table\.csv: .*{message}"):
        read_table(saved(content))


def test_a_typo_gets_the_nearest_name(saved):
    path = saved(as_xlsx(flats=[NAMES, *ROWS]), "flats.xlsx")
    with pytest.raises(InputError, match=r"Did you mean 'flats\.xlsx'"):
        read_table(path.with_name("flat.xlsx"))
    with pytest.raises(InputError, match="Did you mean 'price'"):
        read_table(path, ignore="prise")
    with pytest.raises(InputError, match="Did you mean 'flats'"):
        read_table(path, sheet="flat")


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a;b\n1,234;x\n", {"decimal": ","}, [1.234]),
        ("a;b\n1,234;x\n", {"decimal": "."}, [1234]),
        ("a;b\n1,234;0,5\n", {}, [1.234]),
        ("a,b\n01/02/2024,1\n", {"date_order": "mdy"}, [datetime.date(2024, 1, 2)]),
        ("a,b\n01/02/2024,31/12/2024\n", {}, [datetime.date(2024, 2, 1)]),
        ("a,b\nМосква,1\n".encode("cp1251"), {"encoding": "cp1251"}, ["Москва"]),
        ("a,b\n007,1\n012,2\n", {}, ["007", "012"]),
        ("a,b\n007,1\n012,2\n", {"numeric": "a"}, [7, 12]),
        ("a,b\n1,1\n2,2\n", {"categorical": "a"}, ["1", "2"]),
        ("a,b\n9007199254740993,1\n2,2\n", {}, [2**53 + 1, 2]),
        ("a,b\n5%,1\n50%,2\n", {}, [0.05, 0.5]),
        ("a,b\nNO,1\nNA,2\nPE,3\n", {}, ["NO", "NA", "PE"]),
        ("a,b\nNone,1\nmild,2\n", {}, ["None", "mild"]),
        ("a|b\n" + "1,5|x\n" * 40, {}, [1.5] * 40),
        ("a b\n" + "1,5 2,5\n" * 40, {}, [1.5] * 40),
        ("1,a|b\n" * 40, {}, [1] * 40),
        ('a\tb\tc\n1\t"two\nlines"\t2\n', {}, [1]),
        ('a\tb\tc\n1\t"open\t2\n3\tshut"\t4\n', {}, [1, 3]),
        ("1,2\n3,4\n", {"header": True}, [3]),
        ("a,b\nc,d\n", {"header": False}, ["a", "c"]),
        ('a\tb\n"Great" film\t1\n5" nail\t2\n', {}, ['"Great" film', '5" nail']),
        ('{"a": {"b": 1}}\n{"c": 2}\n', {}, [1, None]),
        (as_xlsx(one=[["a"], [1]], two=[["a"], [2]]), {"sheet": 2}, [2]),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_the_first_column_is_read_as_meant(content, options, expected, saved):
    assert read_table(saved(content), **options).to_series().to_list() == expected


def test_spellings_of_a_label_are_merged_with_a_warning(saved):
    with pytest.warns(UserWarning, match="'YES' as 'yes'"):
        frame = read_table(saved("a,b\nyes,1\nYES,2\n yes ,3\nno,4\n"))
    assert frame["a"].to_list() == ["yes", "yes", "yes", "no"]


@pytest.mark.parametrize(("late", "value"), [("unknown", None), ("0.5", 0.5), ("1e3", 1000)])
def test_a_late_cell_never_retypes_or_rounds_a_column(late, value, saved):
    data = read_data(saved("a,b\n" + "".join(f"{n},x\n" for n in range(5000)) + f"{late},x\n"))
    assert data.frame["a"].to_list() == [*range(5000), value]
    assert any("'unknown' (first in row 5002)" in note for note in data.notes) == (value is None)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("word", ["café", "€", "×½µ", "’", "É"])
def test_one_late_accent_is_read_right(encoding, word, saved):
    path = saved(("a,b\n" + "$%#@!,1\n" * 20_000 + f"{word},1\n").encode(encoding))
    assert read_data(path).frame["a"][-1] == word


def test_repeated_names_lose_no_column(saved):
    data = read_data(saved("a,a,a_2\n1,2,3\n"))
    assert data.frame.to_dicts() == [{"a": 1, "a_3": 2, "a_2": 3}]


def test_a_workbook_keeps_every_digit_beside_a_word(saved):
    numbers = [n / 7e9 for n in range(1, 30)]
    path = saved(as_xlsx(flats=[["a", "b"], *([n, 1] for n in numbers), ["unknown", 1]]))
    assert read_data(path).frame["a"][:-1].to_list() == pytest.approx(numbers, 1e-14, 0)


def test_a_later_file_is_read_like_the_first(saved):
    like = read_data(saved(FORMS["dates %d/%m/%Y"])).layout(["listed on", "city", "price"])
    later = read_data(saved("PRICE,x,City,listed_on\n5,1, oslo,01/02/2024\n"), like=like).frame
    assert later.rows() == [(datetime.date(2024, 2, 1), "Oslo", 5.0)]
    assert later.schema["price"] == pl.Float64
    with pytest.raises(InputError, match=r"no column 'price'.*Did you mean 'prise'"):
        read_data(saved("prise,city,listed on\n5,Oslo,01/02/2024\n"), like=like)
    with pytest.raises(InputError, match="should hold numbers, but has 'dear' in row 2"):
        read_data(saved("price,city,listed on\ndear,Oslo,01/02/2024\n"), like=like)


@pytest.mark.parametrize(
    "option",
    [{"separator": "ab"}, {"decimal": "x"}, {"encoding": "zip"}, {"date_order": "ydm"}],
    ids=str,
)
def test_bad_options_are_named(option):
    with pytest.raises(InputError, match=next(iter(option)).replace("_", "-")):
        ReadOptions(**option)
