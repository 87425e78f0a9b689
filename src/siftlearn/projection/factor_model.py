"""Probabilistic PCA: row = mean + loadings @ z + noise, with z standard normal.

EM maximises the likelihood of the present cells. Each row's posterior over z needs the products
of the loadings summed over its present columns, and each column's regression needs z's moments
summed over its present rows. Both are one matrix product with the mask of present cells.
"""

import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from sklearn.exceptions import ConvergenceWarning

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.blas import blas_threads_for, one_blas_thread
from siftlearn._core.state import record, require
from siftlearn.projection.axes import Axes, principal_axes, signed_axes
from siftlearn.projection.blocks import block_rows, map_blocks, sum_blocks
from siftlearn.projection.cells import (
    cells_of,
    dense,
    holed_columns,
    mean_filled,
    movable_origin,
    present_moments,
    scaled,
    split_holes,
    with_cells,
)
from siftlearn.projection.eigen import require_finite
from siftlearn.projection.packed import add_outer_products, packed_size, sweep
from siftlearn.projection.residuals import Residuals

# A row costs the cube of the rank, and a column with holes holds its square.
MAX_RANK = 100
_NOISE_FLOOR = 1e-12  # As a share of the mean column's variance.
_MAX_LANES = 512


class _Rows:
    """A table with holes, moved near `mean` so that its sums of squares stay accurate."""

    def __init__(self, X: Matrix, mean: Array) -> None:
        self.origin, self.holed = movable_origin(X, mean), holed_columns(X)
        self.values, holes = split_holes(X, self.origin)
        self._holes = holes if self.holed.all() else holes[:, np.flatnonzero(self.holed)]

    def present(self, start: int, stop: int) -> Array:
        """Return the mask of the holed columns, then a column of ones for all the others."""
        mask = np.ones((stop - start, self._holes.shape[1] + 1))
        np.logical_not(dense(self._holes[start:stop]), out=mask[:, :-1])
        return mask


class _Posterior:
    """The distribution of z in each row, under one model."""

    def __init__(self, rows: _Rows, model: "FactorModel") -> None:
        self._rows, self._noise = rows, model.noise
        self.rank = rank = model.loadings.shape[1]
        both = np.column_stack([model.loadings, rows.origin - model.mean])
        self._cross = both * np.append(np.ones(rank), 2.0)
        holed, complete = both[rows.holed].T, both[~rows.holed]
        self._products = np.zeros((packed_size(rank + 1), holed.shape[1] + 1))
        add_outer_products(self._products, 0.0, np.pad(holed, ((0, 0), (0, 1))).copy())
        shared = complete.T @ complete + np.diag(np.append(np.full(rank, model.noise), 0.0))
        self._products[:, -1] = shared[np.tril_indices(rank + 1)]
        self.block = min(block_rows(len(self._products) + holed.shape[1]), _MAX_LANES)

    def solve(self, values: Matrix, present: Array) -> tuple[Array, Array]:
        """Return each row's swept matrix and its pivots; `means` reads z from the former."""
        swept = self._products @ present.T
        swept[packed_size(self.rank) :] += (values @ self._cross).T
        return swept, sweep(swept, self.rank, self._noise)

    def means(self, swept: Array) -> Array:
        return swept[packed_size(self.rank) : -1]


