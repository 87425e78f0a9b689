"""The programme in `pairs` under a kernel, by sequential minimal optimisation.

With β = sign · α, the dual is to minimise ½ βKβ − Σ sign · β. A pair's gradient, score − sign, is
a ceiling on its threshold while β can rise, and a floor while β can fall. A step raises one β and
lowers another whose floor is above the first one's ceiling, choosing by the exact gain. Steps run
on a batch of the worst pairs, so that kernel rows come from BLAS in blocks and all scores are
updated once a batch. It stops when no floor is more than `tol` above a ceiling.

Where thresholds need an order, a step may join two thresholds. `links` holds the multipliers of
b[l] ≤ b[l+1]: raising β at a higher threshold adds to the links between, and at a lower one draws
on them.
"""

import numpy as np

from siftlearn._core.arrays import Array, frozen
from siftlearn._core.jit import inlined, kernel
from siftlearn.ordinal.margin.kernels import RowCache
from siftlearn.ordinal.margin.pairs import Pairs, Solution, inseparable
from siftlearn.ordinal.margin.working_set import solve_linear

_BATCH = 512
_PROGRESS = 0.2  # A batch ends when its worst violation has fallen to this share.
_STEPS_PER_BATCH = 2000
_MIN_STEP_LIMIT = 10_000_000
_SCREENED_PAIRS = 600
_FLAT = 1e-12
_LARGEST, _INFINITY = 2**63 - 1, 0x7FF << 52


@inlined
def _ranked(bits: int) -> int:
    """Map a float's bits to an integer of the same order, or back."""
    return bits ^ ((bits >> 63) & _LARGEST)


@inlined
def _find_limits(state: Array, gradient_bits: Array, starts: Array, limit_bits: Array) -> None:
    """Find each threshold's lowest ceiling and highest floor; integer extremes vectorise."""
    beta, low, high = state[1], state[2], state[3]
    for cut in range(len(starts) - 1):
        ceiling, floor = _INFINITY, -_INFINITY - 1
        for pair in range(np.uint64(starts[cut]), np.uint64(starts[cut + 1])):
            rank = _ranked(gradient_bits[pair])
            ceiling = min(ceiling, rank if beta[pair] < high[pair] else _INFINITY)
            floor = max(floor, rank if beta[pair] > low[pair] else -_INFINITY - 1)
        limit_bits[0, cut], limit_bits[1, cut] = _ranked(ceiling), _ranked(floor)


@inlined
def _may_join(links: Array, rising: int, falling: int) -> bool:
    """Whether a step may raise a β at one threshold and lower one at another."""
    allowed = len(links) > 0 or rising == falling
    for link in range(rising, min(falling, len(links))):
        allowed &= links[link] > 0.0
    return allowed


@kernel
def _violations(state: Array, starts: Array, links: Array, limits: Array, out: Array) -> None:
    """Fill `out` with how far each pair's floor or ceiling is past the opposite limit."""
    n_cuts = len(starts) - 1
    _find_limits(state, state[0].view(np.int64), starts, limits.view(np.int64))
    for cut in range(n_cuts):
        ceiling, floor = np.inf, -np.inf
        for other in range(n_cuts):
            if _may_join(links, other, cut):
                ceiling = min(ceiling, limits[0, other])
            if _may_join(links, cut, other):
                floor = max(floor, limits[1, other])
        for pair in range(starts[cut], starts[cut + 1]):
            gradient, beta = state[0, pair], state[1, pair]
            out[0, pair] = floor - gradient if beta < state[3, pair] else -np.inf
            out[1, pair] = gradient - ceiling if beta > state[2, pair] else -np.inf


@kernel
def _gather(store: Array, slots: Array, rows: Array, block: Array) -> None:
    for first in range(len(rows)):
        source, target = store[slots[first]], block[first]
        for second in range(len(rows)):
            target[second] = source[rows[second]]


@kernel
def _descend(
    state: Array, block: Array, starts: Array, links: Array, limits: Array, tol: float, limit: int
) -> int:
    """Take steps within one batch, whose kernel is `block`. Return how many, or -1 if unbounded."""
    gradient, beta, low, high, diagonal = state[0], state[1], state[2], state[3], state[4]
    n_cuts = len(starts) - 1
    gains, gain_bits = state[5], state[5].view(np.int64)
    gradient_bits, limit_bits = gradient.view(np.int64), limits.view(np.int64)
    for n_steps in range(limit):
        _find_limits(state, gradient_bits, starts, limit_bits)
        worst, rising, falling = tol, -1, -1
        for cut in range(n_cuts):
            for other in range(n_cuts) if len(links) else range(cut, cut + 1):
                if limits[1, other] - limits[0, cut] > worst and _may_join(links, cut, other):
                    worst, rising, falling = limits[1, other] - limits[0, cut], cut, other
        if rising < 0:
            return n_steps
        up = starts[rising]
        while gradient[up] != limits[0, rising] or beta[up] >= high[up]:
            up += 1
        from_up, least_bend = block[up], max(_FLAT * diagonal[up], 1e-100)
        ceiling, length = gradient[up], diagonal[up]
        first, last = np.uint64(starts[falling]), np.uint64(starts[falling + 1])
        for pair in range(first, last):
            slope = max(gradient[pair] - ceiling, 0.0) if beta[pair] > low[pair] else 0.0
            bend = max(length + diagonal[pair] - 2.0 * from_up[pair], least_bend)
            gains[pair] = slope * slope / bend
        best, down = 0, starts[falling]
        for pair in range(first, last):
            best = max(best, gain_bits[pair])
        while gain_bits[down] < best and down + 1 < starts[falling + 1]:
            down += 1
        bend = max(length + diagonal[down] - 2.0 * from_up[down], least_bend)
        room = min(high[up] - beta[up], beta[down] - low[down])
        for link in range(rising, falling):
            room = min(room, links[link])
        if room == np.inf and bend == least_bend:
            return -1
        step = min(room, (gradient[down] - gradient[up]) / bend)
        beta[up] = high[up] if step == high[up] - beta[up] else beta[up] + step
        beta[down] = low[down] if step == beta[down] - low[down] else beta[down] - step
        for link in range(min(rising, falling), max(rising, falling)):
            links[link] += step if rising > falling else -step
        from_down = block[down]
        for pair in range(len(gradient)):
            gradient[pair] += step * (from_up[pair] - from_down[pair])
    return limit


