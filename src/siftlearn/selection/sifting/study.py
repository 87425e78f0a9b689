"""The rows that a selection learns from, and the target as vectors that least squares can fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from siftlearn._core.arrays import Array
from siftlearn.features.copies import join, number, repeat_by_chance, row_hashes
from siftlearn.features.table import Table
from siftlearn.selection.base import Target

# More classes than this are mixed at random into this many vectors.
_MAX_OUTPUTS = 40


def mid_ranks(counts: Array) -> Array:
    """Return the middle of each run of equal values as a share, along the last axis."""
    totals = counts.cumsum(axis=-1)
    shares: Array = (totals - counts / 2) / np.maximum(totals[..., -1:], 1e-300)
    return shares


def _responses(target: Target, weights: Array, seed: int) -> Array:
    if target.task != "class" or target.values.max() == 1:
        # Normal scores keep a long tail or a wild value from deciding every test.
        codes = np.unique(target.values, return_inverse=True)[1]
        scores = special.ndtri(mid_ranks(np.bincount(codes, weights)).clip(1e-9, 1 - 1e-9))[None]
    else:
        codes, totals = target.values, np.bincount(target.values, weights)
        scores = np.diag(np.maximum(totals, 1e-12 * totals.max()) ** -0.5)
        if len(scores) > _MAX_OUTPUTS:
            scores = np.random.default_rng(seed).normal(size=(_MAX_OUTPUTS, len(scores))) @ scores
    responses = scores[:, codes]
    responses -= np.average(responses, axis=1, weights=weights, keepdims=True)
    spread = np.sqrt(np.average(np.square(responses).mean(axis=0), weights=weights))
    return np.ascontiguousarray(responses / (spread or 1.0))


@dataclass
class Study:
    """A table with its target. Every weight is positive."""

    table: Table
    target: Target
    responses: Array  # (outputs, rows), centred, with a mean square of one.
    weights: Array
    cases: Array  # How many independent cases each row stands for.
    units: Array | None  # Numbers the sets of rows that are not independent, if there are any.
    seed: int

    @classmethod
    def of(
        cls, table: Table, target: Target, weights: Array, groups: Array | None, seed: int
    ) -> "Study":
        """Drop the rows without weight, and find out which of the rest are independent."""
        if not weights.all():
            rows = np.flatnonzero(weights)
            table, weights = table.take(rows), weights[rows]
            target = target._replace(values=target.values[rows])
            groups = None if groups is None else number(groups[rows])
        columns, cases = list(range(table.schema.n_columns)), np.ones(table.n_rows)
        units = number(row_hashes(table, columns))
        copies = number(units * table.n_rows + number(target.values))
        if repeat_by_chance(table, columns, units, copies.max() > units.max()):
            # Whole weights on a table of few patterns are counts. Elsewhere weights only say
            # which rows matter more: a survey's must not make every column significant.
            cases = weights if np.array_equal(weights, np.round(weights)) else cases
            units = np.arange(table.n_rows)
        else:
            cases = 1 / np.bincount(copies)[copies]
        units = units if groups is None else join(units, groups)
        weights = weights / weights.max()
        weights = np.maximum(weights * (cases.sum() / weights.sum()), 1e-100)
        shared = units if units.max() + 1 < table.n_rows else None
        return cls(table, target, _responses(target, weights, seed), weights, cases, shared, seed)

    @cached_property
    def root_weights(self) -> Array:
        return np.sqrt(self.weights)

    @cached_property
    def is_plain(self) -> bool:
        """Whether every row counts as one case of equal weight."""
        return not np.ptp(self.weights) and bool(np.all(self.cases == 1))

    def folds(self, count: int) -> Array:
        """Deal whole units at random to `count` folds, and return each row's."""
        units = np.arange(self.table.n_rows) if self.units is None else self.units
        return np.random.default_rng(self.seed).permutation(units.max() + 1)[units] % count

    def noise(self, parts: Array) -> Array:
        """Estimate the variance of sums over the last axis, were each part's mean zero."""
        by_row: Array = np.square(parts) @ (1 / self.cases)
        if self.units is None:
            return by_row
        flat = parts.reshape(-1, parts.shape[-1])
        by_unit = [np.square(np.bincount(self.units, own)).sum() for own in flat]
        return np.maximum(by_row, np.reshape(by_unit, by_row.shape))
