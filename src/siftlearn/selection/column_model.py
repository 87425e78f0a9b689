"""The model that the main job returns: a choice of columns, and an estimator on them."""

from contextlib import suppress
from typing import Any, ClassVar, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_choice, check_weights
from siftlearn._core.state import require
from siftlearn._core.targets import encode_levels, encode_numbers
from siftlearn.features.schema import Kind

TASKS = ("class", "rating", "number")


def decide(outputs: Array, task: str) -> Array:
    """Turn probabilities into the likeliest class's code, or the median level's."""
    if task == "rating":
        return np.asarray((outputs.cumsum(axis=1)[:, :-1] < 0.5).sum(axis=1))
    return outputs.argmax(axis=1) if task == "class" else outputs


def take_columns(X: Any, columns: Any) -> Any:
    """Return the named columns of a dataframe, or those at the given positions of a matrix."""
    if not nw.dependencies.is_into_dataframe(X):
        if isinstance(columns[0], str):
            raise ValueError("This model finds its columns by name: pass a dataframe.")
        return (X.tocsr() if sparse.issparse(X) else np.asarray(X))[:, columns]
    frame = nw.from_native(X, eager_only=True)
    if not isinstance(columns[0], str):
        return frame[:, list(columns)].to_native()
    positions = {str(name): position for position, name in enumerate(frame.columns)}
    if list(positions) == list(columns):
        return X
    if absent := [name for name in columns if name not in positions]:
        raise ValueError(f"The model needs columns that X lacks: {absent[:8]}.")
    return frame[:, [positions[name] for name in columns]].to_native()


class ColumnModel(BaseEstimator):
    """An estimator that finds its own columns in a table, by name and in any order.

    Parameters
    ----------
    estimator : estimator or None
        What learns from the columns; it sees labels as their positions in `labels_`.
        None ignores X, and predicts the mean or the classes' shares.
    columns : list of str or int, optional
        Names, or positions in a matrix. The default is every column.
    task : {"class", "rating", "number"}
    labels : list, optional
        The classes, or the levels from low to high. The default is the sorted values of y.

    Attributes
    ----------
    estimator_ : estimator or None
        The fitted estimator, with its own `rules()`, `coef_` and so on.
    labels_ : ndarray of shape (labels,)
    classes_ : ndarray of shape (labels,)
        The labels sorted, as the columns of `predict_proba` are.

    Examples
    --------
    >>> import polars as pl
    >>> from siftlearn import NaiveBayes
    >>> frame = pl.DataFrame({"id": [1, 2, 3, 4], "size": [1.0, 1.2, 5.0, 5.3]})
    >>> model = ColumnModel(NaiveBayes(), ["size"]).fit(frame, ["ant", "ant", "bee", "bee"])
    >>> model.predict(pl.DataFrame({"size": [4.9], "other": ["x"]})).tolist()
    ['bee']
    """

    _state: ClassVar[tuple[str, ...]] = ("estimator_", "labels_", "prior_", "width_")

    def __init__(
        self, estimator: Any = None, columns: Any = None, task: str = "class", labels: Any = None
    ) -> None:
        self.estimator = estimator
        self.columns = columns
        self.task = task
        self.labels = labels

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **options: Any) -> Self:
        """Fit the estimator on its columns; `options` go to its `fit`."""
        check_choice("task", self.task, TASKS)
        weights = check_weights(sample_weight, len(y))
        if self.task == "number":
            target = encode_numbers(y)
            self.prior_ = np.array([np.average(target, weights=weights)])
        else:
            sort = self.labels is None and self.task == "class"
            self.labels_, target = encode_levels(y, sorted(set(y)) if sort else self.labels)
            self.prior_ = np.bincount(target, weights, len(self.labels_)) / weights.sum()
        self.width_ = int(np.shape(X)[1])
        self.estimator_: Any = None
        if self.estimator is not None and np.ptp(target) > 0:
            self.estimator_ = clone(self.estimator)
            self.estimator_.fit(self._take(X), target, sample_weight=sample_weight, **options)
        return self

    def _check_state(self) -> None:
        check_choice("task", self.task, TASKS)
        width = 1 if self.task == "number" else len(self.labels_)
        require(self.prior_.shape == (width,), "labels")
        codes = getattr(self.estimator_, "classes_", [])
        require(np.isin(codes, np.arange(width)).all(), "classes")

    def _take(self, X: Any) -> Any:
        if self.columns is None:
            return X
        if not isinstance(self.columns[0], str) and np.shape(X)[1] != self.width_:
            raise ValueError(f"X has {np.shape(X)[1]} columns, but training had {self.width_}.")
        return take_columns(X, self.columns)

    def _input(self, X: Any) -> Any:
        """Take the columns. Dates may be ISO text, which is how pandas reads them from a file."""
        X, schema = self._take(X), getattr(self.estimator_, "schema_", None)
        if schema is None or not nw.dependencies.is_into_dataframe(X):
            return X
        for position in schema.positions(Kind.DATE):
            frame = nw.from_native(X, eager_only=True)
            cells = frame[:, int(position)]
            if cells.dtype == nw.String:
                with suppress(ValueError):  # The estimator then names the column.
                    stamps = np.array(cells.fill_null("NaT").to_list(), "M8[us]")
                    dates = nw.new_series(cells.name, stamps, backend=frame.implementation)
                    X = frame.with_columns(dates).to_native()
        return X

    @property
    def classes_(self) -> Array:
        return np.sort(self.labels_)

    def outputs(self, X: Any) -> Array:
        """Return numbers (rows,), or probabilities (rows, labels) in the order of `labels_`."""
        check_is_fitted(self)
        if self.estimator_ is None:
            outputs = np.tile(self.prior_, (np.shape(X)[0], 1))
            return outputs[:, 0] if self.task == "number" else outputs
        if self.task == "number":
            return np.asarray(self.estimator_.predict(self._input(X)), np.float64)
        seen = self.estimator_.predict_proba(self._input(X))
        outputs = np.zeros((len(seen), len(self.labels_)))
        outputs[:, self.estimator_.classes_] = seen
        return outputs

    def predict(self, X: Any) -> Array:
        """Return each row's number, likeliest class or median level, of shape (rows,).

        The median is the level with the least expected error.
        """
        decided = decide(self.outputs(X), self.task)
        return decided if self.task == "number" else self.labels_[decided]

    @available_if(lambda self: self.task != "number")
    def predict_proba(self, X: Any) -> Array:
        """Return probabilities of shape (rows, labels), in the order of `classes_`."""
        return self.outputs(X)[:, np.argsort(self.labels_)]

    @available_if(lambda self: self.estimator is not None)
    def contributions(self, X: Any) -> Array:
        """Return the estimator's contributions: one per chosen column, then the intercept."""
        check_is_fitted(self)
        return np.asarray(self.estimator_.contributions(self._input(X)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        if self.task == "number":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags
