"""The binned source: it plans each level's histograms, searches them and routes rows."""

from typing import Any

import numpy as np

from siftlearn._core.arrays import Array, aligned_zeros
from siftlearn._core.jit import kernel
from siftlearn._core.threads import thread_map
from siftlearn.boosting.binned.blocks import Blocks
from siftlearn.boosting.binned.jobs import JOB, plan_level, plan_rescaling, shortlist
from siftlearn.boosting.binned.lanes import BIN_SIZE, LANES, WIDE
from siftlearn.boosting.binned.search import search_panels
from siftlearn.boosting.source import Level, Rescaling, Source

_STORE_BYTES = 64 << 20
# Updated histograms are rebuilt before rounding errors can grow e**14 times, or pile up.
_MAX_GROWTH, _GROWTH_PER_ROUND = 14.0, 0.03
# Waking a thread costs about as much as this many cell updates.
_MIN_WORK_PER_THREAD = 400_000
_LOTS_PER_ROUND = 1 << 33  # More than the paths in the deepest tree.


@kernel
def _route(
    nodes: Array,
    source_id: int,
    order: Array,
    codes: Array,
    starts: Array,
    stored_rows: Array,
    zero_codes: Array,
    has_holes: Array,
    unpacked: Array,
    goes_right: Array,
) -> None:
    for index in range(len(nodes)):
        node = nodes[index]
        if node["source"] != source_id:
            continue
        column = node["feature"]
        rows = order[node["model"]][node["start"] : node["stop"]]
        sides = goes_right[node["model"]][node["start"] : node["stop"]]
        own = codes[starts[column] : starts[column + 1]]
        if len(unpacked):
            for position in range(len(rows)):
                unpacked[rows[position]] = zero_codes[column]
            own_rows = stored_rows[starts[column] :]
            for entry in range(len(own)):
                unpacked[own_rows[entry]] = own[entry]
            own = unpacked
        if node["last_left_bin"] < 0:
            bits = node["right_bins"]
            for position in range(len(rows)):
                code = own[rows[position]]
                sides[position] = (bits[code >> 3] >> (code & 7)) & 1
        else:
            # Subtracting one wraps the missing code around to the far right.
            shift = np.uint64(has_holes[column] and node["missing_right"])
            last_left = np.uint64(node["last_left_bin"]) - shift
            if node["middle"] - node["start"] == len(own):
                # All rows, in order: without the look-up, the loop vectorises.
                for row in range(len(own)):
                    sides[row] = np.uint64(own[row]) - shift > last_left
                continue
            for position in range(len(rows)):
                sides[position] = np.uint64(own[rows[position]]) - shift > last_left


