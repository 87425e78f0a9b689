"""Exact principal axes of a complete matrix, by a route that suits its shape."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg

from siftlearn._core.arrays import Array
from siftlearn.projection.cells import varies
from siftlearn.projection.eigen import (
    lanczos_eigenpairs,
    leading_eigenpairs,
    require_finite,
    stable_signs,
)
from siftlearn.projection.residuals import Residuals

_MAX_SIDE_OF_SPARSE_PRODUCT = 500
_MAX_SIDE_OF_DENSE_PRODUCT = 10_000
# Squaring the matrix leaves a variance this far below the largest about half of its digits.
_WEAK = 1e-8
_TOO_WEAK = 1e-11
_NOTHING = 1e-14


class Axes(NamedTuple):
    """Variances are per unit of weight, with no correction for the mean."""

    mean: Array  # (columns,)
    components: Array  # (count, columns), orthonormal
    variances: Array  # (count,), falling
    total_variance: float


def signed_axes(mean: Array, vectors: Array, variances: Array, total: float) -> Axes:
    """Return axes from eigenvectors given as columns, with the same signs by any route."""
    components = np.ascontiguousarray((vectors * stable_signs(vectors)).T)
    return Axes(mean, components, np.maximum(variances, 0.0), float(total))


def principal_axes(residuals: Residuals, count: int, dtype: DTypeLike = np.float64) -> Axes:
    """Return the `count` directions of greatest variance. A tall X is multiplied in `dtype`."""
    (n_rows, n_columns), side = residuals.shape, min(residuals.shape)
    mean, is_tall = residuals.means[0], n_columns <= n_rows
    largest = _MAX_SIDE_OF_SPARSE_PRODUCT if residuals.is_sparse else _MAX_SIDE_OF_DENSE_PRODUCT
    if side > max(largest, 5 * count):
        total = residuals.variances.sum()
        require_finite(total)
        if total == 0:
            return Axes(mean, np.eye(count, n_columns), np.zeros(count), 0.0)
        first, second = residuals.times, residuals.transposed_times
        first, second = (first, second) if is_tall else (second, first)
        values, vectors = lanczos_eigenpairs(lambda v: second(first(v[:, None])), side, count)
    else:
        products = residuals.column_products(dtype) if is_tall else residuals.row_products()
        total = np.trace(products)
        values, vectors = leading_eigenpairs(products, count)
    if values[-1] < _TOO_WEAK * values[0] and not residuals.is_sparse:
        spreads = residuals.variances[varies(mean, residuals.variances)]
        if len(spreads) and spreads.min() < _WEAK * spreads.max():
            # The weak axes are real columns in small units, which only an SVD resolves.
            _, singular, components = linalg.svd(residuals.to_array(), full_matrices=False)
            return signed_axes(mean, components[:count].T, singular[:count] ** 2, total)
    return signed_axes(
        mean, vectors if is_tall else _from_row_vectors(residuals, values, vectors), values, total
    )


def _from_row_vectors(residuals: Residuals, values: Array, row_vectors: Array) -> Array:
    """Turn eigenvectors of RRᵀ into orthonormal eigenvectors of RᵀR."""
    vectors = residuals.transposed_times(row_vectors)
    n_strong, n_real = (np.count_nonzero(values > cut * values[0]) for cut in (_WEAK, _NOTHING))
    strong, weak = vectors[:, :n_strong], vectors[:, n_strong:]
    strong /= np.sqrt(np.einsum("ij,ij->j", strong, strong))
    if weak.size:
        # An axis without variance may point anywhere that the others do not.
        vectors[:, n_real:] = np.random.default_rng(0).normal(size=vectors[:, n_real:].shape)
        for _ in range(2):
            weak -= strong @ (strong.T @ weak)
        weak[:] = np.linalg.qr(weak)[0]
    return vectors
