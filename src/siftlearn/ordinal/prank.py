"""PRank: the perceptron for ratings."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from siftlearn._core.arrays import Array, Matrix, frozen
from siftlearn._core.checks import check_choice, check_integer
from siftlearn._core.jit import inlined, reduction
from siftlearn._core.predictors import ThresholdRuleMixin
from siftlearn._core.state import require
from siftlearn._core.targets import declared_order, encode_levels, present_codes
from siftlearn.features.linear_map import LinearMap
from siftlearn.features.numeric import NumericView

# Both `theta` and `b` have two rows: the current iterate, and the sum of its updates, each times
# the number of visits before it. The mean iterate is the first less the second over all visits,
# so a visit with no update costs the average nothing.


@inlined
def _move_thresholds(score: float, code: int, b: Array, clock: float) -> tuple[float, int]:
    """Update the thresholds on the wrong side of `score`; return θ's step, and their number."""
    step, n_wrong = 0.0, 0
    for cut in range(b.shape[1]):
        sign = 1.0 if code > cut else -1.0
        is_wrong = sign * (score - b[0, cut]) <= 0.0
        # Arithmetic, not a branch: on noisy data no predictor can guess it.
        push = sign * is_wrong
        b[0, cut] -= push
        b[1, cut] -= push * clock
        step += push
        n_wrong += is_wrong
    return step, n_wrong


@reduction
def _dense_epoch(X: Array, codes: Array, visits: Array, theta: Array, b: Array, clock: int) -> int:
    current, lag, n_mistakes = theta[0], theta[1], 0
    for visit in range(len(visits)):
        cells, score = X[visits[visit]], 0.0
        for column in range(len(cells)):
            score += current[column] * cells[column]
        step, n_wrong = _move_thresholds(score, codes[visits[visit]], b, float(clock + visit))
        n_mistakes += n_wrong > 0
        if step != 0.0:
            late_step = step * (clock + visit)
            for column in range(len(cells)):
                cell = cells[column]
                current[column] += step * cell
                lag[column] += late_step * cell
    return n_mistakes


@reduction
def _sparse_epoch(
    X: tuple[Array, Array, Array], codes: Array, visits: Array, theta: Array, b: Array, clock: int
) -> int:
    starts, columns, cells = X
    current, lag, n_mistakes = theta[0], theta[1], 0
    for visit in range(len(visits)):
        row, score = visits[visit], 0.0
        for cell in range(starts[row], starts[row + 1]):
            score += current[columns[cell]] * cells[cell]
        step, n_wrong = _move_thresholds(score, codes[row], b, float(clock + visit))
        n_mistakes += n_wrong > 0
        if step != 0.0:
            for cell in range(starts[row], starts[row + 1]):
                current[columns[cell]] += step * cells[cell]
                lag[columns[cell]] += step * (clock + visit) * cells[cell]
    return n_mistakes


