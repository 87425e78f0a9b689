"""Cells that are no numbers or dates, in a column that otherwise is."""

import polars as pl

from siftlearn.io.column import Column
from siftlearn.io.errors import counted, listed, shown

# A column is numbers or dates with strays if this share of its cells parse, ...
_MOSTLY = 0.9
# ... or if only a few different words stand among many different values.
_FEW_WORDS, _FEW_VALUES = 5, 20


def is_mostly(column: Column, cells: pl.Series, typed: pl.Series, kind: str) -> bool:
    """Whether the cells that did not parse are strays, and not the column's own labels."""
    n_good, n_cells = typed.count(), cells.count()
    if n_good in (0, n_cells):
        return bool(n_good)
    is_stray = cells.is_not_null() & typed.is_null()
    n_strays, n_words = n_cells - n_good, cells.filter(is_stray).n_unique()
    few_values = typed.drop_nulls().n_unique() <= _FEW_VALUES
    # As in 0, 1, 2, 3+: a short list of answers, of which a common one is no number.
    are_levels = few_values and n_strays >= max(3 * n_words, n_cells / 50)
    rare = n_good >= _MOSTLY * n_cells or (n_strays == 1 and n_good > 1)
    if not are_levels and (rare or (n_words <= _FEW_WORDS and not few_values)):
        return True
    if 2 * n_good >= n_cells:
        remedy = f" To read those as missing, pass --numeric {shown(column.name)}."
        column.note(
            "mixed columns",
            f"was read as labels: beside {kind}s it holds {counted(n_strays, 'other value')}, "
            f"first {column.example(cells, is_stray)}.{remedy if kind == 'number' else ''}",
            repair=True,
        )
    return False


def settle_strays(column: Column, cells: pl.Series, typed: pl.Series, kind: str) -> None:
    """Let words among the values be missing, with a note; refuse what may hide a value."""
    column.had_values |= bool(typed.count())
    if typed.count() == cells.count():
        return
    is_stray = cells.is_not_null() & typed.is_null()
    words = cells.filter(is_stray).unique(maintain_order=True)
    if not column.lenient:
        suspect = is_stray & cells.str.contains(r"\d")
        if not column.had_values:
            suspect = is_stray & ~cells.is_in(column.trained.get("words", []))
        if suspect.any():
            fix = "Correct it"
            if kind == "number":
                fix += f", or pass --numeric {shown(column.name)} to read such cells as missing"
            if kind == "date" and cells.filter(suspect).str.contains(r"^[0-9.]+$").all():
                fix = "If that is a spreadsheet's day count, format the column as dates there"
            if not column.trained:
                fix += f", or pass --categorical {shown(column.name)} to read labels"
            where = column.example(cells, suspect)
            raise column.fault(f"should hold {kind}s, but has {where}. {fix}.")
    column.found["words"] = words.head(_FEW_VALUES).to_list()
    first = column.batch.rows[is_stray.arg_true()[0]]
    column.note(
        "stray words",
        f"holds {kind}s, so {counted(int(is_stray.sum()), 'cell')} with "
        f"{listed(words.head(1000).to_list())} (first in row {first}) became missing.",
        repair=True,
    )
