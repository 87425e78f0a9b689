"""The one fitted model: trees over input columns and found features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.state import record, require
from siftlearn.boosting.source import FoundFeatures
from siftlearn.features.schema import Schema


@record("forest")
@dataclass
class Forest:
    """A sum of trees. Each tree's nodes are consecutive, and children follow their parent.

    The features are the input `columns`, then those of each set in `found`. A row goes right if
    its feature exceeds the threshold or, for a category, if its level is marked in
    `right_levels`; a missing value follows `missing_right`.
    """

    schema: Schema
    columns: Array
    found: list[Any]
    intercept: Array  # (outputs,)
    roots: Array
    feature: Array  # -1 for a leaf.
    threshold: Array
    missing_right: Array
    level_start: Array  # Where a category's marks begin in `right_levels`, else -1.
    right_levels: Array
    left: Array  # The right child comes next.
    value: Array  # (nodes, outputs): the tree's score if it ended here; zero at a split root.
    gain: Array

    def __post_init__(self) -> None:
        count = len(self.feature)
        for name in ("columns", "roots", "feature", "level_start", "left"):
            require(getattr(self, name).dtype == np.int64 and getattr(self, name).ndim == 1, name)
        for name in ("threshold", "missing_right", "level_start", "left", "gain"):
            require(getattr(self, name).shape == (count,), name)
        require(self.intercept.ndim == 1 and len(self.intercept), "intercept")
        require(self.value.shape == (count, len(self.intercept)), "node values")
        require(np.all((self.columns >= 0) & (self.columns < self.schema.n_columns)), "columns")
        require(all(found.fits(self.schema) for found in self.found), "found features")
        require(len(self.roots) and self.roots[0] == 0 and self.sizes.min() > 0, "trees")
        require(self.feature.max() < self.n_features, "features")
        splits = self.splits
        left, ends = self.left[splits], np.repeat(self.roots + self.sizes, self.sizes)[splits]
        require(np.all((left > splits) & (left < ends - 1)), "tree shapes")
        starts, n_levels = self.level_start[splits], self.n_levels[self.feature[splits]]
        fits = (starts >= 0) & (starts <= len(self.right_levels) - n_levels)
        require(
            self.right_levels.ndim == 1 and np.all(np.where(n_levels, fits, starts < 0)), "levels"
        )

    @property
    def n_features(self) -> int:
        return len(self.columns) + sum(map(len, self.found))

    @cached_property
    def sizes(self) -> Array:
        """The number of nodes in each tree."""
        return np.diff(self.roots, append=len(self.feature))

    @cached_property
    def splits(self) -> Array:
        """The nodes that are not leaves."""
        return np.flatnonzero(self.feature >= 0)

    @cached_property
    def n_levels(self) -> Array:
        """The number of levels of each feature; zero unless it is a category."""
        counts = np.zeros(self.n_features, np.int64)
        if categories := self.schema.categories:
            counts[: len(self.columns)] = [
                len(categories.get(c, ())) for c in self.columns.tolist()
            ]
        return counts

    @property
    def is_stumps(self) -> bool:
        return bool(self.sizes.max() <= 3)

    @cached_property
    def credit(self) -> Matrix:
        """Each feature's shares of the input columns, as CSR of shape (features, columns)."""
        count = len(self.columns)
        entries = np.ones(count), self.columns, np.arange(count + 1)
        own = sparse.csr_array(entries, shape=(count, self.schema.n_columns))
        return sparse.vstack([own, *(found.credit(self.schema) for found in self.found)], "csr")

    def finder(self, feature: int) -> tuple[FoundFeatures | None, int]:
        """Return a feature's set and its place there, or None and its input column."""
        if feature < len(self.columns):
            return None, int(self.columns[feature])
        feature -= len(self.columns)
        for found in self.found:
            if feature < len(found):
                break
            feature -= len(found)
        return found, feature

    def importances(self) -> Array:
        """Return each input column's share of the gain of all splits."""
        gains = np.bincount(self.feature[self.splits], self.gain[self.splits], self.n_features)
        shares: Array = self.credit.T @ gains / (gains.sum() or 1.0)
        return shares
