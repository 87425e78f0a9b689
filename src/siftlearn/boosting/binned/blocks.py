"""Binned columns regrouped eight to a block, so that one row updates eight histograms at once."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array
from siftlearn._core.jit import kernel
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


@dataclass
class Blocks:
    """A table's codes in row-major panels. Any number of sources may share one.

    A panel is the run of blocks that one pass over the rows fills. Dense, it is one block, with
    `LANES` codes a row. Sparse, it lists the cells of each row's stored values.
    """

    bins: Bins
    blocks: Array  # Of dtype BLOCK, and one more that holds the final offset.
    panels: Array  # The first block of each panel, and the number of blocks.
    codes: Array
    row_starts: Array  # (panels, rows + 1) into `codes` if sparse; empty if dense.

    @property
    def n_blocks(self) -> int:
        return len(self.blocks) - 1

    @property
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


def _pack_sparse(bins: Bins, blocks: Array) -> Blocks:
    columns, offsets = blocks["columns"][:-1], blocks["offset"]
    stored = np.append(np.diff(bins.starts), 0)[columns].sum(axis=1)
    panels, n_stored = [0], 0
    for block in range(len(columns)):
        n_stored += stored[block]
        # Every panel walks every row, so it needs several values a row to be worth its own pass.
        is_full = offsets[block + 1] - offsets[panels[-1]] >= _CELLS_PER_SPARSE_PANEL
        if (is_full and n_stored >= 4 * bins.n_rows) or block + 1 == len(columns):
            panels, n_stored = [*panels, block + 1], 0
    shape = bins.n_rows, len(bins.heights)
    by_column = sparse.csc_array((bins.codes, bins.rows.astype(np.int64), bins.starts), shape=shape)
    cells, row_starts = [np.empty(0, np.uint32)], np.zeros((len(panels) - 1, bins.n_rows + 1), int)
    for panel, (first, last) in enumerate(pairwise(panels)):
        own = columns[first:last]
        bases = (offsets[first:last, None] - offsets[first] + np.arange(LANES))[own >= 0]
        by_row = by_column[:, own[own >= 0]].tocsr()
        row_starts[panel] = by_row.indptr.astype(np.int64) + sum(map(len, cells))
        cells.append((bases[by_row.indices] + by_row.data * np.int64(LANES)).astype(np.uint32))
    return Blocks(bins, blocks, np.array(panels), np.concatenate(cells), row_starts)


def pack_blocks(bins: Bins) -> Blocks:
    """Arrange binned columns for the split search."""
    blocks = _group_columns(bins)
    if bins.is_sparse:
        return _pack_sparse(bins, blocks)
    columns = np.ascontiguousarray(blocks["columns"][:-1])
    packed = np.zeros((len(columns), bins.n_rows * LANES), bins.codes.dtype)
    _interleave(bins.codes.reshape(-1, bins.n_rows), columns, packed)
    return Blocks(bins, blocks, np.arange(len(blocks)), packed.ravel(), np.empty((0, 0), np.int64))
