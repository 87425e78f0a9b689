"""What the boosting loop asks of a source of splits."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from siftlearn._core.arrays import Array, Matrix
from siftlearn.boosting.criterion import Criterion
from siftlearn.features.schema import Schema
from siftlearn.features.table import Table

NODE = np.dtype(
    [
        ("model", np.int64),
        # The node's rows are order[model, start:stop]. Those before `middle` train it; the rest
        # are held out, and only follow the splits.
        ("start", np.int64),
        ("middle", np.int64),
        ("stop", np.int64),
        ("parent", np.int64),
        ("left", np.int64),  # The right child comes next.
        ("path", np.int64),  # A one, then a bit for each turn taken from the root.
        ("is_open", np.int64),  # Whether the node is large enough to split.
        ("min_curvature", np.float64),  # The least that a side may hold, summed over outputs.
        # The best split so far. `gain` starts at the least gain worth having.
        ("gain", np.float64),
        ("source", np.int64),  # -1 while there is no split.
        ("feature", np.int64),
        ("threshold", np.float64),  # Greater values go right.
        ("missing_right", np.int64),
        ("last_left_bin", np.int64),
        ("right_bins", np.uint8, 32),  # For a category: one bit per bin.
    ]
)


@dataclass(slots=True)
class Level:
    """The nodes `first` to `last` of one round's trees, all at one depth, over all models."""

    criterion: Criterion
    stats: Array  # (models, rows, outputs, 2): gradient and curvature, times the row's weight.
    nodes: Array  # Of dtype NODE.
    totals: Array  # (nodes, outputs, 2): `stats` summed over each node's training rows.
    lefts: Array  # Like `totals`, for the left side of each node's best split.
    order: Array  # (models, rows) of uint32; a node's training rows are in ascending order.
    goes_right: Array  # (models, rows) of uint8, aligned with `order`.
    first: int = 0
    last: int = 0
    depth: int = 0
    max_depth: int = 1


class Rescaling(NamedTuple):
    """A notice that a round of stumps changed each row's pair by its leaf's linear map alone."""

    maps: Array  # (nodes, outputs, 2, 2)
    leaf_of: Array  # (models, rows)
    growth: float  # The logarithm of how much the maps can magnify rounding errors.


class Source(ABC):
    """Answers "what is your best split of these rows?" for every node of a level."""

    @abstractmethod
    def propose(self, level: Level, source_id: int) -> None:
        """Write a split, and its `level.lefts`, into each node where it beats the node's gain."""

    @abstractmethod
    def route(self, level: Level, source_id: int) -> None:
        """Fill `level.goes_right` for the rows of each node whose split is this source's."""

    def rescaled(self, level: Level, notice: Rescaling) -> None:  # noqa: B027
        """Hear how the last round changed `level.stats`. Without a notice, anything may have."""


class FoundFeatures(Protocol):
    """The features that a source found and a model uses. Saved as a record with the model."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> Any:
        """Return one feature, as `Question.feature` shows it to users."""

    def compute(self, table: Table) -> Matrix:
        """Return these features alone for each row: dense or sparse, (rows, features)."""

    def condition(self, index: int, threshold: float, goes_right: bool, schema: Schema) -> str:
        """Say in words which rows go to one side of a split."""

    def fits(self, schema: Schema) -> bool:
        """Whether these features can be computed from such a table; checked on loading."""

    def credit(self, schema: Schema) -> Matrix:
        """Return each feature's shares of the input columns: CSR, with rows that sum to 1."""


class Split(NamedTuple):
    """A finding source's answer: rows whose feature exceeds `threshold` go right."""

    gain: float
    feature: Hashable
    threshold: float
    left: Array  # (outputs, 2): exact sums over the training rows that go left.


class Query(NamedTuple):
    """One node, as a finding source sees it."""

    rows: Array  # The training rows, ascending, as uint32.
    stats: Array  # (all rows of the table, outputs, 2)
    total: Array  # (outputs, 2): the sums over `rows`.
    criterion: Criterion
    min_curvature: float
    gain_to_beat: float
    model: int
    depth: int


def _query(level: Level, index: int) -> Query:
    node = level.nodes[index]
    model = int(node["model"])
    return Query(
        level.order[model, node["start"] : node["middle"]],
        level.stats[model],
        level.totals[index],
        level.criterion,
        float(node["min_curvature"]),
        float(node["gain"]),
        model,
        level.depth,
    )


class FindingSource(Source):
    """A source that invents its features while boosting runs, one node at a time."""

    def __init__(self) -> None:
        self.features: list[Any] = []
        self._ids: dict[Hashable, int] = {}

    @abstractmethod
    def best_split(self, query: Query) -> Split | None:
        """Return the best split found that leaves `min_curvature` on both sides."""

    @abstractmethod
    def goes_right(self, feature: Any, threshold: float, rows: Array) -> Array:
        """Return, for each of `rows` (in any order), whether its feature exceeds `threshold`."""

    @abstractmethod
    def export(self, features: Sequence[Any]) -> FoundFeatures:
        """Return what a model needs to compute `features` on new rows."""

    def best_splits(self, queries: Sequence[Query]) -> Sequence[Split | None]:
        """Answer all of a level's queries; a source may share the work among threads."""
        return [self.best_split(query) for query in queries]

    def propose(self, level: Level, source_id: int) -> None:
        indices = [i for i in range(level.first, level.last) if level.nodes[i]["is_open"]]
        queries = [_query(level, index) for index in indices]
        for index, query, split in zip(indices, queries, self.best_splits(queries), strict=True):
            node = level.nodes[index]
            if split is None or not split.gain > query.gain_to_beat:
                continue
            if split.feature not in self._ids:
                self._ids[split.feature] = len(self.features)
                self.features.append(split.feature)
            node["gain"], node["threshold"] = split.gain, split.threshold
            node["source"], node["feature"] = source_id, self._ids[split.feature]
            node["missing_right"] = 2 * split.left[:, 1].sum() < query.total[:, 1].sum()
            level.lefts[index] = split.left

    def route(self, level: Level, source_id: int) -> None:
        for node in level.nodes[level.first : level.last]:
            if node["source"] == source_id:
                span = node["model"], slice(node["start"], node["stop"])
                feature, threshold = self.features[node["feature"]], float(node["threshold"])
                level.goes_right[span] = self.goes_right(feature, threshold, level.order[span])
