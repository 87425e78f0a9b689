"""`siftlearn predict`: a saved model's answers for a file, batch by batch."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from siftlearn._core.arrays import Array
from siftlearn.io import InputError, ReadOptions, read_batches
from siftlearn.model_file import load, read_metadata
from siftlearn.selection.column_model import ColumnModel, decide

_MAX_CONTRIBUTIONS = 2_000_000
_QUOTED_CHARACTERS = 40


def _pulls(model: ColumnModel, X: Any, decided: Array) -> Array:
    """Return (rows, columns): pulls towards each row's class, or up its rating or number."""
    parts = model.contributions(X)[:, :-1]
    if model.task == "number":
        return parts
    seen = model.estimator_.classes_
    if parts.ndim == 2:
        towards_second = (decided == seen[-1]) | (model.task == "rating")
        return np.where(towards_second[:, None], parts, -parts)
    parts = parts - parts.mean(axis=2, keepdims=True)
    if model.task == "rating":
        # The slope of the classes' scores along the levels.
        steps = seen - seen.mean()
        return np.asarray(parts @ (steps / (steps @ steps)))
    return parts[np.arange(len(parts)), :, np.searchsorted(seen, decided)]


def _reasons(model: ColumnModel, X: Any, decided: Array, count: int) -> list[pl.Series]:
    """Return each row's strongest columns, as in `age = 61 (+0.42)`, strongest first."""
    width = model.estimator_.n_features_in_
    count, step = min(count, width), max(1, _MAX_CONTRIBUTIONS // (width * len(model.prior_)))
    top, sizes = np.zeros((len(decided), count), np.int64), np.zeros((len(decided), count))
    for start in range(0, len(decided), step):
        rows = slice(start, start + step)
        pulls = _pulls(model, X[rows], decided[rows])
        top[rows] = np.argsort(-np.abs(pulls), axis=1, kind="stable")[:, :count]
        sizes[rows] = np.take_along_axis(pulls, top[rows], axis=1)

    reasons = []
    for rank, (columns, size) in enumerate(zip(top.T, sizes.T, strict=True), start=1):
        if isinstance(X, pl.DataFrame):
            subjects = pl.Series([""]).new_from_index(0, len(columns))
            for column in np.unique(columns).tolist():
                name, own = model.columns[column], np.flatnonzero(columns == column)
                cells = X[name].gather(own).cast(pl.String).str.head(_QUOTED_CHARACTERS)
                subjects.scatter(own, (f"{name} = " + cells).fill_null(f"{name} is missing"))
        else:
            positions = columns if model.columns is None else np.array(model.columns)[columns]
            subjects = "x" + pl.Series(positions).cast(pl.String)
        pull = pl.lit(pl.Series(size))
        sign = pl.when(pull > 0).then(pl.lit("+")).otherwise(pl.lit(""))
        text = pl.format("{} ({}{})", pl.lit(subjects), sign, pull.round_sig_figs(3))
        reasons.append(pl.select(pl.when(pull != 0).then(text).alias(f"reason_{rank}")).to_series())
    return reasons


def _answers(model: ColumnModel, X: Any, labels: list[str], explain: int) -> list[pl.Series]:
    outputs = model.outputs(X) if X.shape[0] else np.zeros((0, len(labels)) if labels else 0)
    decided = decide(outputs, model.task)
    if labels:
        answers = [pl.Series("prediction", model.labels_.tolist(), strict=False).gather(decided)]
        answers += [
            pl.Series(f"probability_{n}", p) for n, p in zip(labels, outputs.T, strict=True)
        ]
    else:
        answers = [pl.Series("prediction", decided)]
    return answers + (_reasons(model, X, decided, explain) if explain else [])


def predict_file(
    model_path: Path,
    path: Path,
    options: ReadOptions,
    ids: Sequence[str],
    explain: int,
    note: Callable[[str], None],
) -> Iterator[pl.DataFrame]:
    """Yield the carried `ids` and the answers for every row of a file, in order."""
    model, metadata = load(model_path), read_metadata(model_path)
    if not isinstance(model, ColumnModel) or not {"layout", "labels"} <= metadata.keys():
        raise InputError(
            f"{model_path} was not made by `siftlearn fit` or `analyze`, so it does not say how "
            "to read a file. Use it from Python: siftlearn.load(path).predict(table)."
        )
    if explain and model.estimator_ is None:
        note("This model gives every row the same answer, so there are no reasons.")
        explain = 0
    for batch in read_batches(path, metadata["layout"], options, ids):
        for text in batch.notes:
            note(text)
        X = batch.frame if batch.matrix is None else batch.matrix
        X = np.empty((batch.n_rows, 0)) if model.estimator_ is None else X
        answers = _answers(model, X, metadata["labels"], explain)
        if clash := [answer.name for answer in answers if answer.name in batch.kept.columns]:
            raise InputError(f"--id names {clash[0]!r}, which is also a column of the output.")
        yield pl.DataFrame([*batch.kept.get_columns(), *answers])
