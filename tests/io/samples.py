"""One small table, and the bytes of other formats, built without the readers' help."""

import csv
import datetime
import io
import struct
import zipfile

import numpy as np
import polars as pl
import xlsxwriter
from PIL import Image

NAMES = ["price", "floor", "listed on", "city", "lift", "note"]
ROWS = [
    [1234.5, 3, datetime.date(2024, 1, 31), "São Paulo", True, 'A "quiet" flat; old, bright'],
    [-0.25, -1, datetime.date(2023, 12, 1), "Oslo", False, "Café below"],
    [None, 12, datetime.date(2024, 2, 29), None, True, "Two\nlines"],
    [98765.125, None, None, "Zürich", False, None],
    [7.0, 0, datetime.date(2022, 5, 6), "Oslo", None, "5 € a day"],
]
CLEAN = pl.DataFrame(ROWS, NAMES, orient="row")


def as_csv(rows=(NAMES, *ROWS), spell=None, hole="", **dialect):
    """`spell` maps a cell's type to how it is written."""
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n"} | dialect)
    for row in rows:
        writer.writerow(hole if c is None else (spell or {}).get(type(c), str)(c) for c in row)
    return text.getvalue()


def as_xlsx(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yyyy"}) as book:
        book.set_properties({"created": datetime.datetime(2024, 1, 1)})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return content.getvalue()


def written(write):
    content = io.BytesIO()
    write(content)
    return content.getvalue()


def as_zip(members, compression=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member, compression)
    return content.getvalue()


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def as_idx(array):
    code = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}[array.dtype.str[1:]]
    head = struct.pack(f">xxBB{array.ndim}I", code, array.ndim, *array.shape)
    return head + array.astype(array.dtype.newbyteorder(">")).tobytes()


def as_png(pixels):
    return written(lambda file: Image.fromarray(np.asarray(pixels)).save(file, "PNG"))


def mutated(content, rng):
    """Overwrite, insert, drop or repeat a few bytes, or cut the end off."""
    tokens = [b'"', b",", b";", b"\t", b"\n", b"\r", b"\0", b"\xff", b" ", b"{", b"]", b":", b"#"]
    tokens += [b"-", b"e999", b"9" * 20, b"NA", b"\n\n", b"0", b"."]
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 6])):
        at = rng.randrange(len(content) + 1)
        end = at + rng.choice([0, 1, 1, 4, 30, len(content)])
        choices = [rng.choice(tokens), rng.choice(tokens), b"", content[at:end] * 2]
        content[at:end] = rng.choice([*choices, rng.randbytes(min(end - at, 4))])
    return bytes(content)
