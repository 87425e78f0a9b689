"""Fisher's discriminants of complete rows.

With C the correlation within classes and M the class means in the same units, each route solves
((1 - shrinkage) C + shrinkage I) A = Mᵀ. The eigenvectors of the small matrix M A then combine
the columns of A into discriminants.
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.exceptions import ConvergenceWarning

from siftlearn._core.arrays import Array
from siftlearn.projection.blocks import map_blocks
from siftlearn.projection.cells import varies
from siftlearn.projection.eigen import (
    inverse_roots,
    leading_eigenpairs,
    require_finite,
    stable_signs,
)
from siftlearn.projection.residuals import Residuals

_MAX_SIDE_OF_SPARSE_PRODUCT = 2000
_PROBES = 16
# Floors that keep duplicate columns, and columns constant within each class, solvable.
_MIN_SHRINKAGE = 1e-10
_MIN_SHRINKAGE_WHEN_WIDE = 1e-7
_MIN_WITHIN_SHARE = 1e-10


class Discriminants(NamedTuple):
    mean: Array  # (features,)
    deviations: Array  # (features,), over all rows; one where a feature is constant
    scalings: Array  # (features, count)
    ratios: Array  # (count,)
    shrinkage: float


class _Route(NamedTuple):
    squared_norm: float  # The sum of C's squared entries.
    solve: Callable[[float, Array], Array]  # From a shrinkage and Mᵀ to A.


def _solve_shrunk(matrix: Array, shrinkage: float, targets: Array) -> Array:
    matrix *= 1 - shrinkage
    matrix.flat[:: len(matrix) + 1] += shrinkage
    # LU, because rounding may leave a barely shrunk matrix short of positive definite.
    factors = linalg.lu_factor(matrix.T, overwrite_a=True, check_finite=False)
    return np.asarray(linalg.lu_solve(factors, targets, check_finite=False))


def _by_columns(covariance: Array, factors: Array) -> _Route:
    correlation = covariance * factors * factors[:, None]
    np.fill_diagonal(correlation, factors > 0)
    return _Route(
        np.einsum("ij,ij", correlation, correlation),
        lambda shrinkage, targets: _solve_shrunk(correlation, shrinkage, targets),
    )


def _by_rows(residuals: Residuals, factors: Array) -> _Route:
    products = residuals.row_products(factors)

    def solve(shrinkage: float, targets: Array) -> Array:
        # Woodbury's identity.
        inner = _solve_shrunk(products, shrinkage, residuals.times(targets * factors[:, None]))
        explained = residuals.transposed_times(inner) * factors[:, None]
        return np.asarray((targets - (1 - shrinkage) * explained) / shrinkage)

    return _Route(np.einsum("ij,ij", products, products), solve)


def _by_iteration(residuals: Residuals, factors: Array, max_iter: int) -> _Route:
    def correlate(vectors: Array) -> Array:
        inner = residuals.times(vectors * factors[:, None])
        return np.asarray(residuals.transposed_times(inner) * factors[:, None])

    def solve(shrinkage: float, targets: Array) -> Array:
        def times(vector: Array) -> Array:
            return np.asarray(
                (1 - shrinkage) * correlate(vector[:, None])[:, 0] + shrinkage * vector
            )

        def solve_one(column: int, _: int) -> tuple[Array, int]:
            operator = LinearOperator((len(factors),) * 2, times, dtype=np.float64)
            solution, unfinished = cg(operator, targets[:, column], rtol=1e-7, maxiter=max_iter)
            return solution, unfinished

        results = map_blocks(solve_one, targets.shape[1], 1, residuals.n_threads)
        if any(unfinished for _, unfinished in results):
            message = "The discriminants did not converge. Raise shrinkage or max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        return np.column_stack([solution for solution, _ in results])

    # For a vector z of random signs, the mean of |Cz|² is the sum of C's squared entries.
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(factors), _PROBES))
    return _Route(float(np.sum(correlate(probes) ** 2) / _PROBES), solve)


def _estimated_shrinkage(squared_norm: float, n_features: int, n_rows: float) -> float:
    """Return the oracle-approximating shrinkage of a correlation matrix."""
    off_diagonal = (n_rows + 1) * (squared_norm - n_features)
    return min((squared_norm + n_features**2) / off_diagonal, 1.0) if off_diagonal > 0 else 1.0


def discriminants(
    residuals: Residuals, count: int, n_rows: float, shrinkage: float | None, max_iter: int
) -> Discriminants:
    """Return `count` discriminants of rows grouped by class. A shrinkage of None is estimated."""
    iterate = residuals.is_sparse and min(residuals.shape) > _MAX_SIDE_OF_SPARSE_PRODUCT
    is_tall = residuals.shape[1] <= residuals.shape[0] and not iterate
    covariance = residuals.column_products() if is_tall else None
    within = residuals.variances if covariance is None else np.maximum(covariance.diagonal(), 0)
    mean = residuals.group_shares @ residuals.means
    spread = (residuals.means - mean).T * np.sqrt(residuals.group_shares)
    total = within + np.sum(spread**2, axis=1)
    require_finite(total)
    total *= varies(mean, total)
    factors = inverse_roots(np.maximum(within, _MIN_WITHIN_SHARE * total) * (total > 0), 0.0)
    if covariance is not None:
        route = _by_columns(covariance, factors)
    else:
        route = (
            _by_iteration(residuals, factors, max_iter) if iterate else _by_rows(residuals, factors)
        )
    if shrinkage is None:
        n_varying = np.count_nonzero(within * factors**2 > 0.5)
        shrinkage = _estimated_shrinkage(route.squared_norm, int(n_varying), n_rows)
    spread *= factors[:, None]
    floor = _MIN_SHRINKAGE if is_tall else _MIN_SHRINKAGE_WHEN_WIDE
    solved = route.solve(max(shrinkage, floor), spread)
    between = spread.T @ solved
    values, vectors = leading_eigenpairs(between, count)
    scalings = solved @ vectors * inverse_roots(values, 1e-14 * values[0])
    scalings *= stable_signs(scalings) * factors[:, None]
    ratios = np.maximum(values, 0.0) / (np.trace(between) or 1.0)
    deviations = np.sqrt(np.where(total > 0, total, 1.0))
    return Discriminants(mean, deviations, scalings, ratios, float(shrinkage))
