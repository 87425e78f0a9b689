"""The losses: each turns scores of shape (outputs, rows) into a value and two derivatives.

A loss has unpenalised offsets of its own: intercepts, or thresholds. Its weights sum to one.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from siftlearn._core.arrays import Array, frozen
from siftlearn._core.jit import kernel
from siftlearn._core.links import LinkTerms, link_terms, marginal_thresholds

_TINY = 1e-150


@dataclass
class Terms:
    """A loss to second order, when each output has an intercept.

    A row's Hessian is diag(curvature) minus the outer product of `coupling` with itself.
    The "reduced" derivatives are those left once the offsets follow the scores optimally.
    They ignore a shift of all scores, so the solver never has to centre X.
    """

    value: float
    gradient: Array
    curvature: Array
    coupling: Array | None = None

    @property
    def mean_curvature(self) -> float:
        """The second derivative in one score, averaged over rows and outputs."""
        coupled = 0.0 if self.coupling is None else np.vdot(self.coupling, self.coupling)
        return float(self.curvature.sum() - coupled) / len(self.curvature)

    def times(self, change: Array) -> Array:
        """Return the Hessian in the scores times a change of the scores."""
        product = self.curvature * change
        if self.coupling is not None:
            product -= self.coupling * (self.coupling * change).sum(axis=0)
        return product

    def cross(self, offset_change: Array) -> Array:
        """Return how the scores' gradient moves with the offsets."""
        return self.times(offset_change[:, None])

    def cross_times(self, output: int, rows: slice, block: Array) -> Array:
        """Return one output's matrix of `cross`, (offsets, rows), times a block of those rows."""
        if self.coupling is None:
            return np.asarray(self.curvature[:, rows] @ block)
        matrix = self.coupling[:, rows] * -self.coupling[output, rows]
        matrix[output] += self.curvature[output, rows]
        return np.asarray(matrix @ block)

    def cross_transposed(self, change: Array) -> Array:
        """Return how the offsets' gradient moves with the scores."""
        return np.asarray(self.times(change).sum(axis=1))

    @cached_property
    def offset_gradient(self) -> Array:
        return np.asarray(self.gradient.sum(axis=1))

    @cached_property
    def offset_inverse(self) -> Array:
        totals = self.curvature.sum(axis=1)
        if self.coupling is None:
            return np.diag(1 / (totals + _TINY))
        hessian = np.diag(totals * (1 + 1e-13) + _TINY) - self.coupling @ self.coupling.T
        # Only differences of intercepts matter, so the largest class keeps its own.
        others = np.delete(np.arange(len(totals)), totals.argmax())
        free, inverse = np.ix_(others, others), np.zeros_like(hessian)
        inverse[free] = np.linalg.inv(hessian[free])
        return inverse

    @cached_property
    def reduced_gradient(self) -> Array:
        return self.gradient - self.cross(self.offset_inverse @ self.offset_gradient)

    def reduced_times(self, change: Array) -> Array:
        return self.times(change - (self.offset_inverse @ self.cross_transposed(change))[:, None])

    def offset_step(self, change: Array) -> Array:
        """Return the Newton step of the offsets that goes with a change of the scores."""
        return -self.offset_inverse @ (self.offset_gradient + self.cross_transposed(change))


@kernel
def _from_edges(edges: Array, codes: Array, lower: Array, upper: Array, out: Array) -> None:
    for row in range(len(codes)):
        out[row] = lower[row] * edges[codes[row]] + upper[row] * edges[codes[row] + 1]


@kernel
def _to_edges(block: Array, codes: Array, lower: Array, upper: Array, out: Array) -> None:
    for row in range(len(codes)):
        below, above = np.uint64(codes[row]), np.uint64(codes[row] + 1)
        for column in range(block.shape[1]):
            out[below, column] += lower[row] * block[row, column]
            out[above, column] += upper[row] * block[row, column]


class _ThresholdTerms(Terms):
    """The same, when the offsets are the thresholds of a cumulative link."""

    def __init__(self, terms: LinkTerms, codes: Array) -> None:
        super().__init__(terms.loss, terms.gradient[None], terms.curvature[None])
        self._terms, self._crosses = terms, (codes, terms.cross_lower, terms.cross_upper)

    def cross(self, offset_change: Array) -> Array:
        change = np.empty_like(self.gradient)
        _from_edges(np.concatenate([[0.0], offset_change, [0.0]]), *self._crosses, change[0])
        return change

    def cross_times(self, output: int, rows: slice, block: Array) -> Array:
        sums = np.zeros((len(self.offset_gradient) + 2, block.shape[1]))
        codes, lower, upper = (own[rows] for own in self._crosses)
        _to_edges(frozen(block), codes, lower, upper, sums)
        return sums[1:-1]

    def cross_transposed(self, change: Array) -> Array:
        return self.cross_times(0, slice(None), change.T)[:, 0]

    @cached_property
    def offset_gradient(self) -> Array:
        return self._terms.threshold_gradient

    @cached_property
    def offset_inverse(self) -> Array:
        hessian = self._terms.threshold_hessian
        return np.linalg.inv(hessian + np.diag(1e-15 * hessian.diagonal() + _TINY))

    def reduced_times(self, change: Array) -> Array:
        return self.times(change) - self.cross(self.offset_inverse @ self.cross_transposed(change))


