"""What the four boosters share: fitting, scores and explanations."""

from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_choice, check_integer, check_number, check_seed
from siftlearn._core.state import require
from siftlearn.boosting import explain
from siftlearn.boosting.loop import Settings
from siftlearn.boosting.losses import Loss
from siftlearn.boosting.predictor import Predictor
from siftlearn.boosting.training import Features, Fit, Trainer
from siftlearn.features.binning import MAX_BINS
from siftlearn.features.copies import number, number_groups
from siftlearn.features.estimator import TableEstimator
from siftlearn.features.images import open_images, open_pixels
from siftlearn.features.table import Table

_MAX_AUTOMATIC_ROUNDS, _ROUNDS_WITHOUT_STOPPING = 5000, 300
_MAX_DEPTH = 32


class Training(NamedTuple):
    """The rows that carry weight, ready to boost."""

    trainer: Trainer
    rows: Array | slice  # Their positions in the input.
    groups: Array | None


class Booster(TableEstimator):
    """A boosted sum of trees. Subclasses supply the target's encoding and the loss."""

    _state: ClassVar[tuple[str, ...]] = ("forest_", "held_out_loss_", "image_shape_")

    n_estimators: int | None
    learning_rate: float | None
    max_depth: int
    min_samples_leaf: float
    max_bins: int | None
    subsample: float
    max_features: float | None
    early_stopping: bool | str
    validation_fraction: float | None
    n_iter_no_change: int
    text_unit: str
    max_phrase_length: int | None
    image_shape: tuple[int, int] | None
    n_candidates: int | None
    random_state: Any
    verbose: bool

    def _encode(self, y: Any, weights: Array) -> tuple[Array, Array]:
        """Return the target as codes or numbers, and the weights times any class weights."""
        raise NotImplementedError

    def _make_loss(self, targets: Array, weights: Array) -> Loss:
        raise NotImplementedError

    def _default_rate(self) -> float:
        return 0.3 if self.max_depth == 1 else 0.1

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix or dataframe of shape (rows, columns), texts, or images
        y : array-like of shape (rows,)
        sample_weight : array-like of shape (rows,), optional
            An integer weight acts as that many copies of the row.
        groups : array-like of shape (rows,), optional
            Rows of one group stay on one side of the early-stopping split.
        """
        table, weights = self._read_for_fit(X, sample_weight)
        target, class_weighted = self._encode(y, weights)
        trainer, rows, groups = self._prepare(table, weights * (class_weighted > 0), groups)
        target, class_factors = target[rows], class_weighted[rows] / weights[rows]
        settings = self._settings()
        held_out = self._held_out(trainer, target, groups, settings)
        weights = trainer.weights * class_factors / min(1.0, class_factors.mean())
        self._adopt(
            trainer.fit(self._make_loss, target[None], weights[None], settings, held_out)[0]
        )
        return self

    def _open(self, X: Any) -> tuple[Any, list[str] | None]:
        if self.image_shape_ is None:
            return super()._open(X)
        return open_pixels(X, self.image_shape_)[:2]

    def _read_for_fit(self, X: Any, sample_weight: Any) -> tuple[Table, Array]:
        self.image_shape_: tuple[int, int] | None = None
        first = X[0] if isinstance(X, list | tuple) and X else None
        if self.image_shape is not None or getattr(X, "ndim", 2) == 3 or _is_picture(first):
            self.image_shape_ = open_images(X, self.image_shape)[2]
        return self._read_training(X, sample_weight)

    def _prepare(self, table: Table, weights: Array, groups: Any) -> Training:
        check_choice("text_unit", self.text_unit, ("word", "char"))
        for name, low, high in (
            ("max_bins", 2, MAX_BINS),
            ("max_phrase_length", 1, np.inf),
            ("n_candidates", 1, np.inf),
        ):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name), low, high)
        rows = slice(None) if weights.all() else np.flatnonzero(weights)
        if (groups := number_groups(groups, len(weights))) is not None:
            groups = number(groups[rows])
        features = Features(
            self.max_bins,
            self.text_unit,
            self.max_phrase_length,
            self.image_shape_,
            self.n_candidates,
        )
        table = table if isinstance(rows, slice) else table.take(rows)
        return Training(Trainer(table, weights[rows], features), rows, groups)

    def _stops_early(self) -> bool:
        check_choice("early_stopping", self.early_stopping, ("auto", True, False))
        return (
            self.n_estimators is None
            if self.early_stopping == "auto"
            else bool(self.early_stopping)
        )

    def _settings(self) -> Settings:
        max_depth = check_integer("max_depth", self.max_depth, 1, _MAX_DEPTH)
        automatic = _MAX_AUTOMATIC_ROUNDS if self._stops_early() else _ROUNDS_WITHOUT_STOPPING
        n_rounds = automatic if self.n_estimators is None else self.n_estimators
        rate = self._default_rate() if self.learning_rate is None else self.learning_rate
        usual_share = 0.5 if max_depth > 1 and self.n_estimators is None else 1.0
        share = usual_share if self.max_features is None else self.max_features
        return Settings(
            check_integer("n_estimators", n_rounds),
            check_number("learning_rate", rate, 0, 10, "(]"),
            max_depth,
            check_number("min_samples_leaf", self.min_samples_leaf),
            check_number("subsample", self.subsample, 0, 1, "(]"),
            check_integer("n_iter_no_change", self.n_iter_no_change),
            check_seed(self.random_state),
            bool(self.verbose),
            check_number("max_features", share, 0, 1, "(]"),
        )

    def _held_out(
        self, trainer: Trainer, target: Array, groups: Array | None, settings: Settings
    ) -> Array | None:
        if self.validation_fraction is not None:
            check_number("validation_fraction", self.validation_fraction, 0, 1, "()")
        if not self._stops_early():
            return None
        return trainer.held_out(target, groups, self.validation_fraction, settings.seed)

    def _adopt(self, fit: Fit) -> None:
        self.forest_, self.held_out_loss_ = fit.forest, fit.held_out_loss
        self._predictor = Predictor(fit.forest)

    def _check_state(self) -> None:
        ours, theirs = self.schema_, self.forest_.schema
        require(np.array_equal(ours.kinds, theirs.kinds), "columns")
        require(ours.categories == theirs.categories, "categories")
        self._predictor = Predictor(self.forest_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "forest_")

    def _scores(self, X: Any) -> Array:
        table = self._read(X)
        return self._predictor.scores(table)

    def _staged_scores(self, X: Any) -> Iterator[Array]:
        table = self._read(X)
        return self._predictor.staged_scores(table)

    @property
    def n_estimators_(self) -> int:
        """The number of rounds in the fitted model."""
        self._require_fitted()
        return len(self.forest_.roots)

    @property
    def feature_importances_(self) -> Array:
        """Each input column's share of the gain of all splits; never negative."""
        self._require_fitted()
        return self.forest_.importances()

    def contributions(self, X: Any) -> Array:
        """Return each column's part of each row's score, with the intercept last.

        The shape is (rows, columns + 1), or (rows, columns + 1, classes) for more than two
        classes. Summed over columns it is the prediction, the latent score, the log-odds, or
        the class scores whose softmax is `predict_proba`.
        """
        table = self._read(X)
        parts = self._predictor.contributions(table)
        return parts[..., 0] if parts.shape[2] == 1 else parts

    def rules(self) -> list[explain.Rule]:
        """Return the model as rules whose values add up to the score, the most important first."""
        self._require_fitted()
        has_outputs = len(self.forest_.intercept) > 1
        return explain.list_rules(
            self.forest_, tuple(self.classes_.tolist()) if has_outputs else ()
        )

    def questions(self) -> list[explain.Question]:
        """Return the distinct splits that the trees make, the most important first."""
        self._require_fitted()
        return explain.list_questions(self.forest_)

    def step_curve(self, column: int | str) -> explain.StepCurve:
        """Return what a stump model adds to the score for each value of a column."""
        self._require_fitted()
        if isinstance(column, str):
            names = [self.schema_.name(position) for position in range(self.n_features_in_)]
            if column not in names:
                raise ValueError(f"{column!r} is not a column of the training data.")
            column = names.index(column)
        position = check_integer("column", column, 0, self.n_features_in_ - 1)
        return explain.step_curve(self._predictor, position)


def _is_picture(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.ndim == 2
