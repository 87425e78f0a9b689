"""A column of labels or text: holes become null, and each label gets one spelling."""

import polars as pl

from siftlearn.io import labels
from siftlearn.io.column import Column, as_strings, without
from siftlearn.io.errors import listed, shown


def read_words(column: Column, cells: pl.Series, kind: str) -> pl.Series:
    column.found["kind"] = kind
    strings = as_strings(cells)
    if kind == "text":
        strings = strings.str.strip_chars(labels.SPACES)
        return without(strings, strings.is_in(labels.LABEL_HOLES))
    counts = strings.drop_nulls().rename("raw").value_counts()
    stripped = counts["raw"].str.strip_chars(labels.SPACES).str.normalize("NFC")
    is_hole = stripped.is_in(labels.LABEL_HOLES) & ~stripped.is_in(_real_labels(column, stripped))
    counts = counts.with_columns(label=without(stripped, is_hole))
    merges = _merges(column, counts.drop_nulls().group_by("label").agg(pl.col("count").sum()))
    changes = counts.with_columns(pl.col("label").replace(merges))
    changes = changes.filter(pl.col("raw").ne_missing(pl.col("label")))
    spaced = changes.drop_nulls().sort("raw")
    if spaced.height:
        pairs = ", ".join(f"{shown(a)} as {shown(b)}" for a, b in spaced["raw", "label"].rows()[:3])
        column.note(
            "labels",
            f"has labels that differ in case, spacing or form; read {pairs}"
            f"{' and so on' if spaced.height > 3 else ''}.",
            repair=bool(merges),
        )
    if not changes.height:
        return cells if cells.dtype in (pl.Categorical, pl.Enum) else strings
    strings = strings.replace(changes["raw"], changes["label"])
    if isinstance(cells.dtype, pl.Enum) and not column.trained:
        levels = cells.dtype.categories.replace(changes["raw"], changes["label"])
        return strings.cast(pl.Enum(levels.drop_nulls().unique(maintain_order=True)))
    return strings


def _real_labels(column: Column, distinct: pl.Series) -> list[str]:
    """Return the labels that only look like holes: NA among two-letter codes is Namibia."""
    if column.trained:
        return list(column.trained.get("levels", []))
    others = distinct.filter(~distinct.is_in(labels.LABEL_HOLES))
    if len(others) > 1 and "NA" in distinct and others.str.contains("^[A-Z]{2}$").all():
        column.note("NA", "holds two-letter codes, so NA was kept as one of them.")
        return ["NA"]
    return []


def _merges(column: Column, counts: pl.DataFrame) -> dict[str, str]:
    if "levels" not in column.trained:
        return labels.respellings(counts)
    new = counts["label"].filter(~counts["label"].is_in(column.trained["levels"]))
    merges = labels.respellings_as(new, column.trained["levels"]) if len(new) else {}
    if len(new) > len(merges) and column.trained.get("complete"):
        unseen = sorted(set(new) - set(merges))
        column.note("new labels", f"has labels that training did not: {listed(unseen)}.")
    return merges
