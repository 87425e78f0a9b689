"""Any input to typed data: the format is known by its content, and the right reader called."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import fastexcel
import numpy as np
import polars as pl

from siftlearn.io.atomic import PathLike
from siftlearn.io.data import Cells, Data, Layout
from siftlearn.io.delimited import Delimited
from siftlearn.io.errors import InputError, naming
from siftlearn.io.folders import read_folder
from siftlearn.io.idx import is_idx, labels_file, read_idx
from siftlearn.io.json_lines import read_json
from siftlearn.io.notes import Notes
from siftlearn.io.options import ReadOptions
from siftlearn.io.parquet import read_parquet
from siftlearn.io.streams import UNPACKING_FAULTS, Text, byte_blocks
from siftlearn.io.svmlight import is_svmlight, read_svmlight
from siftlearn.io.table import Typer
from siftlearn.io.workbook import is_workbook, read_workbook

_FAULTS = (
    *UNPACKING_FAULTS,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    fastexcel.FastExcelError,
    UnicodeError,
)
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old Excel file, or a workbook with a password",
    b"%PDF": "a PDF",
    b"\x89PNG": "one image, and images are read by the folder",
    b"\xff\xd8\xff": "one image, and images are read by the folder",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard",
    b"\x93NUMPY": "a NumPy array",
    b"SQLite format": "a database",
    b"PAR1": "a packed Parquet file",
    b"PK\x03\x04": "an archive inside an archive",
    b"\x1f\x8b": "packed twice",
    b"<!DOCTYPE": "a web page",
    b"<!doctype": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML",
    b"version https://git-lfs": "a Git LFS pointer, not the data",
}
_MATRIX_FORMATS = ("folder", "idx", "svmlight")


def _format_of(path: Path, text: Text) -> str:
    if path.is_dir():
        return "folder"
    if path.exists() and not path.is_file():
        raise InputError("a pipe or device cannot be read; save its content as a file.")
    with path.open("rb") as file:
        magic = file.read(6)
    if magic.startswith((b"PAR1", b"ARROW1")):
        return "parquet" if magic.startswith(b"PAR1") else "arrow"
    if magic.startswith(b"PK\x03\x04") and is_workbook(path):
        return "workbook"
    start = next(byte_blocks(path), b"")
    if is_idx(start):
        return "idx"
    for magic, what in _UNREADABLE.items():
        if start.startswith(magic):
            raise InputError(f"it is {what}. Give CSV, xlsx, Parquet or JSON lines.")
    start = next(text.blocks(), b"")
    if not start.strip():
        raise InputError("the file is empty.")
    if 5 * start.count(b"\0", 0, 1000) > len(start[:1000]):
        raise InputError(
            "it is not text. If it is UTF-16 with no byte-order mark, pass --encoding 'utf-16-le'."
        )
    if json := re.match(rb'\s*(?:(?:```|//|#).*\s+)*+(\[\s*)?\{\s*["}]', start):
        return "json list" if json[1] else "json lines"
    return "svmlight" if is_svmlight(start, path.name) else "delimited"


class _Reader:
    """One reading of one path: all at once if `whole`, else in batches."""

    def __init__(
        self,
        path: PathLike,
        options: ReadOptions,
        like: Layout | None,
        keep: Sequence[str],
        whole: bool,
    ) -> None:
        self.path, self.options = Path(path).expanduser(), options
        self.like, self.keep, self.whole = like, list(keep), whole
        self.notes = Notes()
        self.text = Text(self.path, options.encoding, self.notes)

    def __iter__(self) -> Iterator[Data]:
        with naming(self.path, *_FAULTS):
            form = _format_of(self.path, self.text)
            n_rows = 0
            for data in self._examples(form) if form in _MATRIX_FORMATS else self._tables(form):
                if data.n_rows:
                    data.notes = self.notes.take()
                    n_rows += data.n_rows
                    yield data
            if not n_rows:
                raise InputError("it has no rows of data.")

    def _cells(self, form: str) -> Iterator[Cells]:
        if form in ("parquet", "arrow"):
            wanted = [*self.like["columns"], *self.keep] if self.like else None
            yield from read_parquet(self.path, form == "arrow", wanted, self.whole)
        elif form == "workbook":
            yield read_workbook(self.path, self.options, self.like, not self.whole, self.notes)
        elif form == "delimited":
            table = Delimited(self.text, self.options, self.like, self.keep, self.notes)
            yield from [table.whole()] if self.whole else table.batches()
        else:
            yield from read_json(self.text, form == "json list", self.whole)

    def _tables(self, form: str) -> Iterator[Data]:
        self._check_form(None)
        typer = Typer(self.options, self.like, self.notes)
        return (typer.read(cells, self.keep) for cells in self._cells(form) if cells.frame.height)

    def _examples(self, form: str) -> Iterator[Data]:
        """Read a format that is no table, and type its labels as a table's would be."""
        like, options = self.like, self.options
        if form == "folder":
            batches = read_folder(self.path, options.encoding, like, self.whole, self.notes)
        elif form == "idx":
            labels = labels_file(self.path, options.labels) if self.whole else None
            batches = read_idx(self.path, labels, self.whole, self.notes)
        else:
            width = like.get("n_features") if like else None
            batches = read_svmlight(self.text, width, self.whole, self.notes)
        keep = list(dict.fromkeys(["file", *self.keep])) if form == "folder" else self.keep
        typer, start = None, 1
        for batch in batches:
            described = self._check_form(batch)
            if typer is None:
                text = [name for name in ("file", "text") if name in batch.frame.columns]
                typer = Typer(replace(options, text=text), like, self.notes)
            frame = batch.frame if batch.frame.width else pl.DataFrame(height=batch.n_rows)
            data = typer.read(Cells(frame, np.arange(start, start + batch.n_rows)), keep)
            start += batch.n_rows
            target = "label" if "label" in data.frame.columns else None
            typing = data.typing | described
            yield replace(
                data,
                matrix=batch.matrix,
                image_shape=batch.image_shape,
                target=target,
                typing=typing,
            )

    def _check_form(self, batch: Data | None) -> Layout:
        """Describe a batch's matrix for a layout, and refuse it if training's was different."""
        described: Layout = {"form": "table"}
        if batch is not None and batch.matrix is not None:
            described = {"form": "matrix", "n_features": batch.matrix.shape[1]}
            if batch.image_shape:
                described |= {"form": "images", "image_shape": list(batch.image_shape)}
                described["bytes"] = bool(batch.matrix.dtype == np.uint8)
        if self.like and (given := _worded(described)) != (trained := _worded(self.like)):
            raise InputError(f"it holds {given}, but the model was fitted on {trained}.")
        return described


