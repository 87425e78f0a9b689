"""Lines to fields: which separator, and a forgiving parser for what Polars refuses."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice

from siftlearn.io.errors import MAX_ROW_BYTES, InputError
from siftlearn.io.header import Row
from siftlearn.io.numbers import is_number

SAMPLED_ROWS, _FEWEST_ROWS, _MOST_LINES = 60, 16, 20_000
_SEPARATORS = "\t;,| "

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


class QuoteError(InputError):
    """A quote opens a field that does not end properly."""


def lines_of(blocks: Iterable[bytes]) -> Iterator[str]:
    """Yield the lines of UTF-8 blocks that are cut at line ends."""
    for block in blocks:
        yield from io.StringIO(block.decode(), newline="")


def first_lines(blocks: Iterable[bytes]) -> list[str]:
    """Return enough lines for titles, names and some rows, ending outside any quotes."""
    lines: list[str] = []
    n_rows = n_quotes = n_characters = 0
    for line in lines_of(blocks):
        lines.append(line)
        n_quotes += line.count('"')
        n_characters += len(line)
        n_rows += n_quotes % 2 == 0
        enough = n_rows >= SAMPLED_ROWS or (n_rows >= _FEWEST_ROWS and n_characters > 20_000)
        if (enough and n_quotes % 2 == 0) or len(lines) > _MOST_LINES:
            break
    return lines


def first_rows(lines: list[str], separator: str) -> list[Row]:
    """Return the records of `first_lines`."""
    return list(islice(records(lines, separator), SAMPLED_ROWS))


def records(
    lines: Iterable[str], separator: str, width: int | None = None, first_row: int = 1
) -> Iterator[Row]:
    """Yield each record's fields.

    Where quotes are only part of the text, as in `"Great" film`, the line is split as it stands,
    provided that this gives `width` fields.
    """
    lines, row, last_width = iter(lines), first_row, 0
    again: deque[str] = deque()
    used: list[str] = []

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(lines, None)) is not None:
            used.append(line)
            yield line.strip(" \r\n") + "\n" if separator == " " else line

    while True:
        try:
            for fields in csv.reader(
                feed(), delimiter=separator, skipinitialspace=True, strict=True
            ):
                if separator == "\t" and len(used) > 1 and _are_rows(used, width or last_width):
                    raise csv.Error  # Two unrelated quotes would swallow the rows between them.
                used.clear()
                row, last_width = row + 1, len(fields)
                yield fields
            return
        except csv.Error:
            line = used[0].rstrip("\r\n")
            fields = _split_loosely(line, separator)
            if width is not None and (len(fields) != width or _is_cut(line, separator, used)):
                raise QuoteError(f"row {row} has a quote that is never closed.") from None
            again.extendleft(reversed(used[1:]))
            used.clear()
            row += 1
            yield fields


def _are_rows(lines: list[str], width: int) -> bool:
    """Whether each line has `width` tabbed fields or, under a title, as many as the others."""
    widths = {line.count("\t") + 1 for line in lines}
    return widths == {width} if width > 1 else len(widths) == 1 and widths != {1}


def _is_cut(line: str, separator: str, used: list[str]) -> bool:
    """Whether the lines after an open quote read as more of its text, and not as rows."""
    return line.count('"') % 2 == 1 and any(separator not in u for u in used[1:3] if u.strip())


def _split_loosely(line: str, separator: str) -> Row:
    """Split a line in which only some fields are properly quoted."""
    mark = re.escape(separator)
    pattern = rf'(?: *"((?:[^"]|"")*+)" *|([^{mark}]*)){mark}'
    return [q.replace('""', '"') or bare for q, bare in re.findall(pattern, line + separator)]


def _agreement(lines: list[str], separator: str) -> tuple[float, list[Row]]:
    """Return the share of rows that split into the same number of fields, and those rows."""
    rows = [row for row in islice(records(lines, separator), 30) if any(row)]
    rows = [row for row in rows if not row[0].startswith(("# ", "```"))] or rows
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0.0, []
    width, count = widths.most_common(1)[0]
    alike = [row for row in rows if len(row) == width]
    # Titles do not count against a separator, unless it only splits the rows under a lone name.
    n_titles = rows.index(alike[0])
    return count / (len(rows) - n_titles / 2 if count > 1 else len(rows)), alike


def _has_word(row: Row) -> bool:
    return not all(is_number(cell.strip()) for cell in row)


def find_separator(lines: list[str]) -> str:
    """Return the separator that splits the first lines most evenly."""
    text = "".join(lines[:SAMPLED_ROWS])
    scores: dict[str, float] = {}
    # Commas that could all be decimal marks yield to any other separator.
    only_marks = not re.search(r"(?<![0-9]),|,(?![0-9])|,[0-9]+,", text)
    for separator in _SEPARATORS.replace(",", "") + "," if only_marks else _SEPARATORS:
        if separator not in text or (separator == " " and max(scores.values(), default=0) > 0.8):
            continue
        share, rows = _agreement(lines, separator)
        if separator == " ":
            # Sentences split at spaces too, but not into numbers.
            cells = [cell for row in rows[1:4] or rows for cell in row[-40:]]
            share *= share > 0.6 and 3 * sum(map(is_number, cells)) >= len(cells)
        elif separator == "," and rows and lines[0].count(",") == 0 and len(rows[0]) == 2:
            # One name over 1,5 and 2,25 is one column of decimals.
            share *= any(map(_has_word, rows))
        scores[separator] = share
    best = max(scores, key=lambda separator: round(scores[separator], 1), default=",")
    if scores.get(best, 0) > 0.5:
        return best
    # One column, or rows too uneven to tell: go by the first line, else split nowhere.
    first = next((line for line in lines if line.strip()), "")
    in_header = [s for s in _SEPARATORS[:-1] if s in first and s in scores]
    if in_header:
        return max(in_header, key=first.count)
    return next((s for s in ",;\t\x1f" if s not in text), "\x1f")
