"""Exponential and squared loss, under which a leaf changes its rows' pairs by one linear map."""

import math

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.jit import inlined, kernel, reduction
from siftlearn.boosting.criterion import DISCRETE, NEWTON, REAL, Criterion
from siftlearn.boosting.losses.base import MIN_PENALTY, Loss, class_outputs, log_loss, newton_values
from siftlearn.boosting.source import Rescaling

# Real AdaBoost adds half a row's weight to each class, so that a pure side's vote is finite.
_PRIOR_WEIGHT = 0.5
_MIN_ERROR = 1e-10
_MAX_VOTE = 15.0


@inlined
def _mapped(
    scale: float, shift: float, gradient: float, curvature: float, is_exponential: bool
) -> tuple[float, float]:
    gradient = scale * gradient + shift * curvature
    # Mapping the weight too would let its rounding error grow as fast as the weight shrinks.
    return gradient, abs(gradient) if is_exponential else curvature


@reduction
def _apply_maps(
    maps: Array, leaf_of: Array, is_exponential: bool, stats: Array, totals: Array
) -> None:
    n_outputs = totals.shape[1]
    for model in range(len(leaf_of)):
        leaves, own = leaf_of[model], stats[model]
        if n_outputs == 1:
            gradients = curvatures = 0.0
            is_one_stump = len(leaf_of) == 1 and len(maps) == 12
            lefts, rights = (maps[4], maps[5]) if is_one_stump else (0.0, 0.0), (maps[-4], maps[-3])
            for row in range(len(leaves)):
                if is_one_stump:  # A choice between two maps is quicker than a look-up.
                    scale, shift = lefts if leaves[row] == 1 else rights
                else:
                    scale, shift = maps[4 * leaves[row]], maps[4 * leaves[row] + 1]
                pair = _mapped(scale, shift, own[2 * row], own[2 * row + 1], is_exponential)
                own[2 * row], own[2 * row + 1] = pair
                gradients, curvatures = gradients + pair[0], curvatures + pair[1]
            totals[model, 0, 0], totals[model, 0, 1] = gradients, curvatures
            continue
        for output in range(n_outputs):
            totals[model, output, 0] = totals[model, output, 1] = 0.0
        for row in range(len(leaves)):
            mix, pairs = maps[4 * n_outputs * leaves[row] :], own[2 * n_outputs * row :]
            for output in range(n_outputs):
                at = 2 * output
                pair = _mapped(
                    mix[2 * at], mix[2 * at + 1], pairs[at], pairs[at + 1], is_exponential
                )
                pairs[at], pairs[at + 1] = pair
                totals[model, output, 0] += pair[0]
                totals[model, output, 1] += pair[1]


@kernel
def _vote(
    nodes: Array,
    totals: Array,
    is_discrete: bool,
    rate: float,
    n_models: int,
    values: Array,
    maps: Array,
) -> float:
    """Write each node's votes and the map that reweights its rows; return the largest vote."""
    errors, before, after = np.zeros(n_models), np.zeros(n_models), np.zeros(n_models)
    for index in range(len(nodes)):
        for output in range(values.shape[1] if nodes[index]["source"] < 0 else 0):
            gradient, weight = totals[index, output, 0], totals[index, output, 1]
            errors[nodes[index]["model"]] += 0.5 * (weight - abs(gradient))
            before[nodes[index]["model"]] += weight
    largest = 0.0
    for index in range(len(nodes)):
        model = nodes[index]["model"]
        error = max(errors[model] / before[model], _MIN_ERROR)
        for output in range(values.shape[1]):
            gradient, weight = totals[index, output, 0], totals[index, output, 1]
            for_it, against = (
                max(0.5 * (weight - gradient), 0.0),
                max(0.5 * (weight + gradient), 0.0),
            )
            if is_discrete:
                odds = (1 - error) / error if gradient < -1e-12 * weight else error / (1 - error)
            else:
                odds = (for_it + _PRIOR_WEIGHT) / (against + _PRIOR_WEIGHT)
            vote = min(max(0.5 * rate * math.log(odds), -_MAX_VOTE), _MAX_VOTE)
            values[index, output] = vote
            if nodes[index]["source"] < 0:
                after[model] += for_it * math.exp(-vote) + against * math.exp(vote)
                largest = max(largest, abs(vote))
    for index in range(len(nodes)):
        # The total weight stays what it was, so that nothing underflows in a long run.
        scale = before[nodes[index]["model"]] / after[nodes[index]["model"]]
        for output in range(values.shape[1]):
            mix = maps[index, output]
            mix[0, 0] = mix[1, 1] = scale * math.cosh(values[index, output])
            mix[0, 1] = mix[1, 0] = scale * math.sinh(values[index, output])
    return largest


