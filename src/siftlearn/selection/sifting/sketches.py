"""A few random projections of each column, whose angles estimate the columns' correlations.

Rows are first added into buckets with random signs, so the projections cost little on a tall table.
"""

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix, frozen
from siftlearn._core.jit import kernel, reduction
from siftlearn.features.binning import Bins

PROJECTIONS, _BUCKETS = 256, 512


@kernel
def _rank(codes: Array, starts: Array, n_rows: int, zeros: Array, holed: Array, out: Array) -> None:
    for column in range(len(zeros)):
        own = codes[starts[column] : starts[column + 1]]
        ranks, below = np.zeros(256), 0.0
        for code in own:
            ranks[code] += 1
        ranks[zeros[column]] += n_rows - len(own)
        for code in range(len(ranks)):
            ranks[code], below = below + ranks[code] / 2, below + ranks[code]
        origin, target = ranks[zeros[column]], out[starts[column] - starts[0] :]
        if holed[column]:
            ranks[0] = np.nan
        for entry in range(len(own)):
            target[entry] = ranks[own[entry]] - origin


def ranks_of(bins: Bins, first: int, last: int) -> Matrix:
    """Return some columns' ranks less that of zero, as (columns, rows), with NaN for holes."""
    own, starts = slice(first, last), bins.starts[first : last + 1]
    ranks = np.empty(starts[-1] - starts[0])
    _rank(bins.codes, starts, bins.n_rows, bins.zero_codes[own], bins.has_holes[own], ranks)
    if not bins.is_sparse:
        return ranks.reshape(last - first, -1)
    entries = ranks, bins.rows[starts[0] : starts[-1]].astype(np.int64), starts - starts[0]
    return sparse.csr_array(entries, shape=(last - first, bins.n_rows))


@reduction
def _fold(columns: Array, signs: Array, folded: Array, counts: Array) -> None:
    """Centre each column, add its rows into the buckets in turn, and scale those to about one."""
    sums = np.empty(_BUCKETS)
    for column in range(len(columns)):
        cells, total, count, size = columns[column], 0.0, 0, 1e-300
        for row in range(len(cells)):
            total += cells[row] if cells[row] == cells[row] else 0.0
            count += cells[row] == cells[row]
        mean, counts[column], sums[:] = total / max(count, 1), count, 0.0
        for start in range(0, len(cells), _BUCKETS):
            part, own_signs = cells[start : start + _BUCKETS], signs[start:]
            for row in range(len(part)):
                sums[row] += own_signs[row] * (part[row] - mean) if part[row] == part[row] else 0.0
        for bucket in range(_BUCKETS):
            size += abs(sums[bucket])
        for bucket in range(_BUCKETS):
            folded[column, bucket] = sums[bucket] / size


class Sketcher:
    """One fixed draw of the projections."""

    def __init__(self, n_rows: int) -> None:
        random = np.random.default_rng(0)
        self._signs = random.choice([-1.0, 1.0], n_rows)
        self._mix = random.standard_normal((_BUCKETS, PROJECTIONS), np.float32)

    def __call__(self, columns: Matrix) -> tuple[Array, Array]:
        """Return unit sketches of centred columns (columns, rows), and their shares present."""
        n_columns, n_rows = columns.shape
        if sparse.issparse(columns):
            sketches, counts = self._of_sparse(columns.astype(np.float64))
            sketches /= np.maximum(np.abs(sketches).max(axis=1, keepdims=True), 1e-300)
        else:
            folded, counts = np.empty((n_columns, _BUCKETS), np.float32), np.empty(n_columns)
            _fold(frozen(columns, np.float64), self._signs, folded, counts)
            sketches = folded @ self._mix
        lengths = np.sqrt(np.einsum("cp,cp->c", sketches, sketches))[:, None]
        return (sketches / np.maximum(lengths, 1e-30)).astype(np.float32), counts / n_rows

    def _of_sparse(self, columns: Matrix) -> tuple[Array, Array]:
        n_columns, n_rows = columns.shape
        owners = np.repeat(np.arange(n_columns), np.diff(columns.indptr))
        holes = np.isnan(columns.data)
        counts = n_rows - np.bincount(owners, holes, n_columns)
        columns.data[holes] = 0.0
        means = columns.sum(axis=1) / np.maximum(counts, 1)
        columns.data[holes] = means[owners[holes]]
        signed = columns.data * self._signs[columns.indices], columns.indices % _BUCKETS
        folded = sparse.csr_array((*signed, columns.indptr), shape=(n_columns, _BUCKETS))
        of_ones = np.bincount(np.arange(n_rows) % _BUCKETS, self._signs, _BUCKETS) @ self._mix
        return folded @ self._mix - means[:, None] * of_ones, counts
