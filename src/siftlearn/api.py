"""The main job from Python."""

import html
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from siftlearn.io import InputError, ReadOptions, write_file, write_folder
from siftlearn.model_file import save
from siftlearn.report.terminal import reading_text, result_text
from siftlearn.results import Reading, Result
from siftlearn.workflow.choice import silent
from siftlearn.workflow.job import run_job
from siftlearn.workflow.problem import pose
from siftlearn.workflow.settings import Model, Settings, Task
from siftlearn.workflow.source import open_source

OUTPUTS = ("model.sift", "result.json", "report.html")


@dataclass(repr=False)
class Analysis(Result):
    """A `Result` that can show and save itself."""

    _layout: dict[str, Any] | None = None
    _inputs: list[Path] = field(default_factory=list)

    def to_json(self) -> str:
        """Return everything but the model, as `result.json` holds it."""
        return json.dumps(self.to_dict(), indent=1, allow_nan=False)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return the report, and write it to `path` if one is given."""
        from siftlearn.report.page import render

        page = render(self)
        if path is not None:
            write_file(path, page, self._inputs)
        return page

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `model.sift`, `result.json` and `report.html`: all of them, or none."""
        metadata: dict[str, Any] = {"target": self.target, "labels": self.labels}
        metadata |= {"layout": self._layout} if self._layout else {}
        with write_folder(folder, OUTPUTS, self._inputs) as staging:
            model, result, report = (staging / name for name in OUTPUTS)
            save(self.model, model, metadata=metadata)
            result.write_text(self.to_json(), encoding="utf-8")
            report.write_text(self.to_html(), encoding="utf-8")

    def __repr__(self) -> str:
        return f"{reading_text(self.reading)}\n\n{result_text(self)}"

    def _repr_html_(self) -> str:
        # A frame keeps the report's style and the notebook's apart.
        page = html.escape(self.to_html())
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:720px;border:0"></iframe>'


def _names(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def analyze(
    table: Any,
    target: Any = None,
    *,
    task: Task = "auto",
    order: Sequence[Any] | None = None,
    text: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    weight: Any = None,
    group: Any = None,
    test: Any = None,
    test_labels: str | os.PathLike[str] | None = None,
    model: Model = "auto",
    fdr: float = 0.1,
    random_state: int = 0,
    n_jobs: int | None = -1,
    scheduler: str | None = None,
    progress: Callable[[str], None] = silent,
    on_read: Callable[[Reading], None] | None = None,
    **read_options: Any,
) -> Analysis:
    """Find the columns that matter, keep the simplest good model, and score it honestly.

    Parameters
    ----------
    table : path, dataframe, matrix of shape (rows, columns) or images of shape (rows, h, w)
        A path is anything that `siftlearn fit` reads.
    target : str or array-like of shape (rows,)
        The column to predict, or its values. Folders, IDX and svmlight files bring their own.
    task : {"auto", "class", "rating", "number"}
    order : list, optional
        A rating's levels from low to high.
    text, categorical : list of str
        Columns to read as free text, or as categories.
    ignore, keep : list of str
        Columns to leave out, and columns to use although they look like ids or constants.
    weight, group : str or array-like of shape (rows,), optional
        Row weights, and a label for rows that must stay on one side of every split.
    test : path or dataframe, optional
        Rows to score on, in place of rows held out from `table`.
    test_labels : path, optional
        The labels of an IDX `test` file, if they are not beside it.
    model : {"auto", "linear", "bayes", "stumps", "trees"}
    fdr : float
        The false-discovery rate of the selection.
    random_state : int
    n_jobs : int
        Threads for each fit; -1 is every core.
    scheduler : str, optional
        The address of a Dask scheduler to send folds and candidates to.
    progress, on_read : callable, optional
        Called with the name of each stage, and with how the table was understood.
    **read_options
        The options of `read_table`, for paths.

    Returns
    -------
    Analysis
        It has `score`, `selected`, `features` and `model`, the methods `to_html`, `to_json` and
        `save`, and shows its report in a notebook.

    Examples
    --------
    >>> import numpy as np, polars as pl, siftlearn
    >>> a, b, c = np.random.default_rng(0).normal(size=(3, 300))
    >>> table = pl.DataFrame({"a": a, "b": b, "price": 10 + 3 * a + c})
    >>> result = siftlearn.analyze(table, "price", model="linear")
    >>> result.selected, result.score.metric, result.model.predict(table).shape
    (['a'], 'rmse', (300,))
    """
    text, categorical, ignore, keep = map(_names, (text, categorical, ignore, keep))
    order = order.split(",") if isinstance(order, str) else order
    settings = Settings(
        task,
        order,
        text,
        categorical,
        ignore,
        keep,
        weight,
        group,
        model,
        fdr,
        random_state,
        n_jobs,
    )
    options = ReadOptions(text=text, categorical=categorical, ignore=ignore, **read_options)
    source, held = open_source(table, options), None
    if test is not None:
        if any(r is not None and not isinstance(r, str) for r in (target, weight, group)):
            raise InputError("With test rows, target, weight and group must be columns' names.")
        held = open_source(test, replace(options, labels=test_labels), source.layout())
    problem, held_problem, reading = pose(source, target, settings, held)
    if on_read is not None:
        on_read(reading)
    result = run_job(problem, held_problem, reading, scheduler, progress)
    paths = [
        p for p in (table, test, options.labels, test_labels) if isinstance(p, str | os.PathLike)
    ]
    # A model that reads no column still asks for one, by which its rows are counted.
    needed = result.model_columns or problem.features.names[:1]
    return Analysis(
        **vars(result),
        _layout=source.layout(needed, target if isinstance(target, str) else None),
        _inputs=[Path(path).absolute() for path in paths],
    )
