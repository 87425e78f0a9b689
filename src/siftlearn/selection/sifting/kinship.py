"""Which columns duplicate each other, and which are merely correlated.

Each column is sketched by a few random projections, whose angles estimate its correlations, so
no columns × columns matrix is formed. Likely duplicates are then checked on every row.
"""

from typing import Any

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.jit import inlined, kernel
from siftlearn._core.threads import map_spans
from siftlearn.features.binning import Bins
from siftlearn.features.copies import number
from siftlearn.features.table import Table
from siftlearn.selection.sifting.study import mid_ranks

_PROJECTIONS, _BUCKETS = 256, 1024
_CELLS_PER_TASK, _MAX_COLUMNS_PER_TASK = 1 << 18, 2048
_MIN_SHARED_ROWS = 20
# Four standard errors of a sketch's estimate.
RELATED = 0.27


@inlined
def _count_bits(word: np.uint64) -> np.uint64:
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@kernel
def _next_suspect(signs: Array, slack: Array, is_leader: Array, start: int, near: Array) -> int:
    """Return the first column from `start` on that is near earlier leaders, which it marks.

    `signs` has shape (2, 4, columns): the bits of the sketches of values and of ranks.
    """
    for column in range(start, len(slack)):
        found = 0
        for view in range(2):
            a, b, c, d = signs[view, 0], signs[view, 1], signs[view, 2], signs[view, 3]
            for other in range(column):
                count = _count_bits(a[other] ^ a[column]) + _count_bits(b[other] ^ b[column])
                count += _count_bits(c[other] ^ c[column]) + _count_bits(d[other] ^ d[column])
                apart = min(np.int64(count), _PROJECTIONS - np.int64(count))
                is_near = (apart * apart <= slack[other] + slack[column]) & is_leader[other]
                near[other] = (near[other] & (view == 1)) | is_near
                found += is_near
        if found:
            return column
    return len(slack)


def _ranks(bins: Bins, first: int, last: int) -> Matrix:
    """Return the ranks of some columns, of shape (columns, rows), with NaN for holes."""
    starts, height = bins.starts[first : last + 1], int(bins.heights[first:last].max())
    lengths, offsets = np.diff(starts), np.arange(last - first) * height
    cells = np.repeat(offsets, lengths) + bins.codes[starts[0] : starts[-1]]
    counts = np.bincount(cells, minlength=len(offsets) * height)
    zeros = offsets + bins.zero_codes[first:last] * bins.is_sparse
    counts[zeros] += bins.n_rows - lengths
    holes = offsets[bins.has_holes[first:last]]
    counts[holes] = 0
    ranks = mid_ranks(counts.reshape(-1, height)).astype(np.float32).ravel()
    ranks[holes] = np.nan
    if not bins.is_sparse:
        return ranks.take(cells).reshape(len(offsets), -1)
    stored = ranks[cells] - np.repeat(np.nan_to_num(ranks[zeros]), lengths)
    entries = stored, bins.rows[starts[0] : starts[-1]].astype(np.int64), starts - starts[0]
    return sparse.csr_array(entries, shape=(len(offsets), bins.n_rows))


def _correlations(column: Array, others: Array) -> Array:
    """Return absolute correlations with each of `others`, over the rows that both have."""
    pairs = np.array(np.broadcast_arrays(column, others), np.float64)
    shared = ~np.isnan(pairs).any(axis=0)
    counts = shared.sum(axis=1)
    with np.errstate(all="ignore"):
        pairs = np.where(shared, pairs, 0.0)
        pairs = np.where(shared, pairs - (pairs.sum(axis=2) / counts)[..., None], 0.0)
        pairs /= np.abs(pairs).max(axis=2, keepdims=True)
        lengths = np.einsum("pcr,pcr->pc", pairs, pairs).prod(axis=0)
        strengths = np.abs(np.einsum("cr,cr->c", *pairs)) / np.sqrt(lengths)
    # A column that is mostly missing is no duplicate of a full one: either may tell more.
    rows = np.maximum(np.count_nonzero(column == column), (others == others).sum(axis=1))
    return np.where(
        counts >= np.maximum(np.minimum(rows, _MIN_SHARED_ROWS), rows / 4), strengths, 0
    )


