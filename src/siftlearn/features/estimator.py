"""The base of every estimator: it reads its input through one fitted schema."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_weights
from siftlearn._core.threads import thread_count
from siftlearn.features.columns import open_input
from siftlearn.features.schema import Schema, infer_schema
from siftlearn.features.table import Table


class TableEstimator(BaseEstimator):
    """An estimator over arrays, sparse matrices and dataframes, with holes.

    The parameters `categorical_features`, `text_features` and `n_jobs` take effect in any
    subclass that has them.
    """

    # The fitted attributes that a model file holds, besides `schema_`. One that a fit left
    # unset is skipped. Each name is part of the file format.
    _state: ClassVar[tuple[str, ...]] = ()

    schema_: Schema

    def _check_state(self) -> None:
        """Raise ValueError if loaded attributes disagree where a kernel would not notice."""

    def _open(self, X: Any) -> tuple[Any, list[str] | None]:
        """Return X's content and column names; estimators over images extend this."""
        return open_input(X)

    @property
    def _n_threads(self) -> int:
        return thread_count(getattr(self, "n_jobs", -1))

    def _set_schema(self, schema: Schema) -> None:
        self.schema_ = schema
        self.n_features_in_ = schema.n_columns
        if schema.names is not None:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _read_training(
        self, X: Any, sample_weight: Any = None, *, scan: bool = True
    ) -> tuple[Table, Array]:
        """Learn the schema; return the typed table and a weight per row.

        With `scan=False` the caller must notice infinity itself and call `refuse_infinity`.
        """
        content, names = self._open(X)
        n_rows = len(content[0].cells) if isinstance(content, list) else content.shape[0]
        weights = check_weights(sample_weight, n_rows)
        categorical = getattr(self, "categorical_features", None)
        text = getattr(self, "text_features", "auto")
        self._set_schema(infer_schema(content, names, weights, categorical, text))
        table = self.schema_.read(content, self._n_threads)
        return (table.refuse_infinity() if scan else table), weights

    def _read(self, X: Any, *, scan: bool = True) -> Table:
        """Return new rows as a typed table, after checking their columns against training's."""
        self._require_fitted()
        content, names = self._open(X)
        width = len(content) if isinstance(content, list) else content.shape[1]
        if names != self.schema_.names or width != self.schema_.n_columns:
            # scikit-learn words these errors and warnings; it is too slow to ask every time.
            shaped = X if names is not None else np.empty((0, width))
            validate_data(self, shaped, reset=False, skip_check_array=True)
        table = self.schema_.read(content, self._n_threads)
        return table.refuse_infinity() if scan else table

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "schema_") and any(hasattr(self, name) for name in self._state)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags
