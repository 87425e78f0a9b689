"""The best split in one block of a cumulative histogram."""

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.jit import inlined, kernel
from siftlearn.boosting.binned.blocks import CATEGORY, HOLED
from siftlearn.boosting.binned.lanes import BIN_SIZE, LANES
from siftlearn.boosting.criterion import DISCRETE, NEWTON, REAL, node_score, split_score

# A key is a score whose low bits are replaced by its position, so one integer maximum finds both.
# Scores within rounding error of each other then tie, and the first column and bin win: the
# choice does not depend on the order in which rows were added up.
_BIN_BITS = 21
_POSITION_MASK = (LANES << _BIN_BITS) - 1
# Grouping levels by their own means gains about 2/pi per level by chance; a numeric column's
# best threshold gains about as much as this many levels do.
_CHANCE_PER_LEVEL, _FREE_LEVELS = 0.64, 8
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _add_scores(
    kind: int, cells: Array, total: Array, smoothing: float, keep: float, scores: Array, mass: Array
) -> None:
    node_gradient, node_curvature = total[0], total[1]
    for cell in range(len(scores)):
        gradient, curvature = cells[2 * cell], cells[2 * cell + 1]
        score = split_score(kind, gradient, curvature, node_gradient, node_curvature, smoothing)
        scores[cell] = (scores[cell] if keep else 0.0) + score
        mass[cell] = (mass[cell] if keep else 0.0) + curvature


@kernel
def _best_key(
    histogram: Array,
    start: int,
    height: int,
    total: Array,
    kind: int,
    smoothing: float,
    least: float,
    lanes: int,
    work: Array,
) -> int:
    scores, mass = work[0][: height * LANES], work[1][: height * LANES]
    most = -least
    for output in range(len(total)):
        cells, keep = histogram[output][start:], float(output)
        most += total[output, 1]
        # A constant kind lets each copy of the loop vectorise.
        if kind == NEWTON:
            _add_scores(NEWTON, cells, total[output], smoothing, keep, scores, mass)
        elif kind == REAL:
            _add_scores(REAL, cells, total[output], smoothing, keep, scores, mass)
        else:
            _add_scores(DISCRETE, cells, total[output], smoothing, keep, scores, mass)
    best = np.int64(-1)
    for cell in range(len(scores)):
        rounded = np.float64(scores[cell]).view(np.int64) + (_POSITION_MASK >> 1)
        position = ((cell & (LANES - 1)) << _BIN_BITS) | (cell >> 3)
        is_allowed = (mass[cell] >= least) & (mass[cell] <= most)
        is_allowed &= lanes >> (cell & (LANES - 1)) & 1 == 1
        best = max(best, (rounded | _POSITION_MASK) - position if is_allowed else np.int64(-1))
    return int(best)


@inlined
def _drawn_lanes(columns: Array, lot: int, share: float) -> int:
    """Return one bit per lane: whether its column is among the `share` drawn under this lot."""
    lanes = 0
    for lane in range(LANES):
        mixed = np.uint64(lot) * _GOLDEN + np.uint64(columns[lane])
        for _ in range(2):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * _GOLDEN
        lanes |= int(mixed >> np.uint64(40) < share * (1 << 24)) << lane
    return lanes


@inlined
def _bin_sum(cells: Array, at: int, code: int) -> float:
    """Undo the accumulation of one bin."""
    own: float = cells[at + code * BIN_SIZE]
    return own - cells[at + (code - 1) * BIN_SIZE] if code else own


@kernel
def _rank_levels(
    histogram: Array,
    at: int,
    height: int,
    floor: float,
    smoothing: float,
    spare: Array,
    work: Array,
) -> int:
    """Sort a category's occupied bins by their mean in the output that varies most.

    Leaves their codes in `work[2]` and their running sums in the first lane of `spare`.
    """
    leading, widest = 0, -1.0
    for output in range(len(histogram)):
        spread = 0.0
        for code in range(height):
            curvature = _bin_sum(histogram[output], at + 1, code)
            spread += _bin_sum(histogram[output], at, code) ** 2 / (abs(curvature) + smoothing)
        if spread > widest * (1 + 1e-8):
            leading, widest = output, spread
    means, codes, count = work[0], work[2], 0
    for code in range(height):
        mass = 0.0
        for output in range(len(histogram)):
            mass += _bin_sum(histogram[output], at + 1, code)
        if mass > floor:
            cells, place = histogram[leading], count
            mean = _bin_sum(cells, at, code) / (abs(_bin_sum(cells, at + 1, code)) + smoothing)
            while place and means[place - 1] > mean + 1e-9 * abs(mean):
                means[place], codes[place], place = means[place - 1], codes[place - 1], place - 1
            means[place], codes[place], count = mean, code, count + 1
    for output in range(len(histogram)):
        for part in range(BIN_SIZE):
            running = 0.0
            for place in range(count):
                if part < 2:
                    running += _bin_sum(histogram[output], at + part, int(codes[place]))
                spare[output, place * BIN_SIZE + part] = running
    return count


