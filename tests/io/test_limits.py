"""Input past a stated limit is refused, and the limit is named."""

import gzip
import struct

import pytest

from siftlearn.io import InputError, errors, read_data, streams
from tests.io.samples import as_xlsx, as_zip, members_of


def far_cell():
    members, sheet = members_of(as_xlsx(one=[["a"], [1]])), "xl/worksheets/sheet1.xml"
    row = b'<row r="1000000"><c r="XFD1000000"><v>1</v></c></row></sheetData>'
    return as_zip(members | {sheet: members[sheet].replace(b"</sheetData>", row)})


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        (lambda: ("1," * errors.MAX_COLUMNS + "1\n") * 2, "200,000"),
        (lambda: "1 1:1 50000000:1\n", "50,000,000"),
        (lambda: struct.pack(">4I", 0x803, 2**32 - 1, 28, 28), "16 GB"),
        (lambda: struct.pack(">4I", 0x803, 1, 6000, 6000), "25,000,000"),
        (far_cell, "200,000,000"),
        (lambda: "".join(f'{{"key {n}": 1}}\n' for n in range(15_000)), "200,000,000"),
    ],
    ids=["columns", "svmlight index", "idx bytes", "idx pixels", "sheet", "json keys"],
)
def test_stated_limits(content, limit, saved):
    with pytest.raises(InputError, match=f"limit.*{limit}"):
        read_data(saved(content()))


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: as_zip({"a.csv": content})])
def test_a_file_that_unpacks_as_no_real_data_does(pack, saved, monkeypatch):
    monkeypatch.setattr(errors, "ANY_RATIO_BELOW_BYTES", 1 << 20)
    with pytest.raises(InputError, match="500 times its size"):
        read_data(saved(pack(b"a,b\n" + b"1,1\n" * 2**20)))


def test_an_endless_line(saved, monkeypatch):
    monkeypatch.setattr(streams, "MAX_ROW_BYTES", 1000)
    with pytest.raises(InputError, match="line is longer"):
        read_data(saved("a" * 300_000))
