"""The typed table: an estimator's input after the schema has read it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix, frozen
from siftlearn._core.jit import kernel
from siftlearn._core.threads import map_spans

if TYPE_CHECKING:
    from siftlearn.features.schema import Schema

_CELLS_PER_TASK = 1 << 20


@kernel
def _count_odd_cells(cells: Array) -> tuple[int, int]:
    holes = infinite = 0
    for index in range(len(cells)):
        holes += cells[index] != cells[index]
        infinite += abs(cells[index]) == np.inf
    return holes, infinite


@dataclass
class Table:
    """Rows under a schema.

    Attributes
    ----------
    values : ndarray, csr_array or csc_array of shape (rows, columns)
        One float column per input column: numbers as they are, dates as days since 1970,
        categories as codes, and NaN where a value is missing. A text column holds zeros.
        A dense array is contiguous, in C or Fortran order, and may be the user's own.
    texts : dict of int to ndarray of str
        Each text column by position; a missing text is empty.
    """

    schema: "Schema"
    values: Matrix
    texts: dict[int, Array] = field(default_factory=dict)
    n_threads: int = 1

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.values))

    @cached_property
    def has_holes(self) -> bool:
        """Whether any cell is NaN. The same pass refuses infinity, naming its column."""
        if self.values.dtype.kind != "f":
            return False
        cells = frozen(self.values.data if self.is_sparse else self.values.ravel(order="K"))
        counts = map_spans(
            lambda start, stop: _count_odd_cells(cells[start:stop]),
            len(cells),
            _CELLS_PER_TASK,
            self.n_threads,
        )
        if any(infinite for _, infinite in counts):
            rows, columns = (abs(self.values) == np.inf).nonzero()
            raise ValueError(
                f"Column {self.schema.name(columns[0])!r} contains infinity (first at row "
                f"position {rows[0]}). Replace it with a number, or with NaN for missing."
            )
        return any(holes for holes, _ in counts)

    def refuse_infinity(self) -> "Table":
        """Return this table, or raise if a cell is infinite."""
        _ = self.has_holes
        return self

    def take(self, rows: Array | slice) -> "Table":
        """Return the table of the given rows."""
        values = self.values[rows]
        if not (self.is_sparse or values.flags.forc):
            values = values.copy(order="K")
        texts = {column: texts[rows] for column, texts in self.texts.items()}
        return replace(self, values=values, texts=texts)

    def select(self, columns: list[int]) -> "Table":
        """Return the dense, unnamed table of a few columns."""
        values = self.values[:, columns]
        places = list(enumerate(columns))
        levels = self.schema.categories
        categories = {new: levels[old] for new, old in places if old in levels}
        return Table(
            replace(
                self.schema, names=None, kinds=self.schema.kinds[columns], categories=categories
            ),
            np.asfortranarray(values.toarray() if self.is_sparse else values, np.float64),
            {new: self.texts[old] for new, old in places if old in self.texts},
            self.n_threads,
        )
