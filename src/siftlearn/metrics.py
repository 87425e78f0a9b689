"""Metrics for ratings, and scikit-learn scorers built on them.

Distances count levels, not label values: among 1, 2 and 4, the levels 2 and 4 are one apart.
The scale is `order`, else that of an ordered categorical or enum, else the numbers that occur in
the arguments. State `order` when a sample may lack a level; `scorer` takes it from the model.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import cohen_kappa_score

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_choice, check_weights
from siftlearn._core.targets import as_vector, declared_order, encode_levels

__all__ = [
    "macro_mean_absolute_error",
    "mean_absolute_error",
    "quadratic_weighted_kappa",
    "ranked_probability_score",
    "scorer",
]


def _scale(order: Any, y_true: Any, others: Any) -> Any:
    """Return the levels from low to high; `others` holds further labels of the same scale."""
    for stated in (order, declared_order(y_true), declared_order(others)):
        if stated is not None:
            return stated
    labels = [as_vector(part, None) for part in (y_true, others)]
    labels = [np.array(part.tolist()) if part.dtype == object else part for part in labels]
    if any(part.dtype.kind not in "biuf" for part in labels):
        raise ValueError(
            "The levels are text with no stated order. Pass order=[lowest, ..., highest], or "
            "give y_true as an ordered categorical."
        )
    return np.union1d(*labels)


def _codes(y_true: Any, y_pred: Any, order: Any) -> tuple[Array, Array]:
    levels, true = encode_levels(y_true, _scale(order, y_true, y_pred))
    if len(y_pred) != len(true) or not len(true):
        raise ValueError(f"y_true has {len(true)} rows and y_pred has {len(y_pred)}.")
    return true, encode_levels(y_pred, levels)[1]


def mean_absolute_error(
    y_true: Any, y_pred: Any, *, order: Any = None, sample_weight: Any = None
) -> float:
    """Return the mean number of levels between the true and the predicted rating.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (rows,)
    order : sequence, optional
        The levels from low to high.
    sample_weight : array-like of shape (rows,), optional

    Examples
    --------
    >>> mean_absolute_error(["low", "high"], ["high", "high"], order=["low", "fair", "high"])
    1.0
    """
    true, predicted = _codes(y_true, y_pred, order)
    weights = check_weights(sample_weight, len(true))
    return float(np.average(abs(true - predicted), weights=weights))


def macro_mean_absolute_error(
    y_true: Any, y_pred: Any, *, order: Any = None, sample_weight: Any = None
) -> float:
    """Return the absolute error in levels, averaged within each true level and then over levels.

    A rare level counts as much as a common one. Parameters are those of `mean_absolute_error`.

    Examples
    --------
    >>> macro_mean_absolute_error([1, 1, 1, 2], [1, 1, 1, 1])
    0.5
    """
    true, predicted = _codes(y_true, y_pred, order)
    weights = check_weights(sample_weight, len(true))
    totals = np.bincount(true, weights)
    errors = np.bincount(true, weights * abs(true - predicted))
    return float(np.mean(errors[totals > 0] / totals[totals > 0]))


def quadratic_weighted_kappa(
    y_true: Any, y_pred: Any, *, order: Any = None, sample_weight: Any = None
) -> float:
    """Return Cohen's kappa with squared level distances: 1 is perfect, and 0 is chance.

    Parameters are those of `mean_absolute_error`. If one level fills both arguments, kappa is
    undefined, and scikit-learn warns.

    Examples
    --------
    >>> round(quadratic_weighted_kappa([1, 2, 3, 3], [1, 2, 3, 2]), 3)
    0.8
    """
    true, predicted = _codes(y_true, y_pred, order)
    every_level = np.arange(max(true.max(), predicted.max(), 1) + 1)
    weights = check_weights(sample_weight, len(true))
    kappa = cohen_kappa_score(
        true, predicted, labels=every_level, weights="quadratic", sample_weight=weights
    )
    return float(kappa)


def ranked_probability_score(
    y_true: Any, y_proba: Any, *, order: Any = None, classes: Any = None, sample_weight: Any = None
) -> float:
    """Return the mean, over rows, of the summed squared errors of P(level <= l).

    Lower is better. For predictions made with certainty it equals `mean_absolute_error`.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
    y_proba : array-like of shape (rows, classes)
        As `predict_proba` returns it. For two classes, the second column alone will do.
    order : sequence, optional
        The levels from low to high.
    classes : sequence, optional
        The label of each column, such as a model's `classes_`. By default the columns are all
        the levels, *sorted* as scikit-learn sorts them: text levels go by the alphabet.
    sample_weight : array-like of shape (rows,), optional

    Examples
    --------
    >>> high_low_mid = [[0.0, 0.5, 0.5]]
    >>> ranked_probability_score(["low"], high_low_mid, order=["low", "mid", "high"])
    0.25
    """
    scale = _scale(order, y_true, y_true if classes is None else classes)
    levels, true = encode_levels(y_true, scale)
    columns = np.argsort(levels) if classes is None else encode_levels(classes, levels)[1]
    given = np.asarray(y_proba, dtype=np.float64)
    if given.ndim == 1:
        given = np.column_stack([1 - given, given])
    if given.shape != (len(true), len(columns)):
        raise ValueError(
            f"y_proba has shape {given.shape}, expected {(len(true), len(columns))}. If y_true "
            "lacks a level, name the columns with classes=model.classes_."
        )
    if not (given.min() >= 0 and np.allclose(given.sum(axis=1), 1, atol=1e-4)):
        raise ValueError("Each row of y_proba must be non-negative and sum to 1.")
    chances = np.zeros((len(true), len(levels)))
    chances[:, columns] = given
    misses = chances.cumsum(axis=1) - (true[:, None] <= np.arange(len(levels)))
    weights = check_weights(sample_weight, len(true))
    return float(np.average(np.square(misses[:, :-1]).sum(axis=1), weights=weights))


_SCORERS: dict[str, Callable[..., float]] = {
    "neg_mean_absolute_error": mean_absolute_error,
    "neg_macro_mean_absolute_error": macro_mean_absolute_error,
    "quadratic_weighted_kappa": quadratic_weighted_kappa,
    "neg_ranked_probability_score": ranked_probability_score,
}


def _stated_levels(model: Any) -> Any:
    """Return the levels of a rating model, also inside a search or a pipeline, if stated."""
    if hasattr(model, "best_estimator_"):
        return _stated_levels(model.best_estimator_)
    if hasattr(model, "steps"):
        return _stated_levels(model.steps[-1][1])
    levels = getattr(model, "levels_", None)
    if levels is None or getattr(model, "order", None) is not None:
        return levels
    # Rising numbers were read off the training rows, which may lack a level of the test rows.
    return None if levels.dtype.kind in "biuf" and np.all(levels[:-1] < levels[1:]) else levels


@dataclass(frozen=True)
class _Scorer:
    name: str
    order: Any

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        stated = _stated_levels(estimator) if self.order is None else self.order
        options = {"order": _scale(stated, y, estimator.classes_), "sample_weight": sample_weight}
        metric = _SCORERS[self.name]
        if metric is ranked_probability_score:
            value = metric(y, estimator.predict_proba(X), classes=estimator.classes_, **options)
        else:
            value = metric(y, estimator.predict(X), **options)
        return -value if self.name.startswith("neg_") else value


def scorer(name: str, *, order: Any = None) -> Callable[..., float]:
    """Return a `scoring` argument for scikit-learn, in which higher is better.

    Parameters
    ----------
    name : str
        "neg_mean_absolute_error", "neg_macro_mean_absolute_error", "quadratic_weighted_kappa"
        or "neg_ranked_probability_score".
    order : sequence, optional
        The levels from low to high. By default they are the scored model's, so this is needed
        only for text levels with a classifier that knows no order.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0], [0], [0], [0]], [1, 1, 2, 4]
    >>> scorer("neg_mean_absolute_error")(DummyClassifier().fit(X, y), X, y)
    -0.75
    """
    check_choice("name", name, _SCORERS)
    return _Scorer(name, order)