class PRank(ThresholdRuleMixin, LinearMap):
    """The perceptron for ratings: one direction and ordered thresholds, learnt row by row.

    It starts from θ = 0 and thresholds 0, 1, 2, …. Each threshold on the wrong side of a row's
    score moves one unit towards the right side, and θ moves by the row for each of them. Steps
    are in the columns' own units, so give it columns of similar scale, centred near zero.

    Parameters
    ----------
    n_epochs : int
        The most passes over the rows. Fitting stops after a pass with no mistake.
    shuffle : bool
        Visit the rows in a new random order on each pass.
    average : bool
        Predict with the mean of the iterates after each of the `n_epochs` × rows visits, which is
        steadier on noisy data. With `shuffle` also off, this is the textbook algorithm.
    order : sequence, optional
        The levels from low to high. Needed for text and for fractions such as half stars.
    categorical_features, text_features : list of names or positions
        Columns to read as categories or as text; "auto" finds the columns of prose.
    random_state : int, RandomState or None

    Attributes
    ----------
    coef_ : ndarray of shape (features,)
    coef_names_ : ndarray of shape (features,)
    thresholds_ : ndarray of shape (levels - 1,)
    levels_, classes_ : ndarray of shape (levels,)
        From low to high, and sorted.
    n_iter_ : int
        The passes made by the last call.
    n_mistakes_ : int
        The rows that caused an update in the last pass: zero once the data is separated.

    Examples
    --------
    >>> from siftlearn.datasets import make_separable_ratings
    >>> X, y = make_separable_ratings(200, 3, 4, random_state=0)
    >>> model = PRank(n_epochs=100, average=False).fit(X, y)
    >>> model.n_mistakes_, model.score(X, y)
    (0, 1.0)
    """

    _state = (
        "view_", "levels_", "classes_", "coef_", "thresholds_", "n_iter_", "n_mistakes_",
        "n_visits_", "running_coef_", "running_thresholds_", "feature_means_",
    )  # fmt: skip

    def __init__(
        self,
        n_epochs: int = 20,
        *,
        shuffle: bool = True,
        average: bool = True,
        order: Any = None,
        categorical_features: Any = None,
        text_features: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.n_epochs = n_epochs
        self.shuffle = shuffle
        self.average = average
        self.order = order
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from scratch, from X of shape (rows, columns) and a level per row."""
        n_epochs = check_integer("n_epochs", self.n_epochs)
        return self._train(*self._begin(X, y, self.order), n_epochs)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Make one more pass, over these rows.

        The first call fixes the levels, the categories, the vocabulary and the values that fill
        holes. If its rows may lack a level, state them all in `order` or, if numbers, `classes`.
        """
        if self.__sklearn_is_fitted__():
            table = self._read(X)
            codes = encode_levels(y, self.levels_, table.n_rows)[1]
            return self._train(self.view_.transform(table), codes, 1)
        order = declared_order(y) if self.order is None else self.order
        if order is None and classes is not None:
            order = encode_levels(classes)[0]
        return self._train(*self._begin(X, y, order), 1)

    def _begin(self, X: Any, y: Any, order: Any) -> tuple[Matrix, Array]:
        table, weights = self._read_training(X)
        levels, codes = encode_levels(y, order, table.n_rows)
        if len(levels) < 2:
            present_codes(codes, weights, len(levels))
        self._set_levels(levels)
        self.view_ = NumericView.fit(table, weights)
        self.running_coef_ = np.zeros((2, self.view_.n_features))
        self.running_thresholds_ = np.outer([1.0, 0.0], np.arange(len(levels) - 1))
        self.n_visits_ = 0
        features = self.view_.transform(table)
        self.feature_means_ = ((weights / len(codes)).astype(features.dtype) @ features).astype(
            float
        )
        return features, codes

    def _train(self, X: Matrix, codes: Array, n_epochs: int) -> Self:
        for name in ("shuffle", "average"):
            check_choice(name, getattr(self, name), [True, False])
        epoch: Any
        if sparse.issparse(X):
            X, epoch = X.tocsr(), _sparse_epoch
            X = frozen(X.indptr, np.uint64), frozen(X.indices, np.uint32), frozen(X.data, float)
        else:
            X, epoch = frozen(X), _dense_epoch
        # Copies, because a loaded model's arrays may be read-only.
        theta, b = np.array(self.running_coef_, float), np.array(self.running_thresholds_, float)
        visits = np.arange(len(codes))
        if self.shuffle:
            seed = self.random_state
            if not isinstance(seed, int):
                seed = check_random_state(seed).randint(2**31 - 1)
            rng = np.random.default_rng([seed, self.n_visits_])
        for done in range(n_epochs):
            if self.shuffle:
                rng.shuffle(visits)
            self.n_mistakes_ = epoch(X, codes, visits, theta, b, self.n_visits_ + done * len(codes))
            if not self.n_mistakes_:
                break
        # The passes skipped would have changed nothing, so they count towards the mean.
        self.n_iter_, self.n_visits_ = done + 1, self.n_visits_ + n_epochs * len(codes)
        self.running_coef_, self.running_thresholds_ = theta, b
        share = self.average / self.n_visits_
        self.coef_, self.thresholds_ = theta[0] - share * theta[1], b[0] - share * b[1]
        return self

    def latent_score(self, X: Any) -> Array:
        """Return θ·x, of shape (rows,)."""
        return self._linear_score(X)

    def _check_state(self) -> None:
        super()._check_state()
        require(self.view_.schema.n_columns == self.schema_.n_columns, "columns")
        require(self.running_coef_.shape == (2, self.view_.n_features), "coefficients")
        require(self.running_thresholds_.shape == (2, len(self.levels_) - 1), "thresholds")
