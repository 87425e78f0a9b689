"""Where the table lies in a sheet or a text file: the titles above it, and its names."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from siftlearn.io.data import Layout
from siftlearn.io.dates import is_date
from siftlearn.io.errors import InputError, check_width, counted, listed, shown
from siftlearn.io.labels import HOLES, name_key
from siftlearn.io.notes import Notes
from siftlearn.io.numbers import is_number

Row = list[str]

_COLUMNS_JUDGED, _ROWS_JUDGED = 40, 12
REMARK = r"^(?:```|#(?: |$))"


class Header(NamedTuple):
    """The columns' names, and how many rows come before the data."""

    names: list[str]
    start: int
    given: Row | None  # The header row as it stands, if there is one.


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell) or cell.lower() in ("inf", "-inf", "true", "false")


def is_word(cell: str) -> bool:
    return cell.lower() not in HOLES and not is_value(cell)


def cell_at(row: Row, column: int) -> str:
    return row[column] if column < len(row) else ""


def _value_columns(body: list[Row], width: int) -> list[int]:
    """Return some of the columns that mostly hold numbers, dates or booleans."""
    half = _COLUMNS_JUDGED // 2
    columns = []
    for column in sorted({*range(width)[:half], *range(width)[-half:]}):
        cells = [cell for row in body if (cell := cell_at(row, column)).lower() not in HOLES]
        if 2 * sum(map(is_value, cells[-_ROWS_JUDGED:])) > len(cells[-_ROWS_JUDGED:]):
            columns.append(column)
    return columns


def _counts_up(row: Row, columns: list[int]) -> bool:
    """Whether the cells rise from left to right, as 0, 1, 2 or years or wavelengths do."""
    cells = [cell for column in columns if is_value(cell := cell_at(row, column))]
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
        returns = (cell_at(other, c) == cell != "" for c, cell in enumerate(row) for other in body)
        return not any(returns) or row in body
    cells = [cell_at(row, column) for column in columns]
    n_values = sum(map(is_value, cells))
    words = [cell for cell in cells if is_word(cell)]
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
    if set(row) == {"-"}:
        return True
    if any(map(is_value, row)) or not any(is_word(cell_at(row, c)) for c in columns):
        return False
    others_filled = _filled(row) - sum(bool(cell_at(row, c)) for c in columns)
    n_words = len({cell for c in columns if is_word(cell := cell_at(row, c))})
    return n_words > 1 or not others_filled or all(c[:1] in "([-" for c in row)


def _names(row: Row, width: int, notes: Notes) -> list[str]:
    names = [cell_at(row, column) or f"column_{column + 1}" for column in range(width)]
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


def _unnamed(width: int, padded: bool, like: Layout | None) -> list[str]:
    """Name a headerless file's columns by position, as training's were."""
    trained = like.get("width") if like else None
    names = [f"column_{column + 1}" for column in range(trained or width)]
    if trained and padded and width > trained:
        return [*_unnamed(width - 1, False, like), f"column_{width}"]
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
        wanted = {name_key(name) for name in like["columns"]}
        for position, row in enumerate(rows[:_ROWS_JUDGED]):
            if len(row) >= len(wanted) and wanted <= set(map(name_key, row)):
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
    wide = [p for p in wide if not re.match(REMARK, rows[p][0]) or len(rows[p]) == width]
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
        if (
            stated is None
            and start
            and _filled(rows[start - 1]) > 1
            and rows[start - 1][0][:1] != "#"
        ):
            _check_aligned(rows[start - 1], body, width)
        padded = width > 1 and not any(cell_at(row, width - 1) for row in rows[start:])
        header = Header(_unnamed(width, padded, like), start, None)
        if stated is None:
            notes.add(
                "header",
                "The first row was read as data, so the columns are named column_1 and so on. "
                "If it holds names, pass --header.",
            )
    else:
        _check_aligned(rows[at], rows[at + 1 :], width)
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


def _outranks(row: Row, above: list[Row], columns: list[int]) -> bool:
    """Whether `row` holds the real names, under names of groups or an export's details."""
    if not columns or not all(is_word(cell_at(row, c)) for c in columns) or any(map(is_value, row)):
        return False
    n_names = len(set(row) - {""})
    return row not in above and all(
        len(set(other) - {""}) < n_names or other[0].endswith(":") or other[0].startswith("#")
        for other in above
    )


def _check_aligned(names: Row, body: list[Row], width: int) -> None:
    """Refuse names that are fewer than the values: which goes with which is not known."""
    if len(names) < width and any(any(row[len(names) :]) for row in body if len(row) == width):
        raise InputError(
            f"its header has {counted(len(names), 'name')}, but the rows have {width} fields. "
            "Put quotes around any value that holds the separator, or pass --separator."
        )


def _header_row(
    rows: list[Row],
    first: int,
    body: list[Row],
    columns: list[int],
    stated: bool | None,
    like: Layout | None,
) -> int | None:
    """Return the header's position, given the `first` row that is about as full as the data."""
    for position in range(min(first + _ROWS_JUDGED, len(rows) - 2), first, -1):
        if _outranks(rows[position], rows[first:position], columns):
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
