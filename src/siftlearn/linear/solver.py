"""The one solver: mean loss + alpha·(l1_ratio·|b|₁ + (1 − l1_ratio)·|b|²/2), b = coef·scales.

A solver starts each `alpha` from its last solution. It picks the kind of Newton step, and with
a lasso part grows a working set until no coefficient outside it would leave zero.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn.linear.conjugate import FeatureSpace, RowSpace
from siftlearn.linear.coordinates import DAMPING, GramCoordinates, SparseCoordinates
from siftlearn.linear.design import Design, to_features
from siftlearn.linear.gram import GramModel
from siftlearn.linear.losses import Loss, Terms
from siftlearn.linear.newton import Outcome, Point
from siftlearn.linear.penalty import Penalty
from siftlearn.linear.working_set import WorkingSet

_MAX_GRAM = 2000
_NARROW = 128  # Up to this many coefficients, a working set would save nothing.
_MAX_RIDGE_GRAM = 400
_MIN_GRAM_DENSITY = 0.15
_MIN_NEWCOMERS = 32
# A coefficient whose gradient is this near to the lasso's threshold will probably pass it.
_LIKELY = 0.9


class Solution(NamedTuple):
    """The offsets go with the design's matrix, so before its shifts are undone."""

    coef: Array  # (outputs, features)
    offsets: Array
    outcome: Outcome
    n_steps: int


class Solver:
    """Fits one loss on one design, at one `alpha` after another."""

    def __init__(
        self, design: Design, loss: Loss, l1_ratio: float, tol: float, max_iter: int
    ) -> None:
        self.design, self.l1_ratio, self.tol, self.max_iter = design, l1_ratio, tol, max_iter
        self.point = Point(loss)
        self._shape = loss.n_outputs, design.X.shape[1]
        self._coef = np.zeros(self._shape).ravel()
        self._has_lasso = l1_ratio > 0
        self._working: WorkingSet | None = None
        self._space: FeatureSpace | None = None
        self._pressures: tuple[int, Array] | None = None

    def pressures(self) -> Array:
        """Return, for each coefficient, the lasso strength below which it would leave zero."""
        if self._pressures is None or self._pressures[0] != self.point.n_steps:
            design = self.design
            gradient = to_features(design.X, self.point.terms.reduced_gradient)
            scaled = np.abs(gradient, out=gradient)
            scaled *= (design.deviations > 0) / design.scales
            self._pressures = self.point.n_steps, scaled
        return self._pressures[1]

    def solve(self, alpha: float) -> Outcome:
        """Move to the optimum for `alpha`."""
        size, self._has_lasso = self._shape[0] * len(self.design.usable), alpha * self.l1_ratio > 0
        if size == 0 or self.point.null_value == 0:
            return Outcome.CONVERGED
        if self._has_lasso and size > _NARROW:
            return self._solve_in_working_sets(alpha)
        if self._has_lasso or (self._space is None and self._suits_gram(alpha, size)):
            return self._descend(self._all_positions(), alpha, self.max_iter)
        if self._space is None:
            n_rows, n_features = self.design.X.shape
            is_even = (self.design.deviations / self.design.scales).max() < 30
            kind = RowSpace if n_features > n_rows and is_even else FeatureSpace
            self._space = kind(self.design, self._shape[0])
        self._space.alpha = alpha
        return self.point.descend(self._space, self.tol, self.max_iter, alpha == 0)

    def solution(self, outcome: Outcome) -> Solution:
        coef = self._coef.reshape(self._shape).copy() if self._space is None else self._space.coef()
        if len(coef) > 1 and not self._has_lasso:
            coef -= coef.mean(axis=0)  # Only differences between classes are determined.
        return Solution(coef, self.point.offsets, outcome, self.point.n_steps)

    def _all_positions(self) -> Array:
        return (np.arange(self._shape[0])[:, None] * self._shape[1] + self.design.usable).ravel()

    def _suits_gram(self, alpha: float, size: int) -> bool:
        """Whether a fit without a lasso part is better off with its Hessian than without."""
        X = self.design.X
        if size <= _NARROW or (alpha == 0 and size <= _MAX_GRAM):
            return True
        limit = min(_MAX_GRAM, X.shape[0]) if self.point.loss.is_quadratic else _MAX_RIDGE_GRAM
        return size <= limit and X.size >= _MIN_GRAM_DENSITY * X.shape[0] * X.shape[1]

    def _descend(self, positions: Array, alpha: float, n_steps: int) -> Outcome:
        design, loss, working = self.design, self.point.loss, self._working
        if working is None or not np.array_equal(positions, working.coordinates.positions):
            explicit = len(positions) <= _MAX_GRAM
            if design.is_sparse and self._has_lasso:
                features, starts = positions % self._shape[1], design.X.indptr
                density = np.mean(starts[features + 1] - starts[features]) / design.X.shape[0]
                is_tiny = design.X.shape[0] * len(positions) ** 2 < 1e6
                explicit = explicit and (density >= _MIN_GRAM_DENSITY or is_tiny)
            kind = GramCoordinates if explicit else SparseCoordinates
            working = WorkingSet(kind(design, self._shape[0], positions), self._coef, loss)
        self._working = working
        scales = design.scales[working.coordinates.features]
        working.penalty = Penalty.of(alpha, self.l1_ratio, scales)
        if working.sample is not None and not (loss.is_quadratic or self._coef.any()):
            self._start_from_sample(working, alpha)
        return self.point.descend(working, self.tol, n_steps, alpha == 0)

    def _start_from_sample(self, working: WorkingSet, alpha: float) -> None:
        """Take the first, rough steps on the sampled rows alone."""
        assert working.sample is not None
        (_, X, loss), coordinates = working.sample, working.coordinates
        if X.shape[1] < self._shape[1]:
            return
        small = Solver(replace(self.design, X=X), loss, self.l1_ratio, 1e-2, 10)
        if small._descend(coordinates.positions, alpha, 10) is Outcome.CONVERGED:
            coef = small._coef[coordinates.positions]
            scores = coordinates.to_scores(coef)
            if self.point.jump(scores, small.point.offsets, working.penalty.value(coef)):
                self._coef[:] = small._coef

    def _solve_in_working_sets(self, alpha: float) -> Outcome:
        threshold = alpha * self.l1_ratio
        last_step = self.point.n_steps + self.max_iter
        outcome, settled = Outcome.STOPPED, np.empty(0, np.intp)
        while True:
            pressures, active = self.pressures().ravel(), np.flatnonzero(self._coef)
            likely = np.flatnonzero(pressures > _LIKELY * threshold)
            likely = likely[self._coef[likely] == 0]
            pressing = likely[pressures[likely] > threshold * (1 + 0.1 * self.tol**0.5)]
            is_done = outcome is Outcome.CONVERGED or not len(active)
            if is_done and np.isin(pressing, settled).all():
                return Outcome.CONVERGED
            if self.point.n_steps >= last_step:
                return Outcome.STOPPED
            room = max(len(active), _MIN_NEWCOMERS * (8 if self.design.is_sparse else 1))
            if len(likely) > room:
                likely = likely[np.argpartition(pressures[likely], -room)[-room:]]
            # A set known to be too small is worth one step only.
            n_steps = 1 if len(pressing) > room else last_step - self.point.n_steps
            positions, first_step = np.sort(np.concatenate([active, likely])), self.point.n_steps
            outcome = self._descend(positions, alpha, n_steps)
            if outcome is Outcome.CONVERGED and self.point.n_steps == first_step + 1:
                # Nothing was gained, and tied columns must not take turns for ever.
                positions = np.concatenate([positions, settled])
            settled = positions


