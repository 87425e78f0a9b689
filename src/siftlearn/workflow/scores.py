"""Scores on held-out rows, with intervals that count each unit of rows once."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from siftlearn._core.arrays import Array
from siftlearn.results import Calibration, ClassScore, Evaluation, Score
from siftlearn.selection.column_model import decide
from siftlearn.workflow.splits import standard_error
from siftlearn.workflow.target import Target

LOSS_NAMES = {
    "class": "Brier score",
    "rating": "ranked probability score",
    "number": "squared error",
}
# Below this share of rows outside the commonest class, accuracy hides what a model can do.
_RARE = 0.1
_MAX_BANDS, _MIN_ROWS_PER_BAND = 10, 25
_LEAST_PROBABILITY = 1e-15


def row_losses(outputs: Array, y: Array, task: str) -> Array:
    """Return each row's squared error, of the number or of the probabilities.

    Models are compared on this, because it is far steadier than counting mistakes.
    """
    if task == "number":
        return np.square(outputs - y)
    errors = outputs.copy()
    errors[np.arange(len(y)), y] -= 1
    return np.square(errors.cumsum(axis=1) if task == "rating" else errors).sum(axis=1)


@dataclass
class HeldOut:
    """Rows that no choice has seen, and what the model and the baseline said of them."""

    target: Target
    y: Array
    weights: Array
    units: Array
    outputs: Array
    baseline: Array

    def mean(self, values: Array) -> float:
        return float(np.average(values, weights=self.weights))

    def margin(self, deviations: Array) -> float:
        """Return half the width of a 95% interval."""
        return self.quantile * standard_error(deviations, self.weights, self.units)

    @property
    def n_units(self) -> int:
        return int(np.count_nonzero(np.bincount(self.units)))

    @property
    def quantile(self) -> float:
        return float(special.stdtrit(max(self.n_units - 1, 1), 0.975))


def _pair_wins(scores: Array, positive: Array, held: HeldOut) -> tuple[float, Array]:
    """Return the area under the ROC curve, and each row's influence on it (DeLong's)."""
    ranks = np.unique(scores, return_inverse=True)[1]
    share = held.mean(positive)
    ups = np.bincount(ranks, held.weights * positive) / (share * held.weights.sum())
    downs = np.bincount(ranks, held.weights * ~positive) / ((1 - share) * held.weights.sum())
    beaten, beating = downs.cumsum() - downs / 2, 1 - ups.cumsum() + ups / 2
    area = float(ups @ beaten)
    return area, np.where(
        positive, (beaten[ranks] - area) / share, (beating[ranks] - area) / (1 - share)
    )


def _measure(metric: str, outputs: Array, held: HeldOut) -> tuple[float, Array]:
    """Return a metric as a mean, and each row's deviation from it. RMSE is still squared."""
    y = held.y
    if metric == "roc_auc":
        present = np.unique(y)
        parts = [_pair_wins(outputs[:, c], y == c, held) for c in present[len(present) == 2 :]]
        return float(np.mean([p[0] for p in parts])), sum(p[1] for p in parts) / np.array(
            len(parts)
        )
    if metric == "log_loss":
        values = -np.log(np.maximum(outputs[np.arange(len(y)), y], _LEAST_PROBABILITY))
    elif metric == "accuracy":
        values = decide(outputs, held.target.task) == y
    else:
        values = np.abs(decide(outputs, held.target.task) - y) ** (2 if metric == "rmse" else 1)
    return held.mean(values), values - held.mean(values)


