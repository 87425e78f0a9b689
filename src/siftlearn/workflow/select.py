"""`siftlearn select`: which columns matter, without fitting a final model."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from siftlearn.io import InputError
from siftlearn.results import Reading, Selection
from siftlearn.selection.l1 import L1Selector
from siftlearn.workflow.findings import giveaways
from siftlearn.workflow.problem import Problem
from siftlearn.workflow.settings import Settings
from siftlearn.workflow.sifting import Sifted, sift
from siftlearn.workflow.source import Source

_CELLS_PER_BATCH = 2_000_000


def _strongest(problem: Problem, count: int) -> Sifted:
    rows, features = np.arange(problem.n_rows), problem.features
    selector = L1Selector(
        n_features=count,
        task=problem.target.task,
        n_jobs=problem.settings.n_jobs,
        **features.typing(range(len(features.names))),
    )
    selector.fit(features.X, problem.y, sample_weight=problem.sample_weight(rows))
    sizes = np.bincount(selector.ranked_columns_, selector.ranked_scores_, len(features.names))
    sifted = Sifted.unjudged(selector.get_support(), sizes)
    for name, terms in selector.terms_.items():
        sifted.phrases[features.names.index(name)] = [term for term, _ in terms]
    return sifted


def select(
    problem: Problem, reading: Reading, top: int | None, max_depth: int, verbose: bool
) -> Selection:
    """Select at the problem's false-discovery rate, or else the `top` strongest columns."""
    if problem.features.image_shape:
        raise InputError(
            "Images have no columns to select. `fit` shows the rectangles that matter."
        )
    if top is None:
        sifted = sift(problem, np.arange(problem.n_rows), max_depth, verbose)
    else:
        sifted = _strongest(problem, top)
    features = sifted.ranked(problem, np.where(sifted.support, sifted.importances, 0.0))
    reading.warnings += giveaways(problem, features)
    return Selection(
        problem.target.name,
        problem.target.task,
        [feature.name for feature in features.values()],
        problem.settings.fdr if top is None else None,
        list(features.values()),
        reading,
    )


def reduced(source: Source, selection: Selection, settings: Settings) -> Iterator[pl.DataFrame]:
    """Yield every row with only the selected columns, the target, the weight and the group."""
    wanted = {*selection.selected, selection.target, settings.weight, settings.group}
    frame = source.frame[[name for name in source.names if name in wanted]]
    if source.matrix is None or not selection.selected:
        yield frame
        return
    positions = sorted(int(name.removeprefix("x")) for name in selection.selected)
    matrix, step = source.matrix[:, positions], max(1, _CELLS_PER_BATCH // len(positions))
    for start in range(0, source.n_rows, step):
        cells = matrix[start : start + step].toarray()
        named = pl.DataFrame(cells, [f"x{position}" for position in positions], orient="row")
        yield named.hstack(frame[start : start + step])