def _covariance(coordinates: GramCoordinates, terms: Terms) -> Array:
    """Return the Hessian of least squares: in one product, if X needs no weights or centring."""
    X, means, variances = coordinates.X, coordinates.means, coordinates.variances
    is_whole = X.shape[1] == len(coordinates.positions)
    if not is_whole or np.ptp(terms.curvature) or np.any(means**2 > variances):
        return coordinates.hessian(terms, X)
    covariance: Array = X.T @ X
    covariance /= len(X)
    covariance -= np.outer(means, means)
    np.fill_diagonal(covariance, covariance.diagonal() * (1 + DAMPING))
    return covariance


class GramPathSolver(Solver):
    """Least squares along a path: after one Gram matrix, no step reads X again."""

    _model: GramModel | None = None

    def solve(self, alpha: float) -> Outcome:
        design, terms, usable = self.design, self.point.terms, self.design.usable
        if self._model is None:
            coordinates = GramCoordinates(design, 1, usable)
            self._model = GramModel(_covariance(coordinates, terms))
            self._null_gradient = coordinates.from_rows(terms.reduced_gradient)
            self._null_offsets = self.point.offsets
            self._means = to_features(design.X, terms.curvature)[0]
        start, penalty = self._coef[usable], Penalty.of(alpha, self.l1_ratio, design.scales[usable])
        gradient = self._null_gradient + self._model.hessian @ start
        value = terms.value + 0.5 * start @ (gradient + self._null_gradient)
        enough = self.tol * max(value, 1e-9 * terms.value)
        self._coef[usable] = self._model.minimise(gradient, start, penalty, enough)
        self.point.offsets = self._null_offsets - self._means @ self._coef
        return Outcome.CONVERGED


def path_solver(design: Design, loss: Loss, l1_ratio: float, tol: float, max_iter: int) -> Solver:
    """Return the solver that suits a long run of alphas."""
    is_tall = 0 < len(design.usable) <= min(_MAX_GRAM, design.X.shape[0])
    kind = GramPathSolver if loss.is_quadratic and is_tall and not design.is_sparse else Solver
    return kind(design, loss, l1_ratio, tol, max_iter)
