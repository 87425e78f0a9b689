"""A job's input: a file or the user's own table, with its columns found by name."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.targets import declared_order
from siftlearn.features.columns import as_objects
from siftlearn.io import Data, InputError, ReadOptions, nearest, read_data


@dataclass
class Column:
    """One value per row, outside the features: a target, weight, group or colour."""

    name: str
    values: Array
    missing: Array
    order: list[Any] | None = None

    @classmethod
    def of(cls, name: str, cells: Any) -> "Column":
        order = declared_order(cells)
        if nw.dependencies.is_into_series(cells):
            series = nw.from_native(cells, series_only=True)
            missing = np.array(series.is_null().to_numpy())
            if series.dtype.is_nested():
                raise InputError(f"Column {name!r} holds lists or records, not single values.")
            # Taken with the holes, whole numbers would turn into floats.
            known = series.filter(~series.is_null())
            present = as_objects(known) if series.dtype == nw.String else known.to_numpy()
            values = np.zeros(len(missing), present.dtype)
            values[~missing] = present
        else:
            values = np.asarray(cells)
            if values.ndim != 1:
                raise InputError(f"The {name} must be a column's name, or one value per row.")
            if values.dtype.kind == "U":
                values = np.asarray(cells, dtype=object)
            missing = np.equal(values, np.array(None))
        return cls(name, values, missing | (values != values), order)


@dataclass
class Source:
    """A table, or a matrix of features beside a table that holds only labels."""

    name: str
    frame: Any = None  # A native dataframe.
    matrix: Matrix = None
    image_shape: tuple[int, int] | None = None
    data: Data | None = None  # Set if the source is a file.
    notes: list[str] = field(default_factory=list)

    @property
    def n_rows(self) -> int:
        return int(np.shape(self.frame if self.matrix is None else self.matrix)[0])

    @property
    def names(self) -> list[str]:
        return [] if self.frame is None else [str(c) for c in nw.from_native(self.frame).columns]

    def layout(
        self, columns: list[str] | None = None, target: str | None = None
    ) -> dict[str, Any] | None:
        """Return how a file's columns were typed, so that later files are read alike."""
        if self.data is None:
            return None
        # A model of a matrix reads nothing from the table of labels beside it.
        return self.data.layout([] if columns and self.matrix is not None else columns, target)

    def require(self, names: Iterable[str]) -> None:
        """Raise if one of `names` is not a column."""
        known = self.names
        for name in names:
            if name not in known:
                hint = nearest(name, known) or f" {self._listing()}"
                raise InputError(f"{self.name} has no column {name!r}.{hint}")

    def _listing(self) -> str:
        quoted = [repr(name) for name in self.names]
        shown = quoted if len(quoted) <= 12 else [*quoted[:6], "...", *quoted[-3:]]
        return f"The columns are {', '.join(shown) or 'unnamed'}."

    def column(self, wanted: Any, role: str) -> Column:
        """Return the column called `wanted`, or `wanted` itself if it holds the values."""
        if wanted is None:
            if self.data is None or self.data.target is None:
                raise InputError(f"Name the column to predict with --target. {self._listing()}")
            wanted = self.data.target
        if isinstance(wanted, str):
            self.require([wanted])
            series = nw.from_native(self.frame)[:, self.names.index(wanted)]
            return Column.of(wanted, series.to_native())
        name = getattr(wanted, "name", None)
        column = Column.of(name if name and isinstance(name, str) else role, wanted)
        if len(column.values) != self.n_rows:
            raise InputError(
                f"{self.name} has {self.n_rows} rows, but the {role} has {len(column.values)}."
            )
        return column


def open_source(table: Any, options: ReadOptions, like: dict[str, Any] | None = None) -> Source:
    """Read a path, or wrap a dataframe, a matrix or a stack of images."""
    if isinstance(table, str | os.PathLike):
        data = read_data(table, options, like)
        name = Path(table).absolute().name
        return Source(name, data.frame, data.matrix, data.image_shape, data, list(data.notes))
    if nw.dependencies.is_into_dataframe(table):
        return Source("the table", table)
    matrix = sparse.csr_array(table) if sparse.issparse(table) else np.asarray(table)
    if matrix.ndim == 3:
        return Source("the images", None, matrix.reshape(len(matrix), -1), matrix.shape[1:])
    if matrix.ndim != 2:
        raise InputError("The table must be a path, a dataframe, a matrix or a stack of images.")
    return Source("the table", None, matrix)


def take_rows(X: Any, rows: Array) -> Any:
    """Return the given rows of a dataframe or matrix."""
    return nw.from_native(X)[rows].to_native() if nw.dependencies.is_into_dataframe(X) else X[rows]
