"""Which rows each level must scan, given the histograms that are already known.

A job adds up one set of rows. That may be a node's own histogram, and may turn a stored one into
another node's: a parent's into its larger child's, or last round's root into this round's.
"""

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.jit import inlined, kernel

JOB = np.dtype(
    [
        ("start", np.int64),  # Into the listed rows.
        ("stop", np.int64),
        ("node", np.int64),  # The node that these rows are, or -1.
        ("save_at", np.int64),  # Where to store their histogram, or -1.
        ("derived", np.int64),  # The node whose histogram follows from a stored one, or -1.
        ("derived_at", np.int64),
    ]
)


@inlined
def _set_job(job: Array, start: int, stop: int, node: int, save_at: int) -> None:
    job["start"], job["stop"], job["node"], job["save_at"] = start, stop, node, save_at
    job["derived"] = job["derived_at"] = -1


@inlined
def _n_training(node: Array) -> int:
    return int(node["middle"] - node["start"])


@kernel
def plan_level(
    nodes: Array,
    first: int,
    last: int,
    order: Array,
    stats: Array,
    totals: Array,
    stored_at: Array,
    capacity: int,
    min_rows_to_store: int,
    jobs: Array,
    sums: Array,
    rows: Array,
    pairs: Array,
) -> int:
    """List a level's jobs and return their number. Below the roots, gather their rows and pairs."""
    n_stored = n_jobs = n_listed = 0
    for index in range(first):
        n_stored = max(n_stored, stored_at[index] + 1)
    for index in range(first, last):
        stored_at[index] = -1
    width = stats.shape[2]
    for index in range(first, last):
        node, derived = nodes[index], -1
        if first and stored_at[node["parent"]] >= 0:
            sibling = 2 * nodes[node["parent"]]["left"] + 1 - index
            surplus = _n_training(node) - _n_training(nodes[sibling])
            if surplus > 0 or (surplus == 0 and sibling < index):
                continue
            if nodes[sibling]["is_open"]:
                derived, stored_at[sibling] = sibling, stored_at[node["parent"]]
        if derived < 0 and not node["is_open"]:
            continue
        if node["is_open"] and n_stored < capacity and _n_training(node) >= min_rows_to_store:
            stored_at[index], n_stored = n_stored, n_stored + 1
        start = n_listed if first else node["model"] * order.shape[1]
        n_listed = start + _n_training(node)
        job = jobs[n_jobs]
        _set_job(job, start, n_listed, index if node["is_open"] else -1, stored_at[index])
        if derived >= 0:
            job["derived"], job["derived_at"] = derived, stored_at[derived]
        for output in range(totals.shape[1]):
            sums[n_jobs, output, 0] = totals[index, output, 0]
            sums[n_jobs, output, 1] = totals[index, output, 1]
        n_jobs += 1
        if first:
            own, own_stats = (
                order[node["model"], node["start"] : node["middle"]],
                stats[node["model"]],
            )
            own_rows, own_pairs = rows[start:], pairs[start * width :]
            for position in range(len(own)):
                own_rows[position] = own[position]
            for part in range(0, width, 2):
                for position in range(len(own)):
                    at = np.uint64(position * width + part)
                    own_pairs[at] = own_stats[own[position], np.uint64(part)]
                    own_pairs[at + np.uint64(1)] = own_stats[own[position], np.uint64(part + 1)]
    return n_jobs


@kernel
def plan_rescaling(
    nodes: Array,
    order: Array,
    stats: Array,
    leaf_of: Array,
    maps: Array,
    jobs: Array,
    sums: Array,
    mixes: Array,
    rows: Array,
    pairs: Array,
) -> int:
    """List one job per model that updates its root histogram from the smaller leaf's rows alone.

    The larger leaf's map, applied to the whole histogram, is right for all other rows. Returns the
    number of rows listed.
    """
    n_listed, n_outputs = 0, stats.shape[2]
    for model in range(len(order)):
        root, start = nodes[model], n_listed
        small = large = model
        if root["source"] >= 0:
            left_is_small = _n_training(nodes[root["left"]]) * 2 <= _n_training(root)
            small, large = root["left"] + 1 - left_is_small, root["left"] + left_is_small
            own, leaves = order[model, : root["middle"]], leaf_of[model]
            for position in range(len(own)):
                row = own[position]
                rows[np.uint64(n_listed)] = row
                n_listed += leaves[row] == small
        _set_job(jobs[model], start, n_listed, -1, -1)
        jobs[model]["derived"] = jobs[model]["derived_at"] = model
        own_rows, own_stats = rows[start:n_listed], stats[model]
        for output in range(n_outputs):
            wanted, applied = maps[small, output], maps[large, output]
            for row in range(2):
                for column in range(2):
                    mixes[model, output, row, column] = applied[row, column]
            # The correction is (identity - applied / wanted) times the row's new pair.
            scale = 1.0 / (wanted[0, 0] * wanted[1, 1] - wanted[0, 1] * wanted[1, 0])
            gg = 1.0 - scale * (applied[0, 0] * wanted[1, 1] - applied[0, 1] * wanted[1, 0])
            gh = scale * (applied[0, 0] * wanted[0, 1] - applied[0, 1] * wanted[0, 0])
            hg = scale * (applied[1, 1] * wanted[1, 0] - applied[1, 0] * wanted[1, 1])
            hh = 1.0 - scale * (applied[1, 1] * wanted[0, 0] - applied[1, 0] * wanted[0, 1])
            own_pairs, gradients, curvatures = pairs[2 * (start * n_outputs + output) :], 0.0, 0.0
            for position in range(len(own_rows)):
                gradient = own_stats[own_rows[position], output, 0]
                curvature = own_stats[own_rows[position], output, 1]
                gradient, curvature = gg * gradient + gh * curvature, hg * gradient + hh * curvature
                at = np.uint64(2 * position * n_outputs)
                own_pairs[at], own_pairs[at + np.uint64(1)] = gradient, curvature
                gradients, curvatures = gradients + gradient, curvatures + curvature
            sums[model, output, 0], sums[model, output, 1] = gradients, curvatures
    return n_listed


@kernel
def shortlist(
    nodes: Array, gains: Array, turn: int, is_first: bool, panels: Array, active: Array, busy: Array
) -> int:
    """Mark the blocks worth searching for each root; list their panels and return how many.

    `gains` holds each block's best gain when it was last searched. The first call of a round
    marks the highest few, and a few in rotation so that none stays stale. The second marks
    any others that could still beat the split found.
    """
    n_blocks = gains.shape[1]
    quota = max(1, int(0.4 * np.sqrt(n_blocks)))
    for model in range(len(gains)):
        known, marks = gains[model], active[model]
        for block in range(n_blocks):
            if is_first:
                marks[block] = known[block] == np.inf
            else:
                is_beaten = known[block] <= nodes[model]["gain"] and nodes[model]["source"] >= 0
                marks[block] = not (marks[block] or is_beaten)
        for rank in range(quota if is_first else 0):
            best = -1
            for block in range(n_blocks):
                if not marks[block] and (best < 0 or known[block] > known[best]):
                    best = block
            marks[best] = marks[(turn * quota + rank) % n_blocks] = True
    n_busy = 0
    for panel in range(len(panels) - 1):
        is_busy = False
        for model in range(len(gains)):
            for block in range(panels[panel], panels[panel + 1]):
                is_busy |= active[model, block]
        busy[n_busy] = panel
        n_busy += is_busy
    return n_busy
