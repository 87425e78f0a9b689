"""Where the table lies in a sheet or a text file: titles above it, names, totals below it."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from siftlearn.io.data import Cells, Layout
from siftlearn.io.dates import is_date
from siftlearn.io.errors import InputError, check_width, counted, listed, shown
from siftlearn.io.labels import HOLES, SPACES, key
from siftlearn.io.notes import Notes
from siftlearn.io.numbers import is_number

Row = list[str]

_COLUMNS_JUDGED, _ROWS_JUDGED = 40, 12
_REMARK = r"^(?:```|#(?: |$))"
_TOTAL = re.compile(r"(?i)(grand |sub)?totals?:?|sum(me|a)?:?|gesamt|totaal|totale|合计|合計|итого")
_LAST_ROWS = 8


class Header(NamedTuple):
    """The columns' names, and how many rows come before the data."""

    names: list[str]
    start: int
    given: Row | None  # The header row as it stands, if there is one.


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell) or cell.lower() in ("inf", "-inf", "true", "false")


def _is_word(cell: str) -> bool:
    return cell.lower() not in HOLES and not _is_value(cell)


def _cell(row: Row, column: int) -> str:
    return row[column] if column < len(row) else ""


def _value_columns(body: list[Row], width: int) -> list[int]:
    """Return some of the columns that mostly hold numbers, dates or booleans."""
    half = _COLUMNS_JUDGED // 2
    columns = []
    for column in sorted({*range(width)[:half], *range(width)[-half:]}):
        cells = [cell for row in body if (cell := _cell(row, column)).lower() not in HOLES]
        if 2 * sum(map(_is_value, cells[-_ROWS_JUDGED:])) > len(cells[-_ROWS_JUDGED:]):
            columns.append(column)
    return columns


def _counts_up(row: Row, columns: list[int]) -> bool:
    """Whether the cells rise from left to right, as 0, 1, 2 or years or wavelengths do."""
    cells = [cell for column in columns if _is_value(cell := _cell(row, column))]
    if all(re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell) for cell in cells):
        numbers = list(map(float, cells))
        steps = [b - a for a, b in pairwise(numbers)]
        years = len(steps) > 0 and numbers[0] >= 1900 and numbers[-1] <= 2100
        positions = len(steps) > 1 and numbers[0] == 0 and set(steps) == {1} and "." not in cells[0]
        return (years or positions or len(steps) > 7) and min(steps) > 0
    return len(cells) > 2 and all(map(is_date, cells)) and len(set(cells)) == len(cells)


def _is_header(row: Row, body: list[Row], columns: list[int]) -> bool:
    if not columns:
        # Only words: a name does not come back in its own column, but a label does.
        returns = (_cell(other, c) == cell != "" for c, cell in enumerate(row) for other in body)
        return not any(returns) or row in body
    cells = [_cell(row, column) for column in columns]
    n_values = sum(map(_is_value, cells))
    words = [cell for cell in cells if _is_word(cell)]
    if not n_values:
        return bool(words) or not any(cells)
    if _counts_up(row, columns) and not any(_counts_up(other, columns) for other in body[:3]):
        return True
    if words and len(words) < n_values:
        raise InputError(
            f"its first row holds numbers as well as {listed(words, 2)}, so it may be names or "
            "data. Pass --header or --no-header."
        )
    # "1st" and "2019" are names too.
    return bool(words)


def _is_units(row: Row, columns: list[int]) -> bool:
    """Whether the row under the header only says what the numbers are measured in."""
    if any(map(_is_value, row)) or not any(_is_word(_cell(row, c)) for c in columns):
        return False
    others_filled = _filled(row) - sum(bool(_cell(row, c)) for c in columns)
    n_words = len({cell for c in columns if _is_word(cell := _cell(row, c))})
    return n_words > 1 or not others_filled or all(c[:1] in "([-" for c in row)


def _names(row: Row, width: int, notes: Notes) -> list[str]:
    names = [_cell(row, column) or f"column_{column + 1}" for column in range(width)]
    taken, seen = set(names), Counter[str]()
    for column, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while f"{name}_{seen[name]}" in taken:
                seen[name] += 1
            names[column] = f"{name}_{seen[name]}"
            taken.add(names[column])
            sentence = f"Column {column + 1} repeats the name {shown(name)}; it is now "
            notes.add("repeated names", f"{sentence}{shown(names[column])}.", name, repair=True)
    return names