@record("factor_model")
@dataclass
class FactorModel:
    """A normal distribution with covariance loadings @ loadingsᵀ + noise × identity.

    It describes the columns after each is divided by its `scale`, if that is given.
    """

    mean: Array  # (columns,)
    loadings: Array  # (columns, rank)
    noise: float
    scale: Array | None = None

    def __post_init__(self) -> None:
        require(self.loadings.ndim == 2 and self.mean.shape == self.loadings.shape[:1], "loadings")
        require(self.noise > 0, "noise variance")
        require(self.scale is None or self.scale.shape == self.mean.shape, "scales")

    @classmethod
    def from_axes(cls, axes: Axes, rank: int = MAX_RANK) -> "FactorModel":
        """Return the most likely model of complete rows with these principal axes."""
        n_columns = len(axes.mean)
        variances = axes.variances[: min(rank, n_columns - 1)]
        noise = (axes.total_variance - variances.sum()) / (n_columns - len(variances))
        noise = max(noise, _noise_floor(axes))
        lengths = np.sqrt(np.maximum(variances - noise, 0.0))
        return cls(axes.mean, axes.components[: len(variances)].T * lengths, float(noise))

    def axes(self, count: int) -> Axes:
        """Return the principal axes of the model; `count` may be its rank or the column count."""
        n_columns, rank = self.loadings.shape
        vectors, lengths, _ = linalg.svd(self.loadings, full_matrices=count > rank)
        variances = np.pad(lengths**2, (0, count - rank)) + self.noise
        total = lengths @ lengths + n_columns * self.noise
        return signed_axes(self.mean, vectors, variances, total)

    def fill(self, X: Matrix, n_threads: int) -> Matrix:
        """Return a copy of X with each hole at its expected value, given the rest of its row."""
        rows = _Rows(X if self.scale is None else scaled(X, 1 / self.scale), self.mean)
        posterior, filled = _Posterior(rows, self), cells_of(X).astype(np.float64)
        scale = np.ones(len(self.mean)) if self.scale is None else self.scale
        mean = (self.mean * scale)[rows.holed]
        loadings = (self.loadings * scale[:, None])[rows.holed]

        def fill_block(start: int, stop: int) -> None:
            present = rows.present(start, stop)
            swept, _ = posterior.solve(rows.values[start:stop], present)
            expected = posterior.means(swept).T @ loadings.T + mean
            first, last = X.indptr[[start, stop]] if sparse.issparse(X) else (start, stop)
            own = filled[first:last]
            own[np.isnan(own)] = expected[present[:, :-1] == 0]

        map_blocks(fill_block, X.shape[0], posterior.block, n_threads)
        return with_cells(X, filled)


def _noise_floor(axes: Axes) -> float:
    return _NOISE_FLOOR * axes.total_variance / len(axes.mean) or 1.0


class _Step(NamedTuple):
    improved: FactorModel
    loss: float  # Of the model that the step began from: -2 × log-likelihood per present cell.


class _Trainer:
    """One table, and the EM step on it."""

    def __init__(
        self, X: Matrix, weights: Array, mean: Array, noise_floor: float, n_threads: int
    ) -> None:
        self._rows, self._shares = _Rows(X, mean), weights / weights.sum()
        self._noise_floor, self._n_threads = noise_floor, n_threads
        values = self._rows.values
        self._squares = float((self._shares @ with_cells(values, cells_of(values) ** 2)).sum())

    def _expect(self, posterior: _Posterior, noise: float) -> tuple[Array, Array, Array]:
        """Return the moments of (z, 1) per holed column, their products with X, and two sums."""
        rows, rank = self._rows, posterior.rank

        def add(start: int, stop: int) -> Array:
            values, present = rows.values[start:stop], rows.present(start, stop)
            shares = self._shares[start:stop]
            moments, pivots = posterior.solve(values, present)
            sums = moments[-1] @ shares, np.log(pivots).sum(axis=0) @ shares
            add_outer_products(moments, -noise, posterior.means(moments).copy())
            moments[-1] = 1.0
            moments *= shares
            crossed = moments[packed_size(rank) :] @ values
            return np.concatenate([sums, crossed.ravel(), (moments @ present).ravel()])

        total = sum_blocks(add, len(self._shares), posterior.block, self._n_threads)
        sums, crossed, moments = np.split(total, [2, 2 + (rank + 1) * len(rows.origin)])
        return moments.reshape(packed_size(rank + 1), -1), crossed.reshape(rank + 1, -1), sums

    def _regress(self, moments: Array, crossed: Array, overall: Array) -> Array:
        """Return each column's coefficients on (z, 1), of shape (rank + 1, columns)."""
        holed, side = self._rows.holed, len(crossed)
        targets = np.vstack([crossed[:, holed], np.zeros(holed.sum())])

        def solve(start: int, stop: int) -> Array:
            systems = np.vstack([moments[:, start:stop], targets[:, start:stop]])
            sweep(systems, side, _NOISE_FLOOR**2)
            return systems[packed_size(side) : -1]

        coefficients = np.linalg.inv(overall) @ crossed
        size = block_rows(len(moments), 32)
        coefficients[:, holed] = np.hstack(map_blocks(solve, holed.sum(), size, self._n_threads))
        return np.asarray(coefficients)

    def step(self, model: FactorModel) -> _Step:
        """Return a more likely model, and the loss of this one."""
        posterior = _Posterior(self._rows, model)
        rank = posterior.rank
        moments, crossed, (misfit, log_pivots) = self._expect(posterior, model.noise)
        n_present = moments[-1, :-1].sum() + np.count_nonzero(~self._rows.holed)
        loss = (self._squares + misfit) / model.noise + log_pivots
        loss += (n_present - rank) * np.log(model.noise)
        overall = np.zeros((rank + 1, rank + 1))
        overall[np.tril_indices(rank + 1)] = moments[:, -1]
        overall += np.tril(overall, -1).T
        coefficients = self._regress(moments, crossed, overall)
        noise = (self._squares - np.vdot(coefficients, crossed)) / n_present
        # Parameter expansion: z's own mean and covariance are folded into the model. Without it
        # the loadings' lengths converge at a rate near 1 - noise / variance.
        loadings, z_mean = coefficients[:-1].T, overall[-1, :-1]
        mean = self._rows.origin + coefficients[-1] + loadings @ z_mean
        values, vectors = np.linalg.eigh(overall[:-1, :-1] - np.outer(z_mean, z_mean))
        root = vectors * np.sqrt(np.maximum(values, 0.0)) @ vectors.T
        improved = FactorModel(mean, loadings @ root, max(float(noise), self._noise_floor))
        return _Step(improved, float(loss / n_present))


