"""What the projections share: reading tables as features, and applying a linear map."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.checks import check_choice
from siftlearn._core.state import require
from siftlearn.features.estimator import TableEstimator
from siftlearn.features.numeric import NumericView
from siftlearn.features.schema import Kind
from siftlearn.features.table import Table
from siftlearn.projection.blocks import block_rows, map_blocks
from siftlearn.projection.cells import present_moments, scaled
from siftlearn.projection.factor_model import FactorModel


class Projection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TableEstimator):
    """A map from the numeric view of a table, holes kept, to `n_components_` coordinates."""

    view_: NumericView
    scale_: Array
    n_components_: int

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_components_")

    def _features(self, table: Table) -> Matrix:
        features = self.view_.transform(table)
        return features.tocsr() if sparse.issparse(features) else features

    def _standardized(self, features: Matrix) -> Matrix:
        return features if np.all(self.scale_ == 1) else scaled(features, 1 / self.scale_)

    def _fit_features(self, table: Table, weights: Array) -> tuple[Matrix, Array]:
        """Learn the view and `scale_`; return the rows that carry weight, and their weights.

        Weights count rows, unless they sum to less than the number of rows that have one.
        """
        self.__dict__.pop("n_components_", None)
        standardize = getattr(self, "standardize", False)
        check_choice("standardize", standardize, [False, True])
        if standardize or not weights.all():
            table.refuse_infinity()
        self.view_ = NumericView.fit(table, weights, keep_holes=True)
        features = self._features(table)
        if not weights.all():
            features, weights = features[weights > 0], weights[weights > 0]
        if len(weights) < 2:
            raise ValueError(f"{type(self).__name__} needs two rows or more, but got 1 sample.")
        if not features.shape[1]:
            raise ValueError("X has no usable column: no number, and no repeated level or word.")
        self.scale_ = np.ones(features.shape[1])
        if standardize:
            # Indicators and terms stay as they are: scaling would blow up the rare ones.
            kinds = self.schema_.kinds[self.view_.sources]
            variances = present_moments(features, weights)[1]
            chosen = np.isin(kinds, [Kind.NUMBER, Kind.DATE]) & (variances > 0)
            self.scale_[chosen] = np.sqrt(variances[chosen])
        return self._standardized(features), weights * max(len(weights) / weights.sum(), 1.0)

    def _check_state(self) -> None:
        require(self.scale_.shape == (self.view_.n_features,), "feature scales")


class LinearProjection(Projection):
    """Coordinates are (row - `mean_`) @ a matrix, once `filler_` has filled the row's holes."""

    mean_: Array
    filler_: FactorModel  # Over features divided by `scale_`.

    def _matrix(self) -> Array:
        """Return the map, of shape (features, components), in the features' own units."""
        raise NotImplementedError

    def _filled(self, features: Matrix) -> Matrix:
        filled = self.filler_.fill(self._standardized(features), self._n_threads)
        return filled if np.all(self.scale_ == 1) else scaled(filled, self.scale_)

    def _check_state(self) -> None:
        super()._check_state()
        require(self.mean_.shape == self.filler_.mean.shape == self.scale_.shape, "means")
        require(self._matrix().shape == (len(self.mean_), self.n_components_), "components")

    def transform(self, X: Any) -> Array:
        """Return coordinates of shape (rows, components). A hole takes its expected value."""
        table = self._read(X, scan=False)
        features = self._features(table)
        matrix = self._matrix()
        offset = np.einsum("j,jk->k", self.mean_, matrix)
        matrix = matrix.astype(features.dtype, copy=False)
        out = np.empty((table.n_rows, len(offset)), features.dtype)

        def project(start: int, stop: int) -> bool:
            with np.errstate(invalid="ignore"):
                product = (features if stop - start == len(out) else features[start:stop]) @ matrix
            np.subtract(product, offset.astype(out.dtype), out=out[start:stop])
            return bool(np.isfinite(product[:, 0]).all())

        size = 4 * block_rows(max(features.size // len(out), len(offset)))
        if not all(map_blocks(project, len(out), size, table.n_threads)):
            table.refuse_infinity()
            holed = np.flatnonzero(np.isnan(out[:, 0]))
            out[holed] = self._filled(features[holed]) @ matrix - offset
        return out
