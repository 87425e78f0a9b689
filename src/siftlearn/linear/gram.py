"""A Newton subproblem on an explicit Hessian.

Minimises g·d + d'Hd/2 + penalty(coef + d). Coordinate descent finds the non-zero coefficients,
and a Cholesky step then solves for them exactly, so that near-collinear columns cost no more
sweeps than independent ones.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.jit import reduction
from siftlearn.linear.penalty import Penalty

_CELLS_PER_BLOCK = 1 << 16
_MAX_ROUNDS = 300
_NARROW = 24


def centred_blocks(
    X: Matrix, means: Array, rows: Array | None = None
) -> Iterator[tuple[slice, Array]]:
    """Yield X, or its `rows`, minus `means`, in fresh dense blocks that fit the cache."""
    X = X.tocsr() if sparse.issparse(X) else X
    size = max(_CELLS_PER_BLOCK // max(X.shape[1], 1), 4 * X.shape[1], 1024)
    for start in range(0, X.shape[0] if rows is None else len(rows), size):
        span = slice(start, start + size)
        block = X[span if rows is None else rows[span]]
        yield span, (block.toarray() if sparse.issparse(X) else block) - means


def self_product(block: Array) -> Array:
    """Return block' block."""
    # NumPy notices the symmetry and does half the work, but slowly unless the block is wide.
    return np.asarray(block.T @ (block if block.shape[1] > _NARROW else block.copy()))


@reduction
def _sweep(
    hessian: Array, slopes: Array, coef: Array, l1: Array, l2: Array, n_sweeps: int, enough: float
) -> tuple[float, float]:
    """Descend along each coordinate in turn; return the total gain and the last sweep's."""
    total = gain = 0.0
    for _ in range(n_sweeps):
        gain = 0.0
        for at in range(len(coef)):
            row = hessian[at]
            pull, bend = row[at] * coef[at] - slopes[at], row[at] + l2[at]
            step = (pull - min(max(pull, -l1[at]), l1[at])) / bend - coef[at]
            if step != 0.0:
                coef[at] += step
                gain += 0.5 * bend * step * step
                for other in range(len(row)):
                    slopes[other] += step * row[other]
        total += gain
        if gain <= enough:
            break
    return total, gain


@reduction
def _solve_factored(lower: Array, vector: Array) -> None:
    for at in range(len(vector)):
        row, rest = lower[at], 0.0
        for other in range(at):
            rest += row[other] * vector[other]
        vector[at] = (vector[at] - rest) / row[at]
    for at in range(len(vector) - 1, -1, -1):
        row = lower[at]
        value = vector[at] / row[at]
        vector[at] = value
        for other in range(at):
            vector[other] -= value * row[other]


@reduction
def _walk(lower: Array, coef: Array, step: Array, pinned: Array) -> None:
    """Follow the Newton step; pin each coefficient that reaches zero, and bend the step to suit.

    Row k of `pinned` becomes the k-th pinned column of the remaining inverse Hessian, normalised.
    """
    for count in range(len(coef)):
        share, first = 1.0, -1
        for at in range(len(coef)):
            if coef[at] * step[at] < 0.0 and abs(coef[at]) < share * abs(step[at]):
                share, first = -coef[at] / step[at], at
        column = pinned[count]
        for at in range(len(coef)):
            coef[at] += share * step[at]
            column[at] = 0.0
        if first < 0:
            return
        coef[first], column[first] = 0.0, 1.0
        _solve_factored(lower, column)
        for earlier in range(count):
            other = pinned[earlier]
            overlap = other[first]
            for at in range(len(coef)):
                column[at] -= overlap * other[at]
        pivot, excess = column[first], step[first]
        if not pivot > 0.0:
            return
        for at in range(len(coef)):
            bent = (1.0 - share) * (step[at] - column[at] * excess / pivot)
            step[at] = bent if coef[at] != 0.0 else 0.0
            column[at] /= pivot**0.5


def _factor(hessian: Array, l2: Array) -> Array:
    """Return the Cholesky factor, raising the diagonal as far as rounding makes necessary."""
    raised = hessian.copy()
    for lift in (0.0, 1e-10, 1e-7, 1e-4, 1e-1):
        np.fill_diagonal(raised, np.abs(hessian.diagonal()) * (1 + lift) + l2)
        try:
            return np.linalg.cholesky(raised)
        except np.linalg.LinAlgError:
            continue
    return np.diag(np.sqrt(raised.diagonal()))


class GramModel:
    """The quadratic model of a loss over some coefficients, given its Hessian."""

    def __init__(self, hessian: Array) -> None:
        self.hessian = hessian
        self._factored: tuple[Array, Array] | None = None

    def minimise(self, gradient: Array, start: Array, penalty: Penalty, enough: float) -> Array:
        """Return the best coefficients; a further gain below `enough` is not worth a round."""
        if not penalty.l1.any():
            if self._factored is None or not np.array_equal(self._factored[0], penalty.l2):
                self._factored = penalty.l2, _factor(self.hessian, penalty.l2)
            step = gradient + penalty.l2 * start
            _solve_factored(self._factored[1], step)
            return start - step
        coef, slopes = start.copy(), gradient.copy()
        _, gain = _sweep(self.hessian, slopes, coef, *penalty, 10, 1e-6 * enough)
        for _ in range(_MAX_ROUNDS if gain > 1e-6 * enough else 0):
            self._solve_support(coef, slopes, penalty)
            if _sweep(self.hessian, slopes, coef, *penalty, 2, 1e-3 * enough)[0] <= 1e-3 * enough:
                break
        return coef

    def _solve_support(self, coef: Array, slopes: Array, penalty: Penalty) -> None:
        support = np.flatnonzero(coef)
        rows, old, penalty = self.hessian[support], coef[support], penalty.take(support)
        lower = _factor(rows.take(support, axis=1), penalty.l2)
        new, step = old.copy(), -(slopes[support] + penalty.l1 * np.sign(old) + penalty.l2 * old)
        _solve_factored(lower, step)
        _walk(lower, new, step, np.empty_like(lower))
        pushed = (new - old) @ rows
        if (new - old) @ (slopes + 0.5 * pushed)[support] + penalty.change(old, new) <= 0:
            coef[support] = new
            slopes += pushed
