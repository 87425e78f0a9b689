"""Each row's main reasons: the columns, or the words of a text, that pull on it hardest."""

from typing import Any

import numpy as np
import polars as pl

from siftlearn._core.arrays import Array
from siftlearn.features.columns import open_input
from siftlearn.selection.column_model import ColumnModel, take_columns

_MAX_CONTRIBUTIONS = 2_000_000
_QUOTED_CHARACTERS = 40


def _pulls(model: ColumnModel, parts: Array, decided: Array) -> Array:
    """Turn contributions into pulls towards each row's class, or up its rating or number."""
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


def _spelled_columns(model: ColumnModel, X: Any, columns: Array, image_width: int) -> pl.Series:
    """Name one column for each row, with the row's cell if X is a table."""
    if not isinstance(X, pl.DataFrame):
        positions = columns if model.columns is None else np.array(model.columns)[columns]
        if image_width:
            down, across = map(pl.Series, np.divmod(positions, image_width))
            return pl.select(pl.format("pixel in row {}, column {}", down, across)).to_series()
        return "x" + pl.Series(positions).cast(pl.String)
    subjects = pl.Series([""]).new_from_index(0, len(columns))
    for column in np.unique(columns).tolist():
        name, own = model.columns[column], np.flatnonzero(columns == column)
        cells = X[name].gather(own).cast(pl.String).str.head(_QUOTED_CHARACTERS)
        cells = cells.str.replace_all(r"\s+", " ")
        subjects.scatter(own, (f"{name} = " + cells).fill_null(f"{name} is missing"))
    return subjects


def _word_pulls(model: ColumnModel, X: Any, decided: Array, texts: list[int]) -> pl.DataFrame:
    """Return the pull of every word and word pair that a linear model finds in a row's texts."""
    estimator, view = model.estimator_, model.estimator_.view_
    found = view.transform(view.schema.read(open_input(take_columns(X, model.columns))[0])).tocoo()
    is_word = np.isin(view.sources[found.col], texts)
    rows, terms = found.row[is_word], found.col[is_word]
    # Linear in the coefficients, so each answer's pull per term serves all of its rows.
    answers, answer_of_row = np.unique(decided if model.task == "class" else 0, return_inverse=True)
    coef = np.atleast_2d(estimator.coef_).T[None]
    coef = coef[..., 0] if coef.shape[2] == 1 else coef
    per_term = np.vstack([_pulls(model, coef, np.array([answer])) for answer in answers])
    pulls = per_term[np.broadcast_to(answer_of_row, decided.shape)[rows], terms]
    columns = [model.columns[source] for source in view.sources.tolist()]
    subjects = [
        f'{column} has "{name[len(column) + 1 :]}"'
        for name, column in zip(estimator.coef_names_, columns, strict=True)
    ]
    return pl.DataFrame(
        {
            "row": rows.astype(np.int64),
            "subject": pl.Series(subjects).gather(terms),
            "pull": pulls * found.data[is_word],
        }
    )


def reasons(
    model: ColumnModel, X: Any, decided: Array, count: int, image_width: int
) -> list[pl.Series]:
    """Return columns such as `age = 61 (+0.42)` or `review has "dull" (-1.3)`, strongest first."""
    width, n_rows = model.estimator_.n_features_in_, len(decided)
    texts = list(model.estimator_.view_.tfidfs) if hasattr(model.estimator_, "view_") else []
    depth, step = min(count, width), max(1, _MAX_CONTRIBUTIONS // (width * len(model.prior_)))
    top, sizes = np.zeros((n_rows, depth), np.int64), np.zeros((n_rows, depth))
    for start in range(0, n_rows, step):
        rows = slice(start, start + step)
        pulls = _pulls(model, model.contributions(X[rows])[:, :-1], decided[rows])
        pulls[:, texts] = 0  # Their words speak for them.
        top[rows] = np.argsort(-np.abs(pulls), axis=1, kind="stable")[:, :depth]
        sizes[rows] = np.take_along_axis(pulls, top[rows], axis=1)
    ranked = [
        pl.DataFrame(
            {
                "row": np.arange(n_rows),
                "subject": _spelled_columns(model, X, columns, image_width),
                "pull": size,
            }
        )
        for columns, size in zip(top.T, sizes.T, strict=True)
    ]
    pull = pl.col("pull")
    if texts:
        merged = pl.concat([*ranked, _word_pulls(model, X, decided, texts)])
        merged = merged.sort(pull.abs(), descending=True, maintain_order=True)
        merged = merged.with_columns(rank=pl.int_range(pl.len()).over("row"))
        ranked = [
            ranked[0][["row"]].join(
                merged.filter(rank=rank), "row", how="left", maintain_order="left"
            )
            for rank in range(count)
        ]
    sign = pl.when(pull > 0).then(pl.lit("+")).otherwise(pl.lit(""))
    text = pl.when(pull != 0).then(pl.format("{} ({}{})", "subject", sign, pull.round_sig_figs(3)))
    return [
        frame.select(text.alias(f"reason_{rank}")).to_series()
        for rank, frame in enumerate(ranked, start=1)
    ]
