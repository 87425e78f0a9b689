"""JSON lines, and a JSON list of objects."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from siftlearn.io.data import Cells
from siftlearn.io.errors import (
    MAX_PACKING_RATIO,
    MAX_SHEET_CELLS,
    InputError,
    check_width,
    first_line,
)
from siftlearn.io.streams import Text, joined_start, whole_lines


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _printable(text: str) -> str:
    # JSON may spell half of a surrogate pair, which UTF-8 cannot hold.
    return text if text.isascii() else text.encode(errors="replace").decode()


def _series(name: str, values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {list}:
        return pl.Series(name, [None] * len(values), pl.List(pl.Null))
    if kinds == {float}:
        return pl.Series(name, values, pl.Float64)
    spelled = (v if v is None or type(v) is str else json.dumps(v) for v in values)
    return pl.Series(name, [text and _printable(text) for text in spelled], pl.String)


def _check_size(n_rows: int, n_keys: int, n_values: int) -> None:
    """Refuse rows with keys of their own, whose table would grow as the square of the file."""
    check_width(n_keys)
    if n_rows * n_keys > max(MAX_SHEET_CELLS, MAX_PACKING_RATIO * n_values):
        raise InputError(
            f"its {n_rows:,} rows have {n_keys:,} different keys; the limit for so empty a table "
            f"is {MAX_SHEET_CELLS:,} cells. Save sparse data in svmlight format."
        )


def _from_records(numbered: Iterable[tuple[int, Any]]) -> Cells:
    rows, flats = [], []
    for number, record in numbered:
        if not isinstance(record, dict):
            raise InputError(f"row {number} is no JSON object with a key for each column.")
        rows.append(number)
        flats.append({_printable(name): value for name, value in _flat(record)})
    names = dict.fromkeys(name for flat in flats for name in flat)
    _check_size(len(flats), len(names), sum(map(len, flats)))
    columns = [_series(name, [flat.get(name) for flat in flats]) for name in names]
    return Cells(pl.DataFrame(columns), np.array(rows, int))


def _loaded(text: bytes, first_row: int) -> Any:
    try:
        return json.loads(text.decode(), strict=False)
    except (ValueError, RecursionError) as error:
        row = first_row + getattr(error, "lineno", 1) - 1
        reason = getattr(error, "msg", None) or first_line(error)
        raise InputError(f"row {row} is not valid JSON ({reason}).") from None


def _plain_schema(block: bytes, n_lines: int) -> pl.Schema | None:
    """Return the columns' types, unless they are nested or most of their cells are empty."""
    most_keys = 10 * block.count(b":") / n_lines
    # The first rows settle most such cases, in which a look at all of them is slow.
    for n_rows in (100, None):
        schema = pl.scan_ndjson(block, infer_schema_length=n_rows).collect_schema()
        if len(schema) > most_keys or any(dtype.is_nested() for dtype in schema.dtypes()):
            return None
    check_width(len(schema))
    return schema


def _parse(block: bytes, first_row: int) -> Cells:
    n_lines = block.count(b"\n") + (not block.endswith(b"\n"))
    try:
        # Polars would crash on deep nesting; the slower parser below refuses it.
        is_deep = any(bracket * 20 in block for bracket in (b"]", b"}"))
        if not is_deep and (schema := _plain_schema(block, n_lines)):
            frame = pl.read_ndjson(block, schema=schema)
            if frame.height == n_lines:
                return Cells(frame, np.arange(first_row, first_row + n_lines))
    except pl.exceptions.PolarsError:
        pass
    lines = enumerate((line.strip().rstrip(b",") for line in block.split(b"\n")), first_row)
    wanted = ((n, line) for n, line in lines if line and not line.startswith((b"```", b"//", b"#")))
    return _from_records((number, _loaded(line, number)) for number, line in wanted)


def read_json(text: Text, is_list: bool, whole: bool) -> Iterator[Cells]:
    """Yield the rows: all at once if `whole` or in a list, else some megabytes at a time."""
    if is_list:
        yield _from_records(enumerate(_loaded(b"".join(text.blocks()), 1), 1))
        return
    row = 1
    for block in [b"".join(text.blocks())] if whole else joined_start(whole_lines(text.blocks())):
        yield _parse(block, row)
        row += block.count(b"\n")
