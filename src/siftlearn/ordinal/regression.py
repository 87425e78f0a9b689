"""Cumulative-link regression for ratings."""

from typing import Any

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.checks import apply_class_weight, check_choice
from siftlearn._core.links import LINKS
from siftlearn._core.predictors import CumulativeLinkMixin
from siftlearn._core.state import require
from siftlearn._core.targets import encode_levels, present_codes
from siftlearn._core.thresholds import spread_thresholds
from siftlearn.linear.base import PenalisedModel
from siftlearn.linear.design import Design
from siftlearn.linear.losses import CumulativeLoss, Loss
from siftlearn.linear.newton import Outcome
from siftlearn.linear.solver import Solution, Solver
from siftlearn.ordinal.inference import MAX_FEATURES, Information
from siftlearn.ordinal.summary import Summary, summarise

# The thresholds around a level with a smaller share of the weight would round to one number.
_NEGLIGIBLE = 1e-12


class OrdinalRegression(CumulativeLinkMixin, PenalisedModel):
    """Ordinal regression: P(y <= levels_[l]) = F(thresholds_[l] - x · coef_).

    Minimises the mean negative log-likelihood, plus the penalty of `ElasticNetRegressor` if
    `alpha` is not 0. It shares that estimator's parameters and attributes.

    Parameters
    ----------
    link : {"logit", "probit", "cloglog"}, default="logit"
        F is the logistic, the normal, or 1 - exp(-exp(z)).
    alpha : float or "cv", default=0.0
        Unpenalised, the fit leaves out each category's first level and has a `summary`.
    order : list, optional
        The levels from low to high. By default an ordered categorical's, else numeric order.
    class_weight : "balanced" or dict of level to weight, optional
        Multiplies the rows' weights in the loss.

    Attributes
    ----------
    coef_ : ndarray of shape (features,)
        A positive coefficient favours higher levels.
    thresholds_ : ndarray of shape (levels - 1,)
    levels_, classes_ : ndarray of shape (levels,)
        From low to high, and sorted.
    log_likelihood_ : float
        The weighted sum over the training rows, without the penalty.

    Examples
    --------
    >>> X = [[0], [1], [2], [3], [4], [5], [6], [7]]
    >>> y = ["bad", "bad", "fair", "bad", "fair", "good", "fair", "good"]
    >>> model = OrdinalRegression(order=["bad", "fair", "good"]).fit(X, y)
    >>> model.predict([[0], [4], [8]]).tolist()
    ['bad', 'fair', 'good']
    >>> model.summary().names
    ['x0', 'bad|fair', 'fair|good']
    """

    _state = (
        *PenalisedModel._state,
        *("thresholds_", "levels_", "classes_", "link_", "log_likelihood_", "information_"),
    )

    def __init__(
        self,
        link: str = "logit",
        *,
        alpha: float | str = 0.0,
        l1_ratio: float = 1.0,
        order: Any = None,
        cv: Any = None,
        standardize: bool = True,
        class_weight: Any = None,
        tol: float = 1e-7,
        max_iter: int = 200,
        categorical_features: Any = None,
        text_features: Any = "auto",
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.link = link
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.order = order
        self.cv = cv
        self.standardize = standardize
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _link(self) -> str:
        return self.link_

    def _check_state(self) -> None:
        super()._check_state()
        require(self.link_ in LINKS and self.coef_.ndim == 1, "link")
        require(self.thresholds_.shape == (len(self.levels_) - 1,), "thresholds")

    def _make_loss(self, y: Any, weights: Array) -> Loss:
        check_choice("link", self.link, LINKS)
        levels, codes = encode_levels(y, self.order, len(weights))
        self._set_levels(levels)
        weights = apply_class_weight(self.class_weight, levels, codes, weights)
        totals = np.bincount(codes, weights, len(levels))
        counts = totals > _NEGLIGIBLE * np.sort(totals)[-2:][0]
        weights = weights * counts[codes]
        self._present = present_codes(codes, weights, len(levels))
        self.link_, self._total_weight = self.link, float(weights.sum())
        codes = np.maximum(np.cumsum(self._present) - 1, 0).astype(np.int32)[codes]
        return CumulativeLoss(codes, weights, int(self._present.sum()), self.link, self._n_threads)

    def _unpack(self, solution: Solution, design: Design) -> tuple[Array, Array]:
        thresholds = solution.offsets + solution.coef[0] @ design.shifts
        return solution.coef[0], spread_thresholds(thresholds, self._present)

    def _store_offsets(self, offsets: Any, solver: Solver, solution: Solution) -> None:
        self.thresholds_ = offsets
        self.log_likelihood_ = -solver.point.terms.value * self._total_weight
        self.information_ = None
        if self.alpha_ == 0 and solution.outcome is Outcome.CONVERGED:
            self.information_ = Information.at(
                solver.point, solver.design, self._total_weight, self._present
            )

    def latent_score(self, X: Any) -> Array:
        """Return x · coef_, of shape (rows,)."""
        return self._linear_score(X)

    def summary(self, confidence: float = 0.95) -> Summary:
        """Return standard errors, tests and intervals for an unpenalised fit.

        Weights count as numbers of rows. Print the result, or read its fields.
        """
        self._require_fitted()
        if self.alpha_ != 0:
            raise ValueError("A penalised fit has no standard errors. Fit with alpha=0.")
        if self.information_ is None:
            raise ValueError(
                "This fit has no standard errors: it warned that it found no optimum, or it has "
                f"over {MAX_FEATURES} features (fewer, with over ten levels)."
            )
        levels = self.levels_[self.information_.present].tolist()
        names = [*self.coef_names_, *map("{}|{}".format, levels, levels[1:])]
        thresholds = self.thresholds_[np.flatnonzero(self.information_.present)[:-1]]
        estimates = np.concatenate([self.coef_, thresholds])
        return summarise(
            self.information_, names, estimates, self.link_, self.log_likelihood_, confidence
        )
