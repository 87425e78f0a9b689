"""What a classifier or a rating model predicts, given its log-probabilities or latent score."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_weights
from siftlearn._core.links import level_log_probabilities
from siftlearn._core.targets import as_vector
from siftlearn._core.thresholds import level_codes


def log_softmax(scores: Array) -> Array:
    """Normalise (rows, classes) scores to log-probabilities."""
    # NumPy reduces a long axis far faster than a short one, so the classes go first.
    shifted = np.array(scores.T, dtype=np.float64, order="C")
    shifted -= shifted.max(axis=0)
    shifted -= np.log(np.exp(shifted).sum(axis=0))
    return shifted.T


def as_decision(columns: Array) -> Array:
    """Reduce two score columns to their difference, as scikit-learn expects."""
    return columns[:, 1] - columns[:, 0] if columns.shape[1] == 2 else columns


class ProbabilisticMixin(ClassifierMixin):
    """Every prediction of a classifier that defines `predict_log_proba`."""

    classes_: Array

    def predict_log_proba(self, X: Any) -> Array:
        """Return log-probabilities of shape (rows, classes), in the order of `classes_`."""
        raise NotImplementedError

    def predict_proba(self, X: Any) -> Array:
        """Return probabilities of shape (rows, classes), in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def decision_function(self, X: Any) -> Array:
        """Return log-probabilities (rows, classes), or log-odds (rows,) for two classes."""
        return as_decision(self.predict_log_proba(X))

    def predict(self, X: Any) -> Array:
        """Return each row's most probable label."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]


class RatingMixin(ClassifierMixin):
    """A model that cuts `latent_score` into `levels_` at `thresholds_`."""

    levels_: Array
    classes_: Array
    thresholds_: Array

    def latent_score(self, X: Any) -> Array:
        """Return the score, of shape (rows,), that `thresholds_` cut into levels."""
        raise NotImplementedError

    def _set_levels(self, levels: Array) -> None:
        self.levels_ = levels
        self.classes_ = np.sort(levels)

    def _in_class_order(self, level_columns: Array) -> Array:
        # scikit-learn's scorers assume sorted columns, and are silently wrong otherwise.
        return level_columns[:, np.argsort(self.levels_)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose level is predicted exactly."""
        predicted = self.predict(X)
        hits = predicted == as_vector(y, len(predicted))
        return float(np.average(hits, weights=check_weights(sample_weight, len(hits))))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


class ThresholdRuleMixin(RatingMixin):
    """A rating model without probabilities: the threshold rule alone decides."""

    def predict(self, X: Any) -> Array:
        """Return each row's level; a score equal to a threshold takes the lower one."""
        codes = level_codes(self.latent_score(X), self.thresholds_)
        return self.levels_.take(codes)

    def decision_function(self, X: Any) -> Array:
        """Return 0, then the running sums of score minus threshold, in the order of `classes_`.

        The largest entry is the predicted level's. Two levels give one column, of shape (rows,).
        """
        scores = self.latent_score(X)
        # A level that an infinite threshold rules out trails its neighbour by a finite amount.
        steps = np.nan_to_num(scores[:, None] - self.thresholds_, posinf=1.0, neginf=-1.0)
        sums = np.zeros((len(scores), len(self.levels_)))
        np.cumsum(steps, axis=1, out=sums[:, 1:])
        return as_decision(self._in_class_order(sums))


class CumulativeLinkMixin(ProbabilisticMixin, RatingMixin):
    """A rating model in which P(level <= l) is F(thresholds_[l] - latent_score)."""

    def _link(self) -> str:
        return "logit"

    def predict_log_proba(self, X: Any) -> Array:
        """Return log-probabilities of shape (rows, levels), in the order of `classes_`."""
        scores = self.latent_score(X)
        return self._in_class_order(level_log_probabilities(self._link(), scores, self.thresholds_))

    def predict_median(self, X: Any) -> Array:
        """Return each row's median level, which minimises the expected absolute error."""
        scores = self.latent_score(X)
        centre = np.log(np.log(2.0)) if self._link() == "cloglog" else 0.0
        return self.levels_[level_codes(scores + centre, self.thresholds_)]
