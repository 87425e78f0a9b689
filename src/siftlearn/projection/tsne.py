"""t-SNE maps: our neighbours, which allow for holes, and openTSNE's optimiser."""

import os
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.checks import check_integer, check_number
from siftlearn._core.state import require
from siftlearn.projection.axes import principal_axes
from siftlearn.projection.base import Projection
from siftlearn.projection.cells import mean_filled
from siftlearn.projection.distances import Reference
from siftlearn.projection.neighbors import search_reference
from siftlearn.projection.residuals import Residuals

_NEIGHBOURS_PER_PERPLEXITY = 3
_EARLY_STEPS = 250
_START_SPREAD = 1e-4
_MIN_ROWS_FOR_THREADS = 500
_MIN_ROWS_FOR_FFT = 10_000
# openTSNE's own settings for placing new rows.
_PLACING_PERPLEXITY = 5.0
_PLACING = {
    "n_iter": 250,
    "learning_rate": 0.1,
    "exaggeration": 1.5,
    "momentum": 0.8,
    "max_grad_norm": 0.25,
    "max_step_norm": None,
}
_IMPORTING_PROCESS = os.getpid()


def _open_tsne() -> Any:
    try:
        import openTSNE
    except ImportError as error:
        raise ImportError(
            "TSNE needs openTSNE, which the extra 'tsne' brings: pip install openTSNE"
        ) from error
    return openTSNE


def _row_keys(rows: Matrix) -> list[bytes]:
    """Return bytes that are equal for equal rows, holes included."""
    if not sparse.issparse(rows):
        return [row.tobytes() for row in np.nan_to_num(rows.astype(np.float64), nan=np.inf) + 0.0]
    rows = rows.copy()
    rows.eliminate_zeros()
    cells = np.column_stack([rows.indices, np.nan_to_num(rows.data.astype(np.float64), nan=np.inf)])
    return [row.tobytes() for row in np.split(cells, rows.indptr[1:-1])]


