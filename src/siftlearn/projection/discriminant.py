"""Linear discriminant analysis as a projection."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.checks import check_choice, check_integer, check_number
from siftlearn._core.targets import encode_classes, present_codes
from siftlearn.projection.axes import principal_axes
from siftlearn.projection.base import LinearProjection
from siftlearn.projection.cells import scaled
from siftlearn.projection.factor_model import FactorModel, fit_standardized_model, modest_rank
from siftlearn.projection.fisher import discriminants
from siftlearn.projection.residuals import Residuals

_ROWS_PER_FEATURE_WITHOUT_SHRINKAGE = 10
_ROWS_FOR_FILLER = 1000


class DiscriminantProjection(LinearProjection):
    """The directions that best separate the classes (Fisher's linear discriminants).

    The covariance within classes is shrunk towards its diagonal, so that more columns than rows
    and duplicate columns do no harm. Holes take their expected values under a probabilistic PCA
    of the standardised columns, which sees no labels. Column units do not matter.

    Parameters
    ----------
    n_components : int or None, default=None
        None keeps all there are: min(classes - 1, features).
    shrinkage : "auto", float from 0 to 1, or None, default="auto"
        The share by which correlations within classes are reduced. "auto" is none given ten rows
        per feature or more, else the oracle-approximating estimate.
    tol : float, default=1e-5
        With holes, stop once three steps gain less log-likelihood than this per present cell.
    max_iter : int, default=1000
        The most EM steps with holes, and the most conjugate-gradient steps on large sparse input.
    categorical_features : list or None, default=None
        Numeric columns to read as categories, by name, position or mask.
    text_features : "auto", list or None, default="auto"
        The text columns. "auto" takes the string columns that read as prose.
    n_jobs : int, default=-1
        Threads; -1 is every core.

    Attributes
    ----------
    scalings_ : ndarray of shape (features, components)
        Coordinates are (row - `mean_`) @ `scalings_`; each has unit shrunk variance in a class.
    explained_variance_ratio_ : ndarray of shape (components,)
        Each component's share of the variance between classes.
    classes_ : ndarray of shape (classes,)
        The labels that carry weight.
    means_ : ndarray of shape (classes, features)
    mean_ : ndarray of shape (features,)
    shrinkage_ : float
    n_components_, n_iter_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from siftlearn import DiscriminantProjection
    >>> X = [[0, 5], [1, 3], [0.5, np.nan], [9, 4], [10, 6], [9.5, 3]]
    >>> np.sign(DiscriminantProjection().fit_transform(X, list("aaabbb"))).ravel()
    array([-1., -1., -1.,  1.,  1.,  1.])
    """

    _state = (
        "view_",
        "scale_",
        "mean_",
        "filler_",
        "scalings_",
        "explained_variance_ratio_",
        "classes_",
        "means_",
        "shrinkage_",
        "n_iter_",
        "n_components_",
    )

    def __init__(
        self,
        n_components: int | None = None,
        *,
        shrinkage: float | str | None = "auto",
        tol: float = 1e-5,
        max_iter: int = 1000,
        categorical_features: Any = None,
        text_features: Any = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage
        self.tol = tol
        self.max_iter = max_iter
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the directions from X of shape (rows, columns) and labels of shape (rows,)."""
        limits = check_number("tol", self.tol), check_integer("max_iter", self.max_iter)
        table, given_weights = self._read_training(X, sample_weight, scan=False)
        classes, codes = encode_classes(y, table.n_rows)
        present = present_codes(codes, given_weights, len(classes))
        codes = (np.cumsum(present) - 1)[codes[given_weights > 0]]
        features, weights = self._fit_features(table, given_weights)
        count = min(int(present.sum()) - 1, features.shape[1])
        if self.n_components is not None:
            count = check_integer("n_components", self.n_components, 1, count)
        shrinkage = self._given_shrinkage(weights.sum() / features.shape[1])
        residuals = Residuals(features, weights, table.n_threads, codes)
        rank = modest_rank(features.shape, weights)
        is_complete = np.isfinite(residuals.means).all()
        if not is_complete:
            table.refuse_infinity()
            self.filler_, self.n_iter_ = fit_standardized_model(
                features, weights, rank, *limits, table.n_threads
            )
            filled = self.filler_.fill(features, table.n_threads)
            residuals = Residuals(filled, weights, table.n_threads, codes)
        found = discriminants(residuals, count, weights.sum(), shrinkage, limits[1])
        if is_complete:
            self.filler_ = _sampled_filler(
                features, weights, found.deviations, rank, table.n_threads
            )
            self.n_iter_ = 1
        self.classes_, self.means_, self.mean_ = classes[present], residuals.means, found.mean
        self.scalings_, self.explained_variance_ratio_ = found.scalings, found.ratios
        self.shrinkage_, self.n_components_ = found.shrinkage, count
        return self

    def _given_shrinkage(self, rows_per_feature: float) -> float | None:
        """Return the shrinkage, or None if it is to be estimated."""
        if isinstance(self.shrinkage, str):
            check_choice("shrinkage", self.shrinkage, ["auto"])
            return 0.0 if rows_per_feature >= _ROWS_PER_FEATURE_WITHOUT_SHRINKAGE else None
        return check_number("shrinkage", self.shrinkage or 0.0, 0, 1, "[]")

    def _matrix(self) -> Array:
        return self.scalings_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _sampled_filler(
    features: Matrix, weights: Array, scale: Array, rank: int, n_threads: int
) -> FactorModel:
    """Return a model for holes that only new rows may have; a sample keeps that cheap."""
    rows = np.arange(len(weights))
    if len(rows) > _ROWS_FOR_FILLER:
        rows = np.random.default_rng(0).choice(len(rows), _ROWS_FOR_FILLER, replace=False)
    sample = Residuals(scaled(features[rows], 1 / scale), weights[rows], n_threads)
    return replace(FactorModel.from_axes(principal_axes(sample, max(rank, 1)), rank), scale=scale)
