"""Each column's factor of the likelihood, and the scores that they give to rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix, frozen
from siftlearn._core.state import record, require
from siftlearn._core.threads import map_spans
from siftlearn.bayes import kernels
from siftlearn.bayes.moments import csr_parts

_CELLS_PER_TASK = 1 << 19
_MIN_ROWS_IN_COLUMN_ORDER = 2048
# Sparse rows are scored as a change from zero, which cancels badly if zero's term is this large.
_FAR_FROM_ZERO = 1e7


@record("bayes_number_factors")
@dataclass
class NumberFactors:
    """The log-likelihood of a cell is peak - steepness × (value - centre)².

    A Bernoulli column's value is whether it exceeds its split, and its centre is zero.
    """

    splits: Array  # (columns,), NaN where a column is read as it is
    shapes: Array  # (3, classes, columns): centre, steepness, peak

    def __post_init__(self) -> None:
        require(self.shapes.ndim == 3 and len(self.shapes) == 3, "naive Bayes factors")
        require(self.splits.shape == self.shapes.shape[2:], "naive Bayes splits")
        self.splits, self.shapes = frozen(self.splits, np.float64), frozen(self.shapes, np.float64)

    def terms(self, values: Array) -> Array:
        """Return each cell's log-likelihood, of shape (rows, columns, classes)."""
        centre, steepness, peak = self.shapes.transpose(0, 2, 1)
        read = np.where(np.isnan(self.splits), values, values > self.splits)[:, :, None]
        terms: Array = peak - steepness * (read - centre) ** 2
        terms[np.isnan(values)] = 0.0
        return terms

    def score(self, values: Matrix, n_threads: int) -> Array:
        """Return the log-likelihood of each row, of shape (classes, rows)."""
        if sparse.issparse(values):
            return self._score_sparse(values.tocsr(), n_threads)
        n_rows, n_columns = values.shape
        splits, shapes = frozen(self.splits), frozen(self.shapes)
        in_rows = values.flags.c_contiguous

        def score_span(start: int, stop: int) -> Array:
            out = np.zeros((shapes.shape[1], stop - start))
            if in_rows:
                rows = frozen(values[start:stop])
                kernels.score_rows(rows, splits, shapes, np.empty(n_columns), out)
            else:
                kernels.score_columns(frozen(values.T), start, splits, shapes, out)
            return out

        size = max(_CELLS_PER_TASK // n_columns, 1 if in_rows else _MIN_ROWS_IN_COLUMN_ORDER)
        return np.concatenate(map_spans(score_span, n_rows, size, n_threads), axis=1)

    @cached_property
    def _around_zero(self) -> tuple[Array, Array]:
        """The factors as `score_stored` takes them, and the columns that it must leave out."""
        at_zero = self.terms(np.zeros((1, len(self.splits))))
        by_column = np.concatenate([self.shapes.transpose(2, 0, 1), at_zero.swapaxes(0, 1)], axis=1)
        far = np.flatnonzero(at_zero[0].min(axis=1) < -_FAR_FROM_ZERO)
        by_column[far] = 0.0
        return frozen(by_column), far

    def _score_sparse(self, values: Matrix, n_threads: int) -> Array:
        by_column, far = self._around_zero
        data, indices, indptr = csr_parts(values)
        out = np.tile(by_column[:, 3].sum(axis=0), (values.shape[0], 1))
        far_factors = NumberFactors(self.splits[far], self.shapes[:, :, far])

        def score_span(start: int, stop: int) -> None:
            pointers, own = indptr[start : stop + 1], out[start:stop]
            kernels.score_stored(data, indices, pointers, frozen(self.splits), by_column, own)
            if len(far):
                own += far_factors.score(values[start:stop][:, far].toarray(), 1).T

        cells_per_row = values.nnz // len(out) + len(far) + 1
        map_spans(score_span, len(out), _CELLS_PER_TASK // cells_per_row, n_threads)
        return out.T


def gaussian_shapes(mean: Array, variance: Array) -> Array:
    """Return the shapes of normal densities; a column without variance gets no factor."""
    varies = (variance > np.finfo(np.float64).tiny).all(axis=0)
    variance = np.where(varies, variance, 1.0)
    return np.array([mean, 0.5 / variance, -0.5 * np.log(2 * np.pi * variance)]) * varies


def bernoulli_shapes(count: Array, share_above: Array, alpha: float) -> Array:
    """Return the shapes of two-sided columns, with `alpha` rows added to each side."""
    share_above = np.clip(share_above, 0.0, 1.0)
    above, below = count * share_above + alpha, count * (1 - share_above) + alpha
    return np.array([np.zeros_like(count), np.log(below / above), np.log(below / (above + below))])
