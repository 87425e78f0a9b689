"""The one predictor: scores and contributions of a forest on a table."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, frozen
from siftlearn._core.jit import inlined, kernel
from siftlearn._core.threads import map_spans, spans
from siftlearn.boosting.forest import Forest
from siftlearn.features.binning import count_below
from siftlearn.features.table import Table

_TILE = 256
_CELLS_PER_TASK = 1 << 20


class Cells(NamedTuple):
    """Feature f of row r is `flat[r * row_step + offsets[f]]`, whatever the input's layout."""

    flat: Array
    row_step: int
    offsets: Array
    n_rows: int


class Curves(NamedTuple):
    """Each feature's stumps merged into one step function.

    Feature f owns `starts[f]:starts[f + 1]`. A value's step is the number of its edges below it;
    the first edge is minus infinity, so a missing value takes step 0.
    """

    starts: Array
    edges: Array
    steps: Array  # (edges, outputs)


class Trees(NamedTuple):
    """The nodes, laid out for walking. A leaf leads to itself, so all rows take as many steps."""

    features: Array
    lefts: Array
    thresholds: Array
    missing_right: Array
    level_starts: Array
    right_levels: Array


@inlined
def _load_tile(flat: Array, start: int, row_step: int, target: Array) -> None:
    for row in range(len(target)):
        target[row] = flat[np.uint64(start + row * row_step)]


@kernel
def _sum_curves(
    flat: Array,
    row_step: int,
    offsets: Array,
    starts: Array,
    edges: Array,
    steps: Array,
    tile: Array,
    counts: Array,
    scores: Array,
) -> None:
    for first in range(0, len(scores), _TILE):
        own = scores[first : first + _TILE]
        values = tile[: len(own)]
        for feature in range(len(offsets)):
            _load_tile(flat, first * row_step + offsets[feature], row_step, values)
            count_below(values, edges[starts[feature] : starts[feature + 1]], counts)
            own_steps = steps[starts[feature] :]
            if scores.shape[1] == 1:
                for row in range(len(own)):
                    own[row, 0] += own_steps[counts[row], 0]
            else:
                for row in range(len(own)):
                    for output in range(scores.shape[1]):
                        own[row, output] += own_steps[counts[row], output]


@inlined
def _descend(trees: Trees, tile: Array, stride: int, is_plain: bool, places: Array) -> None:
    """Move each row one level down. A plain tile has neither holes nor categories.

    All rows take one step before any takes the next, so their loads overlap.
    """
    features, lefts, thresholds, missing_right, level_starts, right_levels = trees
    for row in range(len(places)):
        node = places[row]
        value = tile[np.uint64(features[node] * stride + row)]
        goes_right = value > thresholds[node]
        if not is_plain:
            is_level = (level_starts[node] >= 0) & (value == value)
            mark = right_levels[np.uint64(level_starts[node] + int(value) if is_level else 0)]
            goes_right = mark if is_level else goes_right | ((value != value) & missing_right[node])
        places[row] = lefts[node] + np.uint32(goes_right)


@kernel
def _walk_trees(
    flat: Array,
    row_step: int,
    offsets: Array,
    roots: Array,
    depths: Array,
    trees: Trees,
    has_categories: bool,
    values: Array,
    scores: Array,
    credits: Array,
) -> None:
    """Add the trees' values to `scores` and, if there are `credits`, each change along the way."""
    stride = min(_TILE, len(scores))
    tile, all_places = np.zeros(len(offsets) * stride), np.empty(2 * stride, np.uint32)
    for first in range(0, len(scores), _TILE):
        own = scores[first : first + _TILE]
        places, before, n_holes = all_places[: len(own)], all_places[stride:], 0
        for feature in range(len(offsets)):
            start = first * row_step + offsets[feature]
            _load_tile(flat, start, row_step, tile[feature * stride :][: len(own)])
        for cell in range(len(tile)):
            n_holes += tile[cell] != tile[cell]
        for tree in range(len(roots)):
            for row in range(len(own)):
                places[row] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(len(own) if len(credits) else 0):
                    before[row] = places[row]
                _descend(trees, tile, stride, not (n_holes or has_categories), places)
                for row in range(len(own) if len(credits) else 0):
                    for output in range(scores.shape[1]):
                        change = values[places[row], output] - values[before[row], output]
                        credits[trees.features[before[row]], first + row, output] += change
            if scores.shape[1] == 1:
                for row in range(len(own)):
                    own[row, 0] += values[places[row], 0]
            else:
                for row in range(len(own)):
                    for output in range(scores.shape[1]):
                        own[row, output] += values[places[row], output]


