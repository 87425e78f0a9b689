"""One column's cells to numbers, dates, booleans, labels or text."""

import math

import polars as pl

from siftlearn.io import labels
from siftlearn.io.column import Batch, Column, as_strings, without
from siftlearn.io.conventions import chosen, either
from siftlearn.io.dates import as_days, is_date, read_dates
from siftlearn.io.errors import shown
from siftlearn.io.numbers import as_integers, is_currency, is_number, read_numbers
from siftlearn.io.strays import is_mostly, settle_strays
from siftlearn.io.words import read_words

_SAMPLED_CELLS = 60
_PROSE_BYTES = 40
_MOSTLY_ONE_UNIT = 0.9
_BOOLEANS = {"true": True, "false": False}
_CODE = r"^(?:0[0-9]+|[0-9]{19,})$"


def sample_of(cells: pl.Series) -> list[str]:
    """Return some stripped cells from all along a column, leaving out holes."""
    present = cells.drop_nulls()
    picked = present.gather_every(len(present) // _SAMPLED_CELLS + 1).to_list()
    stripped = (cell.strip(labels.SPACES) for cell in picked)
    return [cell for cell in stripped if cell.lower() not in labels.HOLES]


def _cleaned(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars(labels.SPACES)
    return without(cells, cells.str.to_lowercase().is_in(list(labels.HOLES)))


def read_column(column: Column, cells: pl.Series, batch: Batch) -> pl.Series:
    """Return the typed cells; a later batch of the same file gets the same conventions."""
    column.batch = batch
    kind = column.trained.get("kind") or _forced_kind(column)
    if kind in ("label", "text"):
        typed = read_words(column, cells, kind)
    elif cells.dtype == pl.String or (kind and not cells.dtype.is_temporal()):
        typed = _parsed(column, cells, kind)
    elif cells.dtype in (pl.Categorical, pl.Enum):
        typed = read_words(column, cells, "label")
    else:
        typed = _native(column, cells, kind)
    return typed.alias(column.name)


def _forced_kind(column: Column) -> str | None:
    options = column.batch.options
    if column.name in options.numeric:
        column.found["lenient"] = True
        return "number"
    is_label = column.name in options.categorical
    return "text" if column.name in options.text else "label" if is_label else None


def _native(column: Column, cells: pl.Series, kind: str | None) -> pl.Series:
    """Take cells that already have a type."""
    dtype = cells.dtype
    if dtype == pl.Duration:
        cells = cells.dt.total_microseconds() / 86_400e6
    elif dtype in (pl.Null, pl.Decimal):
        cells = cells.cast(pl.Float64)
    is_day = dtype in (pl.Date, pl.Datetime)
    held = "date" if is_day else "boolean" if dtype == pl.Boolean else "number"
    column.found["kind"] = kind or held
    if kind and (kind == "date") != is_day:
        if cells.count():
            where = column.example(cells, cells.is_not_null())
            raise column.fault(f"should hold {kind}s, but has the {held} {where}.")
        return cells.cast(pl.Date if kind == "date" else pl.Float64)
    if kind == "number" and dtype == pl.Boolean:
        return cells.cast(pl.Int64)
    return _finite(column, cells) if cells.dtype.is_float() else cells


def _finite(column: Column, numbers: pl.Series) -> pl.Series:
    if math.isfinite(numbers.sum()):
        return numbers
    if (infinite := numbers.is_infinite()).any():
        where = column.example(numbers, infinite)
        if not column.lenient:
            raise column.fault(
                f"contains infinity ({where}). Replace it, or pass --numeric "
                f"{shown(column.name)} to read it as missing."
            )
        column.note("infinity", f"contains infinity ({where}), read as missing.", True)
    return without(numbers, ~numbers.is_finite())


def _parsed(column: Column, cells: pl.Series, kind: str | None) -> pl.Series:
    if cells.dtype != pl.String:
        is_word = cells.dtype in (pl.Categorical, pl.Enum)
        if not is_word and (kind != "boolean" or cells.dtype == pl.Boolean):
            return _native(column, cells.fill_nan(None) if kind == "date" else cells, kind)
        cells = as_strings(cells)
    readers = {"date": _dates, "number": _numbers, "boolean": _booleans}
    tried = [kind] if kind else _likely_kinds(cells)
    cleaned = _cleaned(cells) if tried else cells
    for candidate in tried:
        typed = readers[candidate](column, cleaned, bool(kind))
        if typed is not None:
            column.found["kind"] = candidate
            return typed
    if not tried and not sample_of(cells) and not _cleaned(cells).count():
        return _native(column, cells.clear(len(cells)).cast(pl.Float64), None)
    is_prose = (cells.str.len_bytes().mean() or 0) > _PROSE_BYTES  # type: ignore[operator]
    # Long labels, such as survey answers, repeat; prose does not.
    is_prose = is_prose and cells.head(1000).n_unique() > min(cells.count() / 2, 100)
    return read_words(column, cells, "text" if is_prose else "label")


def _likely_kinds(cells: pl.Series) -> list[str]:
    sample = sample_of(cells) or sample_of(_cleaned(cells))
    likely = {
        "date": any(map(is_date, sample)),
        "number": any(map(is_number, sample)),
        "boolean": bool(sample) and all(cell.lower() in _BOOLEANS for cell in sample),
    }
    return [kind for kind, holds in likely.items() if holds]


def _booleans(column: Column, cells: pl.Series, required: bool) -> pl.Series | None:
    known = _BOOLEANS | ({"1": True, "0": False, "yes": True, "no": False} if required else {})
    typed = cells.str.to_lowercase().replace_strict(known, default=None, return_dtype=pl.Boolean)
    if not required and typed.count() < cells.count():
        return None
    settle_strays(column, cells, typed, "boolean")
    return typed


def _dates(column: Column, cells: pl.Series, required: bool) -> pl.Series | None:
    stated = column.batch.options.date_order
    readings = read_dates(cells, [stated] if stated else ["dmy", "mdy"])
    if not (required or is_mostly(column, cells, either(readings), "date")):
        return None
    # No country writes the month first with points.
    usual = "dmy" if cells.str.contains(r"^[0-9]+\.").any() else None
    stamps = chosen(column, cells, readings, "order", stated, usual)
    settle_strays(column, cells, stamps, "date")
    return as_days(stamps)


def _numbers(column: Column, cells: pl.Series, required: bool) -> pl.Series | None:
    if (
        not required
        and (is_code := cells.str.contains(_CODE)).any()
        and cells.str.contains("^[0-9]+$").all()
    ):
        column.note(
            "codes",
            f"was read as codes, because of {column.example(cells, is_code)}. If it holds "
            f"amounts, pass --numeric {shown(column.name)}.",
        )
        return None
    if (integers := cells.cast(pl.Int64, strict=False)).count() == cells.count():
        column.had_values |= bool(cells.count())
        return integers
    readings, units = read_numbers(cells)
    plain = cells.cast(pl.Float64, strict=False)
    infinities = without(plain, plain.is_finite())
    readings = {mark: read.fill_null(infinities) for mark, read in readings.items()}
    unit = None
    if units is not None:
        unit, foreign = _unit(column, units, either(readings))
        readings = {mark: without(read, foreign) for mark, read in readings.items()}
    if not (required or is_mostly(column, cells, either(readings), "number")):
        return None
    usual = None if cells.str.contains(",").any() else column.batch.decimal
    numbers = chosen(column, cells, readings, "mark", column.batch.options.decimal, usual)
    settle_strays(column, cells, numbers, "number")
    if unit and units is not None:
        column.found["unit"] = unit
        effect = "so 5% is 0.05" if unit == "%" else f"with the unit {shown(unit)} left out"
        column.note("units", f"was read as numbers, {effect}.")
        numbers = numbers.zip_with(units.ne_missing("%"), numbers / 100)
    return as_integers(_finite(column, numbers))


def _unit(column: Column, units: pl.Series, numbers: pl.Series) -> tuple[str | None, pl.Series]:
    """Return the column's unit, and a mask of the cells that do not have it but should."""
    unit = column.found.get("unit") or column.trained.get("unit")
    if unit is None and units.count():
        common = units.drop_nulls().mode().sort()[0]
        # 12 beside 12k or 12% is no measure in one unit, but 12 beside $12 is.
        if is_currency(common) or units.count() >= _MOSTLY_ONE_UNIT * numbers.count():
            unit = common
    foreign = units.ne_missing(unit)
    if unit == "%" and units.count():
        return unit, foreign & (numbers != 0)
    return unit, foreign & units.is_not_null()
