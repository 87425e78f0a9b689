"""The rating SVM's programme, as a list of (row, threshold) pairs.

    minimise ½ θ·θ + Σ cost · max(0, target − margin),   margin = sign · (score[row] − b[cut])

An infinite cost makes a pair a constraint. The thresholds follow the scores in one vector of
*nodes*, so b[l] ≤ b[l+1] is one more pair: its row is the node of b[l+1], and its target 0, not 1.
The dual gives each pair a multiplier α from 0 to its cost, with θ = Σ α · sign · x[row], and the
sum of α · sign balanced at each threshold.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.jit import kernel


def inseparable(cause: str = "The levels cannot be separated") -> ValueError:
    return ValueError(f"{cause}, so there is no hard margin. Use a finite C, such as C=1.")


class Solution(NamedTuple):
    """What a solver found."""

    coef: Array  # Per feature, or per row for a kernel.
    scores: Array  # Of the training rows.
    squared_norm: float
    bound: float  # A dual objective: no solution is better.
    n_iter: int
    converged: bool | None = None  # None leaves the verdict to the duality gap.


@kernel
def _margins(nodes: Array, rows: Array, cuts: Array, signs: Array, out: Array) -> None:
    for pair in range(len(rows)):
        out[pair] = signs[pair] * (nodes[rows[pair]] - nodes[cuts[pair]])


@kernel
def _add_flows(values: Array, rows: Array, cuts: Array, signs: Array, out: Array) -> None:
    for pair in range(len(rows)):
        out[rows[pair]] += signs[pair] * values[pair]
        out[cuts[pair]] -= signs[pair] * values[pair]


class Pairs(NamedTuple):
    """Pairs in groups: for each threshold, the rows that belong below it, then those above."""

    rows: Array
    cuts: Array  # The threshold's node: `n_rows` plus its position.
    signs: Array
    costs: Array
    starts: Array  # Where each group begins, and where the last one ends.
    n_rows: int
    needs_order: bool  # Whether the thresholds could cross unless constrained.

    @classmethod
    def grouped(
        cls, rows: Array, costs: Array, starts: Array, n_rows: int, needs_order: bool
    ) -> "Pairs":
        groups, sizes = np.arange(len(starts) - 1), starts[1:] - starts[:-1]
        cuts = (n_rows + groups // 2).astype(np.uint32).repeat(sizes)
        signs = (groups % 2 * 2 - 1).astype(np.int8).repeat(sizes)
        rows = rows.astype(np.uint32, copy=False)
        return cls(rows, cuts, signs, costs, starts, n_rows, needs_order)

    @classmethod
    def of_levels(cls, codes: Array, row_costs: Array, repeats: Array, adjacent: bool) -> "Pairs":
        """Pair rows with thresholds; each threshold's costs count `repeats` times."""
        order = np.argsort(codes.astype(np.int16), kind="stable").astype(np.uint32)
        edges = [0, *np.bincount(codes).cumsum().tolist()]
        sides = []
        for cut in range(len(repeats)):
            first, last = (edges[cut], edges[cut + 2]) if adjacent else (0, len(codes))
            sides += [slice(first, edges[cut + 1]), slice(edges[cut + 1], last)]
        starts = np.array([0] + [side.stop - side.start for side in sides]).cumsum()
        in_order = row_costs[order]
        costs = np.concatenate([in_order[side] for side in sides])
        for cut in np.flatnonzero(repeats > 1).tolist():
            costs[starts[2 * cut] : starts[2 * cut + 2]] *= repeats[cut]
        needs_order = bool(adjacent and len(repeats) > 1 and np.isfinite(costs[0]))
        rows = np.concatenate([order[side] for side in sides])
        return cls.grouped(rows, costs, starts, len(codes), needs_order)

    @property
    def n_cuts(self) -> int:
        return len(self.starts) // 2

    @property
    def is_hard(self) -> bool:
        return bool(self.costs[0] == np.inf)

    @property
    def targets(self) -> Array:
        return (self.rows < self.n_rows).astype(np.float64)

    def take(self, chosen: Array) -> tuple[Array, "Pairs"]:
        """Return the rows that the sorted pairs `chosen` use, and the pairs over those rows."""
        used, rows = np.unique(self.rows[chosen], return_inverse=True)
        starts = np.searchsorted(chosen, self.starts)
        return used, self.grouped(rows, self.costs[chosen], starts, len(used), self.needs_order)

    def most_pressed(self, alpha: Array, count: int) -> tuple[Array, "Pairs"]:
        """Take the pairs with the largest multipliers, where any conflict shows first."""
        return self.take(np.union1d(np.argsort(alpha)[-count:], self.starts[:-1]))

    def with_order(self) -> "Pairs":
        """Append the constraints that keep the thresholds in order, if they are needed."""
        if not self.needs_order:
            return self
        lower = np.arange(self.n_rows, self.n_rows + self.n_cuts - 1, dtype=np.uint32)
        return self._replace(
            rows=np.append(self.rows, lower + 1),
            cuts=np.append(self.cuts, lower),
            signs=np.append(self.signs, np.ones(len(lower), np.int8)),
            costs=np.append(self.costs, np.full(len(lower), np.inf)),
        )

    def margins(self, scores: Array, thresholds: Array) -> Array:
        out = np.empty(len(self.rows))
        _margins(np.concatenate([scores, thresholds]), self.rows, self.cuts, self.signs, out)
        return out

    def pull(self, X: Matrix, values: Array) -> Array:
        """Return the gradient of Σ values · margins in θ, followed by that in the thresholds."""
        flows = np.zeros(self.n_rows + self.n_cuts)
        _add_flows(values, self.rows, self.cuts, self.signs, flows)
        return np.concatenate([flows[: self.n_rows] @ X, flows[self.n_rows :]])

    def normal_matrix(self, X: Matrix, weights: Array) -> Array:
        """Return the Hessian of ½ Σ weights · margins² in θ and the thresholds."""
        n, d = X.shape
        links = np.zeros((self.n_cuts, n + self.n_cuts))
        links[self.cuts - n, self.rows] = weights
        roots = np.sqrt(links[:, :n].sum(axis=0))[:, None]
        # One product per row, however many thresholds the row is paired with.
        scaled = X.multiply(roots).tocsr() if sparse.issparse(X) else X * roots
        matrix = np.empty((d + self.n_cuts, d + self.n_cuts))
        matrix[:d, :d] = dense(scaled.T @ scaled)
        matrix[d:, :d] = -(links[:, :n] @ X)
        matrix[:d, d:] = matrix[d:, :d].T
        between = links[:, n:]
        matrix[d:, d:] = np.diag(links.sum(axis=1) + between.sum(axis=0)) - between - between.T
        return matrix

    def dual_bound(self, X: Matrix, alpha: Array, theta: Array, columns: Array) -> float:
        """Return a lower bound on the objective from multipliers that are nearly feasible.

        They are first moved to balance at each threshold and to give θ in `columns`, where large
        units would magnify a small error.
        """
        block, width = X[:, columns], len(columns)
        freedom = np.minimum(alpha, self.costs - alpha).clip(min=0.0)
        residual = np.append(theta[columns], np.zeros(self.n_cuts)) - self.pull(block, alpha)
        matrix = self.normal_matrix(block, freedom)
        matrix[range(width), range(width)] += 1.0
        scales = 1 / np.sqrt(np.maximum(matrix.diagonal(), 1e-300))
        shift = scales * np.linalg.lstsq(matrix * scales * scales[:, None], residual * scales)[0]
        moves = self.margins(block @ shift[:width], shift[width:])
        alpha = np.clip(alpha + freedom * moves, 0.0, self.costs)
        pull, imbalance = np.split(self.pull(X, alpha), [X.shape[1]])
        is_feasible = abs(imbalance).max() <= 1e-10 * alpha.sum()
        return max(float(alpha @ self.targets - pull @ pull / 2), 0.0) if is_feasible else 0.0

    def loss(self, margins: Array) -> float:
        """Return the summed hinge losses of a soft margin."""
        return float(self.costs @ np.maximum(1.0 - margins, 0.0))

    def level_gaps(self, scores: Array) -> tuple[Array, Array]:
        """Return the highest score that belongs below each threshold, and the lowest above."""
        nearest = np.minimum.reduceat(scores[self.rows] * self.signs, self.starts[:-1])
        return -nearest[::2], nearest[1::2]

    def best_thresholds(self, scores: Array) -> Array:
        """Return the ordered thresholds of least loss; where a range ties, its middle."""
        if self.is_hard:
            below, above = self.level_gaps(scores)
            return (below + above) / 2
        kinks = scores[self.rows] - self.signs
        below = np.add.reduceat(self.costs, self.starts[:-1])[::2]
        firsts: list[int] = []
        values: list[float] = []
        for cut in range(self.n_cuts):
            first = cut
            while True:
                # The loss falls at the rate `below`, and each kink adds its cost to the slope.
                span = slice(self.starts[2 * first], self.starts[2 * cut + 2])
                value = _quantile(kinks[span], self.costs[span], below[first : cut + 1].sum())
                if not values or values[-1] <= value:
                    break
                first, _ = firsts.pop(), values.pop()  # Thresholds that would cross are tied.
            firsts.append(first)
            values.append(value)
        return np.array(values)[np.searchsorted(firsts, np.arange(self.n_cuts), "right") - 1]


