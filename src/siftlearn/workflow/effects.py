"""A column's effect on the prediction, in the target's own units (partial dependence)."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array
from siftlearn.features.columns import open_input
from siftlearn.features.copies import number
from siftlearn.features.schema import Kind
from siftlearn.results import Effect
from siftlearn.selection.column_model import ColumnModel, take_columns
from siftlearn.workflow.problem import Problem
from siftlearn.workflow.source import take_rows
from siftlearn.workflow.splits import at_most
from siftlearn.workflow.target import spell

_POINTS, _MAX_LEVELS, _MAX_CURVES = 24, 8, 4
_ROWS_FOR_VALUES, _ROWS_AVERAGED, _MIN_ROWS_AVERAGED, _MAX_CELLS = 5000, 200, 20, 1_000_000


def column_values(problem: Problem, column: int, rows: Array) -> tuple[Array, Array]:
    """Return a column as sortable numbers with NaN for holes, and its cells as they are."""
    features = problem.features
    key = features.names[column] if features.named else column
    content, _ = open_input(take_rows(take_columns(features.X, [key]), rows))
    if isinstance(content, list):
        cells = content[0].cells
    else:
        cells = (content.toarray() if sparse.issparse(content) else content)[:, 0]
    if cells.dtype != object:
        return cells, cells
    return np.where(np.equal(cells, np.array(None)), np.nan, number(cells)), cells


def _transplant(problem: Problem, rows: Array, donors: Array, columns: list[int]) -> Any:
    """Return `rows` once per donor row, with the donor's cells in `columns`."""
    X = problem.features.X
    hosts, donors = take_rows(X, np.tile(rows, len(donors))), np.repeat(donors, len(rows))
    if problem.features.named:
        given = take_rows(take_columns(X, problem.features.keys(columns)), donors)
        cells = nw.maybe_reset_index(nw.from_native(given))
        frame = nw.maybe_reset_index(nw.from_native(hosts)).drop(cells.columns)
        return nw.concat([frame, cells], how="horizontal").to_native()
    if not sparse.issparse(X):
        hosts[:, columns] = X[donors[:, None], columns]
        return hosts
    given = X[donors]
    hosts.data[np.isin(hosts.indices, columns)] = 0
    given.data[~np.isin(given.indices, columns)] = 0
    return hosts + given


def _landmarks(values: Array, as_levels: bool) -> Array:
    """Return the positions of cells that show the commonest levels, or span the numbers."""
    present = np.flatnonzero(~np.isnan(values))
    _, firsts, counts = np.unique(values[present], return_index=True, return_counts=True)
    if as_levels:
        return present[firsts[np.argsort(-counts, kind="stable")[:_MAX_LEVELS]]]
    if len(firsts) <= _POINTS:
        return present[firsts]
    # A value that fills most rows, often zero, must not crowd out the others.
    mass = np.minimum(counts, max(len(present) // _POINTS, 1)).cumsum()
    chosen = np.searchsorted(mass, np.linspace(0.02, 0.98, _POINTS) * mass[-1])
    return present[firsts[np.unique(chosen)]]


def _curves(problem: Problem, means: Array) -> tuple[str, dict[str, Array]]:
    target, labels = problem.target, problem.target.spelled
    if target.labels is None:
        return f"predicted {target.name}", {target.name: means}
    if target.task == "rating" and target.labels.dtype.kind in "iuf":
        return f"expected {target.name}", {target.name: means @ target.labels}
    if target.task == "rating":
        subject = f"expected level, from 1 ({labels[0]}) to {len(labels)} ({labels[-1]})"
        return subject, {target.name: 1 + means @ np.arange(len(labels))}
    if len(labels) == 2:
        return f"chance that {target.name} is {labels[1]}", {labels[1]: means[:, 1]}
    moved = np.sort(np.argsort(-np.ptp(means, axis=0), kind="stable")[:_MAX_CURVES])
    return "chance of each class", {labels[code]: means[:, code] for code in moved.tolist()}


def effect(problem: Problem, model: ColumnModel, column: int, twins: list[int]) -> Effect | None:
    """Return the mean prediction as the column, with its duplicates, takes typical values."""
    features, everyone = problem.features, np.arange(problem.n_rows)
    sample = at_most(everyone, _ROWS_FOR_VALUES, 0)
    values, cells = column_values(problem, column, sample)
    as_levels = features.kinds[column] == Kind.CATEGORY
    marks = _landmarks(values, as_levels)
    if not len(marks):
        return None
    donors = sample[np.concatenate([marks, np.flatnonzero(np.isnan(values))[:1]])]

    affordable = 0 if Kind.TEXT in features.kinds else _MAX_CELLS // _POINTS // len(features.names)
    rows = at_most(everyone, int(np.clip(affordable, _MIN_ROWS_AVERAGED, _ROWS_AVERAGED)), 0)
    outputs = model.outputs(_transplant(problem, rows, donors, twins))
    outputs = outputs.reshape(len(donors), len(rows), *outputs.shape[1:])
    subject, curves = _curves(problem, np.average(outputs, axis=1, weights=problem.weights[rows]))
    shown = cells[marks].tolist()
    return Effect(
        subject,
        [spell(cell) for cell in shown] if as_levels else shown,
        {name: curve[: len(marks)].tolist() for name, curve in curves.items()},
        {name: float(c[-1]) for name, c in curves.items()} if len(donors) > len(marks) else None,
    )
