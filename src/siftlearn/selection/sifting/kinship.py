"""Which columns duplicate each other, and which are merely correlated.

Sketches estimate the correlations, so no columns × columns matrix is formed. Likely duplicates are
then checked on every row.
"""

import math

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix, frozen
from siftlearn._core.jit import inlined, kernel, reduction
from siftlearn._core.threads import map_spans
from siftlearn.features.binning import Bins
from siftlearn.features.copies import number
from siftlearn.features.table import Table
from siftlearn.selection.sifting.sketches import PROJECTIONS, Sketcher, ranks_of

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
                apart = min(np.int64(count), PROJECTIONS - np.int64(count))
                is_near = (apart * apart <= slack[other] + slack[column]) & is_leader[other]
                near[other] = (near[other] & (view == 1)) | is_near
                found += is_near
        if found:
            return column
    return len(slack)


def _dense(columns: Matrix) -> Array:
    return frozen(columns.toarray() if sparse.issparse(columns) else columns, np.float64)


@reduction
def _correlate(first: Array, second: Array) -> float:
    """Return the absolute correlation of two columns over the rows that both have."""
    n_first = n_second = n_shared = 0
    sum_first = sum_second = 0.0
    for row in range(len(first)):
        a, b = first[row], second[row]
        is_shared = (a == a) & (b == b)
        n_first, n_second, n_shared = n_first + (a == a), n_second + (b == b), n_shared + is_shared
        sum_first += a if is_shared else 0.0
        sum_second += b if is_shared else 0.0
    # A column that is mostly missing is no duplicate of a full one: either may tell more.
    n_rows = max(n_first, n_second)
    if n_shared < max(min(n_rows, _MIN_SHARED_ROWS), n_rows / 4, 1):
        return 0.0
    mean_first, mean_second = sum_first / n_shared, sum_second / n_shared
    size_first = size_second = 0.0
    for row in range(len(first)):
        a, b = first[row] - mean_first, second[row] - mean_second
        size_first += abs(a) if (a == a) & (b == b) else 0.0
        size_second += abs(b) if (a == a) & (b == b) else 0.0
    # Scaling first keeps the squares of huge or tiny values finite.
    per_first, per_second, aa, ab, bb = 1 / size_first, 1 / size_second, 0.0, 0.0, 0.0
    for row in range(len(first)):
        a, b = (first[row] - mean_first) * per_first, (second[row] - mean_second) * per_second
        a, b = (a, b) if (a == a) & (b == b) else (0.0, 0.0)
        aa, ab, bb = aa + a * a, ab + a * b, bb + b * b
    return abs(ab) / math.sqrt(aa * bb) if aa * bb > 0 else 0.0


def _correlations(columns: Array) -> Array:
    first, *others = frozen(columns)
    return np.array([_correlate(first, other) for other in others])


class Kinship:
    """Sketches of a table's columns."""

    def __init__(self, table: Table, bins: Bins) -> None:
        self._bins, self._sketch = bins, Sketcher(table.n_rows)
        self._values = (table.values.tocsc() if table.is_sparse else table.values).T

        def sketch_both(first: int, last: int) -> tuple[Array, Array, Array]:
            ranks, present = self._sketch(ranks_of(bins, first, last))
            return self._sketch(self._values[first:last])[0] > 0, ranks, present

        n_columns = len(bins.heights)
        size = min(_MAX_COLUMNS_PER_TASK, _CELLS_PER_TASK * n_columns // max(len(bins.codes), 1))
        parts = map_spans(sketch_both, n_columns, max(size, 1), table.n_threads)
        self._signs, self._sketches, self._present = map(np.concatenate, zip(*parts, strict=True))

    def closeness(self, probe: int | Array) -> Array:
        """Estimate each column's absolute rank correlation with a column, or with a vector."""
        is_column = isinstance(probe, int)
        own = self._sketches[probe] if is_column else self._sketch(np.array([probe]))[0][0]
        return np.abs(self._sketches @ own)

    def _strengths(self, columns: list[int], threshold: float) -> Array:
        """Return how closely the first column follows the others: by value, or else by rank."""
        strengths = _correlations(_dense(self._values[columns]))
        if np.any(strengths >= threshold):
            return strengths
        return _correlations(np.vstack([_dense(ranks_of(self._bins, c, c + 1)) for c in columns]))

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
        bits_apart = PROJECTIONS * angles / np.pi
        slack = (np.minimum(bits_apart + 4 * np.sqrt(bits_apart) + 6, 104) ** 2 / 2).astype(int)
        is_leader, near = np.ones(len(order), bool), np.zeros(len(order), bool)
        place = 0
        while (place := _next_suspect(signs, slack, is_leader, place + 1, near)) < len(order):
            leaders = order[:place][near[:place]]
            strengths = self._strengths([order[place], *leaders], threshold)
            if np.any(matches := strengths >= threshold - 1e-12):
                groups[order[place]], is_leader[place] = leaders[matches.argmax()], False
        return groups
