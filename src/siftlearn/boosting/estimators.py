"""The four boosters."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from siftlearn._core.arrays import Array
from siftlearn._core.checks import apply_class_weight, check_choice, check_number
from siftlearn._core.links import level_log_probabilities
from siftlearn._core.predictors import CumulativeLinkMixin
from siftlearn._core.state import require
from siftlearn._core.targets import encode_levels, encode_numbers, present_codes
from siftlearn._core.thresholds import spread_thresholds
from siftlearn.boosting.base import Booster
from siftlearn.boosting.classes import ClassBooster, LabelBooster
from siftlearn.boosting.losses import (
    ClassLoss,
    CumulativeLogitLoss,
    ExponentialLoss,
    Loss,
    SquaredLoss,
)
from siftlearn.boosting.training import Fit


class BoostingClassifier(ClassBooster):
    """Newton boosting of logistic or softmax loss, over tables, text and images.

    Parameters
    ----------
    n_estimators : int, optional
        The number of rounds. By default early stopping chooses it, up to 5000.
    learning_rate : float, optional
        Scales each step. By default 0.3 for stumps and 0.1 for deeper trees.
    max_depth : int, default 1
        Stumps give one curve per column; deeper trees learn interactions.
    min_samples_leaf : float, default 10
        The least weight on each side of a split, estimated from the side's share of curvature.
    l2_regularization : float, default 1.0
        The penalty on squared leaf values.
    max_bins : int or None, default 255
        The most thresholds tried per column. None tries every one.
    subsample : float, default 1.0
        The share of rows drawn for each round.
    max_features : float, optional
        Each number or category column's chance of being considered at a split. By default 0.5
        for trees when `n_estimators` is not given, else 1.
    early_stopping : bool or "auto", default "auto"
        Keep the number of rounds that is best on held-out rows. "auto" does so unless
        `n_estimators` is given.
    validation_fraction : float, optional
        The share of rows to hold out. By default it suits the table's size.
    n_iter_no_change : int, default 30
        Stop after this many rounds without gain, or a third of the best round if that is more.
    class_weight : dict or "balanced", optional
    categorical_features : list of names or positions, optional
        Numeric columns to treat as categories; string columns already are.
    text_features : list of names or positions, None or "auto", default "auto"
        Columns in which to search for phrases. "auto" takes those that read as prose.
    text_unit : {"word", "char"}, default "word"
    max_phrase_length : int, optional
    image_shape : (height, width), optional
        Read each row as an image and search for Haar rectangles. A 3-D input needs none.
    n_candidates : int, optional
        The rectangles tried per split.
    random_state : int or RandomState, optional
        Without one, fits still repeat exactly.
    n_jobs : int, default -1
        Threads. The model does not depend on it.
    verbose : bool, default False
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    n_estimators_ : int
    feature_importances_ : ndarray of shape (columns,)
    held_out_loss_ : ndarray of shape (checks, 2)
        Rounds, and the mean held-out loss after them; empty without early stopping.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = BoostingClassifier().fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.93
    True
    """

    def __init__(
        self,
        n_estimators: int | None = None,
        *,
        learning_rate: float | None = None,
        max_depth: int = 1,
        min_samples_leaf: float = 10,
        l2_regularization: float = 1.0,
        max_bins: int | None = 255,
        subsample: float = 1.0,
        max_features: float | None = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float | None = None,
        n_iter_no_change: int = 30,
        class_weight: Any = None,
        categorical_features: Any = None,
        text_features: Any = "auto",
        text_unit: str = "word",
        max_phrase_length: int | None = None,
        image_shape: tuple[int, int] | None = None,
        n_candidates: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.max_bins = max_bins
        self.subsample = subsample
        self.max_features = max_features
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.text_unit = text_unit
        self.max_phrase_length = max_phrase_length
        self.image_shape = image_shape
        self.n_candidates = n_candidates
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _make_loss(self, targets: Array, weights: Array) -> Loss:
        penalty = check_number("l2_regularization", self.l2_regularization)
        return ClassLoss(targets, weights, len(self.classes_), penalty)


class AdaBoostClassifier(ClassBooster):
    """Real or discrete AdaBoost; AdaBoost.MH for more than two classes.

    It takes the parameters of `BoostingClassifier`, less `l2_regularization`, and has its
    attributes. For two classes the score is twice the sum of votes, which estimates the log-odds.

    Parameters
    ----------
    algorithm : {"real", "discrete"}, default "real"
        Whether each side of a split votes with its own confidence, or all with one weight.
    learning_rate : float, optional
        Scales each vote. By default 1 for discrete stumps, 0.5 for real ones, and less for trees.

    Examples
    --------
    >>> model = AdaBoostClassifier(10, algorithm="discrete").fit([[1], [2], [3], [4]], list("aabb"))
    >>> model.predict([[0], [9]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        n_estimators: int | None = None,
        *,
        learning_rate: float | None = None,
        algorithm: str = "real",
        max_depth: int = 1,
        min_samples_leaf: float = 0,
        max_bins: int | None = 255,
        subsample: float = 1.0,
        max_features: float | None = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float | None = None,
        n_iter_no_change: int = 30,
        class_weight: Any = None,
        categorical_features: Any = None,
        text_features: Any = "auto",
        text_unit: str = "word",
        max_phrase_length: int | None = None,
        image_shape: tuple[int, int] | None = None,
        n_candidates: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.algorithm = algorithm
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_bins = max_bins
        self.subsample = subsample
        self.max_features = max_features
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.text_unit = text_unit
        self.max_phrase_length = max_phrase_length
        self.image_shape = image_shape
        self.n_candidates = n_candidates
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _default_rate(self) -> float:
        return (1.0 if self.algorithm == "discrete" else 0.5) / (1 if self.max_depth == 1 else 5)

    def _make_loss(self, targets: Array, weights: Array) -> Loss:
        check_choice("algorithm", self.algorithm, ("real", "discrete"))
        is_discrete = self.algorithm == "discrete"
        return ExponentialLoss(targets, weights, len(self.classes_), is_discrete, self.max_depth)


class OrdinalBoostingClassifier(CumulativeLinkMixin, LabelBooster):
    """Boosting of one latent score under proportional odds, with thresholds learnt alongside.

    It takes the parameters of `BoostingClassifier` and has its attributes.

    Parameters
    ----------
    order : list, optional
        The levels from low to high. Needed for text and fractional levels, unless y is an ordered
        categorical.

    Attributes
    ----------
    levels_ : ndarray of shape (levels,)
        From low to high; `classes_` and probability columns are sorted instead.
    thresholds_ : ndarray of shape (levels - 1,)

    Examples
    --------
    >>> X, y = [[age] for age in range(90)], ["young"] * 30 + ["adult"] * 30 + ["old"] * 30
    >>> model = OrdinalBoostingClassifier(order=["young", "adult", "old"]).fit(X, y)
    >>> model.predict_median([[5], [45], [85]]).tolist()
    ['young', 'adult', 'old']
    """

    _state = (*LabelBooster._state, "levels_", "thresholds_", "staged_thresholds_")

    def __init__(
        self,
        n_estimators: int | None = None,
        *,
        learning_rate: float | None = None,
        max_depth: int = 1,
        order: Any = None,
        min_samples_leaf: float = 10,
        l2_regularization: float = 1.0,
        max_bins: int | None = 255,
        subsample: float = 1.0,
        max_features: float | None = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float | None = None,
        n_iter_no_change: int = 30,
        class_weight: Any = None,
        categorical_features: Any = None,
        text_features: Any = "auto",
        text_unit: str = "word",
        max_phrase_length: int | None = None,
        image_shape: tuple[int, int] | None = None,
        n_candidates: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.order = order
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.max_bins = max_bins
        self.subsample = subsample
        self.max_features = max_features
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.text_unit = text_unit
        self.max_phrase_length = max_phrase_length
        self.image_shape = image_shape
        self.n_candidates = n_candidates
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _encode(self, y: Any, weights: Array) -> tuple[Array, Array]:
        levels, codes = encode_levels(y, self.order, len(weights))
        self._set_levels(levels)
        weights = apply_class_weight(self.class_weight, levels, codes, weights)
        self._present = present_codes(codes, weights, len(levels))
        return (np.cumsum(self._present) - 1).astype(np.int32)[codes], weights

    def _make_loss(self, targets: Array, weights: Array) -> Loss:
        penalty = check_number("l2_regularization", self.l2_regularization)
        return CumulativeLogitLoss(targets, weights, int(self._present.sum()), penalty)

    def _adopt(self, fit: Fit) -> None:
        super()._adopt(fit)
        self.staged_thresholds_ = spread_thresholds(fit.thresholds, self._present)
        self.thresholds_ = self.staged_thresholds_[-1]

    def _check_state(self) -> None:
        super()._check_state()
        require(self.thresholds_.shape == (len(self.levels_) - 1,), "thresholds")

    def latent_score(self, X: Any) -> Array:
        """Return the score, of shape (rows,), that `thresholds_` cut into levels."""
        return self._scores(X)[:, 0]

    def _staged_log_proba(self, X: Any) -> Iterator[Array]:
        for scores, thresholds in zip(self._staged_scores(X), self.staged_thresholds_, strict=True):
            yield self._in_class_order(level_log_probabilities("logit", scores[:, 0], thresholds))

    def _signs(self, y: Any, n_rows: int) -> Array:
        return 2.0 * encode_levels(y, self.levels_, n_rows)[1] - 1


class BoostingRegressor(RegressorMixin, Booster):
    """Boosting of squared error.

    It takes the parameters of `BoostingClassifier`, less `class_weight`, and has its attributes.

    Examples
    --------
    >>> X = [[x] for x in range(100)]
    >>> model = BoostingRegressor().fit(X, [10.0 * (x >= 50) for [x] in X])
    >>> model.predict([[10], [90]]).round().tolist()
    [0.0, 10.0]
    """

    def __init__(
        self,
        n_estimators: int | None = None,
        *,
        learning_rate: float | None = None,
        max_depth: int = 1,
        min_samples_leaf: float = 10,
        l2_regularization: float = 1.0,
        max_bins: int | None = 255,
        subsample: float = 1.0,
        max_features: float | None = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float | None = None,
        n_iter_no_change: int = 30,
        categorical_features: Any = None,
        text_features: Any = "auto",
        text_unit: str = "word",
        max_phrase_length: int | None = None,
        image_shape: tuple[int, int] | None = None,
        n_candidates: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.max_bins = max_bins
        self.subsample = subsample
        self.max_features = max_features
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.text_unit = text_unit
        self.max_phrase_length = max_phrase_length
        self.image_shape = image_shape
        self.n_candidates = n_candidates
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _encode(self, y: Any, weights: Array) -> tuple[Array, Array]:
        return encode_numbers(y, len(weights)), weights

    def _make_loss(self, targets: Array, weights: Array) -> Loss:
        return SquaredLoss(
            targets, weights, check_number("l2_regularization", self.l2_regularization)
        )

    def predict(self, X: Any) -> Array:
        """Return predictions of shape (rows,)."""
        return self._scores(X)[:, 0]

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yield the predictions after each round."""
        return (scores[:, 0] for scores in self._staged_scores(X))
