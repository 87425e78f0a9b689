"""Logistic, softmax and cumulative-logit loss.

Each row keeps exp(score) and multiplies it by exp(value), so a round takes one exponential per
leaf instead of one per row.
"""

from abc import abstractmethod

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.jit import inlined, reduction
from siftlearn._core.links import link_terms, marginal_thresholds
from siftlearn.boosting.criterion import NEWTON, Criterion
from siftlearn.boosting.losses.base import MIN_PENALTY, Loss, class_outputs, log_loss, newton_values

# Far from its optimum a likelihood is nearly linear, and a Newton step would be enormous.
_MAX_STEP = 4.0
_MAX_ODDS = 1e100


@inlined
def _clamped(odds: float) -> float:
    return min(max(odds, 1.0 / _MAX_ODDS), _MAX_ODDS)


@reduction
def _move_logistic(
    factors: Array, leaves: Array, odds: Array, codes: Array, weights: Array, stats: Array
) -> tuple[float, float]:
    for row in range(len(leaves)):
        odds[row] *= factors[leaves[row]]
    gradients = curvatures = 0.0
    for row in range(len(leaves)):
        odds[row] = own = _clamped(odds[row])
        against = 1.0 / (1.0 + own)
        gradient = weights[row] * against * (-1.0 if codes[row] else own)
        curvature = weights[row] * own * against * against
        stats[2 * row], stats[2 * row + 1] = gradient, curvature
        gradients, curvatures = gradients + gradient, curvatures + curvature
    return gradients, curvatures


@reduction
def _move_softmax(
    factors: Array,
    leaves: Array,
    chances: Array,
    codes: Array,
    weights: Array,
    stats: Array,
    totals: Array,
) -> None:
    n_classes = factors.shape[1]
    # All classes step at once, which the diagonal of the Hessian alone would overdo.
    damping = n_classes / (n_classes - 1)
    for part in range(len(totals)):
        totals[part] = 0.0
    for row in range(len(leaves)):
        own, factor, pairs, total = chances[row], factors[leaves[row]], stats[row], 0.0
        for output in range(n_classes):
            total += own[output] * factor[output]
        scale, weight, code = 1.0 / total, weights[row], codes[row]
        for output in range(n_classes):
            own[output] = chance = _clamped(own[output] * factor[output] * scale)
            pairs[2 * output] = weight * (chance - (output == code))
            pairs[2 * output + 1] = weight * damping * chance * (1.0 - chance)
        for part in range(len(totals)):
            totals[part] += pairs[part]


@reduction
def _move_cumulative(
    factors: Array,
    leaves: Array,
    odds: Array,
    uppers: Array,
    lowers: Array,
    weights: Array,
    stats: Array,
) -> tuple[float, float]:
    """`uppers` and `lowers` hold exp(threshold) on either side of each row's level."""
    for row in range(len(leaves)):
        odds[row] *= factors[leaves[row]]
    gradients = curvatures = 0.0
    for row in range(len(leaves)):
        odds[row] = own = _clamped(odds[row])
        higher, lower = own / (own + uppers[row]), lowers[row] / (own + lowers[row])
        gradient = weights[row] * (higher - lower)
        curvature = weights[row] * (higher * (1.0 - higher) + lower * (1.0 - lower))
        stats[2 * row], stats[2 * row + 1] = gradient, curvature
        gradients, curvatures = gradients + gradient, curvatures + curvature
    return gradients, curvatures


class _LikelihoodLoss(Loss):
    def _start(self, penalty: float) -> None:
        n_models, n_rows, n_outputs, _ = self.stats.shape
        self.criterion = Criterion(NEWTON, max(penalty, MIN_PENALTY), 1.0)
        self._odds = np.ones((n_models, n_rows * n_outputs))
        self._flat_stats = self.stats.reshape(n_models, -1)
        roots = np.repeat(np.arange(n_models, dtype=np.uint32), n_rows).reshape(n_models, n_rows)
        self._move_rows(np.exp(self.intercepts), roots)

    @abstractmethod
    def _move_rows(self, factors: Array, leaf_of: Array) -> None:
        """Multiply each row's odds by its leaf's factors, and refresh `stats` and `totals`."""

    def step(self, nodes: Array, totals: Array, leaf_of: Array, rate: float) -> tuple[Array, None]:
        values = np.empty(totals.shape[:2])
        newton_values(totals, self.criterion.smoothing, _MAX_STEP, rate, values)
        self._move_rows(np.exp(values), leaf_of)
        return values, None


