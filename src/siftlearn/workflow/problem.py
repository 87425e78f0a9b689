"""From a source and the user's settings to the problem that the models solve."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn.features.copies import join, number
from siftlearn.io import InputError
from siftlearn.io.errors import counted
from siftlearn.results import Reading, Remark
from siftlearn.selection.column_model import take_columns
from siftlearn.workflow.screening import Features, screen
from siftlearn.workflow.settings import Settings
from siftlearn.workflow.source import Column, Source, take_rows
from siftlearn.workflow.target import Target, infer_target

MIN_ROWS = 10
MIN_UNITS = 4
_NUMBER_STRATA = 10
_SEEN_SHARE = 0.01


@dataclass(eq=False)
class Problem:
    """Features, and per row the encoded target, a weight and a unit."""

    features: Features
    target: Target
    y: Array
    weights: Array
    units: Array
    settings: Settings

    @property
    def n_rows(self) -> int:
        return len(self.y)

    def X(self, rows: Array) -> Any:
        """Return the features of the given ascending rows."""
        return self.features.X if len(rows) == self.n_rows else take_rows(self.features.X, rows)

    def sample_weight(self, rows: Array) -> Array | None:
        return None if self.settings.weight is None else self.weights[rows]

    def groups(self, rows: Array) -> Array | None:
        """Return the rows' units, or None if each row is its own."""
        return None if self.units.max() + 1 == self.n_rows else self.units[rows]

    def strata(self, rows: Array) -> Array:
        y = self.y[rows]
        if self.target.task != "number":
            return y
        return np.searchsorted(np.quantile(y, np.arange(1, _NUMBER_STRATA) / _NUMBER_STRATA), y)

    def minority_share(self, rows: Array) -> float:
        """Return the share of rows outside the commonest class."""
        if self.target.task == "number":
            return 1.0
        return max(1 - np.bincount(self.y[rows]).max() / len(rows), 1 / len(rows))


@dataclass
class _Labelled:
    """The rows of a source that have a target and some weight; `rows` is None for all."""

    target: Column
    rows: Array | None
    values: Array
    weights: Array
    groups: Array | None
    group_names: set[Any]


def _weights(source: Source, wanted: Any, needed: Array) -> Array:
    column = source.column(wanted, "weight")
    if column.values.dtype.kind not in "biuf":
        raise InputError(f"The weight {column.name!r} must hold numbers.")
    weights = column.values.astype(np.float64)
    if (bad := needed & (column.missing | ~(weights >= 0) | np.isinf(weights))).any():
        raise InputError(
            f"The weight {column.name!r} is missing, negative or infinite in data row "
            f"{bad.argmax() + 1:,} of {source.name}."
        )
    return weights


def _labelled(source: Source, target: Any, settings: Settings, reading: Reading) -> _Labelled:
    column = source.column(target, "target")
    usable, weights, groups = ~column.missing, np.ones(source.n_rows), None
    names: set[Any] = set()
    if n_unlabelled := int(column.missing.sum()):
        reading.notes.append(
            f"Rows of {source.name} left out because they have no {column.name}: {n_unlabelled:,}."
        )
    if settings.weight is not None:
        weights = _weights(source, settings.weight, usable)
        if n_weightless := int(np.sum(usable & (weights == 0))):
            reading.notes.append(f"Rows left out because their weight is zero: {n_weightless:,}.")
        usable &= weights > 0
    if not usable.any():
        raise InputError(f"No row of {source.name} has a {column.name} to learn or score.")
    if settings.group is not None:
        group = source.column(settings.group, "group")
        names = set(group.values[usable & ~group.missing].tolist())
        alone = source.n_rows + np.arange(source.n_rows)
        groups = np.where(group.missing, alone, number(group.values))[usable]
    rows = None if usable.all() else np.flatnonzero(usable)
    return _Labelled(column, rows, column.values[usable], weights[usable], groups, names)


def _units(features: Features, groups: Array | None, reading: Reading) -> Array:
    n_rows = len(features.hashes)
    units = np.arange(n_rows) if features.copies is None else features.copies
    if features.copies is None:
        text = "The columns allow so few different rows that equal ones count as separate cases."
        reading.assumed.append(Remark(text, "--group"))
    elif n_copies := n_rows - int(units.max()) - 1:
        reading.notes.append(
            f"Rows that repeat an earlier row's features, and stay with it in every split: "
            f"{n_copies:,}."
        )
    units = units if groups is None else join(units, groups)
    if units.max() + 1 < MIN_UNITS:
        raise InputError(
            f"The rows form only {units.max() + 1} separate groups; at least {MIN_UNITS} are "
            "needed to hold some out. Groups that share an identical row count as one."
        )
    return units


def pose(
    source: Source, target: Any, settings: Settings, test: Source | None = None
) -> tuple[Problem, Problem | None, Reading]:
    """Return the problem, the same for the test rows if there are any, and what was assumed."""
    reading = Reading(source.name, source.n_rows, 0, notes=list(source.notes))
    own = _labelled(source, target, settings, reading)
    if len(own.values) < MIN_ROWS:
        raise InputError(
            f"{source.name} has {len(own.values)} usable rows; at least {MIN_ROWS} are needed."
        )
    other = None if test is None else _labelled(test, target, settings, reading)
    values = own.values if other is None else np.concatenate([own.values, other.values])
    labelled_file = source.data is not None and source.data.target is not None
    kind = infer_target(own.target, values, settings, labelled_file or bool(source.image_shape))
    reading.assumed.append(kind.remark())

    roles = [own.target.name, *(r for r in (settings.weight, settings.group) if isinstance(r, str))]
    features = screen(source, own.rows, roles, settings, reading)
    reading.rows, reading.columns = len(own.values), len(features.names)
    units = _units(features, own.groups, reading)
    problem = Problem(features, kind, kind.encode(own.values), own.weights, units, settings)
    if test is None or other is None:
        return problem, None, reading
    if shared := len(own.group_names & other.group_names):
        reading.warnings.append(
            f"{test.name} shares {counted(shared, 'group')} with the training rows, so the score "
            "may be too kind."
        )
    return problem, _test_problem(problem, test, other, reading), reading


def _test_problem(problem: Problem, test: Source, labelled: _Labelled, reading: Reading) -> Problem:
    known = problem.features
    reading.notes += [f"{test.name}: {note}" for note in test.notes]
    if known.named:
        test.require(known.names)
    X = take_columns(test.frame, known.names) if known.named else test.matrix
    features = known.of(X if labelled.rows is None else take_rows(X, labelled.rows))
    units = np.arange(len(features.hashes))
    if known.copies is not None:
        units = number(features.hashes)
        if seen := int(np.isin(features.hashes, known.hashes).sum()):
            (reading.warnings if seen > _SEEN_SHARE * len(units) else reading.notes).append(
                f"Rows of {test.name} that repeat a training row, which flatters the score: "
                f"{seen:,} of {len(units):,}."
            )
    units = units if labelled.groups is None else join(units, labelled.groups)
    y = problem.target.encode(labelled.values)
    return Problem(features, problem.target, y, labelled.weights, units, problem.settings)
