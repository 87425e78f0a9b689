"""A Newton subproblem on sparse columns, by coordinate descent with Anderson extrapolation."""

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.jit import reduction
from siftlearn.linear.coordinates import DAMPING, SparseCoordinates
from siftlearn.linear.losses import Terms
from siftlearn.linear.penalty import Penalty

_SWEEPS_PER_ROUND = 6
_MAX_ROUNDS = 200


@reduction
def _fill_diagonal(
    parts: tuple[Array, Array, Array, Array, Array], curvature: Array, out: Array
) -> None:
    starts, rows, cells, slots, outputs = parts
    for at in range(len(out)):
        bends, total = curvature[outputs[at]], 0.0
        for entry in range(starts[slots[at]], starts[slots[at] + 1]):
            total += bends[rows[entry]] * cells[entry] ** 2
        out[at] = total


@reduction
def _sweep(
    parts: tuple[Array, Array, Array, Array, Array],
    hessian: tuple[Array, Array, Array, Array, Array],
    problem: tuple[Array, Array, Array],
    state: tuple[Array, Array, Array, Array],
    visit_zeros: bool,
) -> float:
    """Descend along each coordinate once, and return the gain."""
    starts, rows, cells, slots, outputs = parts
    curvature, coupling, diagonal, crosses, follows = hessian
    gradient, l1, l2 = problem
    coef, change, coupled, offsets = state
    gain = 0.0
    for at in range(len(coef)):
        if coef[at] == 0.0 and not visit_zeros:
            continue
        start, stop, output = starts[slots[at]], starts[slots[at] + 1], outputs[at]
        slope = gradient[at]
        for entry in range(start, stop):
            slope += cells[entry] * curvature[output, rows[entry]] * change[output, rows[entry]]
        if len(coupled):
            for entry in range(start, stop):
                slope -= cells[entry] * coupling[output, rows[entry]] * coupled[rows[entry]]
        for offset in range(len(offsets)):
            slope -= crosses[at, offset] * offsets[offset]
        pull, bend = diagonal[at] * coef[at] - slope, diagonal[at] + l2[at]
        step = (pull - min(max(pull, -l1[at]), l1[at])) / bend - coef[at]
        if step == 0.0:
            continue
        coef[at] += step
        gain += 0.5 * bend * step * step
        for entry in range(start, stop):
            change[output, rows[entry]] += step * cells[entry]
        if len(coupled):
            for entry in range(start, stop):
                coupled[rows[entry]] += step * cells[entry] * coupling[output, rows[entry]]
        for offset in range(len(offsets)):
            offsets[offset] += step * follows[at, offset]
    return gain


def _extrapolated(history: Array) -> Array:
    """Return the mix of the iterates whose mixed steps are shortest, with no sign changed."""
    steps = np.diff(history, axis=0)
    products = steps @ steps.T
    products += np.eye(len(steps)) * (1e-12 * products.trace() + 1e-300)
    mix = np.linalg.solve(products / products.trace(), np.ones(len(steps)))
    guess = (mix / mix.sum()) @ history[1:]
    return np.where(guess * history[-1] > 0, guess, 0.0)


class DescentModel:
    """The quadratic model of a loss over some coefficients, whose Hessian is never formed."""

    def __init__(self, coordinates: SparseCoordinates, terms: Terms) -> None:
        self._coordinates, self._coupling = coordinates, terms.coupling
        self._curvature = np.array(terms.curvature)
        self._crosses = np.ascontiguousarray(coordinates.crosses(terms).T)
        self._follows = self._crosses @ terms.offset_inverse
        own = self._curvature if terms.coupling is None else terms.curvature - terms.coupling**2
        raw = np.empty(len(self._crosses))
        _fill_diagonal(coordinates.parts, own, raw)
        reduced = raw - np.einsum("ij,ij->i", self._crosses, self._follows)
        floor = DAMPING * np.abs(raw) + 1e-30 * coordinates.variances[coordinates.features]
        self._diagonal = np.maximum(reduced, 0.0) + floor

    def _state(self, coef: Array, start: Array) -> tuple[Array, Array, Array, Array]:
        change = self._coordinates.to_scores(coef - start)
        coupled = np.empty(0) if self._coupling is None else (self._coupling * change).sum(axis=0)
        return coef, change, coupled, (coef - start) @ self._follows

    def minimise(self, gradient: Array, start: Array, penalty: Penalty, enough: float) -> Array:
        """Return coefficients from which a sweep gains little, next to the gain so far."""
        coupling = self._curvature if self._coupling is None else self._coupling
        hessian = self._curvature, coupling, self._diagonal, self._crosses, self._follows
        fixed = self._coordinates.parts, hessian, (gradient, penalty.l1, penalty.l2)

        def value(coef: Array, change: Array, coupled: Array, offsets: Array) -> float:
            bend = np.vdot(change, self._curvature * change) - coupled @ coupled
            bend -= (coef - start) @ self._crosses @ offsets
            return float(gradient @ (coef - start) + 0.5 * bend) + penalty.change(start, coef)

        state, total = self._state(start.copy(), start), 0.0
        history = np.empty((_SWEEPS_PER_ROUND, len(start)))
        for _ in range(_MAX_ROUNDS):
            visit_zeros = True
            for sweep in range(_SWEEPS_PER_ROUND):
                gain = _sweep(*fixed, state, visit_zeros)
                total += gain
                is_small = gain <= max(3e-4 * total, 1e-3 * enough)
                if is_small and visit_zeros:
                    return state[0]
                history[sweep], visit_zeros = state[0], is_small
            guess = self._state(_extrapolated(history), start)
            if value(*guess) < value(*state):
                state = guess
        return state[0]
