"""The numeric view of a table, for every model that multiplies features by coefficients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.state import record, require
from siftlearn.features.schema import Kind, Schema
from siftlearn.features.table import Table
from siftlearn.features.tfidf import Tfidf

# More indicator columns than this, and than there are input columns, make the view sparse.
_MAX_DENSE_INDICATORS = 256


def _holes(values: Matrix) -> Matrix:
    if not sparse.issparse(values):
        return np.isnan(values)
    holes = values.copy()
    holes.data = np.isnan(values.data)
    holes.eliminate_zeros()
    return holes


def _filled(values: Matrix, fill: Array) -> Matrix:
    """Return a copy of `values` with each hole replaced by its column's `fill`."""
    if not sparse.issparse(values):
        return np.where(np.isnan(values), fill.astype(values.dtype), values)
    filled = values.tocsr(copy=True)
    holes = np.isnan(filled.data)
    filled.data[holes] = fill[filled.indices[holes]]
    return filled


@record("numeric_view")
@dataclass
class NumericView:
    """Maps a table to a float matrix.

    Each input column gives, in place: a number or date itself, a category one indicator per
    level, a text its tf-idf terms. A hole takes the training mean, and one was-missing indicator
    per column that had holes in training follows at the end. With `keep_holes`, a hole stays NaN
    instead, except that a missing category has all its indicators at zero in a sparse view.
    """

    schema: Schema
    drop_first: bool
    keep_holes: bool
    means: Array  # Per input column; zero for categories and text.
    level_shares: dict[int, Array]
    flagged: Array  # The columns that have a was-missing indicator.
    tfidfs: dict[int, Tfidf]

    def __post_init__(self) -> None:
        levels = {position: len(known) for position, known in self.schema.categories.items()}
        require(self.means.shape == (self.schema.n_columns,), "column means")
        require({p: len(shares) for p, shares in self.level_shares.items()} == levels, "levels")
        require(np.all((self.flagged >= 0) & (self.flagged < len(self.means))), "indicators")
        require(sorted(self.tfidfs) == self.schema.positions(Kind.TEXT).tolist(), "text columns")

    @classmethod
    def fit(
        cls, table: Table, weights: Array, *, drop_first: bool = False, keep_holes: bool = False
    ) -> "NumericView":
        """Learn the view. `drop_first` leaves out each category's first level."""
        schema, values = table.schema, table.values
        flagged = np.empty(0, np.int64)
        if keep_holes:
            means = np.zeros(schema.n_columns)
        elif table.has_holes:
            missing = weights @ _holes(values)
            present = weights.sum() - missing
            seen = present > 1e-12 * weights.sum()
            totals = weights @ _filled(values, np.zeros(schema.n_columns))
            means = np.divide(totals, present, out=np.zeros(len(totals)), where=seen)
            flagged = np.flatnonzero((missing > 0) & seen)
        else:
            means = (weights / weights.sum()).astype(values.dtype) @ values
        means = np.where(schema.kinds == Kind.CATEGORY, 0.0, means).astype(np.float64)
        shares = {}
        for position, levels in schema.categories.items():
            known = ~np.isnan(values[:, position])
            totals = np.bincount(values[known, position].astype(int), weights[known], len(levels))
            shares[position] = totals / (totals.sum() or 1.0)
        tfidfs = {position: Tfidf.fit(texts, weights) for position, texts in table.texts.items()}
        return cls(schema, drop_first, keep_holes, means, shares, flagged, tfidfs)

    @cached_property
    def sources(self) -> Array:
        """The position of the input column behind each feature."""
        widths = np.ones(self.schema.n_columns, np.int64)
        for position, shares in self.level_shares.items():
            widths[position] = len(shares[self.drop_first :])
        for position, tfidf in self.tfidfs.items():
            widths[position] = len(tfidf.idf)
        return np.concatenate([np.repeat(np.arange(len(widths)), widths), self.flagged])

    @property
    def n_features(self) -> int:
        return len(self.sources)

    @cached_property
    def is_term(self) -> Array:
        """Which features are tf-idf terms. They share one scale, and should not be standardised."""
        return np.asarray(self.schema.kinds[self.sources] == Kind.TEXT)

    def names(self) -> list[str]:
        """Return each feature's name: `age`, `city=Oslo`, `review:not good`, `age is missing`."""
        names = []
        for position in range(self.schema.n_columns):
            name = self.schema.name(position)
            if position in self.tfidfs:
                names += [f"{name}:{term}" for term in self.tfidfs[position].terms()]
            elif position in self.level_shares:
                levels = self.schema.categories[position][self.drop_first :]
                names += [f"{name}={level}" for level in levels]
            else:
                names.append(name)
        return names + [f"{self.schema.name(position)} is missing" for position in self.flagged]

    def transform(self, table: Table) -> Matrix:
        """Return a dense or sparse matrix of shape (rows, features).

        A complete numeric table comes back as it is, not copied: do not write to the result.
        """
        values = table.values
        numbers = _filled(values, self.means) if not self.keep_holes and table.has_holes else values
        if not (self.level_shares or self.tfidfs or len(self.flagged)):
            return numbers
        n_indicators = sum(map(len, self.level_shares.values()))
        many_levels = n_indicators > max(_MAX_DENSE_INDICATORS, self.schema.n_columns)
        as_sparse = table.is_sparse or bool(self.tfidfs) or many_levels
        blocks, start = [], 0
        for position in sorted(self.level_shares | self.tfidfs):
            blocks.append(numbers[:, start:position])
            if position in self.tfidfs:
                blocks.append(
                    self.tfidfs[position].transform(table.texts[position], table.n_threads)
                )
            else:
                blocks.append(self._indicators(position, values[:, position], as_sparse))
            start = position + 1
        blocks += [numbers[:, start:], _holes(values[:, self.flagged])]
        if as_sparse:
            return sparse.hstack([sparse.csr_array(b) for b in blocks], "csr", dtype=np.float64)
        return np.concatenate(blocks, axis=1, dtype=np.float64)

    def _indicators(self, position: int, codes: Array, as_sparse: bool) -> Matrix:
        shares, holes = self.level_shares[position], np.isnan(codes)
        rows = np.flatnonzero(~holes)
        cells = np.ones(len(rows)), (rows, codes[rows].astype(np.int64))
        block = sparse.csr_array(cells, shape=(len(codes), len(shares)))
        if not as_sparse:
            # Filling a sparse block would store every level for each row with a hole.
            block = block.toarray()
            block[holes] = np.nan if self.keep_holes else shares
        return block[:, int(self.drop_first) :]
