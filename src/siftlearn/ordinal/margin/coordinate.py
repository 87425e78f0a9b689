"""Dual coordinate ascent on the programme in `pairs`, for many rows and many features.

A step changes one multiplier and costs one sparse row. The thresholds, which no penalty holds,
are instead tied to their values at the start of each pass (the method of multipliers). Columns in
large units are tied in the same way, since they would otherwise make every step tiny. It stops
when the duality gap, as a share of the objective, is below `tol`.
"""

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix, frozen
from siftlearn._core.jit import reduction
from siftlearn.ordinal.margin.pairs import Pairs, Solution, centred, column_squares
from siftlearn.ordinal.margin.working_set import solve_linear

_MAX_PASSES = 10_000
_PASSES_PER_CHECK, _FIRST_REVIEW = 10, 200
_MAX_TIED_COLUMNS = 200
_LOOSENING = 6
_SCREENED_PAIRS = 200


@reduction
def _sweep(
    visits: Array,
    matrix: tuple[Array, Array, Array],
    by_row: tuple[Array, Array, Array, Array],
    curvatures: Array,
    mobilities: Array,
    point: Array,
    alpha: Array,
    order_alpha: Array,
) -> None:
    """Visit rows in turn. `point` is θ then b, and moves by `mobilities` times the pull."""
    row_starts, columns, cells = matrix
    pair_starts, cuts, signs, costs = by_row
    give = mobilities[-1]
    for row in visits:
        score = total = 0.0
        for cell in range(row_starts[row], row_starts[row + 1]):
            score += cells[cell] * point[columns[cell]]
        for pair in range(pair_starts[row], pair_starts[row + 1]):
            shortfall = 1.0 - signs[pair] * (score + total * curvatures[row] - point[cuts[pair]])
            new = min(max(alpha[pair] + shortfall / (curvatures[row] + give), 0.0), costs[pair])
            change = signs[pair] * (new - alpha[pair])
            alpha[pair] = new
            point[cuts[pair]] -= give * change
            total += change
        # The thresholds' order needs its turn even in a pass that moves no multiplier.
        if total == 0.0 and row != visits[-1]:
            continue
        for cell in range(row_starts[row], row_starts[row + 1]):
            point[columns[cell]] += total * cells[cell] * mobilities[columns[cell]]
        for link in range(len(order_alpha)):
            lower = len(point) - len(order_alpha) - 1 + link
            change = max((point[lower] - point[lower + 1]) / (2 * give), -order_alpha[link])
            order_alpha[link] += change
            point[lower] -= give * change
            point[lower + 1] += give * change


def _mobilities(X: Matrix, n_cuts: int) -> Array:
    """Return how far each coefficient and threshold follows its pull: 1 for an untied column."""
    squares = column_squares(X)
    largest = np.argsort(-squares)[: min(_MAX_TIED_COLUMNS, len(squares) // 2)]
    rest = np.delete(squares, largest).sum() or 1.0
    mobilities = np.append(np.ones(len(squares)), np.full(n_cuts, 0.05 * rest))
    mobilities[largest] = 0.05 * rest / np.maximum(squares[largest], 0.05 * rest)
    return mobilities


def _objective(pairs: Pairs, scores: Array, squared_norm: float) -> float:
    if not pairs.is_hard:
        return squared_norm / 2 + pairs.loss(pairs.margins(scores, pairs.best_thresholds(scores)))
    below, above = pairs.level_gaps(scores)
    narrowest = (above - below).min()
    return 2 * squared_norm / narrowest**2 if narrowest > 0 else np.inf


def solve_wide(X: Matrix, pairs: Pairs, tol: float, max_iter: int | None) -> Solution:
    """Solve to a relative duality gap of `tol`, in at most `max_iter` passes over the rows."""
    given, X = X, centred(sparse.csr_array(X))
    (n, d), ordered = X.shape, pairs.with_order()
    mobilities = _mobilities(X, pairs.n_cuts)
    tied = np.flatnonzero(mobilities[:d] < 1)
    # What a tied value keeps of its last pass's move, when the tie is renewed.
    inertia = np.append(1 - mobilities[tied], np.ones(pairs.n_cuts))
    renewed = np.append(tied, np.arange(d, d + pairs.n_cuts))
    curvatures = X.power(2) @ mobilities[:d]
    matrix = frozen(X.indptr, np.uint64), frozen(X.indices, np.uint32), frozen(X.data)
    order = np.argsort(pairs.rows, kind="stable")
    pair_starts = np.append(0, np.bincount(pairs.rows).cumsum())
    by_row = pair_starts, pairs.cuts[order] - n + d, pairs.signs[order], pairs.costs[order]
    alpha, order_alpha = np.zeros(len(order)), np.zeros(len(ordered.rows) - len(order))
    point, anchor = np.zeros(len(mobilities)), np.zeros(len(renewed))
    visits, rng, bound = np.arange(n), np.random.default_rng(0), 0.0
    limit, next_screen = max_iter or _MAX_PASSES, 100
    passes_per_tie, next_review, earlier_gap = 1, _FIRST_REVIEW, np.inf
    for n_iter in range(1, limit + 1):
        rng.shuffle(visits)
        if n_iter % passes_per_tie == 0:
            moved = point[renewed]
            point[renewed] += inertia * (moved - anchor)
            anchor = moved
        _sweep(visits, matrix, by_row, curvatures, mobilities, point, alpha, order_alpha)
        if n_iter % _PASSES_PER_CHECK and n_iter < limit:
            continue
        theta, in_groups = point[:d], np.empty(len(order))
        scores, in_groups[order] = X @ theta, alpha
        bound = max(bound, ordered.dual_bound(X, np.append(in_groups, order_alpha), theta, tied))
        objective = _objective(pairs, scores, float(theta @ theta))
        if bound >= (1 - tol) * objective:
            break
        if n_iter >= next_review:
            gap = 1 - bound / objective
            if gap > earlier_gap / 4:
                # The thresholds are swinging, which more passes per tie cure, or, when the
                # multipliers are too small to pull them along, creeping.
                passes_per_tie *= 2
                factor = _LOOSENING if mobilities[-1] * pairs.costs.max() < 0.05 else 1
                mobilities[d:] *= factor
                point[d:] += (factor - 1) * (point[d:] - anchor[len(tied) :])
            next_review, earlier_gap = 2 * n_iter, gap
        if pairs.is_hard and n_iter >= next_screen:
            # If the levels overlap, the multipliers climb for ever. The exact solver can tell.
            used, suspects = pairs.most_pressed(in_groups, _SCREENED_PAIRS)
            solve_linear(X[used][:, np.union1d(X[used].indices, [0])].toarray(), suspects)
            next_screen *= 4
        if passes_per_tie > 1:
            visits = np.arange(n)
            continue
        # Until the next check, skip the rows whose multipliers are all held firmly at a bound.
        excess = pairs.margins(scores, point[d:]) - 1
        is_held = np.where(excess > 0, in_groups == 0, in_groups == pairs.costs)
        doubt = 2 * abs(excess[~is_held]).max(initial=0.05)
        visits = np.flatnonzero(np.bincount(pairs.rows[~is_held | (abs(excess) <= doubt)]))
    return Solution(theta.copy(), given @ theta, float(theta @ theta), bound, n_iter)
