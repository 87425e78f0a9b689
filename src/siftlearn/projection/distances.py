"""Squared distances between rows with holes.

Two rows are compared on the columns that both have, and the sum is rescaled to the full width.
With x the cells, zero in holes, and m the mask, that sum is x²·m' - 2 x·x' + m·x'²: one product
of two stacked matrices. Rows with no column in common are a typical distance apart.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.state import record, require
from siftlearn.projection.cells import (
    dense,
    holed_columns,
    movable_origin,
    present_moments,
    split_holes,
)
from siftlearn.projection.eigen import require_finite


class Stacks(NamedTuple):
    """One side of the two products that give sums of squares and counts of shared columns."""

    sums: Matrix
    counts: Matrix


@record("reference_rows")
@dataclass
class Reference:
    """The rows that others are measured against."""

    rows: Matrix  # (rows, features), dense or CSR, with NaN for holes
    means: Array
    total_variance: float

    def __post_init__(self) -> None:
        require(self.rows.ndim == 2 and self.means.shape == self.rows.shape[1:], "reference rows")
        require(not self.is_sparse or self.rows.format == "csr", "reference rows")

    @classmethod
    def of(cls, rows: Matrix) -> "Reference":
        """Keep a float64 copy of `rows`."""
        rows = (
            rows.astype(np.float64) if sparse.issparse(rows) else np.array(rows, float, order="C")
        )
        with np.errstate(over="ignore"):
            means, variances = present_moments(rows)
        require_finite(variances)
        return cls(rows, means, float(variances.sum()))

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.rows))

    @property
    def typical(self) -> float:
        """The mean squared distance between two complete rows."""
        return 2 * self.total_variance

    @cached_property
    def holed(self) -> Array:
        return holed_columns(self.rows)

    def alike(self, rows: Matrix) -> Matrix:
        """Return `rows` as dense or CSR, whichever the reference is."""
        return sparse.csr_array(rows) if self.is_sparse else dense(rows)


class Distances:
    """The distances from the rows of `queries` to those of a reference, a block at a time."""

    def __init__(self, queries: Matrix, reference: Reference, slack: float = 0.0) -> None:
        """`slack` lowers every sum by that share of the two rows' squares."""
        self._queries, self._reference, self._keep = queries, reference, 1 - slack
        self._holed = reference.holed | holed_columns(queries)
        self.has_holes = bool(self._holed.any())
        self._origin = reference.means
        if reference.is_sparse:
            self._queries = reference.alike(queries)
            self._origin = movable_origin(
                self._queries, movable_origin(reference.rows, self._origin)
            )
        self.right = self._stack(reference.rows, is_left=False)

    def left(self, start: int, stop: int) -> Stacks:
        """Return the stacks of a block of queries."""
        return self._stack(self._reference.alike(self._queries[start:stop]), is_left=True)

    def _stack(self, rows: Matrix, is_left: bool) -> Stacks:
        """Both sides have one row per table row, with paired parts in opposite order."""
        values, holes = split_holes(rows, self._origin)
        ones, width = np.ones((rows.shape[0], 1)), rows.shape[1]
        crossed = values if is_left else -2 * values
        turn = 1 if is_left else -1
        if self._reference.is_sparse:
            # A mask would be dense, so take whole squares and remove what falls in holes.
            squares, holes = values.power(2), holes.astype(np.float64)
            holes.eliminate_zeros()
            norms, n_holes = squares.sum(axis=1)[:, None], holes.sum(axis=1)[:, None]
            sums = [crossed, *[-squares, holes][::turn]] if self.has_holes else [crossed]
            sums += [norms, ones][::turn]
            counts = [holes, *[width / 2 - n_holes, ones][::turn]]
            stacked = (sparse.hstack(list(map(sparse.csr_array, p)), "csr") for p in (sums, counts))
            return Stacks(*stacked)
        complete = values[:, ~self._holed] if self.has_holes else values
        norms = np.einsum("ij,ij->i", complete, complete)[:, None] * self._keep
        squares, mask = values[:, self._holed] ** 2 * self._keep, ~holes[:, self._holed]
        sums = [crossed, *[squares, mask][::turn], *[norms, ones][::turn]]
        return Stacks(
            np.hstack(sums), np.hstack([mask, ones * (1 if is_left else complete.shape[1])])
        )

    def squared(self, start: int, stop: int, upto: int | None = None) -> Array:
        """Return the squared distances from a block of queries to the first `upto` rows."""
        left = self.left(start, stop)
        sums = _product(left.sums, self.right.sums, upto)
        if self.has_holes:
            counts = _product(left.counts, self.right.counts, upto)
            sums *= len(self._holed) / np.maximum(counts, 1.0)
            np.putmask(sums, counts == 0, self._reference.typical)
        return sums


def _product(left: Matrix, right: Matrix, upto: int | None) -> Array:
    right = right if upto is None else right[:upto]
    if sparse.issparse(left):  # This way round, SciPy converts only the small side.
        return np.ascontiguousarray(dense(right @ left.T).T)
    return np.asarray(left @ right.T)
