"""The leading eigenpairs of symmetric matrices, by whichever of SciPy's solvers is quickest."""

from collections.abc import Callable

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from siftlearn._core.arrays import Array

_MIN_SIZE_FOR_LANCZOS = 300
# Lanczos takes some four products a pair; reducing the matrix costs about size / 3 products.
_ROWS_PER_LANCZOS_PAIR = 25
_ROWS_PER_SUBSET_PAIR = 6
_MAX_RESTARTS_ON_DENSE = 30


def suits_lanczos(size: int, count: int) -> bool:
    """Whether `count` pairs are few enough to find by iteration."""
    return size >= max(_MIN_SIZE_FOR_LANCZOS, _ROWS_PER_LANCZOS_PAIR * count)


def require_finite(squares: Array | float) -> None:
    """Raise if sums of squares have overflowed."""
    if not np.isfinite(squares).all():
        raise ValueError("X holds numbers too large to square. Rescale it.")


def lanczos_eigenpairs(
    times: Callable[[Array], Array], size: int, count: int, max_restarts: int | None = None
) -> tuple[Array, Array]:
    """Return an operator's largest eigenvalues, falling, and its eigenvectors as columns."""
    operator = LinearOperator((size, size), times, dtype=np.float64)
    start = np.random.default_rng(0).normal(size=size)
    values, vectors = eigsh(operator, count, which="LA", v0=start, tol=1e-12, maxiter=max_restarts)
    return values[::-1], vectors[:, ::-1]


def symmetric_times(lower: Array, vector: Array) -> Array:
    """Multiply by a symmetric matrix, reading only the lower triangle of a C-ordered array."""
    return np.asarray(linalg.blas.dsymv(1.0, lower.T, vector))


def leading_eigenpairs(lower: Array, count: int) -> tuple[Array, Array]:
    """Like `lanczos_eigenpairs`, for the lower triangle of a matrix."""
    size, lower = len(lower), np.ascontiguousarray(lower, np.float64)
    require_finite(lower.diagonal())
    if suits_lanczos(size, count):
        try:
            return lanczos_eigenpairs(
                lambda vector: symmetric_times(lower, vector), size, count, _MAX_RESTARTS_ON_DENSE
            )
        except ArpackError:
            pass  # A zero matrix, or a cluster of eigenvalues: the direct solver takes both.
    if size >= _ROWS_PER_SUBSET_PAIR * count:
        wanted = size - count, size - 1
        values, vectors = linalg.eigh(
            lower.T, lower=False, subset_by_index=wanted, check_finite=False
        )
        if len(values) == count:  # Bisection can lose members of a cluster that the cut divides.
            return values[::-1], vectors[:, ::-1]
    values, vectors = linalg.eigh(lower.T, lower=False, driver="evd", check_finite=False)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def stable_signs(vectors: Array) -> Array:
    """Return, for each column, the sign that makes its largest entry positive."""
    sizes = np.abs(vectors)
    # Entries that tie but for rounding, as a two-level category's do, go to the first.
    largest = (sizes >= (1 - 1e-9) * sizes.max(axis=0)).argmax(axis=0)
    return np.where(vectors[largest, np.arange(vectors.shape[1])] < 0, -1.0, 1.0)


def inverse_roots(values: Array, floor: float) -> Array:
    """Return 1 / √value, and zero for values that do not exceed `floor`."""
    return np.asarray(np.where(values > floor, values, np.inf) ** -0.5)