def _merge_stumps(forest: Forest) -> Curves:
    order = np.lexsort((forest.threshold[forest.splits], forest.feature[forest.splits]))
    splits = forest.splits[order]
    bounds = np.searchsorted(forest.feature[splits], np.arange(forest.n_features + 1)).tolist()
    lows, highs = forest.value[forest.left[splits]], forest.value[forest.left[splits] + 1]
    holes = np.where(forest.missing_right[splits, None], highs, lows)
    edges, steps = [np.empty(0)], [lows[:0]]
    for feature, n_levels in enumerate(forest.n_levels.tolist()):
        own = slice(bounds[feature], bounds[feature + 1])
        base, rises = lows[own].sum(axis=0), highs[own] - lows[own]
        if n_levels:
            cuts = np.arange(n_levels - 1) + 0.5
            marks = forest.right_levels[
                forest.level_start[splits[own]] + np.arange(n_levels)[:, None]
            ]
            heights = base + (marks != 0) @ rises
        else:
            cuts = forest.threshold[splits[own]]
            ends = np.append(cuts[1:] != cuts[:-1], True)[: len(cuts)]
            cuts, heights = cuts[ends], np.vstack([base, base + np.cumsum(rises, axis=0)[ends]])
        edges.append(np.concatenate([[-np.inf], cuts, [np.inf]]))
        steps.append(np.vstack([holes[own].sum(axis=0), heights]))
    starts = np.cumsum([len(own_edges) for own_edges in edges])
    return Curves(starts, np.concatenate(edges), np.concatenate(steps))


