"""What the boosting loop asks of a loss."""

from abc import ABC, abstractmethod

import numpy as np

from siftlearn._core.arrays import Array, aligned_zeros
from siftlearn._core.jit import kernel
from siftlearn._core.predictors import log_softmax
from siftlearn.boosting.criterion import Criterion
from siftlearn.boosting.source import Rescaling

# Keeps an unpenalised leaf with no curvature from dividing by zero.
MIN_PENALTY = 1e-9


class Loss(ABC):
    """The training state of several models at once.

    `targets` and `weights` have shape (models, rows); a row that does not train a model has
    weight zero there. Scores and values have one column per output.
    """

    criterion: Criterion
    # Whether a round changes each row's pair by a linear map that depends on its leaf alone.
    rescales = False
    # Whether the method is defined by the best split of each round, so that none other will do.
    is_exact = False
    # Reported scores are this many times the values that `step` returns.
    unit = 1.0

    def __init__(self, targets: Array, weights: Array, n_outputs: int) -> None:
        self.targets, self.weights = np.ascontiguousarray(targets), weights
        self.stats = aligned_zeros(*weights.shape, n_outputs, 2)
        self.totals = np.zeros((len(weights), n_outputs, 2))  # `stats` summed over the rows.
        self.intercepts = np.zeros((len(weights), n_outputs))
        self.thresholds = np.empty((len(weights), 0))  # For ratings; replaced, never changed.

    @abstractmethod
    def step(
        self, nodes: Array, totals: Array, leaf_of: Array, rate: float
    ) -> tuple[Array, Rescaling | None]:
        """Give `nodes` their values, of shape (nodes, outputs), and move the rows by them."""

    @abstractmethod
    def total_loss(self, model: int, scores: Array, rows: Array, weights: Array) -> float:
        """Return the weighted loss by which early stopping judges `scores` on held-out `rows`."""


def class_outputs(n_classes: int) -> int:
    """Two classes share one score, their log-odds."""
    return 1 if n_classes == 2 else n_classes


def class_log_probabilities(scores: Array) -> Array:
    """Turn scores of shape (rows, outputs) into log-probabilities of shape (rows, classes)."""
    if scores.shape[1] > 1:
        return log_softmax(scores)
    odds = scores[:, 0]
    shared = np.log1p(np.exp(-np.abs(odds)))
    return np.array([np.minimum(-odds, 0) - shared, np.minimum(odds, 0) - shared]).T


def log_loss(scores: Array, codes: Array, weights: Array) -> float:
    return -float(weights @ class_log_probabilities(scores)[np.arange(len(codes)), codes])


@kernel
def newton_values(totals: Array, penalty: float, limit: float, rate: float, values: Array) -> None:
    """Write each node's Newton step, clipped to `limit` and scaled by `rate`."""
    for node in range(len(values)):
        for output in range(values.shape[1]):
            step = -totals[node, output, 0] / (max(totals[node, output, 1], 0.0) + penalty)
            values[node, output] = rate * min(max(step, -limit), limit)