class Kinship:
    """Sketches of a table's columns."""

    def __init__(self, table: Table, bins: Bins) -> None:
        self._bins, n_rows = bins, table.n_rows
        self._values = (table.values.tocsc() if table.is_sparse else table.values).T
        random = np.random.default_rng(0)
        lots = (
            random.choice(np.array([-1, 1], np.float32), n_rows),
            random.permutation(n_rows) % _BUCKETS,
        )
        self._fold = sparse.csr_array((*lots, np.arange(n_rows + 1)), shape=(n_rows, _BUCKETS))
        self._mix = random.standard_normal((_BUCKETS, _PROJECTIONS), np.float32)
        self._of_ones = self._fold.sum(axis=0) @ self._mix

        def sketch_both(first: int, last: int) -> tuple[Array, Array, Array]:
            ranks, present = self._sketch(_ranks(bins, first, last))
            return self._sketch(self._values[first:last])[0] > 0, ranks, present

        n_columns = len(bins.heights)
        size = min(_MAX_COLUMNS_PER_TASK, _CELLS_PER_TASK * n_columns // max(len(bins.codes), 1))
        parts = map_spans(sketch_both, n_columns, max(size, 1), table.n_threads)
        self._signs, self._sketches, self._present = map(np.concatenate, zip(*parts, strict=True))

    def _sketch(self, columns: Any) -> tuple[Array, Array]:
        """Return unit sketches of centred columns (columns, rows), and their shares present."""
        n_rows = columns.shape[1]
        if sparse.issparse(columns):
            columns = columns.astype(np.float64)
            owners = np.repeat(np.arange(columns.shape[0]), np.diff(columns.indptr))
            holes = np.isnan(columns.data)
            counts = n_rows - np.bincount(owners, holes, columns.shape[0])
            columns.data[holes] = 0.0
            means = columns.sum(axis=1) / np.maximum(counts, 1)
            columns.data[holes] = means[owners[holes]]
            sketches = (columns @ self._fold) @ self._mix - means[:, None] * self._of_ones
        else:
            counts, means = np.full(len(columns), n_rows), columns.mean(axis=1, dtype=np.float64)
            centred = columns - means.astype(columns.dtype)[:, None]
            for holed in np.flatnonzero(np.isnan(means)):
                known = columns[holed] == columns[holed]
                counts[holed], cells = known.sum(), np.where(known, columns[holed], 0.0)
                centred[holed] = (cells - cells.sum() / max(counts[holed], 1)) * known
            folded = centred @ self._fold
            folded /= np.maximum(np.abs(folded).max(axis=1, keepdims=True), 1e-37)
            sketches = folded.astype(np.float32) @ self._mix
        sketches /= np.maximum(np.abs(sketches).max(axis=1, keepdims=True), 1e-37)
        sketches /= np.maximum(np.linalg.norm(sketches, axis=1, keepdims=True), 1.0)
        return sketches.astype(np.float32), counts / n_rows

    def closeness(self, probe: int | Array) -> Array:
        """Estimate each column's absolute rank correlation with a column, or with a vector."""
        is_column = isinstance(probe, int)
        own = self._sketches[probe] if is_column else self._sketch(np.array([probe]))[0][0]
        return np.abs(self._sketches @ own)

    def _cells(self, columns: Any) -> tuple[Array, Array]:
        values = self._values[columns]
        codes = np.array([self._bins.column(column) for column in columns], np.int64)
        ranks = np.empty(codes.shape)
        for own, column, row in zip(ranks, columns, codes, strict=True):
            counts, has_holes = np.bincount(row), self._bins.has_holes[column]
            counts[0] *= not has_holes
            own[:] = np.where(has_holes & (row == 0), np.nan, mid_ranks(counts)[row])
        return values.toarray() if sparse.issparse(values) else values, ranks

    def groups(self, threshold: float) -> Array:
        """Return each column's representative: the fullest, then first, that it duplicates.

        Columns join a representative, never each other, so a chain of small steps stays apart.
        """
        bins, groups = self._bins, np.arange(len(self._present))
        many_levels = [column for column, codes in bins.level_codes.items() if len(codes) > 2]
        partitions: dict[bytes, int] = {}
        for column in many_levels:
            groups[column] = partitions.setdefault(number(bins.column(column)).tobytes(), column)
        order = np.setdiff1d(np.flatnonzero(self._sketches.any(axis=1)), many_levels)
        order = order[np.argsort(-self._present[order], kind="stable")]
        bits = np.packbits([self._signs[order], self._sketches[order] > 0], axis=2)
        signs = np.ascontiguousarray(bits.view(np.uint64).transpose(0, 2, 1))
        # Holes turn a sketch aside, so a column with holes is allowed more differing bits.
        angles = np.hypot(np.arccos(threshold), np.sqrt(2) * np.arccos(self._present[order] ** 0.5))
        bits_apart = _PROJECTIONS * angles / np.pi
        slack = (np.minimum(bits_apart + 4 * np.sqrt(bits_apart) + 6, 104) ** 2 / 2).astype(int)
        is_leader, near = np.ones(len(order), bool), np.zeros(len(order), bool)
        place = 0
        while (place := _next_suspect(signs, slack, is_leader, place + 1, near)) < len(order):
            leaders = order[:place][near[:place]]
            values, ranks = self._cells([order[place], *leaders])
            strengths = _correlations(values[0], values[1:])
            if not np.any(strengths >= threshold):
                strengths = _correlations(ranks[0], ranks[1:])
            if np.any(matches := strengths >= threshold - 1e-12):
                groups[order[place]], is_leader[place] = leaders[matches.argmax()], False
        return groups
