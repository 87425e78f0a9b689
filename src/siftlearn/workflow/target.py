"""What kind of thing the target is: a class, a rating or a number."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.targets import MAX_CLASSES, encode_levels
from siftlearn.io import InputError, match_labels
from siftlearn.results import Remark
from siftlearn.workflow.settings import Settings
from siftlearn.workflow.source import Column

_MAX_GUESSED_LEVELS = 11  # A scale from 0 to 10.
_MAX_GUESSED_CLASSES = 200
_MIN_ROWS_PER_LEVEL = 3
_LABELS_LISTED = 12


@dataclass
class Target:
    """The target's name, task and labels; a number has no labels."""

    name: str
    task: str
    labels: Array | None = None
    guessed_order: bool = False

    @property
    def spelled(self) -> list[str]:
        return [] if self.labels is None else [spell(label) for label in self.labels.tolist()]

    def encode(self, values: Array) -> Array:
        """Return numbers, or each label's position."""
        if self.labels is None:
            return values.astype(np.float64)
        return encode_levels(values, self.labels.tolist())[1]

    def remark(self) -> Remark:
        shown = self.spelled
        if len(shown) > _LABELS_LISTED:
            shown = [*shown[:3], "...", shown[-1]]
        if self.task == "number":
            return Remark(f"{self.name} is a number.", "--task")
        if self.task == "rating":
            return Remark(f"{self.name} is a rating: {' < '.join(shown)}.", "--task, --order")
        may_be_levels = 2 < len(self.spelled) <= _MAX_GUESSED_LEVELS
        text = f"{self.name} has {len(self.spelled)} unordered classes: {', '.join(shown)}."
        return Remark(text, "--task, --order low,mid,high" if may_be_levels else "--task")


def spell(label: Any) -> str:
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _guess_for_numbers(distinct: Array, counts: Array) -> str:
    if len(distinct) == 2:
        return "class"
    steps = np.diff(distinct.astype(np.float64))
    repeats = counts.mean() >= _MIN_ROWS_PER_LEVEL
    if repeats and len(distinct) <= _MAX_GUESSED_LEVELS and np.all(steps % 0.5 == 0):
        # Amounts such as 10, 25 and 500 are not steps on a scale.
        return "rating" if steps.max() <= 3 * steps.min() else "number"
    # Measured counts thin out towards their ends; numbered classes do not.
    even = counts.max() / 2 <= counts.mean() <= 2 * counts.min()
    numbered = distinct[0] in (0, 1) and np.all(steps == 1) and even
    return "class" if numbered and repeats and len(distinct) <= _MAX_GUESSED_CLASSES else "number"


def _stated_levels(name: str, order: list[Any], distinct: Array) -> list[Any]:
    """Return `order` spelled and typed as the column's own labels are."""
    if distinct.dtype.kind in "iuf":
        try:
            order = [float(level) for level in order]
        except ValueError:
            raise InputError(f"{name!r} holds numbers, but --order lists {order}.") from None
    elif all(isinstance(level, str) for level in order):
        spellings = {str(label): label for label in distinct.tolist()}
        order = [spellings.get(level, level) for level in match_labels(order, list(spellings))]
    if strangers := [label for label in distinct.tolist() if label not in order]:
        raise InputError(f"{name!r} holds {strangers[:8]}, which --order does not list.")
    return order


def infer_target(column: Column, values: Array, settings: Settings, classes: bool) -> Target:
    """Decide the task from the target's present `values`. `classes` says numbers are labels."""
    name = column.name
    if values.dtype.kind in "Mm":
        raise InputError(f"The target {name!r} holds dates or times. Turn them into a number.")
    if values.dtype == object:
        distinct, codes = encode_levels(values, _sorted_labels(name, values, settings))
        counts = np.bincount(codes)
    else:
        distinct, counts = np.unique(values, return_counts=True)
    numeric = distinct.dtype.kind in "iuf"
    if numeric and not np.isfinite(distinct).all():
        raise InputError(f"The target {name!r} contains infinity.")
    if len(distinct) < 2:
        raise InputError(f"The target {name!r} is {distinct.tolist()[0]!r} in every row.")

    order = column.order if settings.order is None else list(settings.order)
    task = settings.task
    if task == "auto" and order is not None:
        task = "rating"
    elif task == "auto":
        labelled = classes and counts.mean() >= _MIN_ROWS_PER_LEVEL and numeric
        labelled = name in settings.categorical or (labelled and np.all(distinct % 1 == 0))
        task = _guess_for_numbers(distinct, counts) if numeric and not labelled else "class"
    if task == "number":
        if distinct.dtype.kind not in "biuf":
            raise InputError(f"The target {name!r} holds text, such as {distinct[0]!r}: no number.")
        return Target(name, task)
    _check_label_count(name, len(distinct))
    if task == "class" or order is None:
        if task == "rating" and not numeric:
            raise InputError(
                f"The levels of {name!r} are text ({', '.join(map(str, distinct[:8]))}). List "
                "them from low to high, as in --order low,mid,high."
            )
        if counts.max() == 1:
            raise InputError(f"No value of the target {name!r} occurs twice: it has no classes.")
        return Target(name, task, distinct, task == "rating" and settings.task == "auto")
    return Target(name, task, encode_levels(distinct, _stated_levels(name, order, distinct))[0])


def _sorted_labels(name: str, values: Array, settings: Settings) -> list[Any]:
    labels = set(values.tolist())
    if settings.task == "number" and (words := [v for v in labels if isinstance(v, str)]):
        raise InputError(f"The target {name!r} holds text, such as {min(words)!r}: no number.")
    _check_label_count(name, len(labels))
    try:
        return sorted(labels)
    except TypeError:
        raise InputError(f"The target {name!r} mixes text and numbers.") from None


def _check_label_count(name: str, count: int) -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"The target {name!r} has {count:,} different values; the limit is {MAX_CLASSES:,} "
            "classes or levels. To predict a number, use --task number."
        )