@dataclass
class Loss:
    """A weighted mean loss. `targets` holds numbers, or codes below `n_labels`."""

    targets: Array
    weights: Array
    n_labels: int = 0

    is_quadratic: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.weights = self.weights / self.weights.sum()

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def label_weights(self) -> Array:
        return np.bincount(self.targets, self.weights, self.n_labels)

    def take(self, rows: Array) -> Self:
        return replace(self, targets=self.targets[rows], weights=self.weights[rows])

    def null_offsets(self) -> Array:
        """Return the best offsets when every score is zero."""
        raise NotImplementedError

    def evaluate(self, scores: Array, offsets: Array) -> Terms | None:
        """Return the loss and its derivatives, or None if the offsets are not allowed."""
        raise NotImplementedError


class SquaredLoss(Loss):
    """Half the squared error."""

    is_quadratic = True

    def null_offsets(self) -> Array:
        pivot = self.targets[self.weights.argmax()]  # Makes the mean of a constant exact.
        return np.array([pivot + self.weights @ (self.targets - pivot)])

    def evaluate(self, scores: Array, offsets: Array) -> Terms:
        errors = scores + (offsets[0] - self.targets)
        gradient = self.weights * errors
        return Terms(0.5 * float(np.vdot(gradient, errors)), gradient, self.weights[None])


class LogisticLoss(Loss):
    """The log-loss of two classes; the score is the log-odds of the second."""

    @cached_property
    def _signs(self) -> Array:
        return 1.0 - 2.0 * self.targets

    def null_offsets(self) -> Array:
        return np.diff(np.log(self.label_weights))

    def evaluate(self, scores: Array, offsets: Array) -> Terms:
        against = (scores + offsets[0]) * self._signs
        tail = np.exp(-np.abs(against))
        value = (np.maximum(against, 0.0) + np.log1p(tail))[0] @ self.weights
        near = 1.0 / (1.0 + tail)
        weighted = self.weights * near
        # The maximum is 1 on the wrong side of the boundary and the tail on the right side.
        gradient = weighted * np.maximum(tail, against > 0) * self._signs
        return Terms(float(value), gradient, weighted * tail * near)


class SoftmaxLoss(Loss):
    """The log-loss of any number of classes, with a score for each."""

    @property
    def n_outputs(self) -> int:
        return self.n_labels

    def null_offsets(self) -> Array:
        return np.log(self.label_weights + _TINY)

    def evaluate(self, scores: Array, offsets: Array) -> Terms:
        own = self.targets, np.arange(len(self.targets))
        shifted = scores + offsets[:, None]
        shifted -= shifted.max(axis=0)
        chances = np.exp(shifted)
        totals = chances.sum(axis=0)
        chances /= totals
        curvature = chances * self.weights
        gradient = curvature.copy()
        gradient[own] -= self.weights
        value = self.weights @ (np.log(totals) - shifted[own])
        return Terms(float(value), gradient, curvature, chances * np.sqrt(self.weights))


@dataclass
class CumulativeLoss(Loss):
    """The negative log-likelihood of a cumulative link. Every level needs some weight."""

    link: str = "logit"
    n_threads: int = 1

    @cached_property
    def _codes(self) -> Array:
        return self.targets.astype(np.uint32)  # Unsigned positions need no wraparound test.

    def null_offsets(self) -> Array:
        return marginal_thresholds(self.link, self.label_weights)

    def evaluate(self, scores: Array, offsets: Array) -> Terms | None:
        if not (offsets[1:] > offsets[:-1]).all():
            return None
        terms = link_terms(
            self.link, scores[0], self.targets, offsets, self.weights, self.n_threads
        )
        return _ThresholdTerms(terms, self._codes)


def class_loss(codes: Array, weights: Array, n_classes: int) -> Loss:
    """Return the log-loss for that many classes."""
    return (LogisticLoss if n_classes == 2 else SoftmaxLoss)(codes, weights, n_classes)
