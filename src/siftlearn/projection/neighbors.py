"""Exact nearest neighbours of rows with holes, without a rows × rows matrix.

Dense rows are screened by float32 products, lowered by a bound on their rounding error. Only a
pair that could beat a row's worst neighbour so far is measured again, exactly.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from siftlearn._core.arrays import Array, Matrix, frozen
from siftlearn._core.checks import check_integer
from siftlearn._core.jit import reduction
from siftlearn._core.threads import spans, thread_count
from siftlearn.projection.blocks import block_rows, map_blocks
from siftlearn.projection.distances import Distances, Reference

_QUERIES_PER_TILE = 256
_ROWS_PER_TILE = 768


@reduction
def _offer_tile(
    sums: Array,
    counts: Array,
    unit: float,
    queries: Array,
    rows: Array,
    first_row: int,
    own_column: int,
    typical: float,
    distances: Array,
    indices: Array,
) -> None:
    """Offer a tile of rows to each query's heap. `unit` × sums / counts bounds their distances.

    Query q is itself the tile's column `own_column` + q, and skips it.
    """
    width, count = queries.shape[1], distances.shape[1]
    for query in range(len(queries)):
        limit = distances[query, 0] / unit
        for column in range(sums.shape[1]):
            if sums[query, column] > limit * counts[query, column] or column == own_column + query:
                continue
            total, shared = 0.0, np.float64(counts[query, column])
            for at in range(width):
                square = (queries[query, at] - rows[column, at]) ** 2
                total += square if square == square else 0.0
            distance = total * width / shared if shared > 0 else typical
            if not distance < distances[query, 0]:
                continue
            # The pair replaces the top of the max-heap, and sinks to its place.
            slot, child = 0, 1
            while child < count:
                child += distances[query, min(child + 1, count - 1)] > distances[query, child]
                if distances[query, child] <= distance:
                    break
                distances[query, slot] = distances[query, child]
                indices[query, slot] = indices[query, child]
                slot, child = child, 2 * child + 1
            distances[query, slot], indices[query, slot] = distance, first_row + column
            limit = distances[query, 0] / unit


def _search_dense(
    queries: Matrix, reference: Reference, count: int, skip_own: bool, n_threads: int
) -> list[tuple[Array, Array]]:
    n_rows, width = reference.rows.shape
    # A product of length 3 × width + 2 errs by that many roundings of twice the squares.
    slack = (3 * width + 8) * float(np.finfo(np.float32).eps)
    # In units of the reference's spread, no square leaves the range of float32.
    spread = np.sqrt(reference.total_variance) or 1.0
    rescaled = Reference(reference.rows / spread, reference.means / spread, 1.0)
    measure = Distances(queries / spread, rescaled, slack)
    right_sums, right_counts = (stack.astype(np.float32) for stack in measure.right)
    rows, unit = frozen(reference.rows, np.float64), float(width * spread**2)

    def search(start: int, stop: int) -> tuple[Array, Array]:
        left_sums, left_counts = (stack.astype(np.float32) for stack in measure.left(start, stop))
        cells = frozen(reference.alike(queries[start:stop]), np.float64)
        distances = np.full((len(cells), count), np.inf)
        indices = np.zeros(distances.shape, np.int64)
        counts = np.full((len(cells), min(_ROWS_PER_TILE, n_rows)), width, np.float32)
        for first, last in spans(n_rows, _ROWS_PER_TILE):
            sums = left_sums @ right_sums[first:last].T
            if measure.has_holes:
                counts = left_counts @ right_counts[first:last].T
            own = start - first if skip_own else -len(cells)
            tile = rows[first:last], first, own, reference.typical
            _offer_tile(sums, counts, unit, cells, *tile, distances, indices)
        return distances, indices

    return map_blocks(search, queries.shape[0], _QUERIES_PER_TILE, n_threads)


def _search_sparse(
    queries: Matrix, reference: Reference, count: int, skip_own: bool, n_threads: int
) -> list[tuple[Array, Array]]:
    measure = Distances(queries, reference)

    def search(start: int, stop: int) -> tuple[Array, Array]:
        squared = measure.squared(start, stop)
        if skip_own:
            np.fill_diagonal(squared[:, start:], np.inf)
        indices = np.argpartition(squared, count - 1, axis=1)[:, :count].copy()
        return np.maximum(np.take_along_axis(squared, indices, axis=1), 0.0), indices

    return map_blocks(search, queries.shape[0], block_rows(reference.rows.shape[0]), n_threads)


def search_reference(
    reference: Reference, queries: Matrix | None, count: int, n_threads: int
) -> tuple[Array, Array]:
    """Return the distances and positions of each query's nearest rows, the nearest first.

    Without `queries`, each reference row is one, and is not its own neighbour.
    """
    search = _search_sparse if reference.is_sparse else _search_dense
    rows = reference.rows if queries is None else queries.astype(np.float64, copy=False)
    blocks = search(rows, reference, count, queries is None, n_threads)
    squared, indices = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    order = np.argsort(squared, axis=1)
    return np.sqrt(np.take_along_axis(squared, order, 1)), np.take_along_axis(indices, order, 1)


def _checked(X: Any) -> Matrix:
    X = check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan")
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=True)
        X.sum_duplicates()
    return X


def nearest_neighbors(
    X: Any, n_neighbors: int = 5, *, queries: Any = None, n_jobs: int | None = -1
) -> tuple[Array, Array]:
    """Find each row's nearest rows of X, comparing two rows on the columns that both have.

    Parameters
    ----------
    X : array or sparse matrix of shape (rows, columns)
        Numbers, with NaN for holes.
    n_neighbors : int, default=5
    queries : array or sparse matrix of shape (queries, columns), optional
        The rows to find neighbours of. By default those of X, none being its own neighbour.
    n_jobs : int, default=-1
        Threads; -1 is every core.

    Returns
    -------
    distances, indices : ndarray of shape (queries, n_neighbors)
        Euclidean distances, rescaled to the full width, and positions in X; the nearest first.

    Examples
    --------
    >>> import numpy as np
    >>> from siftlearn.projection import nearest_neighbors
    >>> nearest_neighbors([[0, 0], [1, np.nan], [9, 9], [np.nan, 8]], 1)[1].ravel().tolist()
    [1, 0, 3, 2]
    """
    X, queries = _checked(X), None if queries is None else _checked(queries)
    if queries is not None and queries.shape[1] != X.shape[1]:
        raise ValueError(f"queries has {queries.shape[1]} columns, but X has {X.shape[1]}.")
    count = check_integer("n_neighbors", n_neighbors, 1, X.shape[0] - (queries is None))
    return search_reference(Reference.of(X), queries, count, thread_count(n_jobs))
