"""What the kept model has learnt: its columns' weights, its phrases and its rectangles."""

from typing import Any

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn.results import Feature, Phrase, Picture, Rectangle
from siftlearn.selection.column_model import ColumnModel
from siftlearn.workflow.choice import Choice
from siftlearn.workflow.effects import column_values, effect
from siftlearn.workflow.problem import Problem
from siftlearn.workflow.splits import at_most

_MAX_EFFECTS = 6
_MAX_RECTANGLES, _MAX_PHRASES = 24, 24
_MAX_CONTRIBUTIONS, _ROWS_EXPLAINED, _MIN_ROWS_EXPLAINED = 4_000_000, 1000, 30
_SUSPECTS, _ROWS_INSPECTED, _MIN_ROWS_INSPECTED = 5, 5000, 30
# The share of the classes' disagreement, or of a number's variance, that such a column leaves.
_GIVEAWAY, _GIVEAWAY_OF_NUMBER = 0.02, 0.002


def _importances(problem: Problem, choice: Choice, model: ColumnModel) -> Array:
    """Return how far each column moves the model's score, in the mean over rows."""
    columns, importances = list(choice.candidate.columns), np.zeros(len(problem.features.names))
    affordable = _MAX_CONTRIBUTIONS // ((len(columns) + 1) * max(len(problem.target.spelled), 1))
    if model.estimator_ is None or affordable < _MIN_ROWS_EXPLAINED:
        return np.where(choice.sifted.support, choice.sifted.importances, 0.0)
    if len(columns) == 1:
        importances[columns] = 1.0
        return importances
    rows = at_most(np.arange(problem.n_rows), min(affordable, _ROWS_EXPLAINED), 0)
    parts = model.contributions(problem.X(rows))[:, :-1]
    if parts.ndim == 3:
        # What a column adds to every class alike changes no probability.
        parts = parts - parts.mean(axis=2, keepdims=True)
    # Measured from the first row, so that a column with no say is exactly zero.
    parts = (parts - parts[0]).reshape(len(rows), len(columns), -1)
    importances[columns] = np.abs(parts - parts.mean(axis=0)).mean(axis=(0, 2))
    return importances


def _pointed(problem: Problem, model: ColumnModel, texts: list[str], pulls: Array) -> list[Phrase]:
    """Return the strongest phrases for each outcome, given pulls of shape (outputs, phrases)."""
    labels = problem.target.spelled
    codes = getattr(model.estimator_, "classes_", [])
    if len(pulls) == 1:
        ends = [labels[code] for code in codes] if problem.target.task == "class" else None
        pulls, outcomes = np.vstack([pulls, -pulls]), ends[::-1] if ends else ["higher", "lower"]
    else:
        outcomes = [labels[code] for code in codes]
    each = max(6, _MAX_PHRASES // len(outcomes))
    return [
        Phrase(texts[position], outcome)
        for outcome, pull in zip(outcomes, pulls, strict=True)
        for position in np.argsort(-pull, kind="stable")[:each].tolist()
        if pull[position] > 0
    ]


def _phrases(problem: Problem, model: ColumnModel, name: str) -> list[Phrase]:
    estimator = model.estimator_
    if hasattr(estimator, "coef_names_"):
        names, prefix = estimator.coef_names_, f"{name}:"
        own = [position for position, term in enumerate(names) if term.startswith(prefix)]
        texts = [names[position].removeprefix(prefix) for position in own]
        return _pointed(problem, model, texts, np.atleast_2d(estimator.coef_)[:, own])
    asked = [q for q in _questions(estimator, "phrase") if q.column == name]
    if not asked:
        return []
    effects = np.array([np.atleast_1d(question.effect) for question in asked]).T
    pulls = effects / np.abs(effects).max(axis=0) * [question.importance for question in asked]
    return _pointed(problem, model, [question.feature.phrase for question in asked], pulls)


def _questions(estimator: Any, attribute: str) -> list[Any]:
    questions = estimator.questions() if hasattr(estimator, "questions") else []
    return [question for question in questions if hasattr(question.feature, attribute)]


def describe_features(problem: Problem, choice: Choice, model: ColumnModel) -> dict[int, Feature]:
    """Rank the columns, and give the strongest their effects and phrases."""
    if problem.features.image_shape:
        return {}
    features = choice.sifted.ranked(problem, _importances(problem, choice, model))
    used = [column for column in features if column in choice.candidate.columns]
    for column in [c for c in used if features[c].kind != "text"][:_MAX_EFFECTS]:
        if features[column].importance > 0:
            twins = np.flatnonzero(choice.sifted.groups == column).tolist()
            features[column].effect = effect(problem, model, column, twins)
    for feature in (features[column] for column in used if features[column].kind == "text"):
        feature.phrases = _phrases(problem, model, feature.name) or feature.phrases[:_MAX_PHRASES]
    return features


def describe_picture(problem: Problem, model: ColumnModel) -> Picture | None:
    """Return the mean image and the rectangles that the model leans on, if X holds images."""
    if problem.features.image_shape is None:
        return None
    sample = problem.X(at_most(np.arange(problem.n_rows), _ROWS_EXPLAINED, 0))
    mean = np.nan_to_num(sample.mean(axis=0)).reshape(problem.features.image_shape)
    grey = np.round(255 * (mean - mean.min()) / (np.ptp(mean) or 1)).astype(int)
    asked = sorted(_questions(model.estimator_, "parts"), key=lambda question: -question.importance)
    rectangles = [
        Rectangle(np.array(question.feature.parts(), int).tolist(), float(question.importance))
        for question in asked[:_MAX_RECTANGLES]
    ]
    return Picture(grey.tolist(), rectangles)


def giveaways(problem: Problem, features: dict[int, Feature]) -> list[str]:
    """Warn of each leading column in whose order neighbouring rows all but share the target."""
    rows = np.unique(problem.units, return_index=True)[1]
    rows = at_most(np.sort(rows), _ROWS_INSPECTED, 0)
    if len(rows) < _MIN_ROWS_INSPECTED or np.ptp(problem.y[rows]) == 0:
        return []
    y, lots, warnings = problem.y[rows], np.random.default_rng(0).permutation(len(rows)), []
    for column in [c for c in features if features[c].kind != "text"][:_SUSPECTS]:
        ordered = y[np.lexsort((lots, column_values(problem, column, rows)[0]))]
        if problem.target.task == "number":
            # Even a perfect order has steps, which are wide in a long tail.
            steps = np.square(np.diff(ordered)).mean() - np.square(np.diff(np.sort(y))).mean()
            left = steps / (2 * y.var()) / _GIVEAWAY_OF_NUMBER
        else:
            shares = np.bincount(y) / len(y)
            changes = np.count_nonzero(np.diff(ordered)) - (np.count_nonzero(shares) - 1)
            left = changes / (len(y) * (1 - shares @ shares)) / _GIVEAWAY
        if left < 1:
            name = features[column].name
            twins = "".join(f" --ignore {twin}" for twin in features[column].duplicates[:3])
            warnings.append(
                f"{name} gives {problem.target.name} away almost by itself. If it will not be "
                f"known when you predict, the score is too good: pass --ignore {name}{twins}."
            )
    return warnings
