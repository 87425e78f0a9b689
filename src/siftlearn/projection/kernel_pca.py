"""Kernel principal component analysis."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.blas import blas_threads_for
from siftlearn._core.checks import check_choice, check_integer, check_number
from siftlearn._core.state import require
from siftlearn.projection.base import Projection
from siftlearn.projection.blocks import block_rows, map_blocks
from siftlearn.projection.distances import Reference
from siftlearn.projection.kernel_matrix import KERNELS, Kernel, exact_axes, landmark_axes

_MAX_EXACT_ROWS = 10_000
_LANDMARKS = 1000
_LANDMARKS_PER_COMPONENT = 4


class KernelPCA(Projection):
    """Principal components in the feature space of a kernel, for rows with holes.

    The Gaussian kernel compares two rows on the columns that both have. In the kernels built on
    a dot product, a hole counts as its column's mean.

    Parameters
    ----------
    n_components : int or None, default=2
        None keeps every component with a positive eigenvalue. A component without one is zero.
    kernel : {"rbf", "linear", "poly", "sigmoid", "cosine"}, default="rbf"
        "rbf" is exp(-gamma × squared distance).
    gamma : float, "scale" or None, default="scale"
        "scale" is one over the sum of the features' variances; None is one over their number.
    degree : int, default=3
    coef0 : float, default=1.0
        "poly" is (gamma × x·y + coef0) ** degree, and "sigmoid" is tanh(gamma × x·y + coef0).
    n_landmarks : int, "auto" or None, default="auto"
        With more rows than this, components are sought in the span of that many random rows
        (Nyström), and memory no longer grows with the square of the rows. None is always exact.
        "auto" is exact up to 10,000 rows, then takes 1000 landmarks or four per component.
    standardize : bool, default=False
        Divide each number and date column by its standard deviation first.
    random_state : int, RandomState or None, default=0
        Seeds the choice of landmarks.
    categorical_features : list or None, default=None
        Numeric columns to read as categories, by name, position or mask.
    text_features : "auto", list or None, default="auto"
        The text columns. "auto" takes the string columns that read as prose.
    n_jobs : int, default=-1
        Threads; -1 is every core.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (components,)
        Of the centred kernel matrix: each coordinate's sum of squares over the training rows.
    dual_coef_ : ndarray of shape (rows or landmarks, components)
        Coordinates are the kernel to those rows, times this, less `offset_`.
    gamma_ : float
    n_components_ : int

    Examples
    --------
    >>> from siftlearn import KernelPCA
    >>> from siftlearn.datasets import add_holes, make_circles
    >>> X, _ = make_circles(200, random_state=0)
    >>> model = KernelPCA(n_components=3, gamma=1 / 3).fit(X)
    >>> model.transform(add_holes(X[:10], 0.2, random_state=0)).shape
    (10, 3)
    """

    _state = (
        "view_",
        "scale_",
        "reference_",
        "kernel_",
        "eigenvalues_",
        "dual_coef_",
        "offset_",
        "n_components_",
    )

    def __init__(
        self,
        n_components: int | None = 2,
        *,
        kernel: str = "rbf",
        gamma: float | str | None = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        n_landmarks: int | str | None = "auto",
        standardize: bool = False,
        random_state: Any = 0,
        categorical_features: Any = None,
        text_features: Any = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_landmarks = n_landmarks
        self.standardize = standardize
        self.random_state = random_state
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.n_jobs = n_jobs

    @property
    def gamma_(self) -> float:
        return self.kernel_.gamma

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the components of X, of shape (rows, columns). `y` is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Learn the components, and return X's coordinates, of shape (rows, components)."""
        features, coordinates = self._fit(X)
        return self._project(features) if coordinates is None else coordinates

    def transform(self, X: Any) -> Array:
        """Return coordinates of shape (rows, components)."""
        table = self._read(X)
        return self._project(self._standardized(self._features(table)))

    def _fit(self, X: Any) -> tuple[Matrix, Array | None]:
        features, _ = self._fit_features(*self._read_training(X))
        n_rows = features.shape[0]
        wanted = self.n_components
        wanted = None if wanted is None else check_integer("n_components", wanted)
        size = min(self._landmark_count(n_rows, wanted), n_rows)
        count = min(wanted or size, size)
        if size == n_rows:
            self.reference_ = Reference.of(features)
            self.kernel_ = self._kernel(self.reference_)
            with blas_threads_for(n_rows):
                axes = exact_axes(self.kernel_, self.reference_, count, self._n_threads)
        else:
            chosen = check_random_state(self.random_state).choice(n_rows, size, replace=False)
            self.reference_ = Reference.of(features[np.sort(chosen)])
            self.kernel_ = self._kernel(self.reference_)
            axes = landmark_axes(self.kernel_, features, self.reference_, count, self._n_threads)
        if wanted is None:
            count = max(int(np.count_nonzero(axes.eigenvalues)), 1)
        self.eigenvalues_, self.offset_ = axes.eigenvalues[:count], axes.offset[:count]
        self.dual_coef_ = np.ascontiguousarray(axes.coefficients[:, :count])
        self.n_components_ = count
        return features, None if axes.coordinates is None else axes.coordinates[:, :count]

    def _landmark_count(self, n_rows: int, wanted: int | None) -> int:
        if self.n_landmarks is None:
            return n_rows
        if not isinstance(self.n_landmarks, str):
            return check_integer("n_landmarks", self.n_landmarks, max(wanted or 2, 2))
        check_choice("n_landmarks", self.n_landmarks, ["auto"])
        enough = max(_LANDMARKS, _LANDMARKS_PER_COMPONENT * (wanted or 0))
        return n_rows if n_rows <= _MAX_EXACT_ROWS else enough

    def _kernel(self, reference: Reference) -> Kernel:
        check_choice("kernel", self.kernel, KERNELS)
        if self.gamma is None:
            gamma = 1 / len(reference.means)
        elif isinstance(self.gamma, str):
            check_choice("gamma", self.gamma, ["scale"])
            gamma = 1 / (reference.total_variance or 1.0)
        else:
            gamma = check_number("gamma", self.gamma, ends="()")
        coef0 = check_number("coef0", self.coef0, -np.inf, ends="()")
        return Kernel(self.kernel, gamma, check_integer("degree", self.degree), coef0)

    def _project(self, features: Matrix) -> Array:
        blocks = self.kernel_.between(features, self.reference_)
        out = np.empty((features.shape[0], self.n_components_))

        def project(start: int, stop: int) -> None:
            out[start:stop] = blocks(start, stop, None) @ self.dual_coef_ - self.offset_

        map_blocks(project, len(out), block_rows(len(self.dual_coef_)), self._n_threads)
        return out

    def _check_state(self) -> None:
        super()._check_state()
        n_rows, n_features = self.reference_.rows.shape
        require(n_features == len(self.scale_), "reference rows")
        require(self.dual_coef_.shape == (n_rows, self.n_components_), "coefficients")
        require(self.offset_.shape == (self.n_components_,), "offset")
