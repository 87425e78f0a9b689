"""The feature matrix as the solver sees it: the input itself, and its columns' statistics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix, frozen
from siftlearn._core.jit import reduction
from siftlearn._core.threads import map_spans

# Products with a column whose mean is this many deviations from zero would lose digits.
_MAX_MEAN = 300.0
_CELLS_PER_TASK = 1 << 21


@reduction
def _moments_by_row(rows: Array, weights: Array, pivots: Array, out: Array) -> None:
    sums, squares = out[0], out[1]
    for row in range(len(rows)):
        cells, weight = rows[row], weights[row]
        for column in range(len(cells)):
            gap = cells[column] - pivots[column]
            sums[column] += weight * gap
            squares[column] += weight * gap * gap


@reduction
def _moments_by_column(columns: Array, weights: Array, pivots: Array, out: Array) -> None:
    for column in range(len(columns)):
        cells, pivot = columns[column], pivots[column]
        total = square = 0.0
        for row in range(len(cells)):
            gap = cells[row] - pivot
            total += weights[row] * gap
            square += weights[row] * gap * gap
        out[0, column], out[1, column] = total, square


@reduction
def _sparse_moments(starts: Array, rows: Array, cells: Array, weights: Array, out: Array) -> None:
    """Fill each column's mean, variance, and the weight of the rows that it does not store."""
    for column in range(len(starts) - 1):
        mean = stored = square = drift = 0.0
        for entry in range(starts[column], starts[column + 1]):
            mean += weights[rows[entry]] * cells[entry]
            stored += weights[rows[entry]]
        for entry in range(starts[column], starts[column + 1]):
            drift += weights[rows[entry]] * (cells[entry] - mean)
            square += weights[rows[entry]] * (cells[entry] - mean) ** 2
        absent = 1.0 - stored
        if absent < 1e-10:
            absent, square, mean = 0.0, square - drift * drift, mean + drift
        out[0, column], out[1, column], out[2, column] = mean, square + absent * mean**2, absent


def dense_moments(X: Array, weights: Array, n_threads: int = 1) -> tuple[Array, Array]:
    """Return the columns' means and variances, in one pass, for weights that sum to one."""
    # Measuring from a real row gives a constant column a variance of exactly zero.
    pivots, weights = frozen(X[weights.argmax()]), frozen(weights)
    n_rows, n_columns = X.shape

    def of_rows(start: int, stop: int) -> Array:
        out = np.zeros((2, n_columns))
        _moments_by_row(frozen(X[start:stop]), weights[start:stop], pivots, out)
        return out

    def of_columns(start: int, stop: int) -> Array:
        out = np.zeros((2, stop - start))
        _moments_by_column(frozen(X.T[start:stop]), weights, pivots[start:stop], out)
        return out

    if X.flags.c_contiguous:
        size = max(_CELLS_PER_TASK // max(n_columns, 1), 64)
        gaps, squares = np.sum(map_spans(of_rows, n_rows, size, n_threads), axis=0)
    else:
        size = _CELLS_PER_TASK // n_rows
        gaps, squares = np.hstack(map_spans(of_columns, n_columns, size, n_threads))
    return pivots + gaps, squares - gaps**2


def compressed(X: Matrix) -> tuple[Array, Array, Array]:
    """Return a CSC array's parts for kernels; unsigned indices need no wraparound test."""
    rows = frozen(X.indices, np.int32).view(np.uint32)
    return frozen(X.indptr, np.uint64), rows, frozen(X.data)


@dataclass
class Design:
    """A float64 matrix, dense or CSC, that is the features minus `shifts`.

    Standardising changes only the penalty: a coefficient is multiplied by its `scales` there.
    """

    X: Matrix
    shifts: Array
    means: Array  # Of X, so after the shift.
    deviations: Array  # Zero for a constant column, whose coefficient stays zero.
    scales: Array
    is_term: Array
    n_threads: int = 1

    @classmethod
    def of(
        cls, features: Matrix, weights: Array, standardize: bool, is_term: Array, n_threads: int = 1
    ) -> "Design":
        """Wrap `features`. Dense ones are copied only if float32, or if a mean is huge."""
        weights = weights / weights.sum()
        if sparse.issparse(features):
            X = sparse.csc_array(features, dtype=np.float64)
            moments = np.empty((3, X.shape[1]))
            _sparse_moments(*compressed(X), weights, moments)
            means, variances, can_shift = moments[0], moments[1], moments[2] == 0
        else:
            X = np.asarray(features, dtype=np.float64)
            (means, variances), can_shift = dense_moments(X, weights, n_threads), np.True_
        if not np.isfinite(variances).all():
            raise ValueError("X holds values too large to square. Rescale those columns.")
        deviations = np.sqrt(np.maximum(variances, 0.0))
        deviations[deviations <= 1e-14 * np.abs(means)] = 0.0
        is_far = can_shift & (deviations > 0) & (np.abs(means) > _MAX_MEAN * deviations)
        shifts = np.where(is_far, means, 0.0)
        if is_far.any() and sparse.issparse(X):
            cells = X.data - np.repeat(shifts, np.diff(X.indptr))
            X = sparse.csc_array((cells, X.indices, X.indptr), shape=X.shape)
        elif is_far.any():
            X = np.subtract(X, shifts, out=None if features.dtype == np.float64 else X)
        scales = np.where(standardize & ~is_term & (deviations > 0), deviations, 1.0)
        return cls(X, shifts, means - shifts, deviations, scales, is_term, n_threads)

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.X))

    @cached_property
    def usable(self) -> Array:
        """The positions of the columns that vary."""
        return np.flatnonzero(self.deviations)

    @cached_property
    def parts(self) -> tuple[Array, Array, Array]:
        return compressed(self.X)

    def columns(self, positions: Array) -> Matrix:
        """Return a copy of some columns."""
        if self.is_sparse or self.X.flags.f_contiguous:
            return self.X[:, positions]
        return self.X.take(positions, axis=1)


def to_scores(X: Matrix, coef: Array) -> Array:
    """Map (outputs, features) to (outputs, rows)."""
    return (X @ coef[0])[None] if len(coef) == 1 else np.ascontiguousarray(coef @ X.T)


def to_features(X: Matrix, by_row: Array) -> Array:
    """Map (outputs, rows) to (outputs, features)."""
    return (X.T @ by_row[0])[None] if len(by_row) == 1 else np.ascontiguousarray(by_row @ X)
