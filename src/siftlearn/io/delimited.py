"""CSV and its relatives: Polars reads what is well formed, and `records` the rest."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from siftlearn.io.data import Cells, Layout
from siftlearn.io.errors import InputError, counted, shown
from siftlearn.io.header import Row, find_header
from siftlearn.io.labels import SPACES
from siftlearn.io.notes import Notes
from siftlearn.io.options import ReadOptions
from siftlearn.io.quick_types import plan_types
from siftlearn.io.records import (
    SAMPLED_ROWS,
    find_separator,
    first_lines,
    first_rows,
    lines_of,
    records,
)
from siftlearn.io.streams import Text, byte_blocks, joined_start, whole_lines
from siftlearn.io.table import find_columns
from siftlearn.io.trimming import blank_rows, trimmed, without_padding

_CELLS_PER_SLOW_BATCH = 1 << 20


def _single_spaced(block: bytes) -> bytes:
    block = block.replace(b"\r", b"")
    if b"  " in block or b"\t" in block:
        block = re.sub(rb"[ \t]+", b" ", block)
    return block.replace(b" \n", b"\n").replace(b"\n ", b"\n").strip(b" ")


def _count(blocks: Iterable[bytes], byte: str) -> int:
    return sum(int(np.count_nonzero(np.frombuffer(b, np.uint8) == ord(byte))) for b in blocks)


class Delimited:
    """A text table whose first rows have been looked at."""

    def __init__(
        self,
        text: Text,
        options: ReadOptions,
        like: Layout | None,
        keep: Sequence[str],
        notes: Notes,
    ) -> None:
        self._text, self._notes = text, notes
        lines = first_lines(whole_lines(text.blocks()))
        hint = re.fullmatch(r'"?sep=(.)"?\s*', lines[0]) if lines else None
        self._separator = options.separator or (hint[1] if hint else find_separator(lines))
        if not self._separator.isascii():
            raise InputError("its separator must be an ASCII character.")
        if self._separator == " ":
            lines = [line.replace("\t", " ") for line in lines]
        raw = first_rows(lines, self._separator)
        rows = [[cell.strip(SPACES) for cell in row] for row in raw]
        if hint:
            rows[0] = []
        self._add_row_names(rows, lines)
        self._header = find_header(rows, options.header, like, notes)
        self._width = len(self._header.names)
        # Records and lines differ in number where a name holds a line break.
        above = chain.from_iterable(raw[: self._header.start])
        self._n_top_lines = self._header.start + sum(cell.count("\n") for cell in above)
        self._top = "".join(lines[: self._n_top_lines]).encode()
        self._spaced_quotes = self._separator != " " and any(
            f'{self._separator} "' in line and line.count('"') % 2 == 0 and ' ""' not in line
            for line in lines[:SAMPLED_ROWS]
        )
        body = [row for row in raw[self._header.start :] if len(row) == self._width]
        names = self._header.names
        as_text = set(find_columns([*keep, *options.text, *options.categorical], names).values())
        trained = like["columns"] if like else {}
        if like:
            numbers = [name for name, column in trained.items() if column["kind"] == "number"]
            as_text |= set(names) - set(find_columns(numbers, names).values())
        commas_likely = self._separator == ";" or any(
            c.get("mark") == "," for c in trained.values()
        )
        skipped = [name in as_text for name in names]
        self._plan = plan_types(body, skipped, options.decimal, commas_likely)

    @staticmethod
    def _add_row_names(rows: list[Row], lines: list[str]) -> None:
        """R writes quoted row names, and no header cell above them."""
        one_longer = len(rows) > 1 and all(len(row) == len(rows[0]) + 1 for row in rows[1:])
        if one_longer and lines[0][0] == lines[1][0] == '"' and any(row[-1] for row in rows[1:]):
            rows[0].insert(0, "")

    def _parse(self, source: Path | bytes) -> tuple[pl.DataFrame, np.ndarray] | None:
        """Return the rows and their positions, or None if Polars cannot be trusted with them."""
        if self._spaced_quotes:
            return None
        for schema in self._plan.schemas():
            try:
                frame = pl.read_csv(
                    source,
                    has_header=False,
                    separator=self._separator,
                    schema=schema,
                    null_values={
                        c: h for c, h in self._plan.holes.items() if schema[c] != pl.String
                    }
                    or None,
                    skip_lines=self._n_top_lines if isinstance(source, Path) else 0,
                    missing_columns="insert",
                    glob=False,
                )
            except pl.exceptions.PolarsError:
                continue
            widened = [c for c, t in self._plan.types.items() if t != schema[c] == pl.Float64]
            if any((frame[c].abs() >= 2**53).any() for c in widened):
                continue  # Long ids would be rounded.
            return self._checked(frame, source)
        return None

    def _checked(
        self, frame: pl.DataFrame, source: Path | bytes
    ) -> tuple[pl.DataFrame, np.ndarray] | None:
        """Drop blank lines. Polars pads them, and short rows, with nulls and says nothing."""
        positions = np.arange(frame.height)
        short = self._width > 1 and frame.to_series(-1).has_nulls()
        if not (short or self._separator == "\t"):
            return frame, positions
        counts = frame.select(
            pl.col(pl.String).str.count_matches(self._separator, literal=True).sum()
        )
        quoted = sum(counts.row(0)) if counts.width else 0
        if quoted and self._separator == "\t":
            return None
        if not short:
            return frame, positions
        if isinstance(source, Path):
            found = _count(byte_blocks(source), self._separator) - _count(
                [self._top], self._separator
            )
        else:
            found = _count([source], self._separator)
        lacking = frame.height * (self._width - 1) + quoted - found
        if not lacking:
            return frame, positions
        blank = blank_rows(frame)
        if lacking != len(blank) * (self._width - 1):
            return None
        kept = np.ones(frame.height, bool)
        kept[blank] = False
        return frame.filter(kept), positions[kept]

    def _slow_frames(self, blocks: Iterable[bytes], first_row: int) -> Iterator[Cells]:
        numbered = enumerate(
            records(lines_of(blocks), self._separator, self._width, first_row), first_row
        )
        schema = dict.fromkeys(self._plan.types, pl.String)
        while batch := list(islice(numbered, _CELLS_PER_SLOW_BATCH // self._width + 1)):
            if self._width > 1:
                batch = [(n, row) for n, row in batch if len(row) > 1 or "".join(row).strip(SPACES)]
            rows = [row if len(row) == self._width else self._fitted(row, n) for n, row in batch]
            frame = pl.DataFrame(list(zip(*rows, strict=True)), schema=schema, orient="col")
            yield self._cells(
                frame.select(pl.all().replace("", None)), np.array([n for n, _ in batch], int)
            )

    def _fitted(self, row: Row, number: int) -> Row:
        """Give a row of another length the table's width, if that loses nothing."""
        if row and row[0].startswith(("# ", "```")):
            row = [self._separator.join(row)]
        elif "".join(row[self._width :]).strip(SPACES):
            raise InputError(
                f"row {number} has {len(row)} fields, but the table has {self._width}. Put quotes "
                f"around any value that holds {shown(self._separator)}, or pass --separator."
            )
        elif 1 < len(row) < self._width:
            self._notes.add(
                "short rows",
                f"Row {number} has only {counted(len(row), 'field')} of {self._width}; in such "
                "rows the last columns were read as missing.",
                repair=True,
            )
        return (row + [""] * self._width)[: self._width]

    def _cells(self, frame: pl.DataFrame, rows: np.ndarray) -> Cells:
        frame.columns = self._header.names
        return Cells(
            frame, rows, self._header.given is not None, self._plan.decimal, self._plan.has_points
        )

    def _body(self) -> Iterator[bytes]:
        n_skipped = len(self._top)
        for block in whole_lines(self._text.blocks()):
            block, n_skipped = block[n_skipped:], max(0, n_skipped - len(block))
            if block:
                yield _single_spaced(block) if self._separator == " " else block

    def _frames(self, blocks: Iterator[bytes]) -> Iterator[Cells]:
        row, waiting = self._header.start + 1, b""
        for block in blocks:
            block = waiting + block
            # An odd number of quotes: the block ends inside a field, or a quote is only text.
            cut = _end_of_last_record(block)
            parsed = self._parse(block[:cut]) if cut else None
            if parsed is None:
                yield from self._slow_frames(chain([block], blocks), row)
                return
            yield self._cells(parsed[0], parsed[1] + row)
            row += _count([block[:cut]], "\n") - _quoted_line_ends(parsed[0], block)
            waiting = block[cut:]
        yield from self._slow_frames([waiting], row)

    def _is_plain_file(self) -> bool:
        """Whether Polars can map the file itself, which saves a copy."""
        with self._text.path.open("rb") as file:
            start = file.read(len(self._top) + 4096).removeprefix(codecs.BOM_UTF8)
        first = next(self._text.blocks())
        return (
            self._text.encoding.startswith("utf-8")
            and self._separator != " "
            and first[: len(start)] == start[: len(first)]
        )

    def whole(self) -> Cells:
        """Return every row."""
        parsed = self._parse(self._text.path.absolute()) if self._is_plain_file() else None
        if parsed is not None:
            batches = [self._cells(parsed[0], parsed[1] + self._header.start + 1)]
        else:
            batches = list(self._frames(iter([b"".join(self._body())])))
        batches = batches or [self._no_rows()]
        frame = pl.concat([batch.frame for batch in batches], how="vertical_relaxed")
        cells = self._cells(frame, np.concatenate([batch.rows for batch in batches]))
        cells = trimmed(cells, self._header, True, False, self._notes)
        cells.frame = without_padding(cells.frame, self._header)
        return cells

    def _no_rows(self) -> Cells:
        return self._cells(pl.DataFrame(schema=self._plan.types), np.empty(0, int))

    def batches(self) -> Iterator[Cells]:
        """Yield every row, some megabytes at a time."""
        frames = self._frames(joined_start(self._body()))
        current = next(frames, None) or self._no_rows()
        for following in frames:
            yield trimmed(current, self._header, False, True, self._notes)
            current = following
        yield trimmed(current, self._header, True, True, self._notes)


def _end_of_last_record(block: bytes) -> int:
    if b'"' not in block:
        return len(block)
    codes = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    if len(quotes) % 2 == 0:
        return len(block)
    ends = np.flatnonzero(codes == ord("\n"))
    outside = ends[np.searchsorted(quotes, ends) % 2 == 0]
    return int(outside[-1]) + 1 if len(outside) else 0


def _quoted_line_ends(frame: pl.DataFrame, block: bytes) -> int:
    if b'"' not in block:
        return 0
    counts = frame.select(pl.col(pl.String).str.count_matches("\n", literal=True).sum())
    return int(sum(counts.row(0))) if counts.width else 0
