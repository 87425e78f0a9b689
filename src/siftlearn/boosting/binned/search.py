"""Fill each panel's histograms and scan them while they are still in cache."""

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.jit import inlined, kernel
from siftlearn.boosting.binned.lanes import (
    BIN_SIZE,
    LANES,
    WIDE,
    add_pair_to_block,
    add_pair_to_cell,
    add_wide_to_block,
    add_wide_to_cell,
    cumulate_bins,
    sum_bins,
)
from siftlearn.boosting.binned.scan import scan_block


@kernel
def _add_rows(
    cells: Array,
    codes: Array,
    row_starts: Array,
    entry_rows: Array,
    rows: Array,
    pairs: Array,
    stride: int,
    by_row: bool,
) -> None:
    """Add one pair per row, or `WIDE` pairs if `stride` shows several outputs, to zeroed cells."""
    for index in range(len(cells)):
        cells[index] = 0.0
    if by_row and len(rows) == len(row_starts) - 1:
        # With every row in play, one loop over the entries has no row ends to mispredict.
        for entry in range(np.uint64(row_starts[0]), np.uint64(row_starts[-1])):
            if stride == 2:
                add_pair_to_cell(cells, 0, codes, entry, pairs, entry_rows[entry] * 2)
            else:
                add_wide_to_cell(cells, 0, codes, entry, pairs, entry_rows[entry] * stride)
        return
    for position in range(len(rows)):
        row = np.int64(rows[position])
        at = (row if by_row else position) * stride
        if len(row_starts) == 0:
            if stride == 2:
                add_pair_to_block(cells, 0, codes, row * LANES, pairs, at)
            else:
                add_wide_to_block(cells, 0, codes, row * LANES, pairs, at)
        elif stride == 2:
            for entry in range(row_starts[row], row_starts[row + 1]):
                add_pair_to_cell(cells, 0, codes, entry, pairs, at)
        else:
            for entry in range(row_starts[row], row_starts[row + 1]):
                add_wide_to_cell(cells, 0, codes, entry, pairs, at)


@inlined
def _spread_outputs(wide: Array, n_cells: int, first: int, histogram: Array) -> None:
    for output in range(first, min(first + WIDE, len(histogram))):
        own, target = wide[2 * (output - first) :], histogram[output]
        for cell in range(n_cells):
            target[2 * cell] = own[2 * WIDE * cell]
            target[2 * cell + 1] = own[2 * WIDE * cell + 1]


@inlined
def _add_unstored_zeros(cells: Array, start: int, block: Array, total: Array, work: Array) -> None:
    sum_bins(cells, start, work, 0, block["height"])
    for part in range(BIN_SIZE):
        zero_code = block["zero_codes"][part >> 1]
        cells[start + zero_code * BIN_SIZE + part] += total[part & 1] - work[part]


@inlined
def _rescale(stored: Array, mix: Array, correction: Array) -> None:
    gg, gh, hg, hh = mix[0, 0], mix[0, 1], mix[1, 0], mix[1, 1]
    for cell in range(len(correction) >> 1):
        gradient, curvature = stored[2 * cell], stored[2 * cell + 1]
        stored[2 * cell] = gg * gradient + gh * curvature + correction[2 * cell]
        stored[2 * cell + 1] = hg * gradient + hh * curvature + correction[2 * cell + 1]


@kernel
def search_panels(
    chosen: Array,
    nodes: Array,
    lefts: Array,
    fresh: Array,
    wide: Array,
    spare: Array,
    work: Array,
    jobs: Array,
    sums: Array,
    mixes: Array,
    rows: Array,
    pairs: Array,
    by_row: bool,
    totals: Array,
    kind: int,
    smoothing: float,
    chance_gain: float,
    source_id: int,
    lot: int,
    column_share: float,
    panels: Array,
    blocks: Array,
    codes: Array,
    row_starts: Array,
    entry_rows: Array,
    edges: Array,
    n_rows: int,
    store: Array,
    active: Array,
    gains: Array,
) -> None:
    """Run every job on the `chosen` panels, and keep each node's best split in `nodes`.

    With `mixes`, a job's rows correct a rescaled stored histogram; without, they are subtracted
    from it. With `active`, only the marked blocks are scanned, and their `gains` are noted.
    """
    n_outputs, is_sparse = len(fresh), len(row_starts) > 0
    for panel in chosen:
        base = 2 * blocks[panels[panel]]["offset"]
        size = 2 * blocks[panels[panel + 1]]["offset"] - base
        own_codes = codes if is_sparse else codes[panel * n_rows * LANES :]
        own_starts = row_starts[panel] if is_sparse else panels[:0]
        for number in range(len(jobs)):
            job = jobs[number]
            if len(active) and not is_sparse and not active[job["node"], panel]:
                continue
            own_rows = rows[job["start"] : job["stop"]]
            for first in range(0, n_outputs, WIDE):
                cells = fresh[0][:size] if n_outputs == 1 else wide[: size * WIDE]
                own_pairs = pairs[2 * (job["start"] * n_outputs + first) :]
                _add_rows(
                    cells,
                    own_codes,
                    own_starts,
                    entry_rows,
                    own_rows,
                    own_pairs,
                    2 * n_outputs,
                    by_row,
                )
                if n_outputs > 1:
                    _spread_outputs(wide, size >> 1, first, fresh)
            for index in range(panels[panel], panels[panel + 1]):
                if len(active) and not active[job["node"], index]:
                    continue
                block = blocks[index]
                offset, length = 2 * block["offset"], block["height"] * BIN_SIZE
                # A histogram that is to be kept is accumulated straight into the store.
                own = store[job["save_at"]] if job["save_at"] >= 0 else fresh
                start = offset if job["save_at"] >= 0 else offset - base
                for output in range(n_outputs):
                    cells = fresh[output]
                    if is_sparse:
                        _add_unstored_zeros(
                            cells, offset - base, block, sums[number, output], work[0]
                        )
                    cumulate_bins(cells, offset - base, own[output], start, block["height"])
                    if job["derived"] >= 0:
                        added = own[output][start : start + length]
                        stored = store[job["derived_at"], output][offset:]
                        if len(mixes):
                            _rescale(stored, mixes[number, output], added)
                        else:
                            for part in range(len(added)):
                                stored[part] -= added[part]
                for is_derived in range(2):
                    node = job["derived"] if is_derived else job["node"]
                    if node < 0:
                        continue
                    gain = scan_block(
                        store[job["derived_at"]] if is_derived else own,
                        offset if is_derived else start,
                        block,
                        edges,
                        totals[node],
                        kind,
                        smoothing,
                        chance_gain,
                        source_id,
                        lot,
                        column_share,
                        nodes[node],
                        lefts[node],
                        spare,
                        work,
                    )
                    if len(active):
                        gains[node, index] = gain
