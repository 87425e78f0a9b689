"""What every model that is linear in the numeric view shares: scores, names, contributions."""

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.state import require
from siftlearn.features.estimator import TableEstimator
from siftlearn.features.numeric import NumericView


class LinearMap(TableEstimator):
    """An estimator whose score is `coef_` times the numeric view, plus any `intercept_`.

    A subclass's `fit` sets, and its `_state` lists, `view_`, `coef_` of shape (features,) or
    (scores, features), and `feature_means_`, the features' weighted training means.
    """

    view_: NumericView
    coef_: Array
    feature_means_: Array

    @property
    def coef_names_(self) -> Array:
        """The name of the feature behind each coefficient."""
        return np.array(self.view_.names(), dtype=object)

    def _check_state(self) -> None:
        width = self.view_.n_features
        require(self.coef_.ndim in (1, 2) and self.coef_.shape[-1] == width, "coefficients")
        require(self.feature_means_.shape == (width,), "feature means")

    def _linear_score(self, X: Matrix) -> Array:
        """Return scores of shape (rows,), or (rows, scores) if `coef_` has two axes."""
        table = self._read(X, scan=False)
        intercept = getattr(self, "intercept_", 0.0)
        if not (self.schema_.categories or table.texts or len(self.view_.flagged)):
            # A hole or an infinity shows in the scores, which saves a pass to look for one.
            with np.errstate(invalid="ignore"):
                scores = _product(table.values, self.coef_)
            if np.isfinite(scores).all():
                return np.add(scores, intercept, out=scores)
        return _product(self.view_.transform(table), self.coef_) + intercept

    def contributions(self, X: Matrix) -> Array:
        """Split each row's score among the input columns.

        Returns
        -------
        ndarray of shape (rows, columns + 1), or (rows, columns + 1, classes) for many classes
            Each column's part, measured from its training mean, and last the score of the mean
            training row. The parts of a row sum to its score.
        """
        table = self._read(X)
        features, sources = self.view_.transform(table), self.view_.sources
        coefs, n_columns = np.atleast_2d(self.coef_), self.schema_.n_columns
        parts = np.empty((table.n_rows, n_columns + 1, len(coefs)))
        if sparse.issparse(features):
            origin = self.feature_means_
        else:
            features, origin = features - self.feature_means_, np.zeros(len(sources))
        for output, coef in enumerate(coefs):
            cells = coef, (np.arange(len(coef)), sources)
            by_column = sparse.csr_array(cells, shape=(len(coef), n_columns))
            summed = features @ by_column
            summed = summed.toarray() if sparse.issparse(summed) else summed
            parts[:, :-1, output] = summed - origin @ by_column
        parts[:, -1] = coefs @ self.feature_means_ + getattr(self, "intercept_", 0.0)
        return parts[:, :, 0] if len(coefs) == 1 else parts


def _product(features: Matrix, coef: Array) -> Array:
    """Return `features @ coef.T` in double precision, without widening all of X at once."""
    if features.dtype == np.float64 or sparse.issparse(features):
        return np.asarray(features @ coef.T)
    step = max(64, (1 << 16) // max(features.shape[1], 1))
    starts = range(0, len(features), step)
    return np.concatenate([features[at : at + step].astype(np.float64) @ coef.T for at in starts])
