"""A forest in words: its questions, rules and step curves."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn.boosting.forest import Forest
from siftlearn.boosting.predictor import Predictor
from siftlearn.features.schema import Kind


@dataclass
class Question:
    """One distinct split, with all its uses in the forest added up."""

    text: str  # Which rows go right.
    column: str | None  # None for a feature that spans columns, such as a rectangle of pixels.
    feature: Any  # The found phrase or rectangle; None for an input column.
    importance: float  # Its share of the gain of all splits.
    effect: Array  # Per output: the right side's value minus the left side's.


@dataclass
class Rule:
    """Rows that meet all the `conditions` have `value` added to their score."""

    conditions: tuple[str, ...]
    columns: tuple[str, ...]
    value: Any  # A float, or one per class if there are more than two.
    importance: float  # The share of gain of its last question.
    classes: tuple[Any, ...] = ()

    def __str__(self) -> str:
        if np.ndim(self.value):
            strongest = np.argsort(-np.abs(self.value))[:3]
            effect = ", ".join(f"{self.classes[k]} {self.value[k]:+.3g}" for k in strongest)
        else:
            effect = f"{self.value:+.3g}"
        return (
            f"if {' and '.join(self.conditions)}: {effect}"
            if self.conditions
            else f"always: {effect}"
        )


@dataclass
class StepCurve:
    """What a stump model adds to the score for each value of one column.

    A number up to `thresholds[i]`, and above the threshold before it, adds `values[i]`; a larger
    one adds `values[-1]`. A category's `levels[i]` adds `values[i]`. A hole adds `missing`.
    Dates count days since 1970.
    """

    column: str
    thresholds: Array
    levels: list[Any] | None
    values: Array
    missing: Any


def _spell(threshold: float, kind: int) -> str:
    if kind != Kind.DATE:
        # Digits are added for a large number, whose thresholds would otherwise all look alike.
        return f"{threshold:.{min(17, max(6, int(np.log10(abs(threshold) + 1)) + 5))}g}"
    stamp = np.datetime64(round(threshold * 86_400), "s")
    return str(stamp).replace("T", " ").removesuffix(" 00:00:00")


def _condition(forest: Forest, node: int, goes_right: bool) -> str:
    found, position = forest.finder(int(forest.feature[node]))
    threshold = float(forest.threshold[node])
    if found is not None:
        return found.condition(position, threshold, goes_right, forest.schema)
    name, takes_holes = forest.schema.name(position), forest.missing_right[node] == goes_right
    if (start := forest.level_start[node]) >= 0:
        levels = forest.schema.categories[position]
        own = np.flatnonzero(forest.right_levels[start : start + len(levels)] == goes_right)
        if len(own) in (0, len(levels)):
            return f"{name} is missing" if takes_holes else f"{name} is present"
        listed = ", ".join(str(levels[level]) for level in own)
        test = f"{name} is {listed}" if len(own) == 1 else f"{name} in {{{listed}}}"
    elif np.isinf(threshold):
        return f"{name} is missing" if takes_holes else f"{name} is present"
    else:
        bound = _spell(threshold, forest.schema.kinds[position])
        test = f"{name} {'>' if goes_right else '<='} {bound}"
    return f"{test} (or missing)" if takes_holes else test


def _column(forest: Forest, node: int) -> str | None:
    start, stop = forest.credit.indptr[forest.feature[node] : forest.feature[node] + 2]
    return forest.schema.name(forest.credit.indices[start]) if stop - start == 1 else None


def list_questions(forest: Forest) -> list[Question]:
    """Return the distinct splits, the most important first."""
    merged: dict[tuple[int, str], Question] = {}
    total_gain = forest.gain.sum()
    for node in forest.splits.tolist():
        feature, text = int(forest.feature[node]), _condition(forest, node, True)
        if (feature, text) not in merged:
            found, position = forest.finder(feature)
            own = None if found is None else found[position]
            no_effect = np.zeros(len(forest.intercept))
            merged[feature, text] = Question(text, _column(forest, node), own, 0.0, no_effect)
        question, left = merged[feature, text], forest.left[node]
        question.importance += float(forest.gain[node] / total_gain)
        question.effect += forest.value[left + 1] - forest.value[left]
    return sorted(merged.values(), key=lambda question: -question.importance)


def list_rules(forest: Forest, classes: tuple[Any, ...]) -> list[Rule]:
    """Return rules whose values add up to the score, the most important first, the constant last.

    Each split gives one rule: the path to it, then its right side, worth the difference between
    its sides. What its left side is worth goes to the rule for the path alone.
    """
    merged: dict[tuple[str, ...], Rule] = {(): Rule((), (), forest.intercept.copy(), 0.0, classes)}
    total_gain = forest.gain.sum()
    # A node's left-most leaf is what a row gets there unless a later rule applies.
    default = forest.value.copy()
    for node in forest.splits[::-1].tolist():
        default[node] = default[forest.left[node]]
    merged[()].value += default[forest.roots].sum(axis=0)
    paths: dict[int, tuple[tuple[str, ...], tuple[str, ...]]] = {}
    for node in forest.splits.tolist():
        conditions, columns = paths.pop(node, ((), ()))
        if (column := _column(forest, node)) is not None and column not in columns:
            columns = (*columns, column)
        left = int(forest.left[node])
        paths[left] = (*conditions, _condition(forest, node, False)), columns
        paths[left + 1] = path = (*conditions, _condition(forest, node, True)), columns
        rule = merged.setdefault(path[0], Rule(*path, 0.0, 0.0, classes))
        rule.value += default[left + 1] - default[left]
        rule.importance += float(forest.gain[node] / total_gain)
    for rule in merged.values():
        rule.value = rule.value if len(rule.value) > 1 else float(rule.value[0])
    return sorted(merged.values(), key=lambda rule: -rule.importance)


def step_curve(predictor: Predictor, position: int) -> StepCurve:
    """Return the merged stumps of the input column at `position`."""
    forest, schema = predictor.forest, predictor.forest.schema
    if not forest.is_stumps:
        raise ValueError("Only a model of stumps (max_depth=1) has one curve per column.")
    if schema.kinds[position] == Kind.TEXT:
        raise ValueError(f"{schema.name(position)!r} holds text; rules() lists its phrases.")
    levels = schema.categories.get(position)
    cuts, steps = np.empty(0), np.zeros((1 + len(levels or [0]), len(forest.intercept)))
    for feature in np.flatnonzero(forest.columns == position):
        starts, edges, all_steps = predictor.curves
        own = slice(starts[feature], starts[feature + 1])
        # An infinite threshold only parts holes from numbers: it bounds an empty interval.
        is_reachable = np.append(True, edges[own][1:] > edges[own][:-1])
        steps, cuts = all_steps[own][is_reachable], edges[own][np.isfinite(edges[own])]
    steps = steps[:, 0] if steps.shape[1] == 1 else steps
    return StepCurve(
        schema.name(position), cuts[:0] if levels else cuts, levels, steps[1:], steps[0]
    )
