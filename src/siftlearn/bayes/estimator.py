"""The naive Bayes classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_number, check_weights
from siftlearn._core.links import LOG_ZERO
from siftlearn._core.predictors import ProbabilisticMixin, log_softmax
from siftlearn._core.state import require
from siftlearn._core.targets import encode_classes, present_codes
from siftlearn.bayes.counts import LevelCounts, WordCounts
from siftlearn.bayes.distributions import requested_distributions, requested_splits
from siftlearn.bayes.factors import NumberFactors, bernoulli_shapes, gaussian_shapes
from siftlearn.bayes.moments import Moments, class_moments, note_distinct
from siftlearn.features.estimator import TableEstimator
from siftlearn.features.schema import Kind, infer_schema
from siftlearn.features.table import Table

_LOWEST_SCORE = -1e300


class NaiveBayes(ProbabilisticMixin, TableEstimator):
    """Naive Bayes with Gaussian, Bernoulli, categorical and text columns in one model.

    Each column is estimated from the rows that have it, and a missing cell's factor is left out
    of the product, so an empty row gets the priors.

    Parameters
    ----------
    distribution : {"auto", "gaussian", "bernoulli", "categorical"}, list or dict, default="auto"
        How numbers and dates are modelled: one choice for all, a list with one per column, or a
        dict by column name or position. "auto" is Bernoulli for a column with exactly two
        distinct values, else Gaussian. A category is always categorical, and a text has one
        Bernoulli factor per word.
    alpha : float, default=1.0
        The weight added to each level, and to each side of a Bernoulli column.
    binarize : float, list, dict or None, default=None
        The value that a "bernoulli" column must exceed to count as 1. None is its training
        mean, which under `partial_fit` is that of the first batch to have the column.
    var_smoothing : float, default=1e-9
        The share of a Gaussian column's own variance that is added to each class's.
    priors : array-like of shape (classes,) or None, default=None
        Class probabilities, in the order of `classes_`. None takes the training shares.
    categorical_features : list or None, default=None
        Numeric columns to read as categories, by name, position or mask.
    text_features : "auto", list or None, default="auto"
        The text columns. "auto" takes the string columns that read as prose.
    n_jobs : int, default=-1
        Threads; -1 is every core.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    class_count_, class_prior_ : ndarray of shape (classes,)
        Each class's training weight and prior probability.
    distributions_ : ndarray of str of shape (columns,)
        The distribution that each column was given.
    splits_ : ndarray of shape (columns,)
        The split of each numeric Bernoulli column; NaN elsewhere.
    theta_, var_ : ndarray of shape (classes, columns)
        The class means and variances of Gaussian columns; NaN elsewhere.

    Examples
    --------
    >>> import numpy as np
    >>> from siftlearn import NaiveBayes
    >>> X = [[1.0, 0], [1.2, np.nan], [0.8, 0], [3.0, 1], [np.nan, 1], [3.3, 1]]
    >>> model = NaiveBayes().fit(X, ["ham"] * 3 + ["spam"] * 3)
    >>> model.distributions_.tolist()
    ['gaussian', 'bernoulli']
    >>> model.predict([[np.nan, 1], [1.1, np.nan]]).tolist()
    ['spam', 'ham']
    """

    _state = (
        "classes_",
        "class_count_",
        "class_prior_",
        "distributions_",
        "theta_",
        "var_",
        "factors_",
        "counts_",
        "moments_",
        "moment_splits_",
        "distinct_values_",
    )

    def __init__(
        self,
        distribution: Any = "auto",
        *,
        alpha: float = 1.0,
        binarize: Any = None,
        var_smoothing: float = 1e-9,
        priors: Any = None,
        categorical_features: Any = None,
        text_features: Any = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.distribution = distribution
        self.alpha = alpha
        self.binarize = binarize
        self.var_smoothing = var_smoothing
        self.priors = priors
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from X of shape (rows, columns) and labels y of shape (rows,)."""
        table, weights = self._read_first(X, sample_weight)
        classes, codes = encode_classes(y, table.n_rows)
        present_codes(codes, weights, len(classes))
        self._start(classes)
        return self._learn(table, codes, weights)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows. `classes` lists every label, and is needed in the first call.

        Later batches may bring new category levels and new words.
        """
        first = not self.__sklearn_is_fitted__()
        if first and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        known = self.classes_ if classes is None else encode_classes(classes)[0]
        if not (first or np.array_equal(known, self.classes_)):
            raise ValueError(f"classes differs from the first call's: {self.classes_.tolist()}.")
        table, weights = (self._read_first if first else self._read_more)(X, sample_weight)
        labels, codes = encode_classes(y, table.n_rows)
        if strangers := set(labels.tolist()) - set(known.tolist()):
            raise ValueError(f"y holds {sorted(strangers)}, missing from classes {known.tolist()}.")
        if first:
            self._start(known)
        return self._learn(table, np.searchsorted(known, labels)[codes], weights)

    def _read_first(self, X: Any, sample_weight: Any) -> tuple[Table, Array]:
        self.__dict__.pop("factors_", None)
        table, weights = self._read_training(X, sample_weight, scan=False)
        wanted = requested_distributions(self.distribution, self.schema_) == "categorical"
        if wanted.sum() > len(self.schema_.categories):
            content, names = self._open(X)
            self._set_schema(infer_schema(content, names, weights, wanted, list(table.texts)))
            table.refuse_infinity()
            table = self.schema_.read(content, self._n_threads)
        return table, weights

    def _read_more(self, X: Any, sample_weight: Any) -> tuple[Table, Array]:
        """Read a later batch, under a schema that has its new levels after the known ones."""
        table = self._read(X, scan=False)
        weights, known = check_weights(sample_weight, table.n_rows), self.schema_.categories
        if known and np.isnan(table.values[:, list(known)]).any():
            content, names = self._open(X)
            found = infer_schema(content, names, weights, list(known), list(table.texts)).categories
            levels = {at: list(dict.fromkeys(known[at] + found[at])) for at in known}
            table = replace(self.schema_, categories=levels).read(content, self._n_threads)
        return table, weights

    def _start(self, classes: Array) -> None:
        schema, n_classes = self.schema_, len(classes)
        alpha = check_number("alpha", self.alpha, ends="()")
        self.classes_, self.class_count_ = classes, np.zeros(n_classes)
        self.moments_ = Moments(*np.zeros((3, n_classes, schema.n_columns)))
        self.moment_splits_ = np.full(schema.n_columns, np.nan)
        self.distinct_values_ = np.full((schema.n_columns, 3), np.nan)
        nothing = np.zeros((0, n_classes))
        self.counts_: dict[int, LevelCounts | WordCounts] = {
            at: LevelCounts(nothing, alpha) for at in schema.categories
        }
        for at in schema.positions(Kind.TEXT).tolist():
            self.counts_[at] = WordCounts([], nothing, np.zeros(n_classes), alpha)

    def _learn(self, table: Table, codes: Array, weights: Array) -> Self:
        values = table.values.tocsr() if table.is_sparse else table.values
        requested = requested_distributions(self.distribution, table.schema)
        requested[list(self.counts_)] = ""
        n_classes, splits = len(self.classes_), self.moment_splits_
        if (unsplit := (requested == "bernoulli") & np.isnan(splits)).any():
            given = requested_splits(self.binarize, table.schema)
            if np.isnan(given[unsplit]).any():
                plain = np.full(len(splits), np.nan)
                whole = class_moments(values, plain, codes * 0, weights, 1, table.n_threads)
                given = np.where(np.isnan(given) & (whole.count[0] > 0), whole.mean[0], given)
            splits = np.where(unsplit, given, splits)
        batch = class_moments(values, splits, codes, weights, n_classes, table.n_threads)
        overflowed = ~np.isfinite(batch.spread).all(axis=0)
        if overflowed.any() or not weights.all():
            table.refuse_infinity()
        if overflowed.any():
            name = table.schema.name(int(overflowed.argmax()))
            raise ValueError(f"Column {name!r} holds numbers too large to square. Rescale it.")
        class_count = self.class_count_ + np.bincount(codes, weights, n_classes)
        self.class_prior_ = self._priors(class_count)
        self.moments_ = Moments.join([self.moments_, batch] if self.class_count_.any() else [batch])
        self.schema_, self.class_count_, self.moment_splits_ = table.schema, class_count, splits
        if (requested == "auto").any():
            self.distinct_values_ = note_distinct(values, weights, self.distinct_values_)
        for at, counts in self.counts_.items():
            self.counts_[at] = counts.updated(_cells(table, at), codes, weights)
        self._set_factors(requested)
        return self

    def _priors(self, class_count: Array) -> Array:
        if self.priors is None:
            return np.asarray(class_count / class_count.sum())
        priors = np.array(self.priors, dtype=np.float64)
        if priors.shape != class_count.shape or priors.min() < 0 or not np.isclose(priors.sum(), 1):
            raise ValueError(f"priors must be {len(class_count)} probabilities that sum to 1.")
        return priors

    def _set_factors(self, requested: Array) -> None:
        """Turn the moments into factors. `requested` is empty for categories and text."""
        alpha = check_number("alpha", self.alpha, ends="()")
        smoothing = check_number("var_smoothing", self.var_smoothing, ends="()")
        moments, whole = self.moments_, self.moments_.pooled()
        first, second, third = self.distinct_values_.T
        two_valued = (requested == "auto") & ~np.isnan(second) & np.isnan(third)
        bernoulli = two_valued | (requested == "bernoulli")
        gaussian = ~bernoulli & (requested != "")
        # A class that never had a column is taken to be like the other rows.
        mean = np.where(moments.count > 0, moments.mean, whole.mean)
        variance = np.where(moments.count > 0, moments.variance, whole.variance)
        variance += smoothing * whole.variance
        shapes, splits = gaussian_shapes(mean, variance * gaussian), self.moment_splits_
        if bernoulli.any():
            # The mean of a two-valued column says how often it took the higher value.
            low = np.where(two_valued, np.minimum(first, second), 0.0)
            gap = np.where(two_valued, np.abs(first - second), 1.0)
            sides = bernoulli_shapes(moments.count, (mean - low) / gap, alpha)
            shapes = np.where(bernoulli & (whole.count > 0), sides, shapes)
            splits = np.where(two_valued, low + gap / 2, splits)
        self.theta_, self.var_ = np.where(gaussian, [mean, variance], np.nan)
        others = np.where(self.schema_.kinds == Kind.CATEGORY, "categorical", "bernoulli")
        self.distributions_ = np.where(gaussian, "gaussian", others)
        self.factors_ = NumberFactors(splits, shapes)

    @property
    def splits_(self) -> Array:
        return self.factors_.splits

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "factors_")

    def _check_state(self) -> None:
        shape = len(self.classes_), self.schema_.n_columns
        require(self.factors_.shapes.shape[1:] == self.moments_.count.shape == shape, "factors")
        require(self.class_prior_.shape == self.class_count_.shape == shape[:1], "priors")
        require(self.moment_splits_.shape == shape[1:], "splits")
        require(self.distinct_values_.shape == (shape[1], 3), "distinct values")
        counted = self.schema_.positions(Kind.CATEGORY, Kind.TEXT).tolist()
        require(sorted(self.counts_) == counted, "counted columns")

    def _log_priors(self) -> Array:
        possible = self.class_prior_ > 0
        return np.log(self.class_prior_, out=np.full(len(possible), -np.inf), where=possible)

    def _joint_scores(self, X: Any) -> Array:
        """Return log(prior × likelihood), of shape (classes, rows)."""
        table = self._read(X, scan=False)
        scores = self.factors_.score(table.values, table.n_threads)
        if not np.isfinite(scores).all():
            table.refuse_infinity()
            scores = np.fmax(scores, _LOWEST_SCORE)
        for at, counts in self.counts_.items():
            scores += counts.score(_cells(table, at), table.n_threads).T
        scores += self._log_priors()[:, None]
        return scores

    def predict(self, X: Any) -> Array:
        """Return each row's most probable label, of shape (rows,)."""
        best = self._joint_scores(X).argmax(axis=0)
        return self.classes_[best]

    def predict_log_proba(self, X: Any) -> Array:
        """Return log-probabilities of shape (rows, classes), in the order of `classes_`."""
        log_chances = log_softmax(self._joint_scores(X).T)
        log_chances[:, self.class_prior_ == 0] = LOG_ZERO
        return log_chances

    def contributions(self, X: Any) -> Array:
        """Return what each column adds to each row's score; a hole adds zero.

        Returns
        -------
        ndarray of shape (rows, columns + 1), or (rows, columns + 1, classes) beyond two classes
            The priors' term is last. For two classes a row sums to its log-odds. For more, each
            column's terms are centred on zero, and the softmax of the sums is `predict_proba`.
        """
        table = self._read(X)
        terms = self.factors_.terms(table.values.toarray() if table.is_sparse else table.values)
        for at, counts in self.counts_.items():
            terms[:, at] = counts.score(_cells(table, at), table.n_threads)
        priors = np.maximum(self._log_priors(), LOG_ZERO)
        terms = np.concatenate([terms, np.tile(priors, (len(terms), 1, 1))], axis=1)
        if len(priors) == 2:
            return np.asarray(terms[:, :, 1] - terms[:, :, 0])
        return np.asarray(terms - terms.mean(axis=2, keepdims=True))


def _cells(table: Table, position: int) -> Array:
    return table.texts[position] if position in table.texts else table.values[:, position]
