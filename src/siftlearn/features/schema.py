"""The column schema: each column's name and kind, learnt once and applied to new rows."""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum
from itertools import repeat
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.state import record, require
from siftlearn.features.columns import RawColumn
from siftlearn.features.table import Table
from siftlearn.features.tokens import looks_like_text

# In a column of mostly distinct values, such as an id, a value this rare is no category.
_MIN_ROWS_IN_ID_LIKE = 5
_MIN_LEVELS_OF_ID_LIKE = 20


class Kind(IntEnum):
    """What a column holds. The numbers are part of the model file format."""

    NUMBER = 0
    CATEGORY = 1
    DATE = 2
    TEXT = 3


@record("schema")
@dataclass
class Schema:
    """The names, kinds and category levels of the training columns."""

    names: list[str] | None
    kinds: Array
    categories: dict[int, list[Any]]

    def __post_init__(self) -> None:
        require(self.kinds.ndim == 1 and np.all(self.kinds <= max(Kind)), "column kinds")
        require(self.names is None or len(self.names) == len(self.kinds), "column names")
        require(sorted(self.categories) == self.positions(Kind.CATEGORY).tolist(), "categories")

    @property
    def n_columns(self) -> int:
        return len(self.kinds)

    def name(self, position: int) -> str:
        """Return a column's name; an array's columns are x0, x1 and so on."""
        return f"x{position}" if self.names is None else self.names[position]

    def positions(self, *kinds: Kind) -> Array:
        """Return the positions of the columns of the given kinds."""
        return np.flatnonzero(np.logical_or.reduce([self.kinds == int(kind) for kind in kinds]))

    def read(self, content: Matrix | list[RawColumn], n_threads: int = 1) -> Table:
        """Type the output of `open_input`. A category not seen in training becomes missing."""
        if not isinstance(content, list):
            if not self.kinds.any():
                return Table(self, content, n_threads=n_threads)
            if sparse.issparse(content):
                raise ValueError("A sparse matrix cannot hold category, date or text columns.")
            content = [RawColumn(cells) for cells in content.T]
        single = all(column.cells.dtype == np.float32 for column in content)
        shape = len(content[0].cells), self.n_columns
        values = np.zeros(shape, np.float32 if single else np.float64, order="F")
        texts = {}
        for position, (column, kind) in enumerate(zip(content, self.kinds.tolist(), strict=True)):
            if kind == Kind.TEXT:
                texts[position] = self._texts(position, column)
            elif kind == Kind.CATEGORY:
                values[:, position] = self._codes(position, column)
            else:
                values[:, position] = self._numbers(position, column)
        return Table(self, values, texts, n_threads)

    def _numbers(self, position: int, column: RawColumn) -> Array:
        expects_date = self.kinds[position] == Kind.DATE
        try:
            numbers = np.asarray(column.cells, dtype=np.float64)
        except ValueError:
            raise self._retyped(position, "text") from None
        if column.is_date != expects_date and not np.isnan(numbers).all():
            raise self._retyped(position, "dates" if column.is_date else "numbers")
        return numbers

    def _codes(self, position: int, column: RawColumn) -> Array:
        levels, cells = self.categories[position], column.cells.tolist()
        lookup = {level: float(code) for code, level in enumerate(levels)}
        codes = np.fromiter(map(lookup.get, cells, repeat(np.nan)), np.float64, len(cells))
        if levels and np.isnan(codes).all():
            # Otherwise 1 given for "1" would silently read as missing in every row.
            given = {isinstance(cell, str) for cell in cells if cell is not None and cell == cell}
            if given == {not isinstance(levels[0], str)}:
                raise self._retyped(position, "text" if True in given else "numbers")
        return codes

    def _texts(self, position: int, column: RawColumn) -> Array:
        if column.cells.dtype != object:
            if not np.isnan(column.cells).all():
                raise self._retyped(position, "numbers")
            return np.full(len(column.cells), "", dtype=object)
        return np.array(["" if cell is None else str(cell) for cell in column.cells], dtype=object)

    def _retyped(self, position: int, found: str) -> ValueError:
        return ValueError(
            f"Column {self.name(position)!r} holds {found}, unlike the "
            f"{Kind(self.kinds[position]).name.lower()} column of that name in training."
        )


def _chosen(parameter: str, chosen: Any, names: list[str] | None, n_columns: int) -> set[int]:
    """Return the positions meant by a list of names or positions, or by a mask."""
    if chosen is None:
        return set()
    items: list[Any] = [chosen] if isinstance(chosen, str | Integral) else list(chosen)
    if len(items) == n_columns and all(isinstance(item, bool | np.bool_) for item in items):
        return set(np.flatnonzero(items).tolist())
    positions = set()
    for item in items:
        if isinstance(item, Integral) and -n_columns <= int(item) < n_columns:
            positions.add(int(item) % n_columns)
        elif names is not None and item in names:
            positions.add(names.index(item))
        else:
            raise ValueError(f"{parameter} names {item!r}, which is not a column of X.")
    return positions


def _levels(column: RawColumn, rows: Array | slice) -> list[Any]:
    """Return the levels seen in `rows`, in declared order, else sorted."""
    counts = Counter(cell for cell in column.cells[rows].tolist() if cell == cell)
    counts.pop(None, None)
    if len(counts) > max(_MIN_LEVELS_OF_ID_LIKE, counts.total() / 2):
        counts = Counter({level: n for level, n in counts.items() if n >= _MIN_ROWS_IN_ID_LIKE})
    levels = [c for c in column.declared if c in counts] if column.declared else sorted(counts)
    return [level.item() if isinstance(level, np.generic) else level for level in levels]


def infer_schema(
    content: Matrix | list[RawColumn],
    names: list[str] | None,
    weights: Array,
    categorical_features: Any = None,
    text_features: Any = "auto",
) -> Schema:
    """Learn a schema from the output of `open_input`, ignoring rows of zero weight.

    Strings and categorical dtypes are categories, as are the `categorical_features`.
    `text_features` lists the text columns; "auto" takes the string columns that read as prose.
    """
    n_columns = len(content) if isinstance(content, list) else content.shape[1]
    guess_text = isinstance(text_features, str) and text_features == "auto"
    text = _chosen("text_features", None if guess_text else text_features, names, n_columns)
    categorical = _chosen("categorical_features", categorical_features, names, n_columns)
    kinds = np.zeros(n_columns, np.uint8)
    if not isinstance(content, list):
        if not (text or categorical):
            return Schema(names, kinds, {})
        if sparse.issparse(content):
            raise ValueError("A sparse matrix cannot hold category or text columns.")
        content = [RawColumn(cells) for cells in content.T]
    rows = slice(None) if weights.all() else weights > 0
    categories = {}
    for position, column in enumerate(content):
        is_label = column.cells.dtype == object
        may_be_text = is_label and column.declared is None and position not in categorical
        if position in text or (guess_text and may_be_text and looks_like_text(column.cells[rows])):
            kinds[position] = Kind.TEXT
        elif is_label or position in categorical:
            kinds[position] = Kind.CATEGORY
            categories[position] = _levels(column, rows)
        elif column.is_date:
            kinds[position] = Kind.DATE
    return Schema(names, kinds, categories)
