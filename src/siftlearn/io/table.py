"""A table's cells to typed columns: by what they hold, or as a training file was typed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import polars as pl

from siftlearn.io.column import Batch, Column
from siftlearn.io.conventions import proven
from siftlearn.io.data import Cells, Data, Layout
from siftlearn.io.dates import as_days, is_date, read_dates
from siftlearn.io.errors import InputError, listed, nearest, shown
from siftlearn.io.kinds import read_column, sample_of
from siftlearn.io.labels import name_key
from siftlearn.io.notes import Notes
from siftlearn.io.numbers import as_integers, is_number, read_numbers
from siftlearn.io.options import ReadOptions


def find_columns(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """Map each wanted name that the file has, in whatever case or spacing, to its spelling."""
    wanted, exact = list(wanted), set(names)
    if exact.issuperset(wanted):
        return {name: name for name in wanted}
    taken = set(wanted)
    spellings: dict[str, str | None] = {}
    for name in exact - taken:
        # Of two names that are spelled alike, neither is known to be the one meant.
        spellings[name_key(name)] = None if name_key(name) in spellings else name
    found = {
        name: name if name in exact else spellings.pop(name_key(name), None) for name in wanted
    }
    return {name: spelling for name, spelling in found.items() if spelling is not None}


def require_columns(wanted: Sequence[str], names: Sequence[str], why: str) -> dict[str, str]:
    """Like `find_columns`, but raise if one is absent."""
    found = find_columns(wanted, names)
    if absent := [name for name in wanted if name not in found]:
        hint = nearest(absent[0], set(names) - set(found.values()))
        raise InputError(
            f"it has no column {listed(absent)}, {why}.{hint or f' It has {listed(names)}.'}"
        )
    return found


def _flattened(column: pl.Series, notes: Notes) -> Iterator[pl.Series]:
    """Yield the plain columns inside one that may be nested."""
    dtype = column.dtype
    if dtype == pl.Struct:
        for part in column.struct.unnest():
            yield from _flattened(part.alias(f"{column.name}.{part.name}"), notes)
    elif dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        sentence = f"Column {shown(column.name)} holds lists or bytes, and was left out."
        notes.add("lists", sentence, column.name, repair=True)
    else:
        yield column.cast(pl.String) if dtype == pl.Time else column


def _shown_by(batch: Cells, what: str) -> str | None:
    """Return the decimal "mark" or date "order" that columns prove, if they agree."""
    found = {"."} if what == "mark" and batch.has_decimal_points else set()
    for column in batch.frame.select(pl.col(pl.String)):
        sample = sample_of(column)
        if sample and all(map(is_number if what == "mark" else is_date, sample)):
            cells = column.str.strip_chars()
            both = read_numbers(cells)[0] if what == "mark" else read_dates(cells, ["dmy", "mdy"])
            found.update(proven(both))
    return found.pop() if len(found) == 1 else None


class Typer:
    """Types the batches of one file."""

    def __init__(self, options: ReadOptions, like: Layout | None, notes: Notes) -> None:
        self._options, self._like, self._notes = options, like, notes
        self._columns: dict[str, Column] = {}

    def _choose_columns(self, names: list[str]) -> None:
        options = self._options
        if self._like is not None:
            described = self._like["columns"]
            found = require_columns(list(described), names, "which the model needs")
            self._columns = {found[name]: Column(name, described[name]) for name in described}
            numeric = find_columns(options.numeric, list(described))
            self._options = replace(options, numeric=list(numeric.values()))
            return
        for flag in ("text", "categorical", "numeric", "ignore"):
            if given := getattr(options, flag):
                found = require_columns(given, names, f"which --{flag} names")
                options = replace(options, **{flag: list(found.values())})  # type: ignore[arg-type]
        self._options, ignored = options, set(options.ignore)
        self._columns = {name: Column(name) for name in names if name not in ignored}

    def read(self, cells: Cells, keep: Sequence[str] = ()) -> Data:
        """Return the typed batch, with the `keep` columns also carried verbatim."""
        frame, like = cells.frame, self._like
        raw = {c.name: c for column in frame for c in _flattened(column, self._notes)}
        if not self._columns:
            self._choose_columns(list(raw))
        kept = require_columns(keep, list(raw), "which was to be kept")
        elsewhere = cache(partial(_shown_by, cells))
        batch = Batch(self._options, self._notes, cells.rows, cells.decimal, elsewhere)
        typed = []
        for name, column in self._columns.items():
            # A key of JSON lines may be absent from a whole batch.
            given = raw[name] if name in raw else pl.Series([None]).new_from_index(0, frame.height)
            values = read_column(column, given, batch)
            if column.trained.get("whole", cells.loose_numbers):
                values = as_integers(values)
            if cells.loose_numbers and values.dtype == pl.Datetime:
                values = as_days(values.dt.cast_time_unit("us"))
            if column.found["kind"] == "number":
                column.found["whole"] = values.dtype.is_integer()
                if like and not column.trained.get("whole") and column.found["whole"]:
                    values = values.cast(pl.Float64)
            typed.append(values)
        typing = {
            "form": "table",
            "columns": {column.name: column.found for column in self._columns.values()},
            "width": None if cells.has_header else frame.width,
        }
        return Data(
            pl.DataFrame(typed) if typed else pl.DataFrame(height=frame.height),
            kept=pl.DataFrame([raw[spelling].alias(name) for name, spelling in kept.items()]),
            typing=typing,
        )