def _unnamed(width: int, like: Layout | None) -> list[str]:
    """Name a headerless file's columns by position, as training's were."""
    trained = like.get("width") if like else None
    names = [f"column_{column + 1}" for column in range(trained or width)]
    if like and trained and trained != width:
        names = [name for name in names if name != like.get("target")]
        if len(names) != width:
            raise InputError(
                f"it has no header and {counted(width, 'column')}, but the training file had "
                f"{trained}, so they cannot be matched."
            )
    return names


def _named_row(rows: list[Row], like: Layout | None) -> int | None:
    """Return the first row that holds every name that training's header had."""
    if like and like["columns"] and not like.get("width"):
        wanted = {key(name) for name in like["columns"]}
        for position, row in enumerate(rows[:_ROWS_JUDGED]):
            if len(row) >= len(wanted) and wanted <= set(map(key, row)):
                return position
    return None


def find_header(rows: list[Row], stated: bool | None, like: Layout | None, notes: Notes) -> Header:
    """Find the names and the first row of data among a file's first rows, which are stripped."""
    present = [position for position, row in enumerate(rows) if any(row)]
    if not present:
        raise InputError("the file is empty.")
    lengths = Counter(len(rows[position]) for position in present)
    width = max(lengths, key=lambda length: (lengths[length] * min(length, 2), length))
    check_width(max(width, len(rows[present[0]])))
    fullest = min(width, max(_filled(rows[position]) for position in present))
    wide = [p for p in present if 2 * _filled(rows[p]) > fullest and len(rows[p]) >= width - 1]
    wide = [p for p in wide if not re.match(_REMARK, rows[p][0]) or len(rows[p]) == width]
    first = (wide or present)[0]
    body = [rows[position] for position in present if position > first]
    columns = _value_columns(body or [rows[first]], width)
    at = _named_row(rows, like) if stated is not False else None
    if at is None and stated is not False:
        at = _header_row(rows, first, body, columns, stated or None, like)
    if at is None:
        # With no names to go by, a sparse first row is data unless it is one lone phrase.
        lone = (_filled(rows[p]) == 1 and width > 2 and " " in rows[p][0] for p in present)
        titles = [p for p, is_title in zip(present, lone, strict=True) if is_title]
        start = next((p for p in present if p not in titles and len(rows[p]) > width / 2), first)
        header = Header(_unnamed(width, like), start, None)
        if stated is None:
            notes.add(
                "header",
                f"The first row was read as data, so the columns are named {header.names[0]} to "
                f"{header.names[-1]}. If it holds names, pass --header.",
            )
    else:
        header = Header(_names(rows[at], max(width, len(rows[at])), notes), at + 1, rows[at])
        if at + 2 < len(rows) and rows[at + 1] != rows[at] and _is_units(rows[at + 1], columns):
            units = [cell for cell in rows[at + 1] if cell]
            sentence = f"Row {at + 2} was left out as a row of units: {listed(units)}."
            notes.add("units row", sentence, repair=True)
            header = header._replace(start=at + 2)
    if above := [p for p in present if p < (header.start if at is None else at)]:
        text = next(cell for cell in rows[above[0]] if cell)
        sentence = f"Left out {counted(len(above), 'row')} above the table, from {shown(text)}."
        notes.add("title", sentence)
    return header


def _header_row(
    rows: list[Row],
    first: int,
    body: list[Row],
    columns: list[int],
    stated: bool | None,
    like: Layout | None,
) -> int | None:
    """Return the header's position, given the `first` row that is about as full as the data."""
    # Names of groups, or an export's details, may stand above the real names.
    for position in range(min(first + _ROWS_JUDGED, len(rows) - 2), first, -1):
        row = rows[position]
        if (
            columns
            and all(_is_word(_cell(row, c)) for c in columns)
            and not any(map(_is_value, row))
        ):
            above = [other for other in rows[first:position] if any(other)]
            apart = not any(rows[position - 1]) or all(
                r[0].endswith(":") or r[0][:1] == "#" for r in above
            )
            if row not in above and (
                apart
                or all(
                    len(set(r) - {""}) < len(set(row) - {""}) and not any(map(_is_value, r))
                    for r in above
                )
            ):
                return position
    if stated:
        return first
    if like and like.get("width") and not columns:
        return None
    if _is_header(rows[first], body, columns):
        return first
    # A header with few names, such as ",price" over an index and one column.
    before = rows[first - 1] if first else []
    if len(before) == len(rows[first]) and any(before) and not before[0]:
        return first - 1 if _is_header(before, body, columns) else None
    return None


def _strings(frame: pl.DataFrame) -> bool:
    return all(dtype == pl.String for dtype in frame.dtypes)