def _interval(metric: str, value: float, deviations: Array, held: HeldOut) -> tuple[float, float]:
    margin, z = held.margin(deviations), held.quantile
    if metric in ("accuracy", "roc_auc"):
        # Wilson's interval, which stays open at 100%, for the rows that this spread is worth.
        spread = value * (1 - value)
        n = spread * (z / margin) ** 2 if min(spread, margin) > 1e-12 else held.n_units
        centre, half = value + z * z / (2 * n), z * np.sqrt(max(spread, 0) / n + (z / n) ** 2 / 4)
        low, high = (centre - half) / (1 + z * z / n), (centre + half) / (1 + z * z / n)
        return float(np.clip(low, 0, value)), float(np.clip(high, value, max(value, 1)))
    if value == 0:
        # With no error seen, up to three in n rows may still be a level off.
        return 0.0, 3 / held.n_units if held.target.task == "rating" else 0.0
    # Errors are skewed, so their mean is nearer to normal on a log scale.
    factor = float(np.exp(margin / value))
    return value / factor, value * factor


def _score(metric: str, held: HeldOut) -> tuple[Score, bool]:
    """Return the score, and whether it beats the baseline's on the same rows beyond doubt."""
    value, deviations = _measure(metric, held.outputs, held)
    baseline, theirs = _measure(metric, held.baseline, held)
    if metric == "roc_auc":
        # Pooled folds differ a little in their shares, which is no skill and no lack of it.
        baseline, theirs = 0.5, np.zeros(len(held.y))
        if np.array_equal(held.outputs, held.baseline):
            value = baseline
    low, high = _interval(metric, value, deviations, held)
    gain = value - baseline if metric in ("accuracy", "roc_auc") else baseline - value
    power = 0.5 if metric == "rmse" else 1
    score = Score(metric, value**power, baseline**power, (low**power, high**power))
    return score, gain > held.margin(deviations - theirs)


def _calibration(held: HeldOut) -> Calibration:
    labels = held.target.spelled
    if not labels:
        subject, predicted, observed = held.target.name, held.outputs, held.y
    elif len(labels) == 2:
        subject, predicted, observed = f"chance of {labels[1]}", held.outputs[:, 1], held.y == 1
    else:
        subject, predicted = "chance of the likeliest answer", held.outputs.max(axis=1)
        observed = held.outputs.argmax(axis=1) == held.y
    n_bands = int(np.clip(len(predicted) // _MIN_ROWS_PER_BAND, 2, _MAX_BANDS))
    bands = np.searchsorted(np.quantile(predicted, np.arange(1, n_bands) / n_bands), predicted)
    totals = np.bincount(bands, held.weights)
    means = [
        np.bincount(bands, held.weights * values)[totals > 0] for values in (predicted, observed)
    ]
    return Calibration(subject, *((mean / totals[totals > 0]).tolist() for mean in means))


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def evaluate(held: HeldOut, minority_share: float, method: str) -> tuple[list[Score], Evaluation]:
    """Return the scores, with the headline first, and the rest of the evidence."""
    task, labels = held.target.task, held.target.spelled
    metrics = {"class": ["accuracy", "log_loss"], "rating": ["mae", "accuracy", "log_loss"]}.get(
        task, ["rmse", "mae"]
    )
    if task == "class" and np.ptp(held.y) > 0:
        metrics.insert(0 if minority_share < _RARE else 1, "roc_auc")
    scored = [_score(metric, held) for metric in metrics]
    evaluation = Evaluation(method, len(held.y), bool(scored[0][1]), _calibration(held))
    if labels:
        k = len(labels)
        cells = held.y * k + decide(held.outputs, task)
        counts = np.bincount(cells, minlength=k * k).reshape(k, k)
        mass = np.bincount(cells, held.weights, k * k).reshape(k, k)
        hits, true, called = mass.diagonal(), mass.sum(axis=1), mass.sum(axis=0)
        evaluation.confusion = counts.tolist()
        evaluation.classes = [
            ClassScore(
                label,
                int(counts[c].sum()),
                _share(hits[c], called[c]),
                _share(hits[c], true[c]),
                _share(2 * hits[c], true[c] + called[c]),
            )
            for c, label in enumerate(labels)
        ]
    return [score for score, _ in scored], evaluation
