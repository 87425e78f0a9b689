"""The binned view of a table: each number or category as a small integer code."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array
from siftlearn._core.jit import inlined, kernel
from siftlearn._core.threads import map_spans
from siftlearn.features.table import Table

MAX_BINS = 2_000_000
MAX_CATEGORY_BINS = 255
TILE = 512
_CELLS_PER_TASK = 1 << 17
# Bins much lighter than this add work without adding resolution.
_MIN_BIN_WEIGHT, _MIN_BINS = 4, 64


@dataclass
class Bins:
    """Codes column by column. In a category, or a column with holes, code 0 means missing."""

    n_rows: int
    heights: Array  # The number of codes of each column.
    has_holes: Array
    edges: Array  # edges[edge_starts[column] + code] is the largest value with that code.
    edge_starts: Array
    codes: Array  # Column j is codes[starts[j]:starts[j + 1]].
    starts: Array
    rows: Array  # The row of each code if the table is sparse; empty if it is dense.
    zero_codes: Array  # The code of the value 0, which a sparse column leaves out.
    level_codes: dict[int, Array]  # For each category column, the code of each level.
    is_sparse: bool

    def column(self, column: int) -> Array:
        """Return one column's code in every row."""
        own = slice(self.starts[column], self.starts[column + 1])
        if not self.is_sparse:
            return self.codes[own]
        codes = np.full(self.n_rows, self.zero_codes[column], self.codes.dtype)
        codes[self.rows[own]] = self.codes[own]
        return codes

    def row_hashes(self) -> Array:
        """Return a uint64 per row, equal for rows with the same codes, dense or sparse."""
        hashes = np.zeros(self.n_rows, np.uint64)
        salts = np.random.default_rng(0).integers(0, 2**63, len(self.heights), np.uint64) * 2 + 1
        rows = self.rows if self.is_sparse else np.arange(self.n_rows, dtype=np.uint32)
        _add_hashes(self.codes, self.starts, rows, self.is_sparse, self.zero_codes, salts, hashes)
        return hashes


@kernel
def _add_hashes(
    codes: Array,
    starts: Array,
    rows: Array,
    is_sparse: bool,
    zeros: Array,
    salts: Array,
    out: Array,
) -> None:
    for column in range(len(salts)):
        own, at = codes[starts[column] : starts[column + 1]], starts[column] if is_sparse else 0
        own_rows, zero, salt = rows[at:], np.uint64(zeros[column]), salts[column]
        for index in range(len(own)):
            out[own_rows[index]] += (np.uint64(own[index]) - zero) * salt


@inlined
def count_below(values: Array, edges: Array, counts: Array) -> None:
    """Count the `edges` below each value, 0 for NaN. The edges ascend to infinity.

    Each step runs across all the values, so it has no branch to mispredict.
    """
    for index in range(len(values)):
        counts[index] = 0
    remaining = len(edges)
    if remaining <= 24:
        for position in range(remaining - 1):
            edge = edges[position]
            for index in range(len(values)):
                counts[index] += np.uint64(values[index] > edge)
        return
    while remaining > 1:
        half = remaining >> 1
        probes = edges[half - 1 :]
        for index in range(len(values)):
            passed = np.uint64(values[index] > probes[counts[index]])
            counts[index] += passed * np.uint64(half)
        remaining -= half


@inlined
def _cut_column(values: Array, weights: Array, max_bins: int, fewer: int, edges: Array) -> int:
    """Write one sorted column's edges; return how many. Empty `weights` means all ones."""
    count, n_edges = len(values), 0
    while count and values[count - 1] != values[count - 1]:
        count -= 1
    if count < len(values):
        edges[0], n_edges = -np.inf, 1
    if count == 0:
        return n_edges
    distinct, unbinned = 1, float(count)
    for index in range(count - 1):
        distinct += values[index] != values[index + 1]
    if len(weights):
        unbinned = 0.0
        for index in range(count):
            unbinned += weights[index]
    bins_left = distinct if distinct <= max_bins else fewer
    filled, index, share = 0.0, 0, unbinned / bins_left
    while index < count:
        first, value, run = index, values[index], 0.0
        while index < count and values[index] == value:
            run += weights[index] if len(weights) else 1.0
            index += 1
        # A value opens a new bin if most of its weight would overfill the present one.
        if first and bins_left > 1 and (distinct <= bins_left or filled + 0.5 * run > share):
            middle = 0.5 * values[first - 1] + 0.5 * value
            edges[n_edges] = middle if middle < value else values[first - 1]
            n_edges, bins_left, unbinned, filled = (
                n_edges + 1,
                bins_left - 1,
                unbinned - filled,
                0.0,
            )
            share = unbinned / bins_left
        filled += run
        distinct -= 1
    edges[n_edges] = np.inf
    return n_edges + 1


