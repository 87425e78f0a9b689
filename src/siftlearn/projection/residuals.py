"""Rows measured from their mean, or their class's, without a centred copy of the table."""

from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix
from siftlearn.projection.blocks import block_rows, map_blocks, sum_blocks
from siftlearn.projection.cells import dense, movable_origin, shifted

_ROWS_SAMPLED = 256
# Adding a block's product costs a pass over the sum, so blocks must be long beside it.
_MIN_LENGTH_OF_PRODUCT = 2560


class Residuals:
    """The matrix R with rows √share × (row - its group's mean), so that RᵀR is the covariance.

    Shares are the weights divided by their sum. Without `codes` all rows form one group. A hole
    or an infinity in X shows as `means` that are not finite.
    """

    def __init__(
        self, X: Matrix, weights: Array, n_threads: int, codes: Array | None = None
    ) -> None:
        self.shape, self.is_sparse, self.n_threads = X.shape, sparse.issparse(X), n_threads
        self._shares = weights / weights.sum()
        self._roots = np.sqrt(self._shares)
        self._is_even = bool(weights.min() == weights.max())
        self._codes = np.zeros(len(weights), np.int32) if codes is None else codes
        self.group_shares = np.ones(1) if codes is None else np.bincount(codes, self._shares)
        self._X = X
        with np.errstate(invalid="ignore"):
            self.means = self._centres = self._group_sums() / self.group_shares[:, None]
            if self.is_sparse:
                origin = movable_origin(X, self.means[0])
                self._X, self._centres = shifted(X, origin), self.means - origin

    def _group_sums(self) -> Array:
        n_groups, (n_rows, n_columns) = len(self.group_shares), self.shape
        if self.is_sparse:
            cells = self._shares, (self._codes, np.arange(n_rows))
            return dense(sparse.csr_array(cells, shape=(n_groups, n_rows)) @ self._X)

        def add(start: int, stop: int) -> Array:
            members = (self._codes[start:stop] == groups) * self._shares[start:stop]
            with np.errstate(invalid="ignore"):
                return np.asarray(members @ self._X[start:stop].astype(np.float64, copy=False))

        groups = np.arange(n_groups)[:, None]
        return sum_blocks(add, n_rows, 4 * block_rows(n_columns + n_groups), self.n_threads)

    def _block(self, rows: slice, columns: slice, dtype: DTypeLike = np.float64) -> Array:
        """Return part of R. Even shares are left out, for the caller to apply to its result."""
        centres = self._centres[:, columns].astype(dtype)
        if len(centres) > 1:
            centres = centres.take(self._codes[rows], axis=0)
        block: Array = np.subtract(self._X[rows, columns], centres, dtype=dtype)
        if not self._is_even:
            block *= self._roots[rows, None]
        return block

    @property
    def _left_out_share(self) -> float:
        return float(self._shares[0]) if self._is_even else 1.0

    def to_array(self) -> Array:
        """Return R itself, for a dense X."""
        return np.asarray(self._block(slice(None), slice(None)) * np.sqrt(self._left_out_share))

    @cached_property
    def variances(self) -> Array:
        """The diagonal of RᵀR."""
        if self.is_sparse:
            squares = self._shares @ self._X.power(2) - self.group_shares @ self._centres**2
            return np.asarray(np.maximum(squares, 0.0))

        def add(start: int, stop: int) -> Array:
            block = self._block(slice(start, stop), slice(None))
            return np.asarray(np.einsum("ij,ij->j", block, block))

        size = block_rows(self.shape[1])
        return sum_blocks(add, self.shape[0], size, self.n_threads) * self._left_out_share

    def _lies_near_zero(self, dtype: DTypeLike) -> bool:
        """Whether the means can be taken from the product of X, losing two digits at most."""
        if len(self.means) > 1 or not self._is_even or self._X.dtype != dtype:
            return False
        if self.shape[0] < 4 * _ROWS_SAMPLED:
            return False
        sample = self._X[:: self.shape[0] // _ROWS_SAMPLED]
        allowed = 100.0 if dtype == np.float64 else 4.0
        return bool(np.all(self.means[0] ** 2 <= allowed * sample.var(axis=0, dtype=np.float64)))

    def column_products(self, dtype: DTypeLike = np.float64) -> Array:
        """Return RᵀR, of shape (columns, columns). Blocks are multiplied in `dtype`."""
        is_raw = self.is_sparse or self._lies_near_zero(dtype)

        def multiply(start: int, stop: int) -> Array:
            rows = slice(start, stop)
            block = self._X[rows] if is_raw else self._block(rows, slice(None), dtype)
            return np.asarray(block.T @ block, np.float64)

        if self.is_sparse:
            weighted = sparse.diags_array(self._roots) @ self._X
            products = dense(weighted.T @ weighted)
        else:
            size = block_rows(self.shape[1], _MIN_LENGTH_OF_PRODUCT)
            products = sum_blocks(multiply, self.shape[0], size, self.n_threads)
            products *= self._left_out_share
        if is_raw:
            products -= np.einsum(
                "gi,gj->ij", self._centres * self.group_shares[:, None], self._centres
            )
        return products

    def row_products(self, factors: Array | None = None) -> Array:
        """Return RRᵀ, of shape (rows, rows), after multiplying R's columns by any `factors`."""
        if self.is_sparse:
            squares = np.ones(self.shape[1]) if factors is None else factors**2
            products = dense(self._X @ sparse.diags_array(squares) @ self._X.T)
            centres = (self._centres * squares).T
            products -= (self._X @ centres)[:, self._codes]
            products -= (self._X @ centres - (self._centres @ centres)[self._codes]).T[self._codes]
            return np.asarray(products * self._roots * self._roots[:, None])

        def multiply(start: int, stop: int) -> Array:
            block = self._block(slice(None), slice(start, stop))
            if factors is not None:
                block *= factors[start:stop]
            return np.asarray(block @ block.T)

        size = block_rows(self.shape[0], _MIN_LENGTH_OF_PRODUCT)
        return sum_blocks(multiply, self.shape[1], size, self.n_threads) * self._left_out_share

    def times(self, vectors: Array) -> Array:
        """Return R @ vectors, for vectors of shape (columns, count)."""
        # einsum, unlike @, wakes no BLAS threads between the eigensolver's steps.
        centres = np.einsum("gj,jk->gk", self._centres, vectors)
        return np.asarray((self._X @ vectors - centres[self._codes]) * self._roots[:, None])

    def transposed_times(self, vectors: Array) -> Array:
        """Return Rᵀ @ vectors, for vectors of shape (rows, count)."""
        vectors = vectors * self._roots[:, None]
        # Once each group's entries sum to zero, the means drop out of the product.
        sums = np.zeros((len(self.group_shares), vectors.shape[1]))
        np.add.at(sums, self._codes, vectors)
        vectors -= (sums / self.group_shares[:, None])[self._codes] * self._shares[:, None]
        if self.is_sparse:
            return np.asarray(self._X.T @ vectors)

        def multiply(start: int, stop: int) -> Array:
            return np.asarray(vectors.T @ (self._X[:, start:stop] - self._centres[0, start:stop]))

        parts = map_blocks(multiply, self.shape[1], block_rows(self.shape[0]), self.n_threads)
        return np.concatenate(parts, axis=1).T