def _worded(layout: Layout) -> str:
    if layout.get("form") == "images":
        return "images of {} × {} pixels".format(*layout["image_shape"])
    if layout.get("form") == "matrix":
        return f"a matrix of {layout['n_features']} columns"
    return "a table or texts"


def read_data(
    path: PathLike, options: ReadOptions | None = None, like: Layout | None = None
) -> Data:
    """Read a table, an svmlight or IDX file, or a folder of images or texts.

    Given `like`, the `Data.layout` of a training file, the result has exactly those columns,
    typed and spelled as they were there.
    """
    (data,) = _Reader(path, options or ReadOptions(), like, (), whole=True)
    return data


def read_batches(
    path: PathLike,
    like: Layout,
    options: ReadOptions | None = None,
    keep: Sequence[str] = (),
    batch_rows: int | None = None,
) -> Iterator[Data]:
    """Yield every row in order, typed `like` a training file, in memory that is flat in rows.

    Each batch's `kept` holds the `keep` columns as the file spells them, and its `notes` what
    is new. Batches take some megabytes, and have at most `batch_rows` rows.
    """
    for data in _Reader(path, options or ReadOptions(), like, keep, whole=False):
        size = batch_rows or data.n_rows
        for start in range(0, data.n_rows, size):
            rows = slice(start, start + size)
            yield replace(
                data,
                frame=data.frame[rows],
                kept=data.kept[rows],
                matrix=None if data.matrix is None else data.matrix[rows],
                notes=[] if start else data.notes,
            )


def _with_keywords(message: str) -> str:
    """Respell the command line's flags as `read_table`'s keywords."""
    message = message.replace("--no-header", "header=False").replace("--header", "header=True")
    message = message.replace("--date-order", "--date_order")
    flags = "separator|decimal|encoding|sheet|date_order|text|categorical|numeric|ignore"
    return re.sub(rf"--({flags})\b( (?=['\"]))?", r"\1=", message)


def read_table(path: PathLike, **options: Any) -> pl.DataFrame:
    """Read a table as people save it: CSV, TSV, xlsx, Parquet or JSON lines, packed or not.

    The separator, encoding, header, decimal mark and each column's type are worked out. A
    repair that changes or drops something gives a warning, and an ambiguity an error that names
    the keyword which settles it.

    Parameters
    ----------
    path : str or path
    separator : str, optional
        One character, "tab" or "space".
    decimal : {".", ","}, optional
    encoding : str, optional
    header : bool, optional
        Whether the table starts with names. Without, they are column_1, column_2 and so on.
    sheet : str or int, optional
        A workbook's sheet, by name or counted from 1.
    date_order : {"dmy", "mdy", "ymd"}, optional
    text, categorical : list of str, optional
        Columns to keep as strings: as prose, or as labels whose spellings are merged.
    numeric : list of str, optional
        Columns of numbers, in which any other cell is missing.
    ignore : list of str, optional
        Columns to leave out.

    Returns
    -------
    polars.DataFrame of shape (rows, columns)
        Numbers, dates, booleans and strings, with null for each hole.

    Raises
    ------
    siftlearn.io.InputError
        A `ValueError` whose one line names the file, and the row or column.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "prices.csv")
    ...     _ = path.write_text("Spring prices\\n\\ncity;price\\nOslo;1.234,5\\nLima;NA\\n")
    ...     read_table(path).to_dicts()
    [{'city': 'Oslo', 'price': 1234.5}, {'city': 'Lima', 'price': None}]
    """
    try:
        reader = _Reader(path, ReadOptions(**options), None, (), whole=True)
        (data,) = reader
        if data.matrix is not None:
            raise InputError(f"{path}: it is no table; siftlearn.io.read_data reads it.")
    except InputError as error:
        raise InputError(_with_keywords(str(error))) from error.__cause__
    for repair in reader.notes.repairs:
        warnings.warn(f"{path}: {_with_keywords(repair)}", stacklevel=2)
    return data.frame
