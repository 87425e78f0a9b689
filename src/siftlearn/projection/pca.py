"""Principal component analysis."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags, check_array

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.checks import check_choice, check_integer, check_number
from siftlearn.projection.axes import Axes, principal_axes
from siftlearn.projection.base import LinearProjection
from siftlearn.projection.cells import present_moments
from siftlearn.projection.eigen import inverse_roots
from siftlearn.projection.factor_model import (
    MAX_RANK,
    FactorModel,
    fit_factor_model,
    fit_standardized_model,
    modest_rank,
)
from siftlearn.projection.residuals import Residuals

# To reach a share of the variance, a larger table is searched a few components at a time.
_MAX_SIDE_OF_FULL_SPECTRUM = 2000
# Noise this far below the widest column's variance is lost in the rounding of EM's sums.
_LOPSIDED = 1e-9


class PCA(LinearProjection):
    """Exact principal component analysis of dense or sparse tables, with holes.

    With holes in training, the components maximise the likelihood of the present cells
    (probabilistic PCA). A hole in any row takes its expected value given the rest of the row.
    Features are the input columns, with indicators for a category and tf-idf terms for a text.

    Parameters
    ----------
    n_components : int, float or None, default=None
        How many components to keep. A number between 0 and 1 keeps the fewest that explain that
        share of the variance. None keeps min(rows, features).
    whiten : bool, default=False
        Give each coordinate unit variance.
    standardize : bool, default=False
        Divide each number and date column by its standard deviation first.
    tol : float, default=1e-7
        With holes, stop once three steps gain less log-likelihood than this per present cell.
    max_iter : int, default=1000
        With holes, the most EM steps.
    categorical_features : list or None, default=None
        Numeric columns to read as categories, by name, position or mask.
    text_features : "auto", list or None, default="auto"
        The text columns. "auto" takes the string columns that read as prose.
    n_jobs : int, default=-1
        Threads; -1 is every core.

    Attributes
    ----------
    components_ : ndarray of shape (components, features)
        Orthonormal axes over the scaled features. Each one's largest entry is positive.
    explained_variance_, explained_variance_ratio_, singular_values_ : ndarray (components,)
    mean_, scale_ : ndarray of shape (features,)
    noise_variance_ : float
        The mean variance of the components left out.
    n_components_, n_iter_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from siftlearn import PCA
    >>> X = np.array([[1, 2, 3], [2, 4, 6], [3, np.nan, 9], [4, 8, 12], [5, 10, np.nan]])
    >>> pca = PCA(n_components=1).fit(X)
    >>> pca.inverse_transform(pca.transform(X))[2].round(2)
    array([3., 6., 9.])
    """

    _state = (
        "view_",
        "scale_",
        "mean_",
        "filler_",
        "components_",
        "explained_variance_",
        "explained_variance_ratio_",
        "singular_values_",
        "noise_variance_",
        "n_iter_",
        "n_components_",
    )

    def __init__(
        self,
        n_components: float | None = None,
        *,
        whiten: bool = False,
        standardize: bool = False,
        tol: float = 1e-7,
        max_iter: int = 1000,
        categorical_features: Any = None,
        text_features: Any = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.standardize = standardize
        self.tol = tol
        self.max_iter = max_iter
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the components of X, of shape (rows, columns). `y` is ignored."""
        check_choice("whiten", self.whiten, [False, True])
        limits = check_number("tol", self.tol), check_integer("max_iter", self.max_iter)
        table, weights = self._read_training(X, sample_weight, scan=False)
        features, weights = self._fit_features(table, weights)
        count, share = self._wanted(min(features.shape))
        residuals = Residuals(features, weights, table.n_threads)
        if np.isfinite(residuals.means).all():
            axes = _enough_axes(residuals, count, share, features.dtype)
            self.filler_, self.n_iter_ = FactorModel.from_axes(axes), 1
        else:
            table.refuse_infinity()
            axes = self._fit_with_holes(features, weights, count, share, *limits)
        if share:
            count = _count_reaching(axes, share)
        self._store(axes, count, weights.sum(), min(features.shape))
        return self

    def _wanted(self, most: int) -> tuple[int, float]:
        """Return the most components wanted, and the share of variance to stop at, or zero."""
        if self.n_components is None:
            return most, 0.0
        if isinstance(self.n_components, Integral):
            return check_integer("n_components", self.n_components, 1, most), 0.0
        return most, check_number("n_components", self.n_components, 0, 1, "()")

    def _fit_with_holes(
        self, features: Matrix, weights: Array, count: int, share: float, tol: float, max_iter: int
    ) -> Axes:
        n_columns = features.shape[1]
        if isinstance(self.n_components, Integral) and count <= MAX_RANK:
            rank = min(count, n_columns - 1)
        else:
            rank = min(modest_rank(features.shape, weights), count)
        variances = present_moments(features, weights)[1]
        weakest_needed = np.sort(variances[variances > 0])[::-1][: rank + 1][-1:]
        is_lopsided = np.any(weakest_needed < _LOPSIDED * variances.max())
        fit = fit_standardized_model if is_lopsided else fit_factor_model
        self.filler_, self.n_iter_ = fit(features, weights, rank, tol, max_iter, self._n_threads)
        if rank in (count, n_columns - 1) and not is_lopsided:
            return self.filler_.axes(count)
        filled = self.filler_.fill(features, self._n_threads)
        return _enough_axes(Residuals(filled, weights, self._n_threads), count, share, np.float64)

    def _store(self, axes: Axes, count: int, weight: float, most: int) -> None:
        variances, correction = axes.variances[:count], weight / (weight - 1)
        self.mean_ = axes.mean * self.scale_
        self.components_ = axes.components[:count].copy()
        self.explained_variance_ = variances * correction
        self.explained_variance_ratio_ = variances / (axes.total_variance or 1.0)
        self.singular_values_ = np.sqrt(variances * weight)
        rest = max(axes.total_variance - variances.sum(), 0.0) * correction
        self.noise_variance_ = float(rest / (most - count)) if count < most else 0.0
        self.n_components_ = count

    def _matrix(self) -> Array:
        matrix = self.components_.T
        if not np.all(self.scale_ == 1):
            matrix = matrix / self.scale_[:, None]
        if self.whiten:
            matrix = matrix * inverse_roots(self.explained_variance_, 0.0)
        return matrix

    def inverse_transform(self, X: Any) -> Array:
        """Return the features, of shape (rows, features), that coordinates stand for."""
        self._require_fitted()
        coordinates = check_array(X)
        if coordinates.shape[1] != self.n_components_:
            raise ValueError(f"X has {coordinates.shape[1]} columns, not {self.n_components_}.")
        if self.whiten:
            coordinates = coordinates * np.sqrt(self.explained_variance_)
        return np.asarray(coordinates @ (self.components_ * self.scale_) + self.mean_)

    def impute(self, X: Any) -> Matrix:
        """Return the features of X, of shape (rows, features), with each hole filled in."""
        return self._filled(self._features(self._read(X)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _count_reaching(axes: Axes, share: float) -> int:
    short = np.cumsum(axes.variances) < share * axes.total_variance
    return min(int(short.sum()) + 1, len(short))


def _enough_axes(residuals: Residuals, most: int, share: float, dtype: Any) -> Axes:
    count = 32 if share and most > _MAX_SIDE_OF_FULL_SPECTRUM else most
    while True:
        axes = principal_axes(residuals, count, dtype)
        if count == most or axes.variances.sum() >= share * axes.total_variance:
            return axes
        count = min(4 * count, most)
