"""Grow one tree per model, a level at a time, by asking every source."""

from collections.abc import Sequence

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.jit import inlined, kernel
from siftlearn.boosting.criterion import Criterion, node_score
from siftlearn.boosting.source import NODE, Level, Source

# A side with less of its node than this may hold only rows that weights have all but removed.
_LEAST_SHARE = 1e-6


@inlined
def _open_node(
    node: Array, total: Array, weight: float, min_leaf: float, kind: int, smoothing: float
) -> None:
    curvature = 0.0
    for output in range(len(total)):
        curvature += total[output, 1]
    node["source"] = node["left"] = -1
    node["is_open"] = node["middle"] - node["start"] > 1 and weight >= 2 * min_leaf
    # Histograms hold no counts: a side's share of the node's curvature stands in for its size.
    node["min_curvature"] = max((1 - 1e-9) * min_leaf / weight, _LEAST_SHARE) * curvature
    node["gain"] = 1e-8 * node_score(kind, total, smoothing) + 1e-14 * curvature


@kernel
def _plant(
    nodes: Array,
    totals: Array,
    root_totals: Array,
    sizes: Array,
    root_weights: Array,
    min_leaf: float,
    kind: int,
    smoothing: float,
) -> None:
    for model in range(len(sizes)):
        node = nodes[model]
        node["model"], node["parent"], node["path"], node["start"] = model, -1, 1, 0
        node["middle"], node["stop"] = sizes[model, 0], sizes[model, 1]
        for output in range(totals.shape[1]):
            totals[model, output, 0] = root_totals[model, output, 0]
            totals[model, output, 1] = root_totals[model, output, 1]
        _open_node(node, totals[model], root_weights[model], min_leaf, kind, smoothing)
        # A root's histogram may be kept from round to round, so it is always built.
        node["is_open"] = True


@kernel
def _branch(
    nodes: Array,
    first: int,
    last: int,
    is_final: bool,
    totals: Array,
    lefts: Array,
    order: Array,
    goes_right: Array,
    next_order: Array,
    leaf_of: Array,
    weights: Array,
    min_leaf: float,
    kind: int,
    smoothing: float,
) -> int:
    """Give each split node its children, and each leaf its rows; return the number of nodes."""
    count = last
    for index in range(first, last):
        node = nodes[index]
        model, start, n_training = node["model"], node["start"], node["middle"] - node["start"]
        rows, leaves = order[model][start : node["stop"]], leaf_of[model]
        if node["source"] < 0:
            for position in range(len(rows)):
                leaves[rows[position]] = index
            continue
        sides = goes_right[model][start : node["stop"]]
        n_right = n_training_right = 0
        for position in range(len(sides)):
            n_right += sides[position]
            n_training_right += sides[position] * (position < n_training)
        boundary = node["stop"] - n_right
        if is_final and n_training == len(leaves):
            for row in range(len(leaves)):  # All rows, in order, which vectorises.
                leaves[row] = count + sides[row]
        elif is_final:
            for position in range(len(rows)):
                leaves[rows[position]] = count + np.int64(sides[position])
        else:
            # A stable partition keeps each child's training rows ahead of its held-out rows.
            target, to_left, to_right = next_order[model], start, boundary
            for position in range(len(rows)):
                right = np.int64(sides[position])
                target[np.uint64(to_left + ((to_right - to_left) & -right))] = rows[position]
                to_left, to_right = to_left + 1 - right, to_right + right
        node["left"] = count
        for side in range(2):
            child = nodes[count]
            child["model"], child["parent"], child["path"] = model, index, 2 * node["path"] + side
            child["start"], child["stop"] = (boundary, node["stop"]) if side else (start, boundary)
            size = n_training_right if side else n_training - n_training_right
            child["middle"], weight = child["start"] + size, float(size)
            if len(weights) and not is_final:
                weight = 0.0
                for position in range(child["start"], child["middle"]):
                    weight += weights[model, next_order[model, position]]
            for output in range(totals.shape[1]):
                for part in range(2):
                    left = lefts[index, output, part]
                    totals[count, output, part] = (
                        totals[index, output, part] - left if side else left
                    )
            _open_node(child, totals[count], weight, min_leaf, kind, smoothing)
            count += 1
    return count


class Grower:
    """Holds the trees of the current round: `level.nodes`, `level.totals` and `leaf_of`.

    Node m is the root of model m. `weights` (models, rows) is zero where a row does not train a
    model; rows marked in `followers` still get a leaf.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        criterion: Criterion,
        stats: Array,
        weights: Array,
        followers: Array,
        max_depth: int,
        min_leaf: float,
    ) -> None:
        n_models, n_rows, n_outputs, _ = stats.shape
        capacity = n_models * min(2 ** (max_depth + 1), 2 * n_rows + 1)
        self._sources, self._min_leaf = list(enumerate(sources)), float(min_leaf)
        self._all_weights, self._used = weights, followers | (weights > 0)
        self._weights = weights if np.any((weights != 0) & (weights != 1)) else weights[:0]
        self._orders = [np.zeros((n_models, n_rows), np.uint32) for _ in range(3)]
        self.leaf_of = np.zeros((n_models, n_rows), np.uint32)
        self.leaf_of[:] = np.arange(n_models)[:, None]
        totals = np.zeros((capacity, n_outputs, 2))
        goes_right = np.zeros((n_models, n_rows), np.uint8)
        nodes, lefts = np.zeros(capacity, NODE), np.zeros_like(totals)
        self.level = Level(criterion, stats, nodes, totals, lefts, self._orders[0], goes_right)
        self.level.max_depth = max_depth
        self.train_on(weights > 0)

    def train_on(self, training: Array) -> None:
        """Choose the rows, a mask of shape (models, rows), that the next trees are fitted to."""
        self._sizes = np.column_stack([training.sum(axis=1), self._used.sum(axis=1)])
        self._root_weights = (self._all_weights * training).sum(axis=1)
        for order, own, used in zip(self._orders[0], training, self._used, strict=True):
            rows = np.concatenate([np.flatnonzero(own), np.flatnonzero(used & ~own)])
            order[: len(rows)] = rows

    def grow(self, criterion: Criterion, root_totals: Array) -> int:
        """Grow this round's trees and return how many nodes they have."""
        level, sources = self.level, self._sources
        nodes, totals, rule = level.nodes, level.totals, (self._min_leaf, *criterion[:2])
        _plant(nodes, totals, root_totals, self._sizes, self._root_weights, *rule)
        level.criterion, level.last, count = criterion, 0, len(root_totals)
        for depth in range(level.max_depth):
            if count == level.last:
                break
            level.first, level.last, level.depth = level.last, count, depth
            for source_id, source in sources:
                source.propose(level, source_id)
            for source_id, source in sources:
                source.route(level, source_id)
            next_order = self._orders[1 + depth % 2]
            count = _branch(
                nodes,
                level.first,
                level.last,
                depth + 1 == level.max_depth,
                totals,
                level.lefts,
                level.order,
                level.goes_right,
                next_order,
                self.leaf_of,
                self._weights,
                *rule,
            )
            level.order = next_order
        level.order = self._orders[0]
        return count
