"""Labels and column names, which are the same whatever their case or stray spaces."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import polars as pl

_SPREADSHEET_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"]
# "None" and "-" are left out: they are often real levels, as in none, mild, severe.
LABEL_HOLES = ["", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "\\N"]
LABEL_HOLES += _SPREADSHEET_ERRORS
# In lower case, for columns of numbers or dates.
HOLES = {hole.lower() for hole in LABEL_HOLES} | {"none", "missing", "nat", "n.a.", "-nan"}
HOLES |= {".", "..", "-", "--", "–", "—"}
SPACES = " \t\r\n\v\f\xa0\u2009\u202f\u3000\0\u200b\ufeff"

_MOST_SINGLE_LEVELS = 1000
_WORD_BREAKS = re.compile(r"\s|(?<=[^\W\d])[-_]|[-_](?=[^\W\d])")


def keys(labels: pl.Series) -> pl.Series:
    """Return what spellings of one label share: no case, stray spaces or closing full stop."""
    plain = labels.str.strip_chars(SPACES).str.normalize("NFKC")
    plain = plain.str.replace_all(r"\s{2,}|[\s&&[^ ]]", " ")
    plain = plain.str.replace_many(["’", "–"], ["'", "-"]).str.to_lowercase()
    return plain.str.replace(r"(\p{L}{2})\.$", "$1")


def name_key(name: str) -> str:
    """Return what two spellings of one column's name have in common."""
    return _WORD_BREAKS.sub("", unicodedata.normalize("NFKC", name).strip(SPACES)).lower()


def match_labels(wanted: Iterable[str], known: Iterable[Any]) -> list[str]:
    """Respell `wanted` as `known` spells them; any other comes back stripped.

    >>> match_labels(["LOW", " high", "top "], ["Low", "High"])
    ['Low', 'High', 'top']
    """
    stripped = pl.Series([label.strip(SPACES) for label in wanted], dtype=pl.String)
    levels = [str(label) for label in known]
    found = respellings_as(stripped, levels) | dict(zip(levels, levels, strict=True))
    return [found.get(label, label) for label in stripped]


def respellings(counts: pl.DataFrame) -> dict[str, str]:
    """Map each rarer spelling in `counts` (columns "label" and "count") to the commonest."""
    table = counts.with_columns(key=keys(counts["label"]))
    if table["key"].n_unique() == table.height:
        return {}
    table = table.sort("count", "label", descending=[True, False])
    table = table.with_columns(common=pl.col("label").first().over("key"))
    return dict(table.filter(pl.col("label") != pl.col("common"))["label", "common"].rows())


def respellings_as(labels: pl.Series, levels: list[str]) -> dict[str, str]:
    """Map each of `labels` that is a level in another spelling, or as a number, to that level."""
    by_key = dict(zip(keys(pl.Series(levels, dtype=pl.String)), levels, strict=True))
    # A spreadsheet turns the code 007 into 7, and pandas turns 7 into 7.0.
    by_number: dict[float, str | None] = {}
    for level in levels:
        with suppress(ValueError):
            if abs(number := float(level)) < 2**53:
                by_number[number] = None if number in by_number else level
    numbers = labels.cast(pl.Float64, strict=False)
    found = zip(labels, keys(labels), numbers, strict=True)
    pairs = ((label, by_key.get(k) or by_number.get(number)) for label, k, number in found)
    return {label: level for label, level in pairs if level is not None}


def known_levels(column: pl.Series) -> dict[str, Any]:
    """Return a column's levels for a layout. Those of an id would only bloat a model file."""
    counts = column.cast(pl.String).drop_nulls().rename("label").value_counts()
    complete = counts.height <= max(_MOST_SINGLE_LEVELS, len(column) / 2)
    kept = counts if complete else counts.filter(pl.col("count") > 1)
    return {"levels": kept["label"].sort().to_list(), "complete": complete}
