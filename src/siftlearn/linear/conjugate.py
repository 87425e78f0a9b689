"""Newton steps by conjugate gradients, for ridge and unpenalised fits of many features."""

from functools import cached_property
from itertools import pairwise, product

import numpy as np

from siftlearn._core.arrays import Array, aligned_zeros
from siftlearn._core.jit import reduction
from siftlearn._core.threads import spans, thread_map
from siftlearn._core.vectors import LANES, load, repeat, store
from siftlearn.linear.design import Design, to_features, to_scores
from siftlearn.linear.newton import Point, Step

_MAX_ITERATIONS = 500
_MAX_KERNEL_ROWS = 3000
_ENTRIES_PER_TASK = 1 << 18


@reduction
def _kernel_product(
    starts: Array, rows: Array, cells: Array, factors: Array, vectors: Array, out: Array
) -> None:
    """Add X diag(factors) X' vectors to `out`, for sixteen vectors, reading each column once."""
    for column in range(len(factors)):
        sums = repeat(0.0, out)
        for entry in range(starts[column], starts[column + 1]):
            sums = sums + repeat(cells[entry], out) * load(vectors, rows[entry] * LANES)
        sums = sums * repeat(factors[column], out)
        for entry in range(starts[column], starts[column + 1]):
            at = rows[entry] * LANES
            store(out, at, load(out, at) + repeat(cells[entry], out) * sums)


class FeatureSpace:
    """Steps in the coefficients themselves, preconditioned by the columns' variances."""

    def __init__(self, design: Design, n_outputs: int) -> None:
        self.design, self.alpha = design, 0.0
        self._vector = np.zeros((n_outputs, self._size()))

    def _size(self) -> int:
        return int(self.design.X.shape[1])

    def coef(self) -> Array:
        return self._vector.copy()

    def _pull(self, by_row: Array) -> Array:
        """Turn a gradient in the scores into a gradient in this space."""
        return to_features(self.design.X, by_row)

    def _shrink(self, vector: Array) -> Array:
        """Return the penalty's gradient."""
        return np.asarray(self.alpha * self.design.scales**2 * vector)

    def _precondition(self, residual: Array, bend: float) -> tuple[Array, Array]:
        """Turn a gradient into a direction, and return that with its scores."""
        design = self.design
        diagonal = bend * design.deviations**2 + self.alpha * design.scales**2
        direction = residual / np.where(design.deviations > 0, diagonal, np.inf)
        return direction, to_scores(design.X, direction)

    def _pair(self, vector: Array, scores: Array, gradient: Array) -> float:
        """Return the inner product of a direction, which has these scores, and a gradient."""
        return float(np.vdot(vector, gradient))

    def penalty_value(self, point: Point) -> float:
        return 0.5 * self._pair(self._vector, point.scores, self._shrink(self._vector))

    def propose(self, point: Point, enough: float) -> Step:
        terms, shrink = point.terms, self._shrink(self._vector)
        bend = max(terms.mean_curvature, 1e-100)
        residual = -self._pull(terms.reduced_gradient) - shrink
        direction, scores = self._precondition(residual, bend)
        size = self._pair(direction, scores, residual)
        step, step_scores, total = np.zeros_like(direction), np.zeros_like(scores), 0.0
        # Far from the optimum the model is rough, and a rough solution of it will do.
        nearness = 0.0 if point.loss.is_quadratic else point.last_gain / point.null_value
        accuracy = float(np.clip(np.sqrt(max(nearness, 0.0)), 1e-2, 0.3))
        for count in range(1, _MAX_ITERATIONS + 1):
            bent, shrunk = terms.reduced_times(scores), self._shrink(direction)
            curvature = np.vdot(scores, bent) + self._pair(direction, scores, shrunk)
            if not (size > 0 and curvature > 0):
                break
            length = size / curvature
            step += length * direction
            step_scores += length * scores
            total += (gain := 0.5 * length * size)
            if count * gain <= max(accuracy * total, 0.01 * enough):
                break
            residual -= length * (self._pull(bent) + shrunk)
            fresh, fresh_scores = self._precondition(residual, bend)
            previous, size = size, self._pair(fresh, fresh_scores, residual)
            direction = fresh + size / previous * direction
            scores = fresh_scores + size / previous * scores
        linear = self._pair(step, step_scores, shrink)
        square = self._pair(step, step_scores, self._shrink(step))

        def take(share: float) -> None:
            self._vector += share * step

        def penalty_change(share: float) -> float:
            return share * (linear + 0.5 * share * square)

        return Step(step_scores, penalty_change, take, may_stretch=self.alpha > 0)


class RowSpace(FeatureSpace):
    """Steps in a, where coef = a·X / scales². With more features than rows, a is the shorter."""

    def _size(self) -> int:
        return int(self.design.X.shape[0])

    @cached_property
    def _factors(self) -> Array:
        return np.where(self.design.deviations > 0, self.design.scales**-2.0, 0.0)

    @cached_property
    def _kernel(self) -> Array:
        X, roots = self.design.X, np.sqrt(self._factors)
        kernel = np.zeros((len(X), len(X)))
        for start, stop in spans(X.shape[1], 2048):
            block = X[:, start:stop] * roots[start:stop]
            kernel += block @ block.T
        return kernel

    def coef(self) -> Array:
        return to_features(self.design.X, self._vector) * self._factors

    def _pull(self, by_row: Array) -> Array:
        return by_row

    def _shrink(self, vector: Array) -> Array:
        return self.alpha * vector

    def _precondition(self, residual: Array, bend: float) -> tuple[Array, Array]:
        X = self.design.X
        if self.design.is_sparse and len(residual) > 1:
            return residual.copy(), self._sparse_product(residual)
        if self.design.is_sparse or len(X) > _MAX_KERNEL_ROWS:
            return residual.copy(), to_scores(X, to_features(X, residual) * self._factors)
        return residual.copy(), residual @ self._kernel

    def _sparse_product(self, residual: Array) -> Array:
        starts, rows, cells = self.design.parts
        groups = spans(len(residual), LANES)
        n_parts = 2 if len(cells) > _ENTRIES_PER_TASK and len(groups) % 2 else 1
        cuts = np.searchsorted(starts, np.linspace(0, len(cells), n_parts + 1).astype(np.uint64))

        def multiply(task: tuple[tuple[int, int], tuple[int, int]]) -> Array:
            (low, high), (first, last) = task
            vectors, out = (aligned_zeros(residual.shape[1], LANES, dtype=float) for _ in range(2))
            vectors[:, : high - low] = residual[low:high].T
            own = starts[first : last + 1], rows, cells, self._factors[first:last]
            _kernel_product(*own, vectors, out)
            return out.T[: high - low]

        tasks = list(product(groups, pairwise(cuts)))
        n_threads = self.design.n_threads if len(cells) > _ENTRIES_PER_TASK else 1
        scores = np.zeros_like(residual)
        for ((low, high), _), part in zip(
            tasks, thread_map(multiply, tasks, n_threads), strict=True
        ):
            scores[low:high] += part
        return scores

    def _pair(self, vector: Array, scores: Array, gradient: Array) -> float:
        return float(np.vdot(scores, gradient))
