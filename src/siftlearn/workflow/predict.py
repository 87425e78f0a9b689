"""`siftlearn predict`: a saved model's answers for a file, batch by batch."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from siftlearn.io import InputError, ReadOptions, read_batches
from siftlearn.model_file import load, read_metadata
from siftlearn.selection.column_model import ColumnModel, decide
from siftlearn.workflow.reasons import reasons


def _answers(
    model: ColumnModel, X: Any, labels: list[str], explain: int, image_width: int
) -> list[pl.Series]:
    outputs = model.outputs(X) if X.shape[0] else np.zeros((0, len(labels)) if labels else 0)
    decided = decide(outputs, model.task)
    if labels:
        answers = [pl.Series("prediction", model.labels_.tolist(), strict=False).gather(decided)]
        answers += [
            pl.Series(f"probability_{n}", p) for n, p in zip(labels, outputs.T, strict=True)
        ]
    else:
        answers = [pl.Series("prediction", decided)]
    return answers + (reasons(model, X, decided, explain, image_width) if explain else [])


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
        image_width = batch.image_shape[1] if batch.image_shape else 0
        answers = _answers(model, X, metadata["labels"], explain, image_width)
        if clash := [answer.name for answer in answers if answer.name in batch.kept.columns]:
            raise InputError(f"--id names {clash[0]!r}, which is also a column of the output.")
        yield pl.DataFrame([*batch.kept.get_columns(), *answers])