def _extrapolate(
    start: FactorModel, once: FactorModel, twice: FactorModel, reach: float
) -> tuple[FactorModel, float]:
    """Return where two EM steps are heading (squared extrapolation), and the leap's length."""
    points = [np.column_stack([m.mean, m.loadings]) for m in (start, once, twice)]
    speed, bend = points[1] - points[0], points[2] - 2 * points[1] + points[0]
    length = float(np.clip(np.linalg.norm(speed) / (np.linalg.norm(bend) or np.inf), 1.0, reach))
    point = points[0] + 2 * length * speed + length**2 * bend
    return FactorModel(point[:, 0], point[:, 1:], twice.noise), length


def fit_factor_model(
    X: Matrix, weights: Array, rank: int, tol: float, max_iter: int, n_threads: int
) -> tuple[FactorModel, int]:
    """Return the most likely model of a table with holes, and the number of EM steps taken.

    EM stops once a round of three steps gains less than `tol` in log-likelihood per present cell.
    """
    means, _ = present_moments(X, weights)
    with blas_threads_for(min(X.shape)):
        start = principal_axes(Residuals(mean_filled(X, means), weights, n_threads), max(rank, 1))
    model, floor = FactorModel.from_axes(start, rank), _noise_floor(start)
    if start.total_variance == 0:
        return model, 0
    trainer = _Trainer(X, weights, means, floor, n_threads)
    with one_blas_thread():
        first, n_iter, reach = trainer.step(model), 1, 2.0
        while n_iter < max_iter:
            second = trainer.step(first.improved)
            leap, length = _extrapolate(model, first.improved, second.improved, reach)
            landed = trainer.step(leap)
            # A step from the leap steadies it. If it was a step back, plain EM's result stands.
            is_better = landed.loss < second.loss
            reach = max(reach, 4 * length) if is_better else max(length / 4, 1.0)
            model = (landed if is_better else second).improved
            before, first = first, trainer.step(model)
            n_iter += 3
            if before.loss - first.loss < 2 * tol:
                return first.improved, n_iter
    warnings.warn(
        f"The model of the missing cells did not converge in {max_iter} steps. Raise max_iter or "
        "tol, or ask for fewer components.",
        ConvergenceWarning,
        stacklevel=3,
    )
    return first.improved, n_iter


def fit_standardized_model(
    X: Matrix, weights: Array, rank: int, tol: float, max_iter: int, n_threads: int
) -> tuple[FactorModel, int]:
    """Like `fit_factor_model`, with noise in proportion to each column's variance."""
    variances = present_moments(X, weights)[1]
    require_finite(variances)
    scale = np.sqrt(np.where(variances > 0, variances, 1.0))
    model, n_iter = fit_factor_model(scaled(X, 1 / scale), weights, rank, tol, max_iter, n_threads)
    return replace(model, scale=scale), n_iter


def modest_rank(shape: tuple[int, int], weights: Array) -> int:
    """Return a rank for filling holes that the rows can support, where the user gave none."""
    return int(min(shape[0], shape[1] - 1, max(weights.sum() // 10, 1), 16))
