"""The observed information of a cumulative-link fit, and what follows from it.

It is gathered for the wider model in which every threshold has coefficients of its own. The
fitted model's covariance and the score test of proportional odds both derive from that.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from siftlearn._core.arrays import Array, frozen
from siftlearn._core.jit import kernel
from siftlearn._core.links import link_terms
from siftlearn._core.state import record, require
from siftlearn._core.threads import spans
from siftlearn.linear.design import Design
from siftlearn.linear.losses import CumulativeLoss
from siftlearn.linear.newton import Point

MAX_FEATURES = 1000
_MAX_TESTED = 3000
_CELLS_PER_BLOCK = 1 << 13
# In a Hessian with a unit diagonal, an eigenvalue this small is rounding.
_SINGULAR = 1e-11


class ChiSquaredTest(NamedTuple):
    """A chi-squared test."""

    statistic: float
    degrees_of_freedom: int
    p_value: float


def _distribution(link: str, z: Array) -> tuple[Array, Array]:
    """Return F(z) and its density."""
    z = np.clip(z, -700.0, 700.0)
    if link == "logit":
        below = 1 / (1 + np.exp(-z))
        return below, below * (1 - below)
    if link == "probit":
        return special.ndtr(z), np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)
    return -np.expm1(-np.exp(z)), np.exp(z - np.exp(z))


@kernel
def _weigh_rows(
    block: Array, means: Array, start: int, bends: Array, pulls: Array, plain: Array, scaled: Array
) -> None:
    """Write each centred row and a one; and that times each of its bends, then its two pulls."""
    width = plain.shape[1]
    for row in range(len(block)):
        own, out = plain[row], scaled[row]
        for column in range(width - 1):
            own[column] = block[row, column] - means[column]
        own[-1], out[-2], out[-1] = 1.0, pulls[0, start + row], pulls[1, start + row]
        for part in range(3):
            bend, target = bends[part, start + row], out[part * width :]
            for column in range(width):
                target[column] = bend * own[column]


def _inverse(hessian: Array) -> tuple[Array, Array, int]:
    """Return a generalised inverse, a basis of the directions it leaves out, and the rank."""
    roots = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1.0))
    values, vectors = np.linalg.eigh(hessian / np.outer(roots, roots))
    kept, vectors = values > _SINGULAR, vectors / roots[:, None]
    return vectors[:, kept] / values[kept] @ vectors[:, kept].T, vectors[:, ~kept], int(kept.sum())


@record("ordinal_information")
@dataclass
class Information:
    """Derivatives in each threshold's (coefficients, 1), for the features minus `means`."""

    diagonal: Array  # (thresholds, features + 1, features + 1)
    beside: Array  # (thresholds - 1, features + 1, features + 1), for neighbouring thresholds
    slopes: Array  # (thresholds, features + 1)
    means: Array
    deviations: Array
    present: Array  # Which of the levels occur.
    total_weight: float
    null_log_likelihood: float

    def __post_init__(self) -> None:
        count, width = int(self.present.sum()) - 1, len(self.means) + 1
        require(self.diagonal.shape == (count, width, width), "information")
        require(self.beside.shape == (count - 1, width, width), "information")
        require(self.slopes.shape == (count, width), "information")

    @classmethod
    def at(cls, point: Point, design: Design, total: float, present: Array) -> "Information | None":
        """Gather the information at a fit, unless it would be too large to keep."""
        loss, scores, width = point.loss, point.scores[0], design.X.shape[1] + 1
        assert isinstance(loss, CumulativeLoss)
        if max(loss.n_labels, 10) * (width - 1) ** 2 > 10 * MAX_FEATURES**2:
            return None
        weights, codes = total * loss.weights, loss.targets
        terms = link_terms(loss.link, scores, codes, point.offsets, weights, loss.n_threads)
        edges = np.concatenate([[-np.inf], point.offsets, [np.inf]])
        X = design.X.tocsr() if design.is_sparse else design.X
        size = max(_CELLS_PER_BLOCK // width, width)
        plain, scaled = np.empty((size, width)), np.empty((size, 3 * width + 2))

        def of_level(level: int) -> Array:
            rows = np.flatnonzero(codes == level)
            own_weights, z = weights[rows], edges[level : level + 2, None] - scores[rows]
            below, densities = _distribution(loss.link, z)
            ratios = densities / np.maximum(below[1] - below[0], 1e-14)
            # A row's Hessian is a sum of squares: in its lower edge, its upper, and their gap.
            gap = own_weights * ratios[0] * ratios[1]
            bends = np.maximum([-terms.cross_lower[rows], -terms.cross_upper[rows], gap], 0.0)
            pulls, sums = own_weights * ratios * [[1.0], [-1.0]], np.zeros((width, 3 * width + 2))
            for start, stop in spans(len(rows), len(plain)):
                block = X[rows[start:stop]]
                block = frozen(block.toarray() if design.is_sparse else block)
                _weigh_rows(block, design.means, start, bends, pulls, plain, scaled)
                sums += plain[: len(block)].T @ scaled[: len(block)]
            return sums

        sums = np.array([of_level(level) for level in range(loss.n_labels)])
        lower, upper, shared = np.split(sums[..., :-2], 3, axis=2)
        shared[[0, -1]] = 0.0  # An end level has one edge only.
        own, slopes = lower[1:] + upper[:-1], sums[1:, :, -2] + sums[:-1, :, -1]
        varies = np.append(design.deviations > 0, True)
        mask = np.outer(varies, varies)
        diagonal, beside = (own + shared[:-1] + shared[1:]) * mask, -shared[1:-1] * mask
        means, null = design.means + design.shifts, -total * point.null_value
        return cls(
            diagonal, beside, slopes * varies, means, design.deviations, present, total, null
        )

    def covariance(self) -> tuple[Array, Array, int]:
        """Return the covariance of (coefficients, thresholds), which are estimable, and the rank.

        A parameter is estimable if no change that leaves every probability alone moves it.
        """
        count, size = len(self.diagonal), len(self.means)
        by_threshold = self.diagonal.copy()
        by_threshold[:-1] += self.beside
        by_threshold[1:] += self.beside
        cross, beside = -by_threshold[:, -1, :-1], self.beside[:, -1, -1]
        corner = np.diag(self.diagonal[:, -1, -1]) + np.diag(beside, 1) + np.diag(beside, -1)
        hessian = np.block([[by_threshold.sum(axis=0)[:-1, :-1], cross.T], [cross, corner]])
        inverse, unknown, rank = _inverse(hessian)
        uncentre = np.eye(size + count)
        # A constant column's coefficient is held at zero, so it leaves the thresholds estimable.
        uncentre[size:, :size] = self.means * (self.deviations > 0)
        units = np.append(np.where(self.deviations > 0, self.deviations, 1.0), np.ones(count))
        unknown = unknown / np.abs(unknown * units[:, None]).max(axis=0, initial=1e-300)
        moved = np.abs(uncentre @ unknown).max(axis=1, initial=0.0)
        estimable = moved <= 1e-6 * np.abs(uncentre) @ (1 / units)
        return uncentre @ inverse @ uncentre.T, estimable, rank

    def proportional_odds_test(self, fitted_rank: int) -> ChiSquaredTest | None:
        """Test that all thresholds share their coefficients; None if nothing can be tested."""
        count, width = self.slopes.shape
        if count * width > _MAX_TESTED:
            return None
        hessian, at = np.zeros((count, width, count, width)), np.arange(count)
        hessian[at, :, at] = self.diagonal
        hessian[at[1:], :, at[:-1]] = hessian[at[:-1], :, at[1:]] = self.beside
        inverse, _, rank = _inverse(hessian.reshape(count * width, -1))
        if rank <= fitted_rank:
            return None
        statistic = float(self.slopes.ravel() @ inverse @ self.slopes.ravel())
        freedom = rank - fitted_rank
        return ChiSquaredTest(statistic, freedom, float(special.chdtrc(freedom, statistic)))
