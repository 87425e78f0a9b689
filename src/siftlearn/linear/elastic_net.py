"""Linear and logistic regression with lasso, ridge or elastic-net penalties."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from siftlearn._core.arrays import Array
from siftlearn._core.checks import apply_class_weight
from siftlearn._core.predictors import ProbabilisticMixin, log_softmax
from siftlearn._core.state import require
from siftlearn._core.targets import encode_classes, encode_numbers, present_codes
from siftlearn.linear.base import PenalisedModel
from siftlearn.linear.design import Design
from siftlearn.linear.losses import Loss, SquaredLoss, class_loss
from siftlearn.linear.solver import Solution


class ElasticNetRegressor(RegressorMixin, PenalisedModel):
    """Least squares with a lasso, ridge or elastic-net penalty, or none.

    Minimises half the mean squared error plus
    ``alpha * (l1_ratio * sum(|b|) + (1 - l1_ratio) * sum(b ** 2) / 2)``. The intercept is free.

    Parameters
    ----------
    alpha : float or "cv", default="cv"
        The penalty's strength; "cv" takes the one of least held-out loss, and 0 is none.
    l1_ratio : float, default=1.0
        1 is the lasso and 0 is ridge.
    cv : int, splitter or list of (train, test) rows, optional
        By default five shuffled folds, of which large data uses only as many as it needs.
    standardize : bool, default=True
        Whether b is each coefficient times its feature's standard deviation, so that units do
        not matter. The terms of a text column are never standardised.
    tol : float, default=1e-7
        Stop after a step that gains less than this share of the objective.
    max_iter : int, default=200
        The most Newton steps for one penalty.
    categorical_features, text_features : list of names or positions
        Columns to read as categories or as text, besides those recognised.
    random_state : int, RandomState or None, default=0
        Shuffles the folds.
    n_jobs : int, default=-1
        Threads, besides those of BLAS.

    Attributes
    ----------
    coef_ : ndarray of shape (features,)
        In the input's units.
    coef_names_ : ndarray of shape (features,)
    intercept_ : float
    alpha_ : float
    cv_alphas_, cv_losses_ : ndarray of shape (steps,)
        The penalties tried and their held-out losses; empty if `alpha` is a number.
    n_iter_ : int

    Examples
    --------
    >>> X = [[0, 1], [1, 0], [2, 0], [3, 1]]
    >>> ElasticNetRegressor(alpha=0.01).fit(X, [1, 3, 5, 7]).coef_.round(2).tolist()
    [1.99, 0.0]
    """

    _state = (*PenalisedModel._state, "intercept_")

    def __init__(
        self,
        alpha: float | str = "cv",
        *,
        l1_ratio: float = 1.0,
        cv: Any = None,
        standardize: bool = True,
        tol: float = 1e-7,
        max_iter: int = 200,
        categorical_features: Any = None,
        text_features: Any = "auto",
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.cv = cv
        self.standardize = standardize
        self.tol = tol
        self.max_iter = max_iter
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _make_loss(self, y: Any, weights: Array) -> Loss:
        return SquaredLoss(encode_numbers(y, len(weights)), weights)

    def _unpack(self, solution: Solution, design: Design) -> tuple[Array, float]:
        return solution.coef[0], float(solution.offsets[0] - solution.coef[0] @ design.shifts)

    def predict(self, X: Any) -> Array:
        """Return predictions of shape (rows,)."""
        return self._linear_score(X)


class ElasticNetClassifier(ProbabilisticMixin, PenalisedModel):
    """Logistic regression with a lasso, ridge or elastic-net penalty, or none.

    Minimises the mean log-loss, multinomial for more than two classes, plus the penalty of
    `ElasticNetRegressor`, whose parameters and attributes it shares.

    Parameters
    ----------
    class_weight : "balanced" or dict of label to weight, optional
        Multiplies the rows' weights in the loss.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    coef_ : ndarray of shape (classes, features), or (1, features) for two classes
    intercept_ : ndarray of shape (classes,), or (1,) for two classes

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
    >>> ElasticNetClassifier(alpha=0.05).fit(X, y).predict([[0.5], [2.5]]).tolist()
    ['no', 'yes']
    """

    _state = (*PenalisedModel._state, "intercept_", "classes_")

    def __init__(
        self,
        alpha: float | str = "cv",
        *,
        l1_ratio: float = 1.0,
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
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.cv = cv
        self.standardize = standardize
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_state(self) -> None:
        super()._check_state()
        n_scores = 1 if len(self.classes_) == 2 else len(self.classes_)
        require(self.coef_.shape[:-1] == self.intercept_.shape == (n_scores,), "classes")

    def _make_loss(self, y: Any, weights: Array) -> Loss:
        self.classes_, codes = encode_classes(y, len(weights))
        weights = apply_class_weight(self.class_weight, self.classes_, codes, weights)
        present_codes(codes, weights, len(self.classes_))
        return class_loss(codes, weights, len(self.classes_))

    def _unpack(self, solution: Solution, design: Design) -> tuple[Array, Array]:
        intercepts = solution.offsets - solution.coef @ design.shifts
        return solution.coef, intercepts - (intercepts.mean() if len(intercepts) > 1 else 0.0)

    def predict_log_proba(self, X: Any) -> Array:
        """Return log-probabilities of shape (rows, classes), in the order of `classes_`."""
        scores = self._linear_score(X)
        if scores.shape[1] == 1:
            scores = np.stack([np.zeros(len(scores)), scores[:, 0]]).T
        return log_softmax(scores)

    def predict(self, X: Any) -> Array:
        """Return each row's most probable class."""
        scores = self._linear_score(X)
        return self.classes_.take(scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(1))
