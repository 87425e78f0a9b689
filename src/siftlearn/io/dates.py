"""Dates as people type them: 2024-01-31, 31/01/2024, Jan 31, 2024 2:05 pm."""

import re

import polars as pl

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {"sept": "9"} | {
    spelling: str(number)
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3])
}
_PART = "[0-9]{1,4}|" + "|".join(_MONTH_NUMBERS)
_ORDINAL = "(?:st|nd|rd|th)?"
_SHAPE = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    rf"(?P<a>{_PART}){_ORDINAL}(?P<mark>[-/. 年]) ?(?P<b>{_PART}){_ORDINAL}[-/., 月] ?"
    rf"(?P<c>[0-9]{{1,4}})日?"
    r"(?:(?:T|,? +)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2}(?:[.,][0-9]+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<east>[+-])(?P<zone_hour>[0-9]{2}):?(?P<zone_minute>[0-9]{2})?)?)?$"
)
_has_shape = re.compile(_SHAPE).match
_ISO = {
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$": "%Y-%m-%d",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}$": "%Y-%m-%d %H:%M:%S",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}$": "%Y-%m-%dT%H:%M:%S",
}
# Two-digit years run from 1969 to 2068, as in POSIX.
_FIRST_SHORT_YEAR = 69


def is_date(cell: str) -> bool:
    """Whether a stripped cell has the shape of a date."""
    return len(cell) < 60 and bool(_has_shape(cell))


def _number(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64, strict=False).fill_null(0)


def _day(order: str) -> pl.Expr:
    a, b, c = (pl.col(part).str.to_lowercase() for part in "abc")
    a_named, b_named = a.is_in(list(_MONTH_NUMBERS)), b.is_in(list(_MONTH_NUMBERS))
    a_long, c_long = a.str.contains("^[0-9]{4}$"), c.str.len_bytes() == 4
    year_first = a_long | (pl.lit(order == "ymd") & ~c_long & ~a_named)
    month_first = a_named | (pl.lit(order == "mdy") & ~b_named)
    year = pl.when(year_first).then(a).otherwise(c)
    month = pl.when(month_first & ~year_first).then(a).otherwise(b).replace(_MONTH_NUMBERS)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    century = pl.when(year >= str(_FIRST_SHORT_YEAR)).then(pl.lit("19")).otherwise(pl.lit("20"))
    year = pl.when(year.str.len_bytes() == 2).then(century + year).otherwise(year)
    # 1.2.10 is a version and 1-2-10 a score; as dates they would be padded, or use slashes.
    padded = (a.str.len_bytes() == 2) & (b.str.len_bytes() == 2)
    mark = pl.col("mark")
    likely = a_named | b_named | ((mark != " ") & (a_long | c_long | padded | (mark == "/")))
    spelled = pl.concat_str(year, month, day, separator="-")
    valid = likely & spelled.str.contains("^[12][0-9]{3}-[0-9]{1,2}-[0-9]{1,2}$")
    return pl.when(valid).then(spelled).str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)


def _time() -> pl.Expr:
    half = pl.col("half").str.to_lowercase()
    hour = _number("hour")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    zone = 60 * _number("zone_hour") + _number("zone_minute")
    minutes = 60 * hour + _number("minute") - pl.when(east="-").then(-zone).otherwise(zone)
    seconds = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    time = pl.duration(minutes=minutes, microseconds=(seconds * 1e6).round().cast(pl.Int64))
    return pl.when((_number("hour") <= 24) & (_number("minute") < 60)).then(time)


def read_dates(cells: pl.Series, orders: list[str]) -> dict[str, pl.Series]:
    """Read stripped cells in each order, as UTC where they state a zone; null where that fails."""
    for shape, pattern in _ISO.items():
        if cells.head(20).str.contains(shape).all() and cells.str.contains(shape).all():
            stamps = cells.str.to_datetime(pattern, time_unit="us", strict=False)
            return dict.fromkeys(orders, stamps)
    distinct = cells.drop_nulls().unique()
    parts = distinct.str.extract_groups(_SHAPE).struct.unnest().lazy()
    stamps_of = parts.select((_day(order) + _time()).alias(order) for order in orders).collect()
    positions = cells.replace_strict(
        distinct, pl.int_range(len(distinct), eager=True), default=None, return_dtype=pl.Int64
    )
    return {order: stamps_of[order].gather(positions) for order in orders}


def as_days(stamps: pl.Series) -> pl.Series:
    """Return timestamps as dates if all are at midnight, else as they are."""
    days = stamps.cast(pl.Date)
    return days if (days.cast(stamps.dtype) == stamps).all() else stamps
