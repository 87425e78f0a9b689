"""Shrinks a programme with many rows to the few pairs that decide it.

A sample's solution shows which pairs lie near their margin, and only those go to the exact
solver. The pairs clear of it are left out, and each group's pairs well inside it are merged into
their mean, which has the same total loss. Both changes can only lower the objective, and change
nothing once no pair ends on the other side: so pairs that do are added, until none is left.
"""

import numpy as np
from scipy import linalg, sparse

from siftlearn._core.arrays import Array, Matrix
from siftlearn.ordinal.margin.interior import solve_interior
from siftlearn.ordinal.margin.pairs import Pairs, Solution, centred

_FEW_PAIRS = 1500
_SAMPLE_STEP = 8
_ROUNDING = 1e-9
# Relative duality gaps: of the answer, and of a sample that only points the way.
_EXACT, _ROUGH = 1e-12, 1e-4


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


def _smallest(values: Array, count: int) -> Array:
    return np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))


def _solve(X: Matrix, pairs: Pairs, tol: float = _EXACT) -> tuple[Array, Array, float, int]:
    n_pairs, n_unknowns = len(pairs.rows), X.shape[1] + pairs.n_cuts
    if n_pairs <= max(_FEW_PAIRS, 40 * n_unknowns):
        theta, bound, n_iter = solve_interior(_compact(X), pairs, tol)
        return theta, X @ theta, bound, n_iter
    # A sample of m pairs misplaces about unknowns / m of all pairs under a hard margin, and the
    # square root of that share under a soft one.
    if pairs.is_hard:
        size = max(int(np.sqrt(n_pairs * n_unknowns) / 2), 4 * n_unknowns)
        used, sample = _sample(pairs, n_pairs // size)
    else:
        size = int(1.5 * np.sqrt(_SAMPLE_STEP * n_pairs * n_unknowns))
        used, sample = _sample(pairs, _SAMPLE_STEP)
    theta, scores, _, n_iter = _solve(X[used], sample, _ROUGH)
    excess = pairs.margins(X @ theta, sample.best_thresholds(scores)) - 1
    distances = excess if pairs.is_hard else abs(excess)
    is_inside = (excess < 0) & (not pairs.is_hard)
    is_near = np.zeros(n_pairs, bool)
    is_near[pairs.starts[:-1]] = is_near[_smallest(distances, size)] = True
    while True:
        rows, near = _reduced(X, pairs, is_near, is_inside)
        theta, bound, n_steps = solve_interior(rows, near, tol)
        scores, n_iter = X @ theta, n_iter + n_steps
        excess = pairs.margins(scores, near.best_thresholds(rows @ theta)) - 1
        np.negative(excess, out=excess, where=is_inside)
        strays = np.flatnonzero((excess < -_ROUNDING) & ~is_near)
        if len(strays) <= (size // 20 if tol == _ROUGH else 0):
            return theta, scores, bound, n_iter
        is_near[strays[_smallest(excess[strays], size)]] = True
        if pairs.is_hard:
            is_near[_smallest(excess, size // 2)] = True
        elif len(strays) > size:
            size *= 2
            is_near[_smallest(distances, size)] = True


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
