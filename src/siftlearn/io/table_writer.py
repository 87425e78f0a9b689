"""A table written batch by batch, which a spreadsheet can open safely."""

import gzip
import re
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import polars as pl

from siftlearn.io.atomic import PathLike, staged_file
from siftlearn.io.errors import InputError

_FORMULA = r"^(?:[\t\r]|\s*[=+\-@＝＋－＠])"
_HARMLESS = r"^ *(?:[+-]+|[+-][0-9.,]+(?:[eE][+-]?[0-9]+)?%?) *$"


def _as_text(name: str) -> str:
    return f"'{name}" if re.match(_FORMULA, name) and not re.match(_HARMLESS, name) else name


def _defused(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before each text that a spreadsheet would run as a formula."""
    cells = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    risky = cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)
    return frame.with_columns(pl.when(risky).then("'" + cells).otherwise(cells).name.keep())


class TableWriter:
    """Append frames to one file, which appears only when the `with` block ends cleanly.

    The name decides the format: .parquet, .jsonl, .tsv, else CSV; .gz packs the text formats.
    """

    def __init__(self, path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
        self.path, self.n_rows = Path(path), 0
        self._inputs, self._n_batches = list(inputs), 0
        self._packed = self.path.suffix.lower() == ".gz"
        self._format = Path(self.path.name.lower().removesuffix(".gz")).suffix
        if self._format in (".xlsx", ".xls", ".ods"):
            raise InputError(f"{path}: workbooks cannot be written; name a .csv or .parquet file.")

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._staged = stack.enter_context(staged_file(self.path, self._inputs))
            self._file: Any = stack.enter_context(self._staged.open("wb"))
            if self._format == ".parquet":
                stack.push(self._join_parts)
            elif self._packed:
                self._file = stack.enter_context(gzip.open(self._file, "wb", compresslevel=3))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def write(self, frame: pl.DataFrame) -> None:
        """Append rows; every frame must have the first one's columns."""
        if self._format == ".parquet":
            frame.write_parquet(self._part(self._n_batches), compression="lz4", statistics=False)
        elif self._format in (".jsonl", ".ndjson"):
            frame.write_ndjson(self._file)
        else:
            separator = "\t" if self._format == ".tsv" else ","
            if not self._n_batches:
                names = pl.DataFrame([[_as_text(n) for n in frame.columns]], orient="row")
                names.write_csv(self._file, separator=separator, include_header=False)
            _defused(frame).write_csv(self._file, separator=separator, include_header=False)
        self.n_rows += frame.height
        self._n_batches += 1

    def _part(self, number: int) -> Path:
        return self._staged.with_name(f"{number}.part")

    def _join_parts(self, error_type: Any, *_: Any) -> None:
        # Polars cannot append to a Parquet file, but it can stream many into one.
        if error_type is None:
            parts = [pl.scan_parquet(self._part(n), glob=False) for n in range(self._n_batches)]
            # Ids from JSON lines may be numbers in one batch and text in the next.
            whole = pl.concat(parts or [pl.LazyFrame()], how="vertical_relaxed", parallel=False)
            whole.sink_parquet(self._file)
