"""Which rows are not independent cases: copies of each other, or members of one group.

A unit is a set of such rows. Units, not rows, are what is split and what counts as evidence.
"""

from typing import Any

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array
from siftlearn.features.table import Table

_CELLS_PER_STEP = 1 << 17
_ROWS_SAMPLED = 2000
_FEW_COLUMNS = 3
_MIN_DIFFERENT_ROWS = 30


def number(values: Array) -> Array:
    """Number equal values alike, in order of first appearance."""
    if values.dtype == object:
        seen: dict[object, int] = {}
        return np.array([seen.setdefault(value, len(seen)) for value in values.tolist()], np.int64)
    _, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[codes]


def _bits(cells: Array) -> Array:
    """Return each number's bits, folded so that whole numbers differ in their low ones."""
    bits = np.add(cells, 0.0, dtype=np.float64).view(np.uint64)
    bits ^= bits >> np.uint64(32)
    return bits


def row_hashes(table: Table, columns: list[int]) -> Array:
    """Return 64 bits per row that depend on its `columns`; they hold within one process."""
    values = table.values
    factors = np.zeros(values.shape[1], np.uint64)
    factors[columns] = np.random.default_rng(0).integers(0, 2**64, len(columns), np.uint64) | 1
    if table.is_sparse:
        values = values.tocsr()
        sums = np.zeros(values.nnz + 1, np.uint64)
        np.cumsum(_bits(values.data) * factors[values.indices], out=sums[1:])
        return np.diff(sums[values.indptr])
    step = max(64, _CELLS_PER_STEP // values.shape[1])
    blocks = (_bits(values[start : start + step]) for start in range(0, table.n_rows, step))
    hashes = np.concatenate([np.einsum("ij,j->i", block, factors) for block in blocks])
    for position, texts in table.texts.items():
        hashes += np.array([hash(text) for text in texts]).view(np.uint64) * factors[position]
    return hashes


def _match_rate(codes: Array) -> float:
    """Return the chance that two different rows have the same code."""
    counts = np.bincount(codes)
    return float(counts @ (counts - 1.0)) / (len(codes) * (len(codes) - 1.0))


def repeat_by_chance(
    table: Table, columns: list[int], copies: Array, targets_differ: bool = True
) -> bool:
    """Whether the identical rows, numbered alike in `copies`, are separate cases.

    Rows of a few yes-or-no answers must repeat, and new rows will repeat them too. Keeping those
    apart would test on combinations never seen, which is not the job. A handful of
    different rows is a design with replicates, unless they are wide and their targets repeat too.
    """
    n_different = int(copies.max()) + 1
    if n_different == table.n_rows:
        return False
    may_be_designed = targets_differ or len(columns) <= _FEW_COLUMNS
    if may_be_designed and n_different < min(_MIN_DIFFERENT_ROWS, table.n_rows / 2):
        return True
    if table.is_sparse or table.texts:
        return False
    sample, expected = table.values[:: max(1, table.n_rows // _ROWS_SAMPLED)], 1.0
    for column in columns:
        expected *= _match_rate(number(sample[:, column]))
        if expected * table.n_rows < 1:
            return False
    return _match_rate(copies) < 2 * expected


def join(first: Array, second: Array) -> Array:
    """Number the rows so that any two that share a number in either array share one."""
    from scipy.sparse.csgraph import connected_components

    offset = int(first.max()) + 1
    size = offset + int(second.max()) + 1
    links = sparse.coo_array((np.ones(len(first), bool), (first, offset + second)), (size, size))
    return number(connected_components(links, directed=False)[1][first])


def number_groups(groups: Any, n_rows: int) -> Array | None:
    """Number the labels that a user passed as `groups`."""
    if groups is None:
        return None
    labels = np.asarray(groups)
    if labels.shape != (n_rows,):
        raise ValueError(f"groups has shape {labels.shape}, expected ({n_rows},).")
    return number(labels)