class Predictor:
    """Applies one forest. Its look-up tables are built on first use."""

    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        unsplit = forest.roots[forest.feature[forest.roots] < 0]
        # A tree that never split is a constant, which belongs to no feature.
        self.constant = forest.intercept + forest.value[unsplit].sum(axis=0)
        self._is_stumps = forest.is_stumps

    @cached_property
    def curves(self) -> Curves:
        return _merge_stumps(self.forest)

    @cached_property
    def _trees(self) -> tuple[Array, Trees, bool, Array]:
        forest, is_leaf = self.forest, self.forest.feature < 0
        trees = Trees(
            np.maximum(forest.feature, 0).astype(np.uint32),
            np.where(is_leaf, np.arange(len(is_leaf)), forest.left).astype(np.uint32),
            np.where(is_leaf, np.inf, forest.threshold.astype(np.float64)),
            forest.missing_right.astype(bool) & ~is_leaf,
            np.where(is_leaf, -1, forest.level_start),
            np.append(forest.right_levels != 0, False),
        )
        depths, nodes, depth = np.zeros(len(forest.roots), np.int64), forest.roots, 0
        while len(nodes := nodes[~is_leaf[nodes]]):
            depth += 1
            depths[np.searchsorted(forest.roots, nodes, side="right") - 1] = depth
            nodes = np.union1d(forest.left[nodes], forest.left[nodes] + 1)
        return depths, trees, bool(forest.n_levels.any()), frozen(forest.value, np.float64)

    def _cells(self, table: Table, start: int, stop: int) -> Cells:
        forest, values = self.forest, table.values
        if not forest.found and not table.is_sparse and values.dtype.kind == "f":
            n_rows, n_columns = values.shape
            row_step, column_step = (n_columns, 1) if values.flags.c_contiguous else (1, n_rows)
            flat = frozen(values.ravel(order="K")[start * row_step :])
            return Cells(flat, row_step, forest.columns * column_step, stop - start)
        part = table if stop - start == table.n_rows else table.take(slice(start, stop))
        blocks = [part.values[:, forest.columns], *(found.compute(part) for found in forest.found)]
        dense = [block.T.toarray("C") if sparse.issparse(block) else block.T for block in blocks]
        flat = frozen(np.concatenate(dense, dtype=np.float64)).ravel()
        return Cells(flat, 1, np.arange(forest.n_features) * part.n_rows, part.n_rows)

    def _each_chunk(self, table: Table, apply: Callable[[Cells, slice], None]) -> None:
        if table.is_sparse:
            table = Table(table.schema, table.values.tocsr(), table.texts, table.n_threads)
        cost = len(self.forest.feature) // 32 + self.forest.n_features
        size = max(_TILE, _CELLS_PER_TASK // max(cost, 1) // _TILE * _TILE)
        map_spans(
            lambda start, stop: apply(self._cells(table, start, stop), slice(start, stop)),
            table.n_rows,
            size,
            table.n_threads,
        )

    def _walk(
        self, cells: Cells, trees: slice, scores: Array, credits: Array | None = None
    ) -> None:
        depths, nodes, has_categories, values = self._trees
        chosen = self.forest.roots[trees].copy(), depths[trees]
        credits = np.empty((0, 0, 0)) if credits is None else credits
        _walk_trees(*cells[:3], *chosen, nodes, has_categories, values, scores, credits)

    def scores(self, table: Table) -> Array:
        """Return scores of shape (rows, outputs)."""
        scores = np.empty((table.n_rows, len(self.constant)))

        def add(cells: Cells, rows: slice) -> None:
            scores[rows] = self.constant if self._is_stumps else self.forest.intercept
            if self._is_stumps:
                scratch = np.empty(_TILE), np.empty(_TILE, np.uint64)
                _sum_curves(*cells[:3], *self.curves, *scratch, scores[rows])
            else:
                self._walk(cells, slice(None), scores[rows])

        self._each_chunk(table, add)
        return scores

    def staged_scores(self, table: Table) -> Iterator[Array]:
        """Yield the scores after each round."""
        scores = np.tile(self.forest.intercept, (table.n_rows, 1))
        chunks = [
            (self._cells(table, *span), slice(*span)) for span in spans(table.n_rows, 1 << 16)
        ]
        for tree in range(len(self.forest.roots)):
            for cells, rows in chunks:
                self._walk(cells, slice(tree, tree + 1), scores[rows])
            yield scores.copy()

    def _credits(self, cells: Cells) -> Array:
        """Return each feature's part of the score, of shape (features, rows, outputs)."""
        credits = np.zeros((self.forest.n_features, cells.n_rows, len(self.constant)))
        self._walk(cells, slice(None), np.zeros(credits.shape[1:]), credits)
        return credits

    def contributions(self, table: Table) -> Array:
        """Return each column's part of the score, of shape (rows, columns + 1, outputs)."""
        parts = np.empty((table.n_rows, table.schema.n_columns + 1, len(self.constant)))
        parts[:, -1] = self.constant

        def fill(cells: Cells, rows: slice) -> None:
            credits = self._credits(cells)
            shared = self.forest.credit.T @ credits.reshape(len(credits), parts[rows, 0].size)
            parts[rows, :-1] = shared.reshape(-1, *credits.shape[1:]).transpose(1, 0, 2)

        self._each_chunk(table, fill)
        return parts

    def summed_contributions(self, table: Table, signs: Array) -> Array:
        """Return `signs @ contributions` for one output, without holding all the rows at once."""
        sums = {}

        def add(cells: Cells, rows: slice) -> None:
            sums[rows.start] = self._credits(cells)[..., 0] @ signs[rows]

        self._each_chunk(table, add)
        by_feature = np.sum([sums[start] for start in sorted(sums)], axis=0)
        return np.append(self.forest.credit.T @ by_feature, self.constant * signs.sum())
