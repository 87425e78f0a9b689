"""Shrinks a programme with many rows to the few pairs that decide it.

A sample's solution shows which pairs lie near their margin, and only those go to the exact
solver. The pairs clear of it are left out, and each group's pairs well inside it are merged into
their mean, which has the same total loss. Both changes can only lower the objective, and change
nothing once no pair ends on the other side: so pairs that do are added, until none is left.
"""

from itertools import count

import numpy as np
from scipy import linalg, sparse

from siftlearn._core.arrays import Array, Matrix
from siftlearn.ordinal.margin.interior import solve_interior
from siftlearn.ordinal.margin.pairs import Pairs, Solution, centred

_FEW_PAIRS = 1500
_SAMPLE_STEP = 8
_ROUNDING = 1e-9
_EXACT = 1e-12  # A relative duality gap.
_Result = tuple[Array, Array, float, int]  # θ, the scores, the dual bound, the steps taken.


def _compact(X: Matrix) -> Matrix:
    """Let BLAS have a block that is hardly sparse."""
    return X.toarray() if sparse.issparse(X) and 10 * X.nnz > X.shape[0] * X.shape[1] else X


def _sample(pairs: Pairs, step: int) -> tuple[Array, Pairs]:
    """Return about one pair in `step` of each group, carrying the whole group's cost."""
    is_chosen = np.zeros(len(pairs.rows), bool)
    # Jitter, because rows often come in a pattern that a fixed stride would follow.
    strides = np.arange(0, len(is_chosen) - step, step)
    is_chosen[strides + np.random.default_rng(0).integers(step, size=len(strides))] = True
    is_chosen[pairs.starts[:-1]] = True
    used, sample = pairs.take(np.flatnonzero(is_chosen))
    if pairs.is_hard:
        return used, sample
    whole, part = (np.add.reduceat(p.costs, p.starts[:-1]) for p in (pairs, sample))
    return used, sample._replace(costs=sample.costs * (whole / part).repeat(np.diff(sample.starts)))


def _reduced(X: Matrix, pairs: Pairs, is_near: Array, is_inside: Array) -> tuple[Matrix, Pairs]:
    """Return the near pairs, and for each group one mean row of the other pairs inside."""
    used, near = pairs.take(np.flatnonzero(is_near))
    inside = np.flatnonzero(is_inside & ~is_near)
    if not len(inside):
        return _compact(X[used]), near
    bounds = np.searchsorted(inside, pairs.starts)
    groups = np.flatnonzero(np.diff(bounds))
    cells = pairs.costs[inside], pairs.rows[inside], np.append(bounds[groups], len(inside))
    totals = np.add.reduceat(cells[0], bounds[groups])
    means = sparse.diags_array(1 / totals) @ (
        sparse.csr_array(cells, (len(groups), X.shape[0])) @ X
    )
    stacked = (
        sparse.vstack([X[used], means], "csr")
        if sparse.issparse(X)
        else np.vstack([X[used], means])
    )
    places = near.starts[groups]
    return _compact(stacked), Pairs.grouped(
        np.insert(near.rows, places, len(used) + np.arange(len(groups))),
        np.insert(near.costs, places, totals),
        near.starts + np.searchsorted(groups, np.arange(len(near.starts))),
        stacked.shape[0],
        pairs.needs_order,
    )