class TSNE(Projection):
    """A map that keeps neighbouring rows together, for rows with holes.

    Two rows are compared on the columns that both have. `transform` places new rows into the
    fixed map, each on its own. It needs the extra `tsne`.

    Parameters
    ----------
    n_components : {1, 2, 3}, default=2
    perplexity : float, default=30.0
        About how many neighbours each row attends to; at most a third of the other rows.
    early_exaggeration : float, default=12.0
        How much harder neighbours attract in the first 250 steps.
    max_iter : int, default=750
        The number of steps, those 250 included.
    standardize : bool, default=False
        Divide each number and date column by its standard deviation first.
    random_state : int, RandomState or None, default=0
        Seeds the jitter of the starting map, which is the principal components.
    categorical_features : list or None, default=None
        Numeric columns to read as categories, by name, position or mask.
    text_features : "auto", list or None, default="auto"
        The text columns. "auto" takes the string columns that read as prose.
    n_jobs : int, default=-1
        Threads; -1 is every core.

    Attributes
    ----------
    embedding_ : ndarray of shape (rows, components)
        The training rows' coordinates.
    kl_divergence_ : float
    n_components_, n_iter_ : int

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from siftlearn import TSNE
    >>> from siftlearn.datasets import add_holes
    >>> X = add_holes(load_iris().data, 0.1, random_state=0)
    >>> TSNE().fit(X[::2]).transform(X[1::2]).shape
    (75, 2)
    """

    _state = (
        "view_",
        "scale_",
        "reference_",
        "embedding_",
        "kl_divergence_",
        "n_iter_",
        "n_components_",
    )

    def __init__(
        self,
        n_components: int = 2,
        *,
        perplexity: float = 30.0,
        early_exaggeration: float = 12.0,
        max_iter: int = 750,
        standardize: bool = False,
        random_state: Any = 0,
        categorical_features: Any = None,
        text_features: Any = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.n_components = n_components
        self.perplexity = perplexity
        self.early_exaggeration = early_exaggeration
        self.max_iter = max_iter
        self.standardize = standardize
        self.random_state = random_state
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the map of X, of shape (rows, columns). `y` is ignored."""
        library = _open_tsne()
        count = check_integer("n_components", self.n_components, 1, 3)
        perplexity = check_number("perplexity", self.perplexity, ends="()")
        exaggeration = check_number("early_exaggeration", self.early_exaggeration, 1)
        n_steps = check_integer("max_iter", self.max_iter)
        features, _ = self._fit_features(*self._read_training(X))
        self.reference_ = Reference.of(features)
        affinities = library.affinity.PrecomputedAffinities(self._affinities(None, perplexity)[0])
        start, n_early = self._start(count), min(_EARLY_STEPS, n_steps // 2)
        embedding = library.TSNEEmbedding(start, affinities, **self._settings(start, len(start)))
        embedding.optimize(n_early, exaggeration=exaggeration, inplace=True)
        embedding.optimize(n_steps - n_early, inplace=True)
        # openTSNE centres a map this way before it places new rows.
        coordinates = np.asarray(embedding)
        self.embedding_ = coordinates - (coordinates.max(axis=0) + coordinates.min(axis=0)) / 2
        self.kl_divergence_, self.n_iter_ = float(embedding.kl_divergence), n_steps
        self.n_components_ = count
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Learn the map, and return X's coordinates, of shape (rows, components)."""
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> Array:
        """Return coordinates of shape (rows, components). A training row keeps its place."""
        table = self._read(X)
        features = self.reference_.alike(self._standardized(self._features(table)))
        known = dict(zip(_row_keys(self.reference_.rows), range(len(self.embedding_)), strict=True))
        twins = np.array([known.get(key, -1) for key in _row_keys(features)])
        coordinates = self.embedding_[twins]
        if len(new := np.flatnonzero(twins < 0)):
            coordinates[new] = self._place(features[new])
        return np.asarray(coordinates)

    def _place(self, features: Matrix) -> Array:
        library, n_rows = _open_tsne(), len(self.embedding_)
        chances, neighbours = self._affinities(features, _PLACING_PERPLEXITY)
        start = np.median(self.embedding_[neighbours], axis=1)
        settings = self._settings(self.embedding_, len(start))
        unused = library.affinity.PrecomputedAffinities(sparse.csr_matrix((n_rows, n_rows)), False)
        fixed = library.TSNEEmbedding(self.embedding_, unused, **settings)
        placed = library.PartialTSNEEmbedding(start, fixed, chances, **settings)
        return np.asarray(placed.optimize(**_PLACING, inplace=True))

    def _affinities(self, queries: Matrix | None, perplexity: float) -> tuple[Matrix, Array]:
        """Return how strongly each query, or each training row, attends to its neighbours."""
        n_rows, is_training = self.reference_.rows.shape[0], queries is None
        count = min(int(_NEIGHBOURS_PER_PERPLEXITY * perplexity), n_rows - is_training)
        distances, neighbours = search_reference(self.reference_, queries, count, self._n_threads)
        # Affinities ignore a row's unit and offset, but openTSNE's search for them does not.
        excess = distances**2 - distances[:, :1] ** 2
        excess /= np.where(excess[:, -1:] > 0, excess[:, -1:], 1.0)
        chances = _open_tsne().affinity.joint_probabilities_nn(
            neighbours,
            np.sqrt(excess),
            [max(min(perplexity, count / _NEIGHBOURS_PER_PERPLEXITY), 1.0)],
            symmetrize=is_training,
            normalization="pair-wise" if is_training else "point-wise",
            n_reference_samples=n_rows,
            n_jobs=self._optimiser_threads(len(neighbours)),
        )
        return chances, neighbours

    def _start(self, count: int) -> Array:
        rows = mean_filled(self.reference_.rows, self.reference_.means)
        axes = principal_axes(
            Residuals(rows, np.ones(rows.shape[0]), self._n_threads), min(count, *rows.shape)
        )
        scores = rows @ axes.components.T - axes.mean @ axes.components.T
        start = check_random_state(self.random_state).normal(0, 0.01, (len(scores), count))
        start[:, : scores.shape[1]] += scores / (scores[:, 0].std() or 1.0)
        return np.asarray(start * _START_SPREAD)

    def _optimiser_threads(self, n_rows: int) -> int:
        # OpenMP hangs in a forked child whose parent has used it.
        is_safe = os.getpid() == _IMPORTING_PROCESS
        return self._n_threads if is_safe and n_rows >= _MIN_ROWS_FOR_THREADS else 1

    def _settings(self, embedding: Array, n_moving: int) -> dict[str, Any]:
        use_fft = len(embedding) >= _MIN_ROWS_FOR_FFT and embedding.shape[1] < 3
        method = "fft" if use_fft else "bh"
        return {"negative_gradient_method": method, "n_jobs": self._optimiser_threads(n_moving)}

    def _check_state(self) -> None:
        super()._check_state()
        n_rows, n_features = self.reference_.rows.shape
        require(n_features == len(self.scale_), "reference rows")
        require(self.embedding_.shape == (n_rows, self.n_components_), "map")
        require(self.n_components_ <= 3 and np.isfinite(self.embedding_).all(), "map")