class _RescalingLoss(Loss):
    rescales, _is_exponential = True, False

    def _start(self, gradients: Array) -> None:
        self.stats[..., 0] = gradients * self.weights[..., None]
        self.stats[..., 1] = self.weights[..., None]
        self.totals[:] = np.einsum("mrop->mop", self.stats)
        self._flat_stats = self.stats.reshape(len(self.stats), -1)

    def _move_rows(self, maps: Array, leaf_of: Array, growth: float) -> Rescaling:
        _apply_maps(maps.ravel(), leaf_of, self._is_exponential, self._flat_stats, self.totals)
        return Rescaling(maps, leaf_of, growth)


class ExponentialLoss(_RescalingLoss):
    """AdaBoost for two classes, and AdaBoost.MH for more."""

    is_exact = _is_exponential = True

    def __init__(
        self, codes: Array, weights: Array, n_classes: int, is_discrete: bool, max_depth: int
    ) -> None:
        super().__init__(codes, weights, class_outputs(n_classes))
        self._is_discrete = is_discrete
        # Twice the sum of votes estimates the log-odds of two classes.
        self.unit = 2.0 if n_classes == 2 else 1.0
        own_classes = np.arange(n_classes)[-self.totals.shape[1] :]
        self._start(np.where(codes[..., None] == own_classes, -1.0, 1.0))
        trace = 1e-6 * float(weights.sum(axis=1).max())
        # Error alone often sees no gain in a split that helps the next level, so discrete trees
        # split by the Gini index, which is the Newton score of these pairs.
        kind = REAL if not is_discrete else DISCRETE if max_depth == 1 else NEWTON
        self.criterion = Criterion(kind, trace)

    def step(
        self, nodes: Array, totals: Array, leaf_of: Array, rate: float
    ) -> tuple[Array, Rescaling]:
        values, maps = np.empty(totals.shape[:2]), np.empty((*totals.shape, 2))
        largest = _vote(nodes, totals, self._is_discrete, rate, len(leaf_of), values, maps)
        return values, self._move_rows(maps, leaf_of, 2 * largest)

    def total_loss(self, model: int, scores: Array, rows: Array, weights: Array) -> float:
        # Held-out exponential loss is decided by its one worst row.
        return log_loss(self.unit * scores, self.targets[model, rows], weights)


class SquaredLoss(_RescalingLoss):
    """Least squares, on targets scaled to unit variance."""

    def __init__(self, numbers: Array, weights: Array, penalty: float) -> None:
        means = np.average(numbers, axis=1, weights=weights, keepdims=True)
        reach = np.abs(numbers - means).max() or 1.0
        variance = np.average(((numbers - means) / reach) ** 2, weights=weights)
        self.unit = float(reach * np.sqrt(variance)) or 1.0
        super().__init__(numbers / self.unit, weights, 1)
        self.intercepts = means / self.unit
        self._start(((means - numbers) / self.unit)[..., None])
        self.criterion = Criterion(NEWTON, max(penalty, MIN_PENALTY), 1.0)
        self._total_weight = float(weights.sum())

    def step(
        self, nodes: Array, totals: Array, leaf_of: Array, rate: float
    ) -> tuple[Array, Rescaling]:
        kind, penalty, variance = self.criterion
        values, maps = np.empty((len(nodes), 1)), np.empty((len(nodes), 1, 2, 2))
        newton_values(totals, penalty, np.inf, rate, values)
        variance += _shift_maps(nodes, totals, values, maps) / self._total_weight
        self.criterion = Criterion(kind, penalty, max(variance, 0.0))
        return values, self._move_rows(maps, leaf_of, 0.0)

    def total_loss(self, model: int, scores: Array, rows: Array, weights: Array) -> float:
        return float(weights @ (scores[:, 0] - self.targets[model, rows]) ** 2)


@kernel
def _shift_maps(nodes: Array, totals: Array, values: Array, maps: Array) -> float:
    """Write the maps that add each value to the residuals; return the change in squared error."""
    change = 0.0
    for index in range(len(nodes)):
        mix, value = maps[index, 0], values[index, 0]
        mix[0, 0], mix[0, 1], mix[1, 0], mix[1, 1] = 1.0, value, 0.0, 1.0
        if nodes[index]["source"] < 0:
            change += value * (2 * totals[index, 0, 0] + value * totals[index, 0, 1])
    return change