def _smallest(values: Array, size: int) -> Array:
    """Return the positions of the `size` smallest values."""
    if size >= len(values):
        return np.arange(len(values))
    # A cheap estimate of the cut-off spares most of the values the partition.
    probe = values[::31]
    rank = min(size // 20 + 10, len(probe) - 1)
    low = np.flatnonzero(values <= np.partition(probe, rank)[rank])
    if len(low) <= size:
        return np.argpartition(values, size)[:size]
    return low[np.argpartition(values[low], size)[:size]]


def _excess(pairs: Pairs, scores: Array, thresholds: Array) -> Array:
    excess = pairs.margins(scores, thresholds)
    excess -= 1
    return excess


def _first_guess(X: Matrix, pairs: Pairs, step: int) -> tuple[Array, int]:
    """Return each pair's margin less 1 under a sample's solution, and the steps that took."""
    used, sample = _sample(pairs, step)
    # Precision beyond the sample's own error would be wasted.
    theta, scores, _, n_iter = _solve(X[used], sample, 0.1 * X.shape[1] / len(sample.rows))
    return _excess(pairs, X @ theta, sample.best_thresholds(scores)), n_iter


def _solve_hard(X: Matrix, pairs: Pairs, tol: float, n_unknowns: int) -> _Result:
    # A sample of m pairs violates about unknowns / m of all the pairs.
    size = max(int(np.sqrt(len(pairs.rows) * n_unknowns) * 0.9), 4 * n_unknowns)
    excess, n_iter = _first_guess(X, pairs, len(pairs.rows) // size)
    is_near = np.zeros(len(excess), bool)
    for attempt in count():
        if attempt < 3:  # Later the set only grows, so that it cannot cycle.
            is_near &= excess < 1e-3
        excess[is_near] = np.inf
        is_near[pairs.starts[:-1]] = is_near[_smallest(excess, size)] = True
        used, near = pairs.take(np.flatnonzero(is_near))
        theta, bound, n_steps = solve_interior(_compact(X[used]), near, tol)
        scores, n_iter = X @ theta, n_iter + n_steps
        excess = _excess(pairs, scores, near.best_thresholds(scores[used]))
        if is_near[excess < -_ROUNDING].all():
            break
    return theta, scores, bound, n_iter


def _solve_soft(X: Matrix, pairs: Pairs, tol: float, n_unknowns: int) -> _Result:
    # A sample of m pairs puts about √(unknowns / m) of all the pairs on the wrong side.
    size = int(3.5 * np.sqrt(_SAMPLE_STEP * len(pairs.rows) * n_unknowns))
    guess, n_iter = _first_guess(X, pairs, _SAMPLE_STEP)
    is_inside, is_near = guess < 0, np.zeros(len(guess), bool)
    distances = np.abs(guess, out=guess)
    is_near[pairs.starts[:-1]] = is_near[_smallest(distances, size)] = True
    while True:
        rows, near = _reduced(X, pairs, is_near, is_inside)
        theta, bound, n_steps = solve_interior(rows, near, tol)
        scores, n_iter = X @ theta, n_iter + n_steps
        excess = _excess(pairs, scores, near.best_thresholds(rows @ theta))
        has_crossed = (is_inside & (excess > _ROUNDING)) | (~is_inside & (excess < -_ROUNDING))
        strays = np.flatnonzero(has_crossed & ~is_near)
        if len(strays) <= (0 if tol == _EXACT else size // 100):
            return theta, scores, bound, n_iter
        is_near[strays[_smallest(-abs(excess[strays]), size)]] = True
        if len(strays) > size:
            size *= 2
            is_near[_smallest(distances, size)] = True


def _solve(X: Matrix, pairs: Pairs, tol: float = _EXACT) -> _Result:
    n_unknowns = X.shape[1] + pairs.n_cuts
    if len(pairs.rows) > max(_FEW_PAIRS, (40 if pairs.is_hard else 200) * n_unknowns):
        return (_solve_hard if pairs.is_hard else _solve_soft)(X, pairs, tol, n_unknowns)
    theta, bound, n_iter = solve_interior(_compact(X), pairs, tol)
    return theta, X @ theta, bound, n_iter


def solve_linear(X: Matrix, pairs: Pairs) -> Solution:
    """Solve exactly, for a C-ordered or CSR matrix with few columns or, if dense, few rows."""
    if X.shape[1] > X.shape[0] and not sparse.issparse(X):
        # θ lies in the span of the rows, and turning into that span keeps every length.
        basis, turned = linalg.qr(centred(X).T, True, mode="economic", check_finite=False)
        theta, _, bound, n_iter = _solve(np.ascontiguousarray(turned.T), pairs)
        theta = basis @ theta
        scores = X @ theta
    else:
        theta, scores, bound, n_iter = _solve(X, pairs)
    return Solution(theta, scores, float(theta @ theta), bound, n_iter)
