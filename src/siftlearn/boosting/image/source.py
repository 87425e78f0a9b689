"""The search for a node's best rectangle.

Candidates are scored on a few rows, the best of them on more, and the winner's edges are moved
while that helps. Only then are all the node's rows read, to fix the threshold and the exact sums.
"""

import threading
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from siftlearn._core.arrays import Array, aligned_zeros, frozen
from siftlearn._core.checks import check_integer
from siftlearn._core.threads import map_spans, thread_map
from siftlearn._core.vectors import LANES, padded
from siftlearn.boosting.image import kernels
from siftlearn.boosting.image.found import PATTERNS, FoundRectangles, HaarRectangle
from siftlearn.boosting.image.grid import Grid
from siftlearn.boosting.source import FindingSource, Query, Split
from siftlearn.features.images import Shape
from siftlearn.features.table import Table

_N_CANDIDATES = 128
_FEW_ROWS, _MORE_ROWS = 256, 1024
_SURVIVING_SHARE = 1 / 12
_N_MOVES = 24
_REUSED_SHARE = 0.25
_N_BINS = 64
_ROWS_PER_TASK = 1 << 15
_N_STOCKED = 1 << 15
_MOST_CORNERS = 9


def _draw_rectangles(count: int, shape: Shape, rng: np.random.Generator) -> Array:
    """Draw patterns and places evenly, and sizes evenly in their logarithm."""
    patterns = np.array([pattern for pattern in PATTERNS if np.all(np.less_equal(pattern, shape))])
    if not len(patterns):
        raise ValueError("An image needs at least two pixels.")
    n_parts = patterns[rng.integers(len(patterns), size=count)]
    sizes = ((shape // n_parts + 1) ** rng.random((count, 2))).astype(np.int64)
    sizes = np.minimum(sizes, shape // n_parts)
    return np.hstack([rng.integers(shape - sizes * n_parts + 1), sizes, n_parts])


class _Room(threading.local):
    """One thread's working arrays."""

    def __init__(self, grid: Grid, n_rows: int, n_outputs: int) -> None:
        pitch, n_cells = padded(2 * n_outputs), _N_BINS * n_outputs
        self.integrals = grid.new_sample(n_rows)
        self.stats = [aligned_zeros(n_rows, pitch, dtype=np.float32) for _ in range(2)]
        self.for_sample = (
            aligned_zeros(padded(n_rows), dtype=np.float32),
            np.empty(n_rows, np.uint32),
            aligned_zeros(2 * kernels.N_SAMPLE_BINS, pitch, dtype=np.float32),
            np.empty(_MOST_CORNERS, np.int64),
            np.empty(_MOST_CORNERS, np.float32),
        )
        self.for_judge = tuple(np.empty((3, 2 * n_cells + LANES)))


class ImageSource(FindingSource):
    """Finds Haar rectangles in `table.values`, which has one row of pixels per image."""

    def __init__(
        self,
        table: Table,
        image_shape: Shape,
        n_candidates: int | None = None,
        seed: int = 0,
        n_threads: int = 1,
    ) -> None:
        super().__init__()
        given = _N_CANDIDATES if n_candidates is None else n_candidates
        self._n_candidates = check_integer("n_candidates", given)
        self._image_shape, self._n_threads = image_shape, n_threads
        self._grid = Grid(replace(table, n_threads=n_threads), image_shape)
        self._to_pixels = np.array([*self._grid.cell, *self._grid.cell, 1, 1])
        self._rng = np.random.default_rng(seed)
        # Random numbers are drawn once, and each node takes a run of them from a random start.
        n_stocked = max(_N_STOCKED, 4 * self._n_candidates)
        self._stock = _draw_rectangles(n_stocked, self._grid.shape, self._rng)
        self._luck = (1 / (1 - self._rng.random(2 * table.n_rows + _N_STOCKED))).astype(np.float32)
        self._n_sampled = min(_MORE_ROWS, table.n_rows)
        self._winners = np.empty((_N_STOCKED, 6), np.int64)
        self._n_winners = 0
        # The training rows of the latest splits and their sides, which routing asks for next.
        self._routed: dict[tuple[HaarRectangle, float], tuple[Array, Array]] = {}
        self._rooms: dict[int, _Room] = {}

    def best_splits(self, queries: Sequence[Query]) -> list[Split | None]:
        # All that is random is settled here, so the threads' timing cannot matter.
        jobs = [(query, self._candidates(), self._luck_of(query.rows)) for query in queries]
        for n_outputs in {len(query.total) for query in queries} - set(self._rooms):
            self._rooms[n_outputs] = _Room(self._grid, self._n_sampled, n_outputs)
        self._routed.clear()
        splits = thread_map(lambda job: self._search(*job), jobs, self._n_threads)
        for split in filter(None, splits):
            self._winners[self._n_winners % _N_STOCKED] = split.feature // self._to_pixels
            self._n_winners += 1
        return splits

    def best_split(self, query: Query) -> Split | None:
        return self.best_splits([query])[0]

    def goes_right(self, feature: HaarRectangle, threshold: float, rows: Array) -> Array:
        rows, sides = frozen(rows, np.uint32), np.empty(len(rows), bool)
        known, known_sides = self._routed.get((feature, threshold), (rows[:0], sides[:0]))
        n_known = len(known) if np.array_equal(known, rows[: len(known)]) else 0
        sides[:n_known] = known_sides[:n_known]
        if n_known < len(rows):
            sides[n_known:] = self._values(feature // self._to_pixels, rows[n_known:]) > threshold
        return sides

    def export(self, features: Sequence[HaarRectangle]) -> FoundRectangles:
        return FoundRectangles(self._image_shape, np.array(features, np.int64).reshape(-1, 6))

    def _candidates(self) -> Array:
        """Return fresh rectangles, and some that have won before."""
        start = self._rng.integers(len(self._stock) - self._n_candidates)
        fresh = self._stock[start : start + self._n_candidates].copy()
        n_known = min(self._n_winners, _N_STOCKED)
        if n_reused := min(int(_REUSED_SHARE * len(fresh)), n_known):
            fresh[:n_reused] = self._winners[self._rng.integers(n_known, size=n_reused)]
        return fresh

    def _luck_of(self, rows: Array) -> Array:
        start = self._rng.integers(len(self._luck) - len(rows))
        return self._luck[start : start + len(rows)]

    def _search(self, query: Query, candidates: Array, luck: Array) -> Split | None:
        query = query._replace(rows=frozen(query.rows, np.uint32), stats=frozen(query.stats))
        room, criterion = self._rooms[len(query.total)], query.criterion
        limits = float(criterion.smoothing), float(query.min_curvature)
        judge = kernels.Judge(criterion.kind, *limits, len(query.total), *room.for_judge)
        picked, samples = self._draw_samples(query, luck, room)
        if not samples:
            return None
        for sample in samples:
            scores = np.empty(len(candidates))
            kernels.score_all(candidates, sample, judge, scores)
            ranks = np.argsort(-scores, kind="stable")
            candidates = candidates[ranks[: int(_SURVIVING_SHARE * self._n_candidates) + 1]]
        kernels.refine(candidates[0], scores[ranks[0]], _N_MOVES, samples[-1], judge)
        splits = (self._exact_split(query, rectangle, picked, judge) for rectangle in candidates)
        return next(filter(None, splits), None)

    def _draw_samples(
        self, query: Query, luck: Array, room: _Room
    ) -> tuple[Array, list[kernels.Sample]]:
        """Return the positions of the sampled rows, then a small sample and one that holds it.

        This is priority sampling: keep the rows whose importance over a uniform number beats a
        bar, and weight each by one over its chance of that.
        """
        rows = query.rows
        pulls, bends = np.empty((2, len(rows)))
        map_spans(
            lambda a, b: kernels.measure_rows(query.stats, rows[a:b], pulls[a:b], bends[a:b]),
            len(rows),
            _ROWS_PER_TASK,
            self._n_threads,
        )
        pull, bend = pulls.sum(), bends.sum()
        if not (pull > 0 and bend > 0):
            return rows[:0], []
        importance, priority = np.empty((2, len(rows)), np.float32)
        kernels.prioritise(pulls, bends, 1 / pull, 1 / bend, luck, importance, priority)
        bars, highest = [], priority
        for size in (self._n_sampled, _FEW_ROWS):
            if len(highest) > size:
                highest = np.partition(highest, -size - 1)[-size - 1 :]
                bars.append(highest[0])
            elif not bars:
                bars.append(np.float32(0))
        picked = np.flatnonzero(priority > bars[0])
        in_few = priority[picked] > bars[-1]
        picked = np.concatenate([picked[in_few], picked[~in_few]])
        self._grid.sample(rows[picked].astype(np.int64), room.integrals)
        sizes = [len(picked), int(in_few.sum())]
        samples, scale = [], float(pull + bend)
        for bar, size, stats in zip(bars, sizes, room.stats, strict=False):
            factors = np.maximum(bar / importance[picked[:size]], 1, dtype=np.float64) / scale
            kernels.pack_stats(query.stats, rows[picked], factors, stats)
            parts = room.integrals, *self._grid.shape, stats[:size], scale, *room.for_sample
            samples.append(kernels.Sample(*parts))
        return picked, [sample for sample in reversed(samples) if len(sample.stats)]

    def _values(self, rectangle: Array, rows: Array) -> Array:
        corners, factors = np.zeros(_MOST_CORNERS, np.int64), np.zeros(_MOST_CORNERS, np.float32)
        count = kernels.list_corners(rectangle, self._grid.shape[1], corners, factors)
        count += -count % 3
        values = np.empty(len(rows))
        terms = self._grid.integrals, corners[:count], factors[:count]
        map_spans(
            lambda start, stop: kernels.read_values(*terms, rows[start:stop], values[start:stop]),
            len(rows),
            _ROWS_PER_TASK,
            self._n_threads,
        )
        return values

    def _exact_split(
        self, query: Query, rectangle: Array, picked: Array, judge: kernels.Judge
    ) -> Split | None:
        rows, n_outputs = query.rows, judge.n_outputs
        values = self._values(rectangle, rows)
        mean, spread = kernels.centre_and_spread(values[picked].astype(np.float64))
        if not spread > self._grid.tolerance:
            return None
        low, density = mean - 3.3 * spread, _N_BINS / (6.5 * spread)
        stats, bins = query.stats.reshape(-1, 2 * n_outputs), np.empty(len(rows), np.uint8)

        def fill(start: int, stop: int) -> Array:
            part, span = aligned_zeros(_N_BINS, padded(2 * n_outputs)), slice(start, stop)
            kernels.fill_histogram(stats, rows[span], values[span], low, density, bins[span], part)
            return part

        histogram, *others = map_spans(fill, len(rows), _ROWS_PER_TASK, self._n_threads)
        for other in others:
            histogram += other
        score, cut = kernels.best_cut(histogram, 1.0, judge)
        below, above = kernels.gap_at(values, bins, cut)
        if not self._grid.tolerance < above - below < np.inf:
            return None
        left = judge.lefts[2 * n_outputs * cut :][: 2 * n_outputs].reshape(-1, 2).copy()
        gain = score - kernels.unsplit_score(query.total, judge)
        feature = HaarRectangle(*(rectangle * self._to_pixels).tolist())
        threshold = (below + above) / 2
        self._routed[feature, threshold] = rows.copy(), bins > cut
        return Split(gain, feature, threshold, left)
