"""What naive Bayes remembers of numeric columns, in a form that batches can be added to."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix, frozen
from siftlearn._core.state import record, require
from siftlearn._core.threads import map_spans
from siftlearn.bayes import kernels

_CELLS_PER_TASK = 1 << 19
_MAX_TASKS = 16
# The weight of implicit zeros is a difference of sums; a smaller share than this is rounding.
_NEGLIGIBLE_SHARE = 1e-11


@record("bayes_moments")
@dataclass
class Moments:
    """The weight, mean and summed squared deviation of the present cells of each column."""

    count: Array
    mean: Array
    spread: Array

    def __post_init__(self) -> None:
        require(self.count.shape == self.mean.shape == self.spread.shape, "moments")

    @classmethod
    def join(cls, parts: list["Moments"]) -> "Moments":
        """Return the moments of all the rows behind `parts`."""
        if len(parts) == 1:
            return parts[0]
        count, mean = np.stack([p.count for p in parts]), np.stack([p.mean for p in parts])
        return cls(count, mean, np.stack([p.spread for p in parts])).pooled()

    def pooled(self) -> "Moments":
        """Merge along the first axis. A constant column keeps a spread of exactly zero."""
        count = self.count.sum(axis=0)
        origin = np.where(self.count > 0, self.mean, -np.inf).max(axis=0)
        origin[count == 0] = 0.0
        gaps = self.mean - origin
        step = _per_count((self.count * gaps).sum(axis=0), count)
        spread = (self.spread + self.count * (gaps - step) ** 2).sum(axis=0)
        return Moments(count, origin + step, spread)

    @property
    def variance(self) -> Array:
        return _per_count(self.spread, self.count)


def _per_count(total: Array, count: Array) -> Array:
    return np.asarray(total / np.where(count > 0, count, 1.0))


def _from_sums(sums: Array) -> Moments:
    origin, count, total, squares = sums
    step = _per_count(total, count)
    mean = np.where(count > 0, origin + step, 0.0)
    return Moments(count, mean, np.maximum(squares - step * total, 0.0))


def csr_parts(matrix: Matrix) -> tuple[Array, Array, Array]:
    """Return a CSR matrix's data, indices and row pointers, as kernels take them."""
    return frozen(matrix.data, np.float64), frozen(matrix.indices), frozen(matrix.indptr)


def class_moments(
    values: Matrix, splits: Array, codes: Array, weights: Array, n_classes: int, n_threads: int
) -> Moments:
    """Return moments of shape (classes, columns) of a dense or CSR matrix, in one pass."""
    n_rows, n_columns = values.shape
    splits, codes, weights = frozen(splits), frozen(codes, np.int32), frozen(weights)
    is_sparse = sparse.issparse(values)

    def measure(start: int, stop: int) -> Moments:
        sums = np.zeros((4, n_classes, n_columns))
        sums[0] = np.nan
        own_codes, own_weights = codes[start:stop], weights[start:stop]
        if is_sparse:
            data, indices, indptr = csr_parts(values)
            holes, pointers = np.zeros(sums.shape[1:]), indptr[start : stop + 1]
            kernels.sum_stored(data, indices, pointers, splits, own_codes, own_weights, sums, holes)
            totals = np.bincount(own_codes, own_weights, n_classes)[:, None]
            zeros = totals - sums[1] - holes
            zeros[zeros < _NEGLIGIBLE_SHARE * totals] = 0.0
            implicit = Moments(zeros, (zeros > 0) * (splits < 0.0) * 1.0, np.zeros_like(zeros))
            return Moments.join([_from_sums(sums), implicit])
        if values.flags.c_contiguous:
            kernels.sum_rows(frozen(values[start:stop]), splits, own_codes, own_weights, sums)
        else:
            # Sorting the row numbers by class turns scattered updates into plain reductions.
            keys = np.where(own_weights > 0, own_codes, n_classes).astype(np.int16)
            order = np.argsort(keys, kind="stable")
            bounds = np.searchsorted(keys[order], np.arange(n_classes + 1))
            rows = (order + start).astype(np.uint64)
            kernels.sum_columns(frozen(values.T), splits, rows, bounds, own_weights[order], sums)
        return _from_sums(sums)

    def quietly(start: int, stop: int) -> Moments:
        with np.errstate(invalid="ignore", over="ignore"):  # The caller reports infinity.
            return measure(start, stop)

    # A task reads far more cells than its sums hold, so that merging them stays cheap.
    cells = max(_CELLS_PER_TASK, 256 * n_classes * n_columns)
    n_tasks = min(max(values.size // cells, 1), _MAX_TASKS)
    parts = map_spans(quietly, n_rows, -(-n_rows // n_tasks), n_threads)
    with np.errstate(invalid="ignore", over="ignore"):
        return Moments.join(parts)


def note_distinct(values: Matrix, weights: Array, seen: Array) -> Array:
    """Return `seen`, of shape (columns, 3), with its NaN slots filled by new distinct values."""
    seen, weights = seen.copy(), frozen(weights)
    if not sparse.issparse(values):
        row_step, column_step = (stride // values.itemsize for stride in values.strides)
        kernels.note_values(frozen(values.ravel(order="K")), row_step, column_step, weights, seen)
        return seen
    kernels.note_stored(*csr_parts(values), weights, seen)
    counted = values if weights.all() else values[weights > 0]
    has_zero = np.bincount(counted.indices, minlength=len(seen)) < counted.shape[0]
    kernels.note_values(frozen(np.where(has_zero, 0.0, np.nan)), 0, 1, frozen(np.ones(1)), seen)
    return seen