def _label_weights(codes: Array, weights: Array, n_labels: int) -> Array:
    return np.array([np.bincount(c, w, n_labels) for c, w in zip(codes, weights, strict=True)])


class ClassLoss(_LikelihoodLoss):
    """Logistic loss for two classes, softmax for more."""

    def __init__(self, codes: Array, weights: Array, n_classes: int, penalty: float) -> None:
        super().__init__(codes, weights, class_outputs(n_classes))
        totals = _label_weights(codes, weights, n_classes)
        logs = np.log(np.maximum(totals / totals.sum(axis=1, keepdims=True), 1e-30))
        self.intercepts = logs[:, 1:] - logs[:, :1] if n_classes == 2 else logs
        self._start(penalty)

    def _move_rows(self, factors: Array, leaf_of: Array) -> None:
        for model, leaves in enumerate(leaf_of):
            odds, stats = self._odds[model], self._flat_stats[model]
            rows = self.targets[model], self.weights[model]
            if factors.shape[1] == 1:
                self.totals[model, 0] = _move_logistic(factors.ravel(), leaves, odds, *rows, stats)
            else:
                chances, pairs = odds.reshape(len(leaves), -1), stats.reshape(len(leaves), -1)
                _move_softmax(factors, leaves, chances, *rows, pairs, self.totals[model].ravel())

    def total_loss(self, model: int, scores: Array, rows: Array, weights: Array) -> float:
        return log_loss(scores, self.targets[model, rows], weights)


class CumulativeLogitLoss(_LikelihoodLoss):
    """Proportional odds. The thresholds take Newton steps between rounds; every level has rows."""

    def __init__(self, codes: Array, weights: Array, n_levels: int, penalty: float) -> None:
        super().__init__(codes, weights, 1)
        totals = _label_weights(codes, weights, n_levels)
        self._bounds = np.empty((len(codes), 2, codes.shape[1]))
        self._set_thresholds(np.array([marginal_thresholds("logit", own) for own in totals]))
        self._n_rounds = self._next_refit = 0
        self._start(penalty)

    def _set_thresholds(self, thresholds: Array) -> None:
        self.thresholds = thresholds
        for model, codes in enumerate(self.targets):
            edges = np.concatenate([[0], np.exp(thresholds[model].clip(-500, 500)), [np.inf]])
            self._bounds[model] = edges[1:][codes], edges[codes]

    def _move_rows(self, factors: Array, leaf_of: Array) -> None:
        for model, leaves in enumerate(leaf_of):
            uppers, lowers = self._bounds[model]
            odds, weights, stats = self._odds[model], self.weights[model], self._flat_stats[model]
            self.totals[model, 0] = _move_cumulative(
                factors.ravel(), leaves, odds, uppers, lowers, weights, stats
            )

    def _refitted_thresholds(self, model: int) -> Array:
        current, scores = self.thresholds[model], np.log(self._odds[model])
        terms = link_terms("logit", scores, self.targets[model], current, self.weights[model])
        hessian = terms.threshold_hessian + MIN_PENALTY * np.eye(len(current))
        move = -np.linalg.solve(hessian, terms.threshold_gradient)
        move /= max(1.0, np.abs(move).max())
        # No gap may lose more than half its width, which keeps the thresholds in order.
        gaps = np.diff(current)
        wanted = np.maximum(gaps + np.diff(move), np.maximum(0.5 * gaps, 1e-10))
        rebuilt = np.append(0, np.cumsum(wanted))
        anchor = np.argmax(np.abs(terms.threshold_gradient))
        refitted: Array = rebuilt + (current + move - rebuilt)[anchor]
        return refitted

    def step(self, nodes: Array, totals: Array, leaf_of: Array, rate: float) -> tuple[Array, None]:
        values, _ = super().step(nodes, totals, leaf_of, rate)
        self._n_rounds += 1
        if self._n_rounds >= self._next_refit:
            # Scores move less and less, so the thresholds can follow less and less often.
            self._next_refit = self._n_rounds + 2 + self._n_rounds // 6
            self._set_thresholds(np.array([*map(self._refitted_thresholds, range(len(leaf_of)))]))
            self._move_rows(np.ones_like(values), leaf_of)
        return values, None

    def total_loss(self, model: int, scores: Array, rows: Array, weights: Array) -> float:
        codes = self.targets[model, rows]
        return link_terms("logit", scores[:, 0], codes, self.thresholds[model], weights).loss
