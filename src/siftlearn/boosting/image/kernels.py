"""The inner loops of the rectangle search.

A rectangle is a row of the six fields of `HaarRectangle`, counted in cells of the grid. A
histogram has a line per bin, which holds each output's (gradient, curvature) and then padding.
"""

from typing import Any, NamedTuple

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.jit import inlined, kernel, reduction
from siftlearn._core.vectors import LANES, load, prefetch, repeat, store, widen
from siftlearn.boosting.criterion import node_score, split_score

N_SAMPLE_BINS = 16
_ROWS_AHEAD = 24

# Changes to (top, left, part height, part width). A resized rectangle keeps either end, so the
# first two also have a multiple of the number of parts.
_MOVES = np.array(
    [
        (sign * shift, sign * grow, sign * anchor, axis)
        for shift, grow, anchor in [(1, 0, 0), (0, 1, 0), (0, 1, 1)]
        for axis in (0, 1)
        for sign in (1, -1)
    ]
)


class Judge(NamedTuple):
    """What scores a histogram, and room to do it in."""

    kind: int
    smoothing: float
    min_curvature: float
    n_outputs: int
    lefts: Array  # Cumulative sums by bin, without padding.
    wholes: Array  # Their last line, repeated.
    scores: Array


class Sample(NamedTuple):
    """Some rows of a node, weighted to stand for all of them."""

    integrals: Array
    height: int
    width: int
    stats: Array  # A padded float32 line per row, in units of `scale`.
    scale: float
    values: Array
    places: Array
    histogram: Array  # Twice over, so that neighbouring rows do not wait on one another.
    corners: Array
    factors: Array


@inlined
def _look_ahead(stats: Array, rows: Array, index: int) -> None:
    """A deep node's rows are too scattered for the CPU to see the next ones coming."""
    width = stats.strides[0] // 8
    start = rows[min(index + _ROWS_AHEAD, len(rows) - 1)] * width
    for cell in range(0, width + 7, 8):
        prefetch(stats, start + cell)


@reduction
def measure_rows(stats: Array, rows: Array, pulls: Array, bends: Array) -> None:
    """Sum each row's absolute gradients into `pulls`, and its curvatures into `bends`."""
    for index in range(len(rows)):
        _look_ahead(stats, rows, index)
        row, pull, bend = rows[index], 0.0, 0.0
        for output in range(stats.shape[1]):
            pull += abs(stats[row, output, 0])
            bend += stats[row, output, 1]
        pulls[index], bends[index] = pull, bend


@kernel
def prioritise(
    pulls: Array,
    bends: Array,
    per_pull: float,
    per_bend: float,
    luck: Array,
    importance: Array,
    priority: Array,
) -> None:
    """Write each row's importance, and that times its luck."""
    for index in range(len(pulls)):
        importance[index] = per_pull * pulls[index] + per_bend * bends[index]
        priority[index] = importance[index] * luck[index]


@kernel
def pack_stats(stats: Array, rows: Array, factors: Array, out: Array) -> None:
    """Copy the scaled statistics of `rows` into padded lines."""
    for index in range(len(factors)):
        row, factor = rows[index], factors[index]
        for output in range(stats.shape[1]):
            out[index, 2 * output] = factor * stats[row, output, 0]
            out[index, 2 * output + 1] = factor * stats[row, output, 1]


@kernel
def list_corners(rectangle: Array, width: int, corners: Array, factors: Array) -> int:
    """Write the corners that a rectangle reads and their factors; return how many there are."""
    n_down, n_across, count = rectangle[4], rectangle[5], 0
    for down in range(n_down + 1):
        for across in range(n_across + 1):
            y, x = rectangle[0] + down * rectangle[2], rectangle[1] + across * rectangle[3]
            n_touching = (1 + (0 < down < n_down)) * (1 + (0 < across < n_across))
            corners[count] = y * (width + 1) + x
            factors[count] = -n_touching if (down + across) & 1 else n_touching
            count += 1
    return count


@kernel
def read_values(integrals: Array, corners: Array, factors: Array, rows: Array, out: Array) -> None:
    """Write one feature of each of `rows` into `out`. The corners come in threes."""
    for term in range(0, len(corners), 3):
        first, second = integrals[corners[term]], integrals[corners[term + 1]]
        third = integrals[corners[term + 2]]
        a, b, c = factors[term], factors[term + 1], factors[term + 2]
        for index in range(len(rows)):
            row, earlier = rows[index], out[index] if term else 0.0
            out[index] = earlier + a * first[row] + b * second[row] + c * third[row]


@reduction
def centre_and_spread(values: Array) -> tuple[float, float]:
    """Return the mean and the mean absolute deviation, which outliers move less than most."""
    total = deviation = values[0] - values[0]
    for index in range(len(values)):
        total += values[index]
    mean = values.dtype.type(total / len(values))
    for index in range(len(values)):
        deviation += abs(values[index] - mean)
    return mean, deviation / len(values)


