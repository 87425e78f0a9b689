"""A sheet of an Excel workbook."""

import logging
import re
import zipfile
from pathlib import Path
from typing import Any

import fastexcel
import numpy as np
import polars as pl

from siftlearn.io.data import Cells, Layout
from siftlearn.io.errors import (
    MAX_SHEET_CELLS,
    MAX_WORKBOOK_BYTES,
    InputError,
    check_unpacked,
    listed,
    nearest,
    shown,
)
from siftlearn.io.header import Header, Row, find_header
from siftlearn.io.labels import SPACES, match_labels
from siftlearn.io.notes import Notes
from siftlearn.io.options import ReadOptions
from siftlearn.io.streams import BLOCK_BYTES
from siftlearn.io.trimming import trimmed, without_padding

_SAMPLED_ROWS = 40
_WIDE_CELL = re.compile(rb' r="([A-Z]{2,3})[0-9]')
_SPELLED_NUMBER = r"^-?[0-9]+(\.[0-9]+)?$"
_LATE_ROW = re.compile(rb'row r="([0-9]{5,12})"')

# With no handler, Python would print fastexcel's remarks on empty columns.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def is_workbook(path: Path) -> bool:
    """Whether a zip file is an xlsx workbook."""
    with zipfile.ZipFile(path) as archive:
        return "xl/workbook.xml" in archive.namelist()


def _column_number(letters: bytes) -> int:
    return sum(26**place * (letter - 64) for place, letter in enumerate(reversed(letters)))


def _check_size(path: Path) -> None:
    """Refuse a workbook past the limits. A sheet is held as one grid, however empty it is."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        check_unpacked(sum(m.file_size for m in members), path.stat().st_size, MAX_WORKBOOK_BYTES)
        for member in members:
            if member.flag_bits & 1 or member.compress_type > zipfile.ZIP_DEFLATED:
                raise InputError("the workbook has a password, or is damaged.")
            height, width = 10_000, 26
            with archive.open(member) as file:
                # Reading to the end also proves the declared size.
                while block := file.read(BLOCK_BYTES):
                    height = max([height, *map(int, _LATE_ROW.findall(block))])
                    width = max([width, *map(_column_number, set(_WIDE_CELL.findall(block)))])
            if height * width > MAX_SHEET_CELLS:
                raise InputError(
                    f"a sheet spans {height:,} rows and {width:,} columns; the limit is "
                    f"{MAX_SHEET_CELLS:,} cells. Delete any stray cell far from the table."
                )


def _load(book: Any, name: str, start: int, **options: Any) -> Any:
    """Load a sheet from its row `start`, counted from 0."""
    return book.load_sheet(
        name, header_row=None, skip_rows=start, schema_sample_rows=None, **options
    )


def _choose_sheet(book: Any, wanted: str | int | None, notes: Notes) -> tuple[str, pl.DataFrame]:
    """Return a sheet's name, and its first rows as text."""
    names = book.sheet_names
    if wanted is not None:
        (name,) = match_labels([str(wanted)], names)
        if name not in names and name.isdecimal() and 1 <= int(name) <= len(names):
            name = names[int(name) - 1]
        if name not in names:
            hint = nearest(name, names) or f" It has {listed(names)}."
            raise InputError(f"it has no sheet {shown(name)}.{hint}")
        names = [name]
    best = None
    for name in names:
        sheet = _load(book, name, 0, dtypes="string", n_rows=_SAMPLED_ROWS)
        # A cover sheet or a hidden one yields to a table.
        rank = sheet.width > 0, sheet.visible == "visible", sheet.width > 1, sheet.height > 5
        if best is None or rank > best[0]:
            best = rank, name, sheet
        if all(rank):
            break
    if best is None or not best[0][0]:
        raise InputError("the sheet is empty.")
    if len(names) > 1:
        others = listed([name for name in names if name != best[1]])
        notes.add("sheet", f"Read the sheet {shown(best[1])}; --sheet picks another: {others}.")
    return best[1], best[2].to_polars()


def _body(book: Any, name: str, header: Header) -> pl.DataFrame:
    """Load the rows under the header. Numbers in a column with text come rounded: mend them."""
    frame = _load(book, name, header.start).to_polars()
    mixed = [c for c in frame.select(pl.col(pl.String)) if c.str.contains(_SPELLED_NUMBER).any()]
    numbers = _load(book, name, header.start, dtypes="float").to_polars() if mixed else frame
    for column in mixed:
        exact = numbers[column.name]
        rounded = (exact != column.cast(pl.Float64, strict=False)).fill_null(False)
        frame = frame.with_columns(exact.cast(pl.String).zip_with(rounded, column))
    frame.columns = header.names
    return frame


def read_workbook(
    path: Path, options: ReadOptions, like: Layout | None, keep_empty: bool, notes: Notes
) -> Cells:
    """Return the table on the sheet that `options` names, or else on the first that has one."""
    _check_size(path)
    book = fastexcel.read_excel(path.read_bytes())
    name, top = _choose_sheet(book, options.sheet, notes)
    rows: list[Row] = [[(cell or "").strip(SPACES) for cell in row] for row in top.rows()]
    header = find_header(rows, options.header, like, notes)
    if header.start == len(rows):
        raise InputError("it has no rows of data.")
    frame = _body(book, name, header)
    cells = Cells(frame, np.arange(frame.height) + header.start + 1, header.given is not None)
    cells = trimmed(cells, header, True, keep_empty, notes)
    cells.frame = without_padding(cells.frame, header)
    return cells
