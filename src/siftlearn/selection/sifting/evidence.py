"""The test of one column given some others, and q-values from many such tests."""

from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import lapack

from siftlearn._core.arrays import Array
from siftlearn.selection.sifting.shapes import Shape
from siftlearn.selection.sifting.study import Study

# A vector this close to the span of those before it adds nothing.
RIDGE = 1e-9
# What a vector must add to twice the log-likelihood to stay in a model.
_COST_PER_VECTOR = 3.0
# Binning alone leaves about this share of a variance unexplained.
_LEAST_VARIANCE = 1e-3
# A maximised likelihood overstates the evidence, so its logarithm is shrunk.
_TEMPERING = 0.85
_STAND_IN_CAUTION = 1.5
# Up to this many columns, the rate also bounds the chance of keeping any column of pure noise.
# Being so strict costs little power there, and much in a wider table.
_COLUMNS_PER_ALLOWANCE = 300


class Evidence(NamedTuple):
    """What a column adds to a model."""

    p_value: float
    size: int  # How many of its vectors are worth keeping.
    support: float  # About the logarithm of its Bayes factor.


NOTHING = Evidence(1.0, 1, -np.inf)


def orthonormal(vectors: Array) -> Array:
    """Orthonormalise rows in their order; one that depends on earlier ones becomes zero."""
    # NumPy would pick a symmetric routine, which is slower for so few rows.
    gram = vectors @ vectors.copy().T
    gram.flat[:: len(gram) + 1] += RIDGE * gram.diagonal() + 1e-200
    inverse = lapack.dtrtri(lapack.dpotrf(gram, lower=True)[0], lower=True)[0]
    rotated: Array = inverse @ vectors
    return rotated


class Trial:
    """Tests columns against what `given` vectors leave of `residuals`, on some of the rows."""

    def __init__(
        self, study: Study, residuals: Array, given: list[Array], rows: Array | None, spent: int
    ) -> None:
        self._study, self._rows = study, np.True_ if rows is None else rows
        self._roots = study.root_weights * self._rows
        self._given = orthonormal(np.vstack([np.ones(len(self._roots)), *given]) * self._roots)
        left = residuals * self._roots
        left -= left @ self._given.T @ self._given
        weights = np.square(self._roots)
        total = weights.sum()
        self._n_cases = total**2 / max(np.square(weights) @ (1 / study.cases), 1e-300)
        self._freedom = self._n_cases * (1 - spent / study.cases.sum()) - len(self._given)
        variances, axes = np.linalg.eigh(left @ left.T)
        # The indicators of all classes sum to one, so one direction is empty.
        real = variances > 1e-12 * variances[-1]
        variances, axes = np.maximum(variances[real], _LEAST_VARIANCE * total), axes[:, real]
        # Turning back to the classes' own axes keeps a rare class's few rows in one output.
        self._left = axes / np.sqrt(variances) @ axes.T @ left * np.sqrt(max(self._freedom, 0))
        self._expected, self._rank = np.square(axes).sum(axis=1) + 1e-12, len(variances)
        self._row_noise = (np.square(self._left) / study.cases).T

    def weigh(self, shape: Shape, own_share: float = 1.0, size: int | None = None) -> Evidence:
        """Test a column. Only `own_share` of what it seems to add is not in other columns."""
        if self._freedom < 2 or not self._rank:
            return NOTHING
        vectors = np.concatenate([self._given, shape.vectors(size) * self._roots])
        own = orthonormal(vectors)[len(self._given) :]
        squares, own_squares = np.square(own @ self._left.T) * own_share, np.square(own)
        # The model's variance is too small under uneven noise, and the rows' own is too small
        # where a rare class happens to be absent, so the larger counts.
        noise = np.maximum(self._noise(own, own_squares), self._expected) / self._expected
        ends = np.minimum(shape.sizes, len(own)) - 1
        counts = own_squares.sum(axis=1).round().cumsum()[ends] * self._rank
        statistics = shape.trust * (squares / noise).sum(axis=1).cumsum()[ends]
        chances = special.chdtrc(np.maximum(counts, 1), statistics) / shape.shares
        explained = squares.sum(axis=1).cumsum()[ends] / (self._freedom * self._rank)
        gains = -self._freedom * self._rank * np.log(np.maximum(1 - explained, _LEAST_VARIANCE))
        inflation = max(1.0, noise[0].sum() / noise.shape[1] * (1 - explained[0]))
        supports = (gains / inflation - _COST_PER_VECTOR * counts / self._rank**0.25) / 2
        size = int(ends[supports.argmax()]) + 1
        support = np.logaddexp.reduce(_TEMPERING * supports + np.log(shape.shares))
        return Evidence(min(1.0, chances.min()), size, support)

    def _noise(self, own: Array, own_squares: Array) -> Array:
        if self._study.units is None:
            noise: Array = own_squares @ self._row_noise
            return noise
        return np.array([self._study.noise(vector * self._left) for vector in own])


def rough_p_value(residuals: Array, shape: Shape) -> float:
    """Test a column by itself on unweighted rows, taking its vectors to be orthogonal."""
    counts = np.bincount(shape.codes, minlength=shape.table.shape[1])
    sums = np.array([np.bincount(shape.codes, own, len(counts)) for own in residuals])
    lengths = np.square(shape.table) @ counts * np.einsum("or,or->o", residuals, residuals)[:, None]
    squares = len(shape.codes) * (np.square(sums @ shape.table.T) / (lengths + 1e-300)).sum(axis=0)
    statistics = squares.cumsum()[shape.sizes - 1]
    return float(np.min(special.chdtrc(shape.sizes * len(sums), statistics) / shape.shares))


def q_values(p_values: Array, stand_in_risks: Array) -> Array:
    """Return the least false-discovery rate at which each column is selected.

    Columns without any effect are bounded by the step-up rule of Blanchard and Roquain, which
    holds under any dependence, with a prior on the number r of discoveries that falls as r**-1.5.
    To that is added the mean chance that a column stands in for a correlated one.
    """
    expected = len(p_values) * p_values
    order = np.argsort(expected + stand_in_risks, kind="stable")
    ranks = np.arange(1.0, len(order) + 1)
    allowance = np.cumsum(ranks**-0.5) / np.sum(ranks**-1.5)
    allowance = np.minimum(allowance, max(1.0, len(order) / _COLUMNS_PER_ALLOWANCE))
    rates = np.maximum.accumulate(expected[order]) / allowance
    rates += _STAND_IN_CAUTION * np.cumsum(stand_in_risks[order]) / ranks
    least = np.empty(len(order))
    least[order] = np.minimum.accumulate(rates[::-1])[::-1]
    return np.where(p_values < 1, np.minimum(least, 1.0), 1.0)