@kernel
def _add_rows(store: Array, slots: Array, changes: Array, scores: Array) -> None:
    for index in range(len(slots)):
        if changes[index] != 0.0:
            source, change = store[slots[index]], changes[index]
            for row in range(len(scores)):
                scores[row] += change * source[row]


def _refuse_overlap(cache: RowCache, pairs: Pairs, alpha: Array) -> None:
    """Raise if the most pressed pairs have no hard margin: steps alone would climb for ever."""
    used, suspects = pairs.most_pressed(alpha, _SCREENED_PAIRS)
    slots = (cache.fetch(used[index : index + 1])[0] for index in range(len(used)))
    values, vectors = np.linalg.eigh([cache.store[slot, used] for slot in slots])
    kept = values >= 1e-13 * abs(values[-1])
    solve_linear(np.ascontiguousarray(vectors[:, kept] * np.sqrt(values[kept])), suspects)


def _next_batch(violations: Array, is_kept: Array, size: int) -> Array:
    """Return the pairs kept from the last batch, and the worst violators in each direction."""
    is_chosen = is_kept | (violations.max(axis=0) > 0)
    if np.count_nonzero(is_chosen) > size:
        count = (size - np.count_nonzero(is_kept)) // 2
        is_chosen = is_kept.copy()
        for side in np.where(is_kept, -np.inf, violations):
            worst = np.argpartition(side, -count)[-count:]
            is_chosen[worst[side[worst] > 0]] = True
    return np.flatnonzero(is_chosen)


def solve_kernel(cache: RowCache, pairs: Pairs, tol: float, max_iter: int | None) -> Solution:
    """Return a coefficient per row, after at most about `max_iter` steps."""
    n_pairs, store, starts = len(pairs.rows), frozen(cache.store), pairs.starts[::2].copy()
    size = _BATCH if len(store) == pairs.n_rows else min(_BATCH, len(store))
    limit, next_screen = max_iter or max(_MIN_STEP_LIMIT, 100 * n_pairs), 20_000
    state = np.zeros((6, n_pairs))  # Gradient, β, its two bounds, the kernel's diagonal, gains.
    state[2:4] = np.minimum(pairs.signs * pairs.costs, 0), np.maximum(pairs.signs * pairs.costs, 0)
    links = np.zeros(pairs.n_cuts - 1 if pairs.needs_order else 0)
    scores, limits = np.zeros(pairs.n_rows), np.empty((2, pairs.n_cuts))
    violations, is_kept, n_iter = np.empty((2, n_pairs)), np.zeros(n_pairs, bool), 0
    rng = np.random.default_rng(0) if n_pairs > size else None
    while True:
        state[0] = scores[pairs.rows] - pairs.signs
        _violations(state, starts, links, limits, violations)
        worst = violations.max()
        if not np.isfinite(scores).all():
            raise ValueError("The kernel's values overflow. Scale X, or lower gamma or degree.")
        if worst <= tol or n_iter >= limit:
            break
        if pairs.is_hard and n_iter >= next_screen:
            _refuse_overlap(cache, pairs, abs(state[1]))
            next_screen *= 4
        batch = _next_batch(violations, is_kept, size)
        rows, part = pairs.rows[batch], state.take(batch, axis=1)
        slots, block = cache.fetch(rows), np.empty((len(batch), len(batch)))
        _gather(store, slots, rows, block)
        part[4] = block.diagonal()
        goal, allowed = max(0.9 * tol, _PROGRESS * worst), min(_STEPS_PER_BATCH, limit - n_iter)
        n_steps = _descend(
            part, block, np.searchsorted(batch, starts), links, limits, goal, allowed
        )
        if n_steps < 0:
            raise inseparable("Equal rows have different levels")
        _add_rows(store, slots, part[1] - state[1, batch], scores)
        state[1, batch], n_iter = part[1], n_iter + max(n_steps, 1)
        free = batch[(part[2] < part[1]) & (part[1] < part[3])]
        is_kept[:] = False
        is_kept[free if rng is None else rng.permutation(free)[: size // 2]] = True
    coef = np.bincount(pairs.rows, state[1], pairs.n_rows)
    squared_norm = float(coef @ scores)
    bound = float(abs(state[1]).sum()) - squared_norm / 2
    return Solution(coef, scores, squared_norm, bound, n_iter, bool(worst <= tol))