@kernel
def _bin_columns(
    values: Array,
    starts: Array,
    ranked: Array,
    ranked_weights: Array,
    ranked_starts: Array,
    max_bins: int,
    fewer_bins: int,
    edges: Array,
    edge_starts: Array,
    heights: Array,
    zero_codes: Array,
    codes: Array,
    counts: Array,
) -> None:
    for column in range(len(heights)):
        low, high = ranked_starts[column], ranked_starts[column + 1]
        own_edges = edges[edge_starts[column] :]
        heights[column] = _cut_column(
            ranked[low:high], ranked_weights[low:high], max_bins, fewer_bins, own_edges
        )
        own_edges = own_edges[: heights[column]]
        for position in range(len(own_edges) - 1):
            zero_codes[column] += own_edges[position] < 0.0
        for start in range(starts[column], starts[column + 1], TILE):
            stop = min(start + TILE, starts[column + 1])
            count_below(values[start:stop], own_edges, counts)
            own_codes = codes[start:stop]
            for index in range(len(own_codes)):
                own_codes[index] = counts[index]


def _rank_dense(block: Array, weights: Array | None) -> tuple[Array, Array, Array, Array]:
    """Return a block's columns end to end, then sorted, their weights, and where each starts."""
    columns = np.array(block.T, np.float64, order="C")
    starts = np.arange(len(columns) + 1) * columns.shape[1]
    ranked_weights = np.empty(0) if weights is None else weights[np.argsort(columns)].ravel()
    return columns.ravel(), np.sort(columns).ravel(), ranked_weights, starts


def _rank_sparse(block: Any, weights: Array) -> tuple[Array, Array, Array, Array]:
    """Like `_rank_dense`; one weighted zero stands for all the cells that a column leaves out."""
    lengths = np.diff(block.indptr)
    columns = np.repeat(np.arange(len(lengths)), lengths)
    stored = weights[block.indices]
    gappy = np.flatnonzero(lengths < len(weights))
    unstored = (weights.sum() - np.bincount(columns, stored, len(lengths)))[gappy]
    values = np.concatenate([block.data, np.zeros(len(gappy))], dtype=np.float64)
    ranks = np.argsort(values)
    # Converting to CSC is a stable counting sort by column.
    entries = ranks, np.concatenate([columns, gappy])[ranks], np.arange(len(ranks) + 1)
    by_column = sparse.csr_array(entries, shape=(len(ranks), len(lengths))).tocsc()
    ranked_weights = np.concatenate([stored, unstored])[by_column.data]
    starts = by_column.indptr.astype(np.int64)
    return block.data.astype(np.float64), values[by_column.data], ranked_weights, starts


def _code_levels(cells: Array, n_levels: int, weights: Array) -> tuple[Array, Array]:
    """Return each level's code and each row's. The rarest levels past the limit join code 0."""
    positions = np.nan_to_num(cells, nan=n_levels).astype(np.int64)
    totals = np.bincount(positions, weights, n_levels + 1)[:-1]
    kept = np.sort(np.argsort(-totals, kind="stable")[:MAX_CATEGORY_BINS])
    codes = np.zeros(n_levels + 1, np.uint8)
    codes[kept] = np.arange(1, len(kept) + 1)
    return codes[:-1], codes[positions]


def bin_table(table: Table, weights: Array, max_bins: int | None = 255) -> Bins:
    """Cut each numeric column into at most `max_bins` bins of about equal (positive) weight.

    A column with no more distinct values than that, or any if `max_bins` is None, keeps them all.
    """
    values = table.values.tocsc() if table.is_sparse else table.values
    n_rows, n_columns = values.shape
    limit = min(max_bins or MAX_BINS, n_rows)
    fewer = min(limit, max(_MIN_BINS, int(min(weights.sum() / _MIN_BIN_WEIGHT, limit))))
    if table.is_sparse:
        starts, rows = values.indptr.astype(np.int64), values.indices.astype(np.uint32)
    else:
        starts, rows = np.arange(n_columns + 1) * n_rows, np.empty(0, np.uint32)
    edge_starts = np.append(0, np.cumsum(np.minimum(np.diff(starts) + 1, limit) + 1))
    edges = np.empty(edge_starts[-1])
    heights, zero_codes = np.zeros(n_columns, np.int64), np.zeros(n_columns, np.int64)
    codes = np.empty(starts[-1], np.uint8 if limit <= 255 else np.uint32)
    unequal = None if np.all(weights == weights[0]) else weights

    def bin_columns(first: int, last: int) -> None:
        block = values[:, first:last]
        cells, *ranked = (
            _rank_sparse(block, weights) if table.is_sparse else _rank_dense(block, unequal)
        )
        _bin_columns(
            cells,
            starts[first : last + 1] - starts[first],
            ranked[0],
            ranked[1],
            ranked[2],
            limit,
            fewer,
            edges,
            edge_starts[first:last],
            heights[first:last],
            zero_codes[first:last],
            codes[starts[first] : starts[last]],
            np.empty(TILE, np.uint64),
        )

    per_task = max(4, _CELLS_PER_TASK * n_columns // max(len(codes), 1))
    map_spans(bin_columns, n_columns, per_task, table.n_threads)
    has_holes = edges[edge_starts[:-1]] == -np.inf
    level_codes = {}
    for column, levels in table.schema.categories.items():
        own = slice(starts[column], starts[column + 1])
        level_codes[column], codes[own] = _code_levels(values[:, column], len(levels), weights)
        heights[column] = 1 + min(len(levels), MAX_CATEGORY_BINS)
    return Bins(
        n_rows,
        heights,
        has_holes,
        edges,
        edge_starts,
        codes,
        starts,
        rows,
        zero_codes,
        level_codes,
        table.is_sparse,
    )
