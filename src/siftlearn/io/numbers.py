"""Numbers as people type them: 1,234.5 and 1.234,5, (12), $5, 12%, 3 kg."""

import re
from typing import NamedTuple

import polars as pl

_LOOKALIKES = dict(zip("０１２３４５６７８９．，＋－−–’", "0123456789.,+---'", strict=True))
_LOOKALIKES |= dict.fromkeys("\xa0\u2009\u202f", " ")
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_BARE = rf"^[+-]?[0-9.,]+{_EXPONENT}$"
_CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹₩₽₺¢]|EUR|USD|GBP|CHF"
_DRESSED = (
    rf"^(?P<open>\()?(?P<sign>[+-])? ?(?P<before>{_CURRENCY})? ?(?P<inner>[-+(])?"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?{_EXPONENT})(?P<minus>-)? ?"
    rf"(?P<after>%|{_CURRENCY}|(?:°|[^\W\d_])(?:[^\W\d_]|[/²³]){{0,9}})?(?P<close>\))?$"
)


def _written_with(mark: str, group: str) -> str:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{3}})+|(?:[ '][0-9]{{3}})+)"
    lakhs = rf"[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}" if group == "," else "[0-9]"
    return rf"^[+-]?(?:(?:{whole}|{lakhs})(?:{mark}[0-9]*)?|{mark}[0-9]+){_EXPONENT}$"


WITH_POINT, WITH_COMMA = _written_with(r"\.", ","), _written_with(",", r"\.")
_is_dressed = re.compile(_DRESSED).match
_AS_ASCII = str.maketrans(_LOOKALIKES)


class Numbers(NamedTuple):
    """A column read with each decimal mark (null where that fails), and each cell's unit."""

    readings: dict[str, pl.Series]
    units: pl.Series | None


def is_number(cell: str) -> bool:
    """Whether a stripped cell has the shape of a number, in any convention."""
    return len(cell) < 400 and bool(_is_dressed(cell.translate(_AS_ASCII)))


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit))


def _undressed(cells: pl.Series) -> pl.DataFrame:
    """Split cells into signed "digits" and a "unit"."""
    parts = cells.str.replace_many(_LOOKALIKES).str.extract_groups(_DRESSED).struct.unnest()
    opened = pl.col("open").is_not_null() | pl.col("inner").eq_missing("(")
    negative = opened | pl.any_horizontal(pl.col("sign", "inner", "minus").eq_missing("-"))
    signed = pl.when(negative).then("-" + pl.col("digits")).otherwise("digits")
    return parts.select(
        digits=pl.when(opened == pl.col("close").is_not_null()).then(signed),
        unit=pl.concat_str("before", "after", ignore_nulls=True).replace("", None),
    )


def read_numbers(cells: pl.Series) -> Numbers:
    """Read stripped cells, in which holes are null, under both decimal marks."""
    units = None
    dressed = (~cells.str.contains(_BARE)).arg_true()
    if len(dressed):
        parts = _undressed(cells.gather(dressed))
        units = cells.clear(len(cells)).scatter(dressed, parts["unit"])
        cells = cells.clone().scatter(dressed, parts["digits"])
    digits = pl.col("digits")
    with_point = digits.str.replace_many([",", " ", "'"], [""])
    with_comma = digits.str.replace_many([".", " ", "'", ","], ["", "", "", "."])
    readings = cells.to_frame("digits").select(
        pl.when(digits.str.contains(shape)).then(plain.cast(pl.Float64, strict=False)).alias(mark)
        for mark, shape, plain in [(".", WITH_POINT, with_point), (",", WITH_COMMA, with_comma)]
    )
    return Numbers(readings.to_dict(), units)


def as_integers(numbers: pl.Series) -> pl.Series:
    """Return floats as Int64 if they are all whole, else as they are."""
    first = numbers[0] if len(numbers) else None
    if not numbers.dtype.is_float() or (first is not None and not first.is_integer()):
        return numbers
    whole = (numbers == numbers.floor()) & (numbers.abs() <= 2**53)
    return numbers.cast(pl.Int64) if whole.all() and numbers.count() else numbers
