"""What boosters of labels add to the base: staged predictions and margins."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.checks import apply_class_weight
from siftlearn._core.predictors import ProbabilisticMixin, as_decision
from siftlearn._core.state import require
from siftlearn._core.targets import encode_classes, encode_levels, present_codes
from siftlearn.boosting.base import Booster
from siftlearn.boosting.losses.base import class_log_probabilities, class_outputs


class LabelBooster(ProbabilisticMixin, Booster):
    """A booster of classes or levels."""

    _state: ClassVar[tuple[str, ...]] = (*Booster._state, "classes_")

    class_weight: Any

    def _staged_log_proba(self, X: Any) -> Iterator[Array]:
        raise NotImplementedError

    def _signs(self, y: Any, n_rows: int) -> Array:
        """Return +1 for the label that a high score stands for, and -1 for the other."""
        return 2.0 * encode_levels(y, self.classes_, n_rows)[1] - 1

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yield `predict` after each round."""
        return (self.classes_[logs.argmax(axis=1)] for logs in self._staged_log_proba(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """Yield `predict_proba` after each round."""
        return (np.exp(logs) for logs in self._staged_log_proba(X))

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """Yield `decision_function` after each round."""
        return map(as_decision, self._staged_log_proba(X))

    def margin_fractions(self, X: Any, y: Any) -> Array:
        """Return each column's share of the total margin on these rows, for two classes.

        The margin is the score times the label as ±1. A share can be negative, and the shares sum
        to 1 less that of the intercept.
        """
        table = self._read(X)
        if len(self.classes_) != 2:
            raise ValueError(f"Margins need two classes; this model has {len(self.classes_)}.")
        margins = self._predictor.summed_contributions(table, self._signs(y, table.n_rows))
        fractions: Array = margins[:-1] / (margins.sum() or 1.0)
        return fractions


class ClassBooster(LabelBooster):
    """A booster whose scores are the log-odds of two classes, or the logits of more."""

    def _encode(self, y: Any, weights: Array) -> tuple[Array, Array]:
        self.classes_, codes = encode_classes(y, len(weights))
        weights = apply_class_weight(self.class_weight, self.classes_, codes, weights)
        present_codes(codes, weights, len(self.classes_))
        return codes, weights

    def _check_state(self) -> None:
        super()._check_state()
        require(class_outputs(len(self.classes_)) == len(self.forest_.intercept), "classes")

    def _staged_log_proba(self, X: Any) -> Iterator[Array]:
        return map(class_log_probabilities, self._staged_scores(X))

    def predict_log_proba(self, X: Any) -> Array:
        """Return log-probabilities of shape (rows, classes), in the order of `classes_`."""
        return class_log_probabilities(self._scores(X))

    def predict(self, X: Any) -> Array:
        """Return each row's most probable label."""
        scores = self._scores(X)
        return self.classes_[
            scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0) * 1
        ]
