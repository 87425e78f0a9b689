"""Split criteria over sums of (gradient, curvature) pairs.

Every loss gives each row and output one such pair. Under exponential loss the pair is
(-label × weight, weight). A split's gain is the `side_score` of its two sides, summed over the
outputs, minus that of the node. Each score is convex in the pair.
"""

import math
from typing import NamedTuple

from siftlearn._core.arrays import Array
from siftlearn._core.jit import inlined

NEWTON, REAL, DISCRETE = 0, 1, 2


class Criterion(NamedTuple):
    """How a loss judges splits."""

    kind: int
    # NEWTON: the L2 penalty on leaf values. REAL: a trace of weight that keeps the square root
    # of a pure side from magnifying rounding errors.
    smoothing: float
    # What one more free parameter gains on average when there is no signal.
    chance_gain: float = 0.0


@inlined
def side_score(kind: int, gradient: float, curvature: float, smoothing: float) -> float:
    """Return how far the loss of one output falls if these rows get their best value."""
    if kind == NEWTON:
        return gradient * gradient / (max(curvature, 0.0) + smoothing)
    if kind == REAL:
        mixed = max(curvature * curvature - gradient * gradient, 0.0)
        return curvature + smoothing - math.sqrt(mixed + smoothing * smoothing)
    return abs(gradient)


@inlined
def node_score(kind: int, total: Array, smoothing: float) -> float:
    """Return the score of an unsplit node whose sums have shape (outputs, 2)."""
    score = 0.0
    for output in range(len(total)):
        score += side_score(kind, total[output, 0], total[output, 1], smoothing)
    return score


@inlined
def split_score(
    kind: int,
    gradient: float,
    curvature: float,
    node_gradient: float,
    node_curvature: float,
    smoothing: float,
) -> float:
    """Return one output's score when a side with these sums is parted from its node."""
    rest = side_score(kind, node_gradient - gradient, node_curvature - curvature, smoothing)
    return side_score(kind, gradient, curvature, smoothing) + rest