@kernel
def best_cut(histogram: Array, scale: float, judge: Judge) -> tuple[float, int]:
    """Return the best score of a split between two bins, and the last bin on its left."""
    (n_bins, pitch), n_outputs = histogram.shape, judge.n_outputs
    lefts, wholes, scores = judge.lefts, judge.wholes, judge.scores
    # Backwards, so that the padding, which spills into the next line, is overwritten.
    for first in range(pitch - LANES, -1, -LANES):
        total = repeat(0.0, lefts)
        for cut in range(n_bins):
            total = total + repeat(scale, lefts) * widen(load(histogram, cut * pitch + first))
            store(lefts, 2 * n_outputs * cut + first, total)
        for cut in range(n_bins):
            store(wholes, 2 * n_outputs * cut + first, total)
    kind, smoothing = judge.kind, judge.smoothing
    for cell in range(n_bins * n_outputs):
        gradient, curvature = lefts[2 * cell], lefts[2 * cell + 1]
        scores[cell] = split_score(
            kind, gradient, curvature, wholes[2 * cell], wholes[2 * cell + 1], smoothing
        )
    whole = 0.0
    for output in range(n_outputs):
        whole += wholes[2 * output + 1]
    best, chosen = -np.inf, -1
    for cut in range(n_bins - 1):
        score = left = 0.0
        for cell in range(np.uint64(cut * n_outputs), np.uint64((cut + 1) * n_outputs)):
            score += scores[cell]
            left += lefts[cell + cell + np.uint64(1)]
        least = min(left, whole - left)
        if score > best and least > 0 and least >= judge.min_curvature:
            best, chosen = score, cut
    return best, chosen


@kernel
def _score(rectangle: Array, sample: Sample, judge: Judge) -> float:
    integrals, stats, histogram = sample.integrals, sample.stats, sample.histogram
    values, places, corners, factors = sample.values, sample.places, sample.corners, sample.factors
    (n_rows, pitch), zero = stats.shape, repeat(0, stats)
    n_corners = list_corners(rectangle, sample.width, corners, factors)
    for first in range(0, n_rows, LANES):
        total = zero
        for term in range(n_corners):
            corner = load(integrals, corners[term] * integrals.shape[1] + first)
            total = total + repeat(factors[term], stats) * corner
        store(values, first, total)
    mean, spread = centre_and_spread(values[:n_rows])
    if not spread > 0:
        return -np.inf
    low, density = np.float32(mean - 2.3 * spread), np.float32(N_SAMPLE_BINS / (4.6 * spread))
    for row in range(n_rows):
        place = _clipped((values[row] - low) * density, np.float32(N_SAMPLE_BINS - 1))
        places[row] = (np.int32(place) + (row & 1) * N_SAMPLE_BINS) * pitch
    for cell in range(0, histogram.size, LANES):
        store(histogram, cell, zero)
    for first in range(0, pitch, LANES):
        for row in range(n_rows):
            cell = places[row] + first
            store(histogram, cell, load(histogram, cell) + load(stats, row * pitch + first))
    half = N_SAMPLE_BINS * pitch
    for cell in range(0, half, LANES):
        store(histogram, cell, load(histogram, cell) + load(histogram, half + cell))
    return best_cut(histogram[:N_SAMPLE_BINS], sample.scale, judge)[0]


@inlined
def _clipped(place: Any, last: Any) -> Any:
    """Clip to the bins. NaN, from sums that overflowed, lands in the last."""
    place = place if place < last else last
    return place if place > 0 else last - last


@kernel
def score_all(rectangles: Array, sample: Sample, judge: Judge, out: Array) -> None:
    """Write the score of each rectangle's best split of the sample into `out`."""
    for index in range(len(rectangles)):
        out[index] = _score(rectangles[index], sample, judge)


@kernel
def refine(rectangle: Array, score: float, n_trials: int, sample: Sample, judge: Judge) -> None:
    """Move the edges of `rectangle` in place while its score rises, by ever smaller steps."""
    stride, move, n_failed = max(min(rectangle[2], rectangle[3]) // 3, 1), 0, 0
    while n_trials > 0 and stride > 0:
        shift, grow, anchor, axis = (
            _MOVES[move, 0],
            _MOVES[move, 1],
            _MOVES[move, 2],
            _MOVES[move, 3],
        )
        origin, size, n_parts = rectangle[axis], rectangle[2 + axis], rectangle[4 + axis]
        new_origin, new_size = origin + stride * (shift - anchor * n_parts), size + stride * grow
        room = (sample.width if axis else sample.height) - new_origin
        if new_origin >= 0 and 0 < new_size * n_parts <= room:
            rectangle[axis], rectangle[2 + axis] = new_origin, new_size
            trial = _score(rectangle, sample, judge)
            n_trials -= 1
            if trial > score:
                score, n_failed = trial, 0
                continue
            rectangle[axis], rectangle[2 + axis] = origin, size
        move, n_failed = (move + 1) % len(_MOVES), n_failed + 1
        if n_failed == len(_MOVES):
            stride, n_failed = stride // 2, 0


@kernel
def fill_histogram(
    stats: Array, rows: Array, values: Array, low: float, density: float, bins: Array, out: Array
) -> None:
    """Add the statistics of `rows`, shaped (rows, 2 × outputs), to the bins of their values."""
    (n_bins, pitch), width = out.shape, stats.shape[1]
    for index in range(len(rows)):
        bins[index] = _clipped((values[index] - low) * density, n_bins - 1.0)
    in_vectors = width - width % LANES
    for index in range(len(rows)):
        _look_ahead(stats, rows, index)
        row, line = rows[index], bins[index]
        for first in range(0, in_vectors, LANES):
            cell = line * pitch + first
            store(out, cell, load(out, cell) + load(stats, row * width + first))
        for column in range(np.uint64(in_vectors), np.uint64(width)):
            out[line, column] += stats[row, column]


@kernel
def gap_at(values: Array, bins: Array, cut: int) -> tuple[float, float]:
    """Return the greatest value in the bins up to `cut`, and the least beyond them."""
    below, above = -np.inf, np.inf
    for index in range(len(values)):
        is_left = bins[index] <= cut
        below = max(below, values[index] if is_left else -np.inf)
        above = min(above, np.inf if is_left else values[index])
    return below, above


@kernel
def unsplit_score(total: Array, judge: Judge) -> float:
    return node_score(judge.kind, total, judge.smoothing)