def _quantile(values: Array, weights: Array, mass: float) -> float:
    """Return the middle of the range of points that have `mass` of the weight below them."""
    if weights.min() == weights.max():
        count = round(mass / weights[0])
        parted = np.partition(values, count)
        return float(parted[:count].max() + parted[count]) / 2
    order = np.argsort(values)
    ends = np.searchsorted(weights[order].cumsum(), [mass * (1 - 1e-11), mass * (1 + 1e-11)])
    return float(values[order[np.minimum(ends, len(values) - 1)]].mean())


def dense(matrix: Matrix) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def centred(X: Matrix) -> Matrix:
    """Return X less its column means, which only moves the thresholds and saves precision.

    Of a sparse matrix, only the columns that are mostly filled already are centred.
    """
    if not sparse.issparse(X):
        return X - X.mean(axis=0)
    is_full = 2 * np.bincount(X.indices, minlength=X.shape[1]) > X.shape[0]
    if not is_full.any():
        return X
    means = sparse.csr_array((X.mean(axis=0) * is_full)[None])
    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ means


def column_squares(X: Matrix) -> Array:
    """Return each column's mean square."""
    if sparse.issparse(X):
        return np.bincount(X.indices, X.data**2, X.shape[1]) / X.shape[0]
    return np.einsum("ij,ij->j", X, X) / len(X)
