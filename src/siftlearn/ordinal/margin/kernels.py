"""Kernel values against a fixed set of rows, and a bounded cache of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.state import record, require
from siftlearn._core.threads import spans
from siftlearn.ordinal.margin.pairs import dense

KERNELS = ("linear", "rbf", "poly", "precomputed")
# Blocks this small stay in the processor's cache between the product and the exponential.
_CELLS_PER_BLOCK = 1 << 17
_MIN_ROWS_PER_BLOCK = 32


def _squared_lengths(X: Matrix) -> Array:
    return X.power(2).sum(axis=1) if sparse.issparse(X) else np.einsum("ij,ij->i", X, X)


def _widened(X: Matrix, *columns: Array) -> Matrix:
    extra = np.array(columns).T
    return sparse.hstack([X, extra], "csr") if sparse.issparse(X) else np.hstack([X, extra])


@record("svm_kernel")
@dataclass
class Kernel:
    """An "rbf" or "poly" kernel between any rows and the `reference` rows."""

    name: str
    gamma: float
    degree: int
    coef0: float
    reference: Matrix

    def __post_init__(self) -> None:
        require(self.name in ("rbf", "poly") and self.reference.ndim == 2, "kernel")

    @cached_property
    def _origin(self) -> Array:
        """Distances are taken from products, which lose digits far from the origin."""
        count = max(self.reference.shape[0], 1)
        is_full = 2 * (self.reference != 0).sum(axis=0) > count
        return np.asarray(self.reference.sum(axis=0) / count * is_full)

    def _shifted(self, X: Matrix) -> Matrix:
        if not sparse.issparse(X):
            return X - self._origin
        return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(self._origin[None])

    @cached_property
    def _columns(self) -> Matrix:
        ones = np.ones(self.reference.shape[0])
        if self.name == "poly":
            wide = _widened(self.gamma * self.reference, self.coef0 * ones)
        else:
            X = self._shifted(self.reference)
            wide = _widened(2 * self.gamma * X, -self.gamma * _squared_lengths(X), ones)
        return wide.T.tocsr() if sparse.issparse(wide) else wide.T.copy()

    def prepare(self, X: Matrix) -> Matrix:
        """Extend rows so that one matrix product gives the exponent, or the power's base."""
        ones = np.ones(X.shape[0])
        if self.name == "poly":
            return _widened(X, ones)
        X = self._shifted(X)
        return _widened(X, ones, -self.gamma * _squared_lengths(X))

    def blocks(self, n_rows: int) -> list[slice]:
        size = max(_CELLS_PER_BLOCK // max(self.reference.shape[0], 1), _MIN_ROWS_PER_BLOCK)
        return [slice(*span) for span in spans(n_rows, size)]

    def values(self, prepared: Matrix) -> Array:
        """Return the kernel, of shape (rows, reference rows)."""
        block = dense(prepared @ self._columns)
        if self.name == "rbf":
            # The exponential is many times slower where it underflows.
            return np.exp(block.clip(-100.0, 0.0, out=block), out=block)
        power = block.copy()
        for _ in range(self.degree - 1):
            power *= block
        return power

    def scores(self, X: Matrix, coef: Array) -> Array:
        """Return the kernel times `coef`, in bounded memory."""
        prepared = self.prepare(X)
        return np.concatenate([self.values(prepared[b]) @ coef for b in self.blocks(X.shape[0])])


class RowCache:
    """Rows of the training kernel; those used longest ago make way for new ones."""

    def __init__(self, source: Kernel | Array, megabytes: float) -> None:
        self.source = source
        if isinstance(source, Kernel):
            n_rows = source.reference.shape[0]
            capacity = min(n_rows, max(int(megabytes * 2**20 / 8 / n_rows), 16))
            self.store, self.slots = np.empty((capacity, n_rows)), np.full(n_rows, -1)
            self.prepared = source.prepare(source.reference)
        else:
            self.store, self.slots = source, np.arange(len(source))
        self.owners = np.full(len(self.store), -1)
        self.last_used, self.clock = np.zeros(len(self.store), np.int64), 0

    def fetch(self, rows: Array) -> Array:
        """Return where each row is in `store`, until the next call. They must all fit at once."""
        slots = self.slots[rows]
        self.clock += 1
        self.last_used[slots[slots >= 0]] = self.clock
        if not isinstance(self.source, Kernel) or slots.min() >= 0:
            return slots
        missing = np.unique(rows[slots < 0])
        free = np.argsort(self.last_used, kind="stable")[: len(missing)]
        evicted = self.owners[free]
        self.slots[evicted[evicted >= 0]] = -1
        self.slots[missing], self.owners[free], self.last_used[free] = free, missing, self.clock
        for block in self.source.blocks(len(missing)):
            self.store[free[block]] = self.source.values(self.prepared[missing[block]])
        return self.slots[rows]