class BinnedSource(Source):
    """Finds the best threshold or grouping of levels among binned columns.

    Parameters
    ----------
    blocks : Blocks
        The table's codes.
    expects_rescaling : bool
        Keep each root's histogram, to update it when `rescaled` is called.
    shortlists : bool
        For stumps, search only the blocks whose last known gain could still win, and a few others
        in turn. A column whose gain has risen is then found a few rounds late.
    column_share : float
        Each column's chance of being considered at a node, drawn under `seed`.
    """

    def __init__(
        self,
        blocks: Blocks,
        n_threads: int = 1,
        *,
        expects_rescaling: bool = False,
        shortlists: bool = False,
        column_share: float = 1.0,
        seed: int = 0,
    ) -> None:
        self.blocks, self._n_threads = blocks, n_threads
        self._expects_rescaling, self._shortlists = expects_rescaling, shortlists
        self._column_share, self._lot = column_share, seed << 30
        self._scratch: list[tuple[Array, Array, Array, Array]] = []
        self._growth, self._n_rescaled_rows, self._turn = 0.0, -1, 0

    def _allocate(self, level: Level) -> None:
        layout, bins = self.blocks, self.blocks.bins
        n_models, n_rows, n_outputs, _ = level.stats.shape
        self._cells_per_row = len(layout.codes) / n_rows
        # Updating a stored histogram beats adding up rows only when they outnumber its cells.
        self._min_rows_to_store = int(3 * layout.n_cells / max(self._cells_per_row, 1e-9))
        affordable = max(_STORE_BYTES, layout.codes.nbytes) // (16 * n_outputs * layout.n_cells)
        self._keeps_roots = (
            self._expects_rescaling
            and level.max_depth == 1
            and n_models <= affordable
            and level.nodes["middle"][:n_models].min() >= self._min_rows_to_store
        )
        wanted = len(level.nodes) // 4 + n_models if level.max_depth > 1 else 0
        capacity = n_models if self._keeps_roots else min(wanted, affordable)
        self._store = aligned_zeros(capacity, n_outputs, 2 * layout.n_cells)
        self._stored_at = np.full(len(level.nodes), -1)
        self._jobs = np.zeros(len(level.nodes), JOB)
        self._sums = np.zeros_like(level.totals)
        self._mixes = np.zeros((n_models, n_outputs, 2, 2))
        self._rows = np.zeros(n_models * n_rows + 1, np.uint32)
        self._pairs = aligned_zeros(level.stats.size)
        self._unpacked = np.zeros(n_rows if bins.is_sparse else 0, bins.codes.dtype)
        self._shortlists &= level.max_depth == 1
        self._gains = np.full((n_models if self._shortlists else 0, layout.n_blocks), np.inf)
        self._active = np.zeros(self._gains.shape, np.bool_)
        self._panels = np.arange(len(layout.panels) - 1)
        widest = 2 * np.diff(layout.blocks["offset"][layout.panels]).max()
        tallest = layout.blocks["height"].max()
        self._scratch = [
            (
                aligned_zeros(n_outputs, widest),
                aligned_zeros(widest * WIDE if n_outputs > 1 else 0),
                aligned_zeros(n_outputs, tallest * BIN_SIZE),
                aligned_zeros(3, tallest * LANES),
            )
            for _ in range(min(self._n_threads, len(self._panels)))
        ]
        self._fixed = (
            layout.panels,
            layout.blocks,
            layout.codes,
            layout.row_starts,
            layout.rows,
            bins.edges,
            n_rows,
            self._store,
            self._active,
            self._gains,
        )

    def propose(self, level: Level, source_id: int) -> None:
        if not self.blocks.n_blocks:
            return
        if not self._scratch:
            self._allocate(level)
        n_models, n_rows = level.order.shape
        rows, pairs, by_row = self._rows, self._pairs, False
        if self._n_rescaled_rows >= 0:
            n_jobs, n_listed, mixes = n_models, self._n_rescaled_rows, self._mixes
            self._n_rescaled_rows = -1
        else:
            may_store = self._keeps_roots or level.depth + 1 < level.max_depth
            n_jobs = plan_level(
                level.nodes,
                level.first,
                level.last,
                level.order,
                level.stats.reshape(n_models, n_rows, -1),
                level.totals,
                self._stored_at,
                len(self._store) if may_store else 0,
                self._min_rows_to_store,
                self._jobs,
                self._sums,
                rows,
                pairs,
            )
            mixes, self._growth = self._mixes[:0], 0.0
            n_listed = n_models * n_rows // (3 if level.depth else 1)
            if not level.depth:
                rows, pairs, by_row = level.order.reshape(-1), level.stats.reshape(-1), True
        jobs = self._jobs[:n_jobs], self._sums, mixes, rows, pairs, by_row
        self._lot += 0 if level.depth else _LOTS_PER_ROUND
        draw = self._lot, self._column_share
        shared = (*jobs, level.totals, *level.criterion, source_id, *draw, *self._fixed)
        work = n_listed * self._cells_per_row + 3 * n_jobs * self.blocks.n_cells
        work_per_panel = work * level.stats.shape[2] / len(self._panels)
        if not self._shortlists:
            self._search(level, self._panels, work_per_panel, shared)
            return
        self._turn += 1
        for is_first in (True, False):
            layout, busy = self.blocks.panels, self._panels
            n_busy = shortlist(
                level.nodes, self._gains, self._turn, is_first, layout, self._active, busy
            )
            if n_busy:
                self._search(level, busy[:n_busy], work_per_panel, shared)

    def _search(self, level: Level, panels: Array, work_per_panel: float, shared: Any) -> None:
        n_tasks = int(len(panels) * work_per_panel / _MIN_WORK_PER_THREAD)
        n_tasks = min(n_tasks, len(panels), len(self._scratch))
        if n_tasks < 2:
            search_panels(panels, level.nodes, level.lefts, *self._scratch[0], *shared)
            return
        found = [(level.nodes, level.lefts)] + [
            (level.nodes[: level.last].copy(), np.empty_like(level.lefts[: level.last]))
            for _ in range(n_tasks - 1)
        ]

        def search(task: int) -> None:
            own = panels[task::n_tasks].copy()
            search_panels(own, *found[task], *self._scratch[task], *shared)

        thread_map(search, range(n_tasks), n_tasks)
        for nodes, lefts in found[1:]:
            _keep_better(level.nodes, level.lefts, nodes, lefts, level.first)

    def route(self, level: Level, source_id: int) -> None:
        if self._scratch:
            bins = self.blocks.bins
            _route(
                level.nodes[level.first : level.last],
                source_id,
                level.order,
                bins.codes,
                bins.starts,
                bins.rows,
                bins.zero_codes,
                bins.has_holes,
                self._unpacked,
                level.goes_right,
            )

    def rescaled(self, level: Level, notice: Rescaling) -> None:
        self._growth += notice.growth + _GROWTH_PER_ROUND
        if self._scratch and self._keeps_roots and self._growth < _MAX_GROWTH:
            self._n_rescaled_rows = plan_rescaling(
                level.nodes,
                level.order,
                level.stats,
                notice.leaf_of,
                notice.maps,
                self._jobs,
                self._sums,
                self._mixes,
                self._rows,
                self._pairs,
            )


@kernel
def _keep_better(nodes: Array, lefts: Array, others: Array, other_lefts: Array, first: int) -> None:
    """Merge another thread's splits, breaking ties as one thread would."""
    for index in range(first, len(others)):
        node, other = nodes[index], others[index]
        is_tie = other["gain"] == node["gain"] and other["source"] == node["source"]
        if other["gain"] > node["gain"] or (is_tie and other["feature"] < node["feature"]):
            nodes[index] = other
            for output in range(lefts.shape[1]):
                lefts[index, output, 0] = other_lefts[index, output, 0]
                lefts[index, output, 1] = other_lefts[index, output, 1]
