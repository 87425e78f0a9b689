"""Binned columns regrouped eight to a block, so that one row updates eight histograms at once."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.jit import kernel, reduction
from siftlearn.boosting.binned.lanes import LANES
from siftlearn.features.binning import Bins

PLAIN, HOLED, CATEGORY = 0, 1, 2
BLOCK = np.dtype(
    [
        ("kind", np.int64),
        ("height", np.int64),
        ("offset", np.int64),  # Of its first cell, in a histogram of all blocks.
        ("columns", np.int64, LANES),  # Ascending; -1 pads the last block of a kind.
        ("zero_codes", np.int64, LANES),
        ("edge_starts", np.int64, LANES),
    ]
)
_CELLS_PER_SPARSE_PANEL = 16384
# A dense table with fewer non-zero cells than this share is quicker to search as a sparse one.
_SPARSE_BELOW = 0.25
_MANY_BLOCKS, _MANY_SPARSE_BLOCKS = 4, 16


@dataclass
class Blocks:
    """A table's codes in row-major panels. Any number of sources may share one.

    A panel is the run of blocks that one pass over the rows fills. Dense, it is one block, with
    `LANES` codes a row. Sparse, it lists the histogram cells of each row's non-zero values.
    """

    bins: Bins
    blocks: Array  # Of dtype BLOCK, and one more that holds the final offset.
    panels: Array  # The first block of each panel, and the number of blocks.
    codes: Array
    row_starts: Array  # (panels, rows + 1) into `codes` if sparse; empty if dense.
    rows: Array  # The row of each of `codes` if sparse; empty if dense.
    is_mostly_zero: bool  # By weight, so that it is the same for any form of one table.

    @property
    def n_blocks(self) -> int:
        return len(self.blocks) - 1

    @property
    def is_wide(self) -> bool:
        """Whether searching only some blocks would spare much. A few sparse ones fill together."""
        return self.n_blocks >= (_MANY_SPARSE_BLOCKS if self.is_mostly_zero else _MANY_BLOCKS)

    @cached_property
    def n_cells(self) -> int:
        return int(self.blocks["offset"][-1])


@kernel
def _interleave(by_column: Array, columns: Array, packed: Array) -> None:
    for block in range(len(columns)):
        for lane in range(LANES):
            if columns[block, lane] >= 0:
                source, target = by_column[columns[block, lane]], packed[block]
                for row in range(len(source)):
                    target[row * LANES + lane] = source[row]


def _group_columns(bins: Bins) -> Array:
    """Put columns of one kind and similar height together, leaving out the constant ones."""
    kinds = np.where(bins.has_holes, HOLED, PLAIN)
    kinds[list(bins.level_codes)] = CATEGORY
    groups = []
    for kind in (PLAIN, HOLED, CATEGORY):
        members = np.flatnonzero((kinds == kind) & (bins.heights > 1))
        members = members[np.argsort(bins.heights[members], kind="stable")]
        padded = np.append(members, np.full(-len(members) % LANES, len(kinds)))
        groups.append(np.sort(padded.reshape(-1, LANES)))
    columns = np.concatenate(groups)
    columns[columns == len(kinds)] = -1
    blocks = np.zeros(len(columns) + 1, BLOCK)
    blocks["kind"][:-1] = kinds[columns[:, 0]]
    blocks["columns"][:-1] = columns
    blocks["height"][:-1] = np.append(bins.heights, 0)[columns].max(axis=1)
    blocks["zero_codes"][:-1] = np.append(bins.zero_codes, 0)[columns]
    blocks["edge_starts"][:-1] = bins.edge_starts[columns]
    blocks["offset"][1:] = np.cumsum(blocks["height"][:-1] * LANES)
    return blocks


@reduction
def _count_non_zeros(
    codes: Array, starts: Array, rows: Array, zeros: Array, weights: Array, counts: Array
) -> float:
    """Count each column's non-zero cells, and return the weight of them all."""
    total = 0.0
    for column in range(len(zeros)):
        own, own_rows, count = codes[starts[column] : starts[column + 1]], rows[starts[column] :], 0
        for entry in range(len(own)):
            weight = weights[own_rows[entry]] if len(rows) else weights[entry]
            count += own[entry] != zeros[column]
            total += weight * (own[entry] != zeros[column])
        counts[column] = count
    return total