@kernel
def scan_block(
    histogram: Array,
    start: int,
    block: Array,
    edges: Array,
    total: Array,
    kind: int,
    smoothing: float,
    chance_gain: float,
    source_id: int,
    lot: int,
    column_share: float,
    node: Array,
    left: Array,
    spare: Array,
    work: Array,
) -> float:
    """Write the block's best split into `node` and `left` if it is better; return its gain.

    `histogram` has shape (outputs, floats), and the block begins at float `start`.
    """
    unsplit, mass, best_gain = node_score(kind, total, smoothing), 0.0, -np.inf
    for output in range(len(total)):
        mass += total[output, 1]
    floor, is_category = 1e-10 * mass, block["kind"] == CATEGORY
    lanes = _drawn_lanes(block["columns"], lot ^ node["path"], column_share)
    # Numbers are scanned with their holes on the left, then on the right; categories one by one.
    for attempt in range(LANES if is_category else 1 + (block["kind"] == HOLED)):
        cells, at, height, chance = histogram, start, int(block["height"]), 0.0
        if is_category:
            if block["columns"][attempt] < 0 or not lanes >> attempt & 1:
                continue
            cells, at = spare, 0
            height = _rank_levels(
                histogram, start + 2 * attempt, height, floor, smoothing, spare, work
            )
            chance = chance_gain * _CHANCE_PER_LEVEL * max(height - _FREE_LEVELS, 0)
        elif attempt:
            cells, at = spare, 0
            for output in range(len(total)):
                own, shifted = histogram[output][start:], spare[output]
                for code in range(height):
                    for part in range(BIN_SIZE):
                        shifted[code * BIN_SIZE + part] = own[code * BIN_SIZE + part] - own[part]
        least = max(float(node["min_curvature"]), floor)
        key = _best_key(cells, at, height, total, kind, smoothing, least, lanes | is_category, work)
        if key < 0:
            continue
        lane, code = divmod(_POSITION_MASK - (key & _POSITION_MASK), 1 << _BIN_BITS)
        gain = np.int64(key & ~_POSITION_MASK).view(np.float64) - unsplit - chance
        column = block["columns"][attempt if is_category else lane]
        best_gain = max(best_gain, gain)
        wins_tie = gain == node["gain"] and node["source"] == source_id and column < node["feature"]
        if not (gain > node["gain"] or wins_tie):
            continue
        node["gain"], node["source"], node["feature"] = gain, source_id, column
        left_mass = missing_mass = 0.0
        for output in range(len(total)):
            left[output, 0] = cells[output, at + code * BIN_SIZE + 2 * lane]
            left[output, 1] = cells[output, at + code * BIN_SIZE + 2 * lane + 1]
            left_mass += left[output, 1]
            missing_mass += histogram[output, start + 2 * lane + 1]
        # What the node never saw goes with the majority.
        right_is_heavier = left_mass < (0.5 - 1e-9) * mass
        if is_category:
            bits = node["right_bins"]
            for byte in range(len(bits)):
                bits[byte] = 255 * right_is_heavier
            for place in range(height):
                level = int(work[2, place])
                if (place > code) != right_is_heavier:
                    bits[level >> 3] ^= 1 << (level & 7)
            node["last_left_bin"], node["missing_right"] = -1, bits[0] & 1
        else:
            saw_holes = block["kind"] == HOLED and missing_mass > floor
            node["missing_right"] = attempt == 1 if saw_holes else right_is_heavier
            node["last_left_bin"] = code
            node["threshold"] = edges[block["edge_starts"][lane] + code]
    return float(best_gain)
