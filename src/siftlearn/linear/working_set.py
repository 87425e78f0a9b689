"""Newton steps over a working set of coefficients, and when their Hessian is renewed."""

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn.linear.coordinates import Coordinates, GramCoordinates, SparseCoordinates
from siftlearn.linear.descent import DescentModel
from siftlearn.linear.gram import GramModel
from siftlearn.linear.losses import Loss
from siftlearn.linear.newton import Point, Step
from siftlearn.linear.penalty import Penalty

# A Hessian is kept while the scores stay within this root mean square of where it was made,
_MAX_DRIFT = 0.1
# and while each step leaves no more than this share of the gain to the next.
_SLOW = 0.05
# Below this many multiplications, a fresh Hessian costs less than the steps it saves.
_CHEAP = 1e6


class WorkingSet:
    """Moves some entries of `coef`, the flattened coefficients, in place."""

    penalty: Penalty

    def __init__(self, coordinates: Coordinates, coef: Array, loss: Loss) -> None:
        self.coordinates, self._coef = coordinates, coef
        self.sample = None
        if isinstance(coordinates, GramCoordinates):
            self.sample = coordinates.sample(loss)
        self._model: GramModel | DescentModel | None = None
        self._made_at: Array = np.empty(0)
        self._age = 0  # Steps taken with this Hessian.
        self._earlier_gain = np.inf

    def penalty_value(self, point: Point) -> float:
        return self.penalty.value(self._coef[self.coordinates.positions])

    def _renew(self, point: Point) -> GramModel | DescentModel:
        self._made_at, self._age = point.scores, 0
        if isinstance(self.coordinates, SparseCoordinates):
            return DescentModel(self.coordinates, point.terms)
        assert isinstance(self.coordinates, GramCoordinates)
        if self.sample is None:
            return GramModel(self.coordinates.hessian(point.terms, self.coordinates.X))
        rows, X, loss = self.sample
        terms = loss.evaluate(point.scores[:, rows], point.offsets)
        assert terms is not None
        return GramModel(self.coordinates.hessian(terms, X))

    def _is_stale(self, point: Point) -> bool:
        is_slow = point.last_share < 1 or _SLOW * self._earlier_gain < point.last_gain < np.inf
        self._earlier_gain = point.last_gain
        is_near = point.last_gain < 1e-3 * point.null_value
        has_failed = is_slow and is_near and (self._age == 1 or point.loss.is_quadratic)
        if self.sample is not None and (has_failed or point.last_share < 0.3):
            self.sample = None  # The sample misses something that matters.
            return True
        if point.loss.is_quadratic:
            return False
        if is_slow or point.scores.shape[1] * len(self.coordinates.positions) ** 2 < _CHEAP:
            return True
        change = point.scores - self._made_at
        drift = np.vdot(change, point.terms.reduced_times(change))
        return bool(drift > _MAX_DRIFT**2 * point.terms.mean_curvature * len(change))

    def propose(self, point: Point, enough: float) -> Step:
        if self._model is None or self._is_stale(point):
            self._model = self._renew(point)
        self._age += 1
        coordinates, penalty = self.coordinates, self.penalty
        start = self._coef[coordinates.positions]
        gradient = coordinates.from_rows(point.terms.reduced_gradient)
        step = self._model.minimise(gradient, start, penalty, enough) - start

        def take(share: float) -> None:
            self._coef[coordinates.positions] = start + share * step

        scores = coordinates.to_scores(step)
        return Step(scores, lambda share: penalty.change(start, start + share * step), take)
