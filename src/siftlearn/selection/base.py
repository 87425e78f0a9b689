"""What the selectors share: the kind of target, and keeping the chosen columns."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_choice
from siftlearn._core.state import require
from siftlearn._core.targets import (
    as_vector,
    declared_order,
    encode_classes,
    encode_levels,
    encode_numbers,
    present_codes,
)
from siftlearn.features.estimator import TableEstimator

TASKS = ("class", "rating", "number")
# Whole numbers with more distinct values than this are counts or amounts, not class labels.
_MAX_NUMBERED_CLASSES = 20


class Target(NamedTuple):
    """An encoded target."""

    task: str  # "class", "rating" or "number".
    values: Array  # Floats for a number; else int32 positions in `labels`.
    labels: Array | None  # Those that carry weight: classes sorted, levels from low to high.


def infer_task(y: Any, order: Any = None) -> str:
    """Return "rating" if an order is stated, "class" for text or few whole numbers, or "number"."""
    if order is not None or declared_order(y) is not None:
        return "rating"
    vector = as_vector(y, None)
    is_categorical = str(getattr(y, "dtype", "")) == "category"
    if is_categorical or vector.dtype.kind in "bUST" or isinstance(vector[0], str):
        return "class"
    distinct = np.unique(encode_numbers(vector))
    is_whole = np.array_equal(distinct, np.round(distinct))
    return "class" if is_whole and len(distinct) <= _MAX_NUMBERED_CLASSES else "number"


def encode_target(y: Any, task: str, order: Any, weights: Array) -> Target:
    """Encode y for `task`, which may be "auto". Rows of zero weight may get any code."""
    check_choice("task", task, ("auto", *TASKS))
    as_vector(y, len(weights))
    task = infer_task(y, order) if task == "auto" else task
    if order is not None and task != "rating":
        raise ValueError(f"order states the levels of a rating, but task is {task!r}.")
    if task == "number":
        return Target(task, encode_numbers(y), None)
    labels, codes = encode_classes(y) if task == "class" else encode_levels(y, order)
    present = present_codes(codes, weights, len(labels))
    renumbered = np.maximum(np.cumsum(present) - 1, 0).astype(np.int32)
    return Target(task, renumbered[codes], labels[present])


class Selector(TransformerMixin, TableEstimator):
    """A transformer that keeps the input columns marked in `support_`, which `fit` sets."""

    support_: Array

    def _check_state(self) -> None:
        require(self.support_.shape == (self.schema_.n_columns,), "selected columns")
        require(self.support_.dtype == bool, "selected columns")

    def get_support(self, indices: bool = False) -> Array:
        """Return a mask of shape (columns,) of the chosen columns, or their positions."""
        self._require_fitted()
        return np.flatnonzero(self.support_) if indices else self.support_.copy()

    def transform(self, X: Any) -> Any:
        """Return the chosen columns as they came: a dataframe, a sparse matrix or an array."""
        table = self._read(X)
        kept = self.get_support(indices=True)
        if nw.dependencies.is_pandas_dataframe(X):
            return X.iloc[:, kept]
        if nw.dependencies.is_into_dataframe(X):
            return nw.from_native(X, eager_only=True)[:, kept.tolist()].to_native()
        if sparse.issparse(X):
            return (X if X.format in ("csr", "csc") else X.tocsr())[:, kept]
        cells = X if isinstance(X, np.ndarray) else None
        if cells is None:
            cells = np.asarray(X, dtype=object if self.schema_.kinds.any() else None)
        return cells.reshape(table.n_rows, -1)[:, kept]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the chosen columns."""
        kept = self.get_support(indices=True)
        if input_features is None:
            return np.array([self.schema_.name(position) for position in kept], dtype=object)
        names = np.asarray(input_features, dtype=object)
        if self.schema_.names is not None and names.tolist() != self.schema_.names:
            raise ValueError("input_features is not equal to feature_names_in_.")
        if len(names) != self.n_features_in_:
            raise ValueError(
                f"input_features should have length equal to the number of features "
                f"({self.n_features_in_}), got {len(names)}."
            )
        return names[kept]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
