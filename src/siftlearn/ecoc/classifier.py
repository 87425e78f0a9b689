"""A multi-class classifier built from two-class ones."""

import math
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, _safe_indexing, check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_choice, check_weights
from siftlearn._core.links import LOG_ZERO
from siftlearn._core.predictors import ProbabilisticMixin, log_softmax
from siftlearn._core.state import require
from siftlearn._core.targets import encode_classes, present_codes
from siftlearn._core.threads import thread_count, thread_map
from siftlearn.boosting import AdaBoostClassifier
from siftlearn.boosting.batch import dichotomy_log_odds, fit_dichotomies
from siftlearn.boosting.classes import ClassBooster
from siftlearn.ecoc.codes import make_code_book, row_distances

# One column with huge scores must not outvote the rest. However sure it is, it is taken to be
# wrong this often, and its score counts for at most so many times the row's upper quartile.
_DOUBT, _MAX_SIZE = 0.002, 2.0
_DEFAULT_ROUNDS = 200


def _margin(estimator: Any, X: Any) -> Array:
    if hasattr(estimator, "decision_function"):
        return np.ravel(estimator.decision_function(X))
    if hasattr(estimator, "predict_proba"):
        return np.asarray(special.logit(estimator.predict_proba(X)[:, 1].astype(np.float64)))
    return 2.0 * np.asarray(estimator.predict(X)) - 1


class ECOCClassifier(ProbabilisticMixin, MetaEstimatorMixin, BaseEstimator):
    """Error-correcting output codes over any two-class classifier.

    Parameters
    ----------
    estimator : classifier, optional
        By default 200 rounds of real AdaBoost stumps at rate 1. Our boosters bin the table once
        and train the code columns together.
    n_codes : int, optional
        The number of random columns; by default 15 log2(classes). With few classes, every
        possible column is used instead.
    code : "random", "exhaustive" or array of shape (classes, columns), default "random"
        A given code has a row per sorted class, of -1, +1, or 0 to leave the class out.
    decoding : {"loss", "hamming"}, default "loss"
        Pick the class of least total logistic loss, bounded per column, or of fewest wrong signs.
    random_state : int or RandomState, optional
        Without one, fits still repeat exactly.
    n_jobs : int, default -1
        Threads for the default estimator and for other libraries' estimators.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    code_book_ : ndarray of shape (classes, columns)
    estimators_ : list of classifiers
        One per column, trained on the labels 0 for -1 and 1 for +1.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = ECOCClassifier(n_codes=30).fit(X[::2], y[::2])
    >>> model.code_book_.shape, model.score(X[1::2], y[1::2]) > 0.9
    ((10, 30), True)
    """

    _state = ("classes_", "code_book_", "estimators_", "is_present_")

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_codes: int | None = None,
        code: Any = "random",
        decoding: str = "loss",
        random_state: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.estimator = estimator
        self.n_codes = n_codes
        self.code = code
        self.decoding = decoding
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _template(self) -> Any:
        if self.estimator is None:
            # Arbitrary sets of classes are hard to part, so shrunken steps would underfit.
            return AdaBoostClassifier(_DEFAULT_ROUNDS, learning_rate=1.0, n_jobs=self.n_jobs)
        return self.estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit one classifier per code column. X is whatever `estimator` takes."""
        check_choice("decoding", self.decoding, ("loss", "hamming"))
        template = self._template()
        if isinstance(template, ClassBooster) and not hasattr(X, "shape"):
            X = X if isinstance(X, list | tuple) else np.asarray(X)
        classes, labels = encode_classes(y, X.shape[0] if hasattr(X, "shape") else len(X))
        weights = check_weights(sample_weight, len(labels))
        is_present = present_codes(labels, weights, len(classes))
        random = check_random_state(0 if self.random_state is None else self.random_state)
        coded = is_present if isinstance(self.code, str) else np.ones_like(is_present)
        own_book = make_code_book(self.code, self.n_codes, int(coded.sum()), random)
        book = np.zeros((len(classes), own_book.shape[1]), np.int8)
        book[coded] = own_book

        def fit_column(column: Array) -> Any:
            signs = column[labels]
            rows = np.flatnonzero(signs)
            own = X if len(rows) == len(signs) else _safe_indexing(X, rows)
            weighting = {} if sample_weight is None else {"sample_weight": weights[rows]}
            return clone(template).fit(own, (signs[rows] > 0).astype(int), **weighting)

        if isinstance(template, ClassBooster):
            self.estimators_ = fit_dichotomies(template, X, labels, book, weights)
        else:
            # An estimator with threads of its own already uses the cores.
            is_threaded = any(name.endswith("n_jobs") for name in template.get_params())
            n_threads = 1 if is_threaded else thread_count(self.n_jobs)
            self.estimators_ = thread_map(fit_column, list(book.T), n_threads)
        self.classes_, self.code_book_, self.is_present_ = classes, book, is_present
        return self

    def _check_state(self) -> None:
        require(self.code_book_.shape == (len(self.classes_), len(self.estimators_)), "code book")
        if isinstance(first := self.estimators_[0], ClassBooster):
            require(all(own.schema_ is first.schema_ for own in self.estimators_), "columns")

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in training."""
        return int(self.estimators_[0].n_features_in_)

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns seen in training, if they had any."""
        return np.asarray(self.estimators_[0].feature_names_in_)

    def code_scores(self, X: Any) -> Array:
        """Return each column's score, of shape (rows, columns); positive stands for +1."""
        check_is_fitted(self)
        if isinstance(self.estimators_[0], ClassBooster):
            return dichotomy_log_odds(self.estimators_, X)
        return np.column_stack([_margin(estimator, X) for estimator in self.estimators_])

    def predict_log_proba(self, X: Any) -> Array:
        """Return log-probabilities of shape (rows, classes), in the order of `classes_`.

        The log-odds of two classes is about the mean of those of the columns that part them.
        """
        check_choice("decoding", self.decoding, ("loss", "hamming"))
        scores, book = self.code_scores(X), self.code_book_
        if self.decoding == "hamming":
            # Whole numbers keep ties exact, so that the first class wins them.
            fits = np.sign(scores) @ book.T * (-math.log(_DOUBT) / 2)
        else:
            sizes = np.quantile(np.abs(scores), 0.75, axis=1, method="higher", keepdims=True)
            scores = scores.clip(-_MAX_SIZE * sizes, _MAX_SIZE * sizes)
            plus = _DOUBT + (1 - 2 * _DOUBT) * special.expit(scores)
            fits = np.log(plus) @ (book.T > 0) + np.log1p(-plus) @ (book.T < 0)
            fits += math.log(0.5) * (book == 0).sum(axis=1)
        fits /= row_distances(book[self.is_present_]).mean()
        return log_softmax(np.where(self.is_present_, fits, fits.min(axis=1)[:, None] + LOG_ZERO))

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self._template()).input_tags
        tags.input_tags.allow_nan, tags.input_tags.sparse = inner.allow_nan, inner.sparse
        return tags
