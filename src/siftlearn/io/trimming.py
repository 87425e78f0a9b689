"""Rows and columns that are no data: blank ones, remarks, repeated names and totals."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from siftlearn.io.data import Cells
from siftlearn.io.errors import counted, shown
from siftlearn.io.header import REMARK, Header, cell_at, is_value, is_word
from siftlearn.io.labels import SPACES
from siftlearn.io.notes import Notes

_TOTAL = re.compile(r"(?i)(grand |sub)?totals?:?|sum(me|a)?:?|gesamt|totaal|totale|合计|合計|итого")
_LAST_ROWS = 8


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
        if given and numbers.count() > 1 and np.isclose(float(numbers.sum()), given, rtol=1e-3):
            return True
    return position > 1 and is_value(str(above.item(-1, at)))


def _footer(frame: pl.DataFrame, blank: set[int], lone: set[int]) -> list[int]:
    """Return the positions of a totals row and of remarks that end the table."""
    found = []
    ending = (p for p in range(frame.height - 1, 0, -1) if p not in blank)
    for position, _ in zip(ending, range(_LAST_ROWS), strict=False):
        if position in lone and " " in (text := str(frame.item(position, 0))) and is_word(text):
            found.append(position)
            continue
        # A lone phrase is a remark if a gap sets it apart, or if its column holds no words.
        adjoins = found and found[-1] == position + 1 and is_word(str(frame.item(position, 0)))
        if adjoins or position in lone:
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
    if len(lone) > max(_LAST_ROWS, frame.height / 10) or len(lone) + len(blank) == frame.height:
        lone = lone[:0]  # Rows with only their first cell are this table's habit.
    dropped: list[int] = []
    if first.dtype == pl.String:
        dropped += lone[first.gather(lone).str.contains(REMARK).to_numpy()].tolist()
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
    if len(inner):
        done = "Kept" if keep_empty else "Left out"
        sentence = f"{done} {counted(len(inner), 'empty row')}, from row {cells.rows[inner[0]]}."
        notes.add("empty rows", sentence)
    return replace(cells, frame=frame.filter(kept), rows=cells.rows[kept])


def without_padding(frame: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Drop the columns with neither a name nor a value, which a trailing separator leaves."""
    given = ["named"] * (frame.width - 1) if header.given is None else header.given
    unnamed = [c for c in range(frame.width) if not cell_at(given, c)]
    empty = {c for c in unnamed if len(blank_rows(frame[:, [c]])) == frame.height}
    return frame[:, [c for c in range(frame.width) if c not in empty]] if empty else frame