@kernel
def _list_cells(
    blocks: Array, codes: Array, starts: Array, stored_rows: Array, rows: Array, cells: Array
) -> None:
    """List the row and the histogram cell of each non-zero value in one panel's blocks."""
    count = 0
    for block in blocks:
        for lane in range(LANES):
            column, zero = block["columns"][lane], block["zero_codes"][lane]
            if column < 0:
                break
            own = codes[starts[column] : starts[column + 1]]
            own_rows, base = stored_rows[starts[column] :], block["offset"] - blocks[0]["offset"]
            for entry in range(len(own)):
                rows[np.uint64(count)] = own_rows[entry] if len(own_rows) else entry
                cells[np.uint64(count)] = base + lane + own[entry] * LANES
                count += own[entry] != zero


def _pack_sparse(bins: Bins, blocks: Array, counts: Array, is_mostly_zero: bool) -> Blocks:
    stored, offsets = counts[blocks["columns"][:-1]].sum(axis=1), blocks["offset"]
    panels, ends, n_stored = [0], [0], 0
    for block, count in enumerate(stored.tolist()):
        n_stored += count
        # Every panel walks every row, so it needs several values a row to be worth its own pass.
        is_full = offsets[block + 1] - offsets[panels[-1]] >= _CELLS_PER_SPARSE_PANEL
        if (is_full and n_stored - ends[-1] >= 4 * bins.n_rows) or block + 1 == len(stored):
            panels.append(block + 1)
            ends.append(n_stored)
    rows, cells = np.empty((2, n_stored + 1), np.uint32)
    row_starts = np.zeros((len(panels) - 1, bins.n_rows + 1), np.int64)
    for panel, (start, stop) in enumerate(pairwise(ends)):
        own = blocks[panels[panel] : panels[panel + 1]]
        _list_cells(own, bins.codes, bins.starts, bins.rows, rows[start:], cells[start:])
        _sort_by_row(rows[start:stop], cells[start:stop], row_starts[panel])
        row_starts[panel] += start
    return Blocks(bins, blocks, np.array(panels), cells[:-1], row_starts, rows[:-1], is_mostly_zero)


@kernel
def _sort_by_row(rows: Array, cells: Array, row_starts: Array) -> None:
    """Sort entries in place by counting, and write where each row begins into zeros."""
    given_rows, given_cells = rows.copy(), cells.copy()
    for row in given_rows:
        row_starts[row] += 1
    for row in range(1, len(row_starts)):
        row_starts[row] += row_starts[row - 1]
    for entry in range(len(rows) - 1, -1, -1):
        row = given_rows[entry]
        row_starts[row] -= 1
        rows[row_starts[row]], cells[row_starts[row]] = row, given_cells[entry]


def pack_blocks(bins: Bins, weights: Array) -> Blocks:
    """Arrange binned columns for the split search."""
    blocks, counts = _group_columns(bins), np.zeros(len(bins.heights) + 1, np.int64)
    filled = _count_non_zeros(bins.codes, bins.starts, bins.rows, bins.zero_codes, weights, counts)
    columns = np.ascontiguousarray(blocks["columns"][:-1])
    is_mostly_zero = bool(filled < _SPARSE_BELOW * columns.size * weights.sum())
    if bins.is_sparse or (is_mostly_zero and len(columns) >= _MANY_BLOCKS):
        return _pack_sparse(bins, blocks, counts, is_mostly_zero)
    packed = np.zeros((len(columns), bins.n_rows * LANES), bins.codes.dtype)
    _interleave(bins.codes.reshape(-1, bins.n_rows), columns, packed)
    unused = np.empty((0, 0), np.int64), np.empty(0, np.uint32)
    return Blocks(bins, blocks, np.arange(len(blocks)), packed.ravel(), *unused, is_mostly_zero)
