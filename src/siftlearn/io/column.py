"""What is known of a column while it is being typed, and how to speak of its cells."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from siftlearn._core.arrays import Array
from siftlearn.io.errors import InputError, shown
from siftlearn.io.notes import Notes
from siftlearn.io.options import ReadOptions


def without(cells: pl.Series, holes: pl.Series) -> pl.Series:
    """Return `cells` with null wherever `holes` is true."""
    return cells.set(holes.fill_null(False), None) if holes.any() else cells


def as_strings(cells: pl.Series) -> pl.Series:
    """Spell cells of any type; 3.0 is spelled 3."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String)


@dataclass
class Batch:
    """What a column may know of the rows and columns around it."""

    options: ReadOptions
    notes: Notes
    rows: Array
    decimal: str | None
    # Gives the "mark" or the date "order" that the batch's other columns prove, if they agree.
    shown_elsewhere: Callable[[str], str | None]


@dataclass
class Column:
    """`trained` says how training typed the column, if it did; `found` how this file does."""

    name: str
    trained: dict[str, Any] = field(default_factory=dict)
    found: dict[str, Any] = field(default_factory=dict)
    guessed: bool = False  # Whether an earlier batch had cells that can be read in two ways.
    had_values: bool = False
    batch: Batch = field(init=False)

    @property
    def lenient(self) -> bool:
        """Whether the user asked for numbers, so that any other cell is missing."""
        return self.name in self.batch.options.numeric or self.trained.get("lenient", False)

    def note(self, topic: str, sentence: str, repair: bool = False) -> None:
        self.batch.notes.add(topic, f"Column {shown(self.name)} {sentence}", self.name, repair)

    def example(self, cells: pl.Series, mask: pl.Series) -> str:
        """Quote the first cell in `mask`, with its row."""
        position = mask.arg_true()[0]
        return f"{shown(cells[position])} in row {self.batch.rows[position]}"

    def fault(self, sentence: str) -> InputError:
        return InputError(f"column {shown(self.name)} {sentence}")
