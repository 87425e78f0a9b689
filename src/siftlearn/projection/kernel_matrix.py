"""Kernel functions between rows with holes, and the principal axes of their matrices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.preprocessing import normalize

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.state import record, require
from siftlearn.projection.blocks import block_rows, map_blocks, sum_blocks
from siftlearn.projection.cells import dense, mean_filled, shifted
from siftlearn.projection.distances import Distances, Reference
from siftlearn.projection.eigen import (
    inverse_roots,
    leading_eigenpairs,
    require_finite,
    stable_signs,
    symmetric_times,
)

KERNELS = ("rbf", "linear", "poly", "sigmoid", "cosine")
# Beyond this, exp leaves its vectorised path; and products of its results would be subnormal.
_LOWEST_EXPONENT = -300.0
_ROUNDING = 1e-12
_MIN_ROWS_PER_PRODUCT = 2048

# From a span of the queries, and how many reference rows to take, to that block of the matrix.
Blocks = Callable[[int, int, int | None], Array]


@record("kernel_function")
@dataclass
class Kernel:
    """A kernel function with its settings."""

    name: str
    gamma: float
    degree: int
    coef0: float

    def __post_init__(self) -> None:
        require(self.name in KERNELS, "kernel name")

    def between(self, queries: Matrix, reference: Reference) -> Blocks:
        """Return a function that computes blocks of the (queries, reference) matrix."""
        if self.name == "rbf":
            distances = Distances(queries, reference)
            return lambda start, stop, upto: self._decay(distances.squared(start, stop, upto))
        right = self._factor(reference.rows, reference)

        def block(start: int, stop: int, upto: int | None) -> Array:
            left = self._factor(reference.alike(queries[start:stop]), reference)
            products = dense(left @ right[:upto].T)
            if self.name in ("linear", "cosine"):
                return products
            inner = self.gamma * products + self.coef0
            return np.asarray(inner**self.degree if self.name == "poly" else np.tanh(inner))

        return block

    def _decay(self, squared: Array) -> Array:
        squared *= -self.gamma
        np.clip(squared, _LOWEST_EXPONENT, 0.0, out=squared)
        return np.asarray(np.exp(squared, out=squared))

    def _factor(self, rows: Matrix, reference: Reference) -> Matrix:
        """Prepare rows for a dot product, in which a hole counts as its column's mean."""
        rows = mean_filled(rows, reference.means)
        if self.name == "linear" and not reference.is_sparse:
            return shifted(rows, reference.means)  # The same once centred, and more accurate.
        return normalize(rows) if self.name == "cosine" else rows


class KernelAxes(NamedTuple):
    """Coordinates are kernel(row, reference) @ coefficients - offset."""

    eigenvalues: Array  # (count,)
    coefficients: Array  # (reference rows, count)
    offset: Array  # (count,)
    coordinates: Array | None  # Of the training rows, where they come at no cost.


def _lower_triangle(kernel: Kernel, reference: Reference, n_threads: int) -> Array:
    size = reference.rows.shape[0]
    blocks, lower = kernel.between(reference.rows, reference), np.zeros((size, size))

    def fill(start: int, stop: int) -> None:
        lower[start:stop, :stop] = blocks(start, stop, stop)

    map_blocks(fill, size, block_rows(size), n_threads)
    return lower


def exact_axes(kernel: Kernel, reference: Reference, count: int, n_threads: int) -> KernelAxes:
    """Return the axes of the centred kernel matrix of all the reference rows."""
    lower = _lower_triangle(kernel, reference, n_threads)
    size, largest = len(lower), np.abs(lower.diagonal()).max()
    means = symmetric_times(lower, np.full(size, 1 / size))
    require_finite(means)
    # Centring is the symmetric rank-two update K - a1ᵀ - 1aᵀ, done in place on the triangle.
    halves = means - means.mean() / 2
    lower = linalg.blas.dsyr2(-1.0, halves, np.ones(size), a=lower.T, overwrite_a=True).T
    values, vectors = leading_eigenpairs(lower, count)
    factors = inverse_roots(values, _ROUNDING * max(values[0], largest))
    # Columns that sum to zero make a new row's own mean drop out of its centring.
    vectors = vectors - vectors.mean(axis=0)
    coefficients = vectors * (stable_signs(vectors) * factors)
    values = np.where(factors > 0, values, 0.0)
    return KernelAxes(values, coefficients, means @ coefficients, coefficients * values)


def landmark_axes(
    kernel: Kernel, rows: Matrix, landmarks: Reference, count: int, n_threads: int
) -> KernelAxes:
    """Return the best axes within the span of the landmarks (Nyström), in one pass over `rows`."""
    lower, n_rows = _lower_triangle(kernel, landmarks, n_threads), rows.shape[0]
    size = len(lower)
    guess = symmetric_times(lower, np.full(size, 1 / size))
    values, vectors = leading_eigenpairs(lower, size)
    # Holes make the matrix indefinite; eigenvalues no larger than its most negative are noise.
    factors = inverse_roots(values, max(1e-10 * values[0], -values[-1]))
    kept = max(np.count_nonzero(factors), count)
    basis = vectors[:, :kept] * factors[:kept]
    blocks, step = kernel.between(rows, landmarks), block_rows(size)

    def add(start: int, stop: int) -> Array:
        part = np.ones((stop - start, size + 1))
        for first in range(start, stop, step):
            last = min(first + step, stop)
            np.subtract(
                blocks(first, last, None), guess, out=part[first - start : last - start, 1:]
            )
        return np.asarray(part.T @ part)

    sums = sum_blocks(add, n_rows, _MIN_ROWS_PER_PRODUCT, n_threads)
    gap = sums[0, 1:] / n_rows
    scatter = sums[1:, 1:] - n_rows * np.outer(gap, gap)
    spreads, turns = leading_eigenpairs(basis.T @ scatter @ basis, count)
    is_real = spreads > _ROUNDING * max(spreads[0], values[0])
    coefficients = basis @ turns * is_real
    offset = (guess + gap) @ coefficients
    signs = stable_signs((vectors * values) @ (vectors.T @ coefficients) - offset)
    return KernelAxes(spreads * is_real, coefficients * signs, offset * signs, None)
