"""An exact solver of the programme in `pairs`, for few features.

A primal-dual interior-point method with a predictor and a corrector step. Each pair has a
multiplier α, its room ν = cost − α, a surplus z and a hinge ξ, with margin + ξ − z = target.
Eliminating them leaves one equation per feature and threshold. Newton's method does not mind the
columns' units or the size of C. It stops once Σ αz + νξ, the duality gap, is `tol` times Σ α.
"""

import numpy as np
from scipy.linalg import lapack

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.jit import kernel, reduction
from siftlearn.ordinal.margin.pairs import Pairs, centred, column_squares, inseparable

_MAX_STEPS = 200
# Levels closer than this share of the columns' spread count as touching.
_LEAST_MARGIN = 1e-9
_ALPHA, _ROOM, _SURPLUS, _HINGE = range(4)


@kernel
def _aim(
    state: Array, step: Array, shortfalls: Array, shares: Array, centre: float, aims: Array
) -> None:
    """Fill `aims` for a step towards αz = νξ = centre · share, correcting the last `step`."""
    alpha, room, surplus, hinge = state[0], state[1], state[2], state[3]
    for pair in range(len(shares)):
        product = centre * shares[pair]
        new_surplus = (product - step[0, pair] * step[2, pair]) / alpha[pair]
        new_hinge = (product + step[0, pair] * step[3, pair]) / room[pair]
        weight = 1.0 / (surplus[pair] / alpha[pair] + hinge[pair] / room[pair])
        aims[0, pair] = weight
        aims[1, pair] = weight * (shortfalls[pair] + new_surplus - new_hinge)
        aims[2, pair] = new_surplus
        aims[3, pair] = new_hinge


@kernel
def _fill_step(state: Array, aims: Array, moves: Array, step: Array) -> float:
    """Complete a step from the margins' `moves`; return the largest relative fall it causes."""
    alpha, room, surplus, hinge = state[0], state[1], state[2], state[3]
    steepest = 0.0
    for pair in range(len(moves)):
        change = aims[1, pair] - aims[0, pair] * moves[pair]
        of_alpha, of_room = change / alpha[pair], change / room[pair]
        step[0, pair], step[1, pair] = change, -change
        step[2, pair] = aims[2, pair] - surplus[pair] * (1.0 + of_alpha)
        step[3, pair] = aims[3, pair] - hinge[pair] * (1.0 - of_room)
        of_hinge = step[3, pair] / max(hinge[pair], 1e-300)
        fall = max(max(-of_alpha, of_room), max(-step[2, pair] / surplus[pair], -of_hinge))
        steepest = max(steepest, fall)
    return steepest


@reduction
def _gap_after(state: Array, step: Array, length: float) -> float:
    gap = 0.0
    for pair in range(state.shape[1]):
        alpha = state[0, pair] + length * step[0, pair]
        room = state[1, pair] + length * step[1, pair]
        hinge = state[3, pair] + length * step[3, pair]
        gap += alpha * (state[2, pair] + length * step[2, pair])
        gap += room * hinge if hinge > 0.0 else 0.0
    return gap


def _factor(matrix: Array, n_features: int) -> Array:
    """Add the penalty, and return the Cholesky factor, nudging a matrix that rounding spoilt."""
    diagonal = matrix.reshape(-1)[:: len(matrix) + 1]
    diagonal[:n_features] += 1.0
    for nudge in (1e-15, 1e-13, 1e-10, 1e-6):
        diagonal *= 1 + nudge
        factor, failed = lapack.dpotrf(matrix.T, clean=False)
        if not failed:
            return np.asarray(factor)
    raise ValueError("X, C or the weights are too large to compute with. Scale them down.")


def _start(pairs: Pairs, squares: Array) -> Array:
    is_soft = np.isfinite(pairs.costs)
    # A hard margin's multipliers sum to θ·θ, which goes as one over a column's square. They fall
    # faster than they rise, so they start high enough for the smallest column.
    free = 10 / len(is_soft) / squares.min(initial=1e100, where=squares > 0)
    state = np.empty((4, len(is_soft)))
    state[_ALPHA] = np.where(is_soft, pairs.costs / 2, free)
    if pairs.needs_order:
        state[_ALPHA, ~is_soft] = state[_ALPHA, is_soft].mean()
    state[_ROOM] = pairs.costs - state[_ALPHA]
    # With uneven costs, neither equal surpluses nor equal products αz start well; halfway does.
    state[_SURPLUS] = 2.0 * np.sqrt((state[_ALPHA].mean() / state[_ALPHA]).clip(max=1e3))
    state[_HINGE] = state[_SURPLUS] * is_soft
    return state


def solve_interior(X: Matrix, pairs: Pairs, tol: float) -> tuple[Array, float, int]:
    """Return θ, a lower bound on the objective, and the number of steps taken."""
    X, pairs, d = centred(X), pairs.with_order(), X.shape[1]
    squares, targets = column_squares(X), pairs.targets
    spreads = np.append(np.sqrt(squares), np.ones(pairs.n_cuts))
    state = _start(pairs, squares)
    alpha, step, aims = state[_ALPHA], np.zeros_like(state), np.empty_like(state)
    shares = alpha * state[_SURPLUS]
    shares /= shares.sum() + shares @ (state[_HINGE] > 0)
    point, shortfalls = np.zeros(d + pairs.n_cuts), targets.copy()
    gap, infeasibility = _gap_after(state, step, 0.0), 1.0
    for n_steps in range(_MAX_STEPS + 1):
        pull, total = pairs.pull(X, alpha), alpha @ targets
        theta = point[:d].copy()
        if n_steps == _MAX_STEPS or (gap <= tol * total and infeasibility <= 100 * tol):
            break
        if pairs.is_hard and np.all(abs(pull) <= _LEAST_MARGIN * total * spreads):
            raise inseparable()  # The multipliers mix the two sides into the same point.
        pull[:d] -= theta
        step[:] = centre = 0.0
        _aim(state, step, shortfalls, shares, centre, aims)
        factor = _factor(pairs.normal_matrix(X, aims[0]), d)
        for is_corrector in (False, True):
            direction = lapack.dpotrs(factor, pull + pairs.pull(X, aims[1]))[0]
            moves = pairs.margins(X @ direction[:d], direction[d:])
            length = 1 / max(1.0, _fill_step(state, aims, moves, step) * 1.002)
            next_gap = _gap_after(state, step, length)
            if not is_corrector:
                _aim(state, step, shortfalls, shares, gap * min(next_gap / gap, 1.0) ** 3, aims)
        state += length * step
        point += length * direction
        shortfalls -= length * moves
        gap, infeasibility = next_gap, infeasibility * (1 - length)
    bound = total - pull[:d] @ pull[:d] / 2
    if np.square(pull[:d] - theta).sum() > 1000 * tol * total:
        bound = max(bound, pairs.dual_bound(X, alpha, theta, np.arange(d)))
    return theta, float(bound), n_steps