def blank_rows(frame: pl.DataFrame, first_column: int = 0) -> np.ndarray:
    """Return the positions of the rows that hold nothing from `first_column` on."""
    positions = None
    for index in range(frame.width - 1, first_column - 1, -1):
        column = frame.to_series(index)
        column = column if positions is None else column.gather(positions)
        blank = column.is_null()
        if column.dtype == pl.String:
            blank |= column.str.strip_chars_start(SPACES) == ""
        found = blank.arg_true().to_numpy()
        positions = found if positions is None else positions[found]
        if not len(positions):
            break
    return np.arange(frame.height) if positions is None else positions


def _is_total(frame: pl.DataFrame, position: int) -> bool:
    row = frame.row(position)
    at, word = next((at, cell) for at, cell in enumerate(row) if cell not in (None, ""))
    if not _TOTAL.fullmatch(str(word).strip()) or (frame.to_series(at) == word).sum() > 1:
        return False
    # A firm called Total fills its row, and its numbers are no sums.
    above = frame[:position]
    for cell, column in zip(row, above, strict=True):
        if cell in (None, "") and not column.has_nulls():
            return True
        numbers = column.cast(pl.String).cast(pl.Float64, strict=False)
        given = pl.Series([str(cell)]).cast(pl.Float64, strict=False)[0]
        if given and numbers.count() > 1 and np.isclose(numbers.sum(), given, rtol=1e-3):
            return True
    return position > 1 and _is_value(str(above.item(-1, at)))


def _footer(frame: pl.DataFrame, blank: set[int], lone: set[int]) -> list[int]:
    """Return the positions of a totals row and of remarks that end the table."""
    found = []
    ending = (p for p in range(frame.height - 1, 0, -1) if p not in blank)
    for position, _ in zip(ending, range(_LAST_ROWS), strict=False):
        if position in lone and " " in (text := str(frame.item(position, 0))) and _is_word(text):
            found.append(position)
            continue
        # A lone phrase is a remark if a gap sets it apart, or if its column holds no phrases.
        if found and found[-1] == position + 1 and _is_word(str(frame.item(position, 0))):
            found = []
        return [*found, position] if _is_total(frame, position) else found
    return []


def trimmed(cells: Cells, header: Header, is_last: bool, keep_empty: bool, notes: Notes) -> Cells:
    """Drop the rows that are no data: blank ones, remarks, repeated headers and totals.

    With `keep_empty`, a row of empty cells stays unless it ends the file, so that predictions
    line up with their rows.
    """
    frame, first = cells.frame, cells.frame.to_series(0)
    blank = blank_rows(frame)
    lone = np.setdiff1d(blank_rows(frame, 1), blank) if frame.width > 1 else blank[:0]
    dropped: list[int] = []
    if first.dtype == pl.String:
        dropped += lone[first.gather(lone).str.contains(_REMARK).to_numpy()].tolist()
        if header.given and frame.width > 1 and _strings(frame):
            again = (first.str.strip_chars(SPACES) == header.given[0]).arg_true()[:10_000]
            dropped += [
                p for p in again if [(c or "").strip() for c in frame.row(p)] == header.given
            ]
    if is_last:
        dropped += _footer(frame, {*blank.tolist(), *dropped}, set(lone.tolist()))
    if dropped:
        position = min(dropped)
        text = next(cell for cell in frame.row(position) if cell not in (None, ""))
        notes.add(
            "rows that are no data",
            f"Left out {counted(len(dropped), 'row')} of totals, remarks or repeated names, from "
            f"{shown(text)} in row {cells.rows[position]}.",
            repair=True,
        )
    if not (dropped or len(blank)):
        return cells
    kept = np.ones(frame.height, bool)
    kept[blank] = kept[dropped] = False
    end = len(kept) - int(np.argmax(kept[::-1])) if kept.any() else 0
    inner = blank[blank < end] if is_last else blank
    if keep_empty:
        kept[inner] = True
    elif len(inner):
        sentence = f"Left out {counted(len(inner), 'empty row')}, from row {cells.rows[inner[0]]}."
        notes.add("empty rows", sentence)
    return replace(cells, frame=frame.filter(kept), rows=cells.rows[kept])


def without_padding(frame: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Drop the columns with neither a name nor a value, which a trailing separator leaves."""
    if header.given is None:
        return frame
    unnamed = [c for c in range(frame.width) if not _cell(header.given, c)]
    empty = {c for c in unnamed if len(blank_rows(frame[:, [c]])) == frame.height}
    return frame[:, [c for c in range(frame.width) if c not in empty]] if empty else frame
