"""Column-wise operations that treat dense and CSR matrices, and their holes, alike."""

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix

# A column whose deviation is a smaller share of its mean than this differs only by rounding.
_ROUNDING = 1e-12


def dense(X: Matrix) -> Array:
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def cells_of(X: Matrix) -> Array:
    """Return the stored cells: a dense matrix itself, or a sparse one's data."""
    return np.asarray(X.data if sparse.issparse(X) else X)


def with_cells(X: Matrix, cells: Array) -> Matrix:
    """Return a matrix like X whose stored cells are `cells`."""
    if not sparse.issparse(X):
        return cells
    return sparse.csr_array((cells, X.indices, X.indptr), shape=X.shape)


def _per_cell(X: Matrix, per_column: Array) -> Array:
    return per_column[X.indices] if sparse.issparse(X) else per_column


def scaled(X: Matrix, factors: Array) -> Matrix:
    """Return a copy of X with each column multiplied by its factor."""
    return with_cells(X, cells_of(X) * _per_cell(X, factors))


def shifted(X: Matrix, origin: Array) -> Matrix:
    """Return a float64 copy of X with `origin` taken from its stored cells."""
    return with_cells(X, cells_of(X) - _per_cell(X, origin))


def movable_origin(X: Matrix, means: Array) -> Array:
    """Return the part of `means` that can be subtracted without filling in a sparse matrix.

    A column with any implicit zero cannot lie far from zero for its spread, so it can stay.
    """
    if not sparse.issparse(X):
        return means
    return np.where(np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0], means, 0.0)


def split_holes(X: Matrix, origin: Array) -> tuple[Matrix, Matrix]:
    """Return X - origin with zeros for holes, and a boolean matrix of the holes."""
    moved = shifted(X, origin)
    holes = np.isnan(cells_of(moved))
    np.putmask(cells_of(moved), holes, 0.0)
    return moved, with_cells(X, holes)


def holed_columns(X: Matrix) -> Array:
    """Return a mask of the columns that have a hole."""
    holes = np.isnan(cells_of(X))
    if sparse.issparse(X):
        return np.bincount(X.indices[holes], minlength=X.shape[1]) > 0
    return np.asarray(holes.any(axis=0))


def mean_filled(X: Matrix, means: Array) -> Matrix:
    """Return a float64 copy of X with each hole at its column's mean."""
    return with_cells(X, np.where(np.isnan(cells_of(X)), _per_cell(X, means), cells_of(X)))


def varies(means: Array, variances: Array) -> Array:
    """Return a mask of the columns that are not constant."""
    return np.asarray(np.sqrt(variances) > _ROUNDING * np.abs(means))


def present_moments(X: Matrix, weights: Array | None = None) -> tuple[Array, Array]:
    """Return the mean and variance of each column's present cells; zeros if it has none."""
    weights = np.ones(X.shape[0]) if weights is None else weights
    values, holes = split_holes(X, np.zeros(X.shape[1]))
    counts = weights.sum() - weights @ holes
    counts[counts < _ROUNDING * weights.sum()] = np.inf
    means = weights @ values / counts
    origin = movable_origin(X, means)
    np.subtract(cells_of(values), _per_cell(X, origin), out=cells_of(values))
    np.putmask(cells_of(values), cells_of(holes), 0.0)
    np.square(cells_of(values), out=cells_of(values))
    variances = np.maximum(weights @ values / counts - (means - origin) ** 2, 0.0)
    return means, variances * varies(means, variances)
