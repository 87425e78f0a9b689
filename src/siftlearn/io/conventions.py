"""Which of two readings holds: 1.234 or 1234, the first of February or the second of January."""

import polars as pl

from siftlearn.io.column import Column

_ASKING = {
    "mark": "has a decimal mark or a thousands separator. Pass --decimal '.' or --decimal ','.",
    "order": "has the day or the month first. Pass --date-order 'dmy' or --date-order 'mdy'.",
}
_MEANING = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
}


def proven(readings: dict[str, pl.Series]) -> list[str]:
    """Return the conventions that alone can read some cell."""
    (one, first), (other, second) = readings.items()
    pairs = (one, first, second), (other, second, first)
    return [name for name, own, rival in pairs if (own.is_not_null() & rival.is_null()).any()]


def either(readings: dict[str, pl.Series]) -> pl.Series:
    """Return a value for each cell that some convention can read."""
    return pl.select(pl.coalesce(list(readings.values()))).to_series()


def chosen(
    column: Column,
    cells: pl.Series,
    readings: dict[str, pl.Series],
    what: str,
    stated: str | None,
    usual: str | None,
) -> pl.Series:
    """Return the reading under the decimal "mark" or the date "order" that holds here."""
    if stated:
        column.found[what] = stated
        return readings[stated]
    first, second = readings.values()
    differ, own, earlier = first != second, proven(readings), column.found.get(what)
    if earlier and own and earlier not in own and column.guessed:
        where = column.example(cells, readings[own[0]].is_not_null() & readings[earlier].is_null())
        raise column.fault(
            f"was read with {_MEANING[earlier]} until {where}, so it is not clear whether it "
            + _ASKING[what]
        )
    if len(own) > 1 and (differ.any() or what == "order"):
        one, other = (
            column.example(cells, a.is_not_null() & b.is_null())
            for a, b in [(first, second), (second, first)]
        )
        raise column.fault(f"mixes two ways of writing: {one} and {other}. Use one throughout.")
    choice = own[0] if len(own) == 1 else earlier
    if not choice and differ.any():
        choice = column.batch.shown_elsewhere(what) or column.trained.get(what) or usual
        if not choice:
            where = column.example(cells, differ)
            raise column.fault(f"is ambiguous: nothing shows whether {where} {_ASKING[what]}")
    if not choice:
        return first.fill_null(second)
    column.guessed |= differ.any()
    column.found[what] = choice
    if choice != ".":
        flag = "--decimal" if what == "mark" else "--date-order"
        nouns = "Numbers" if what == "mark" else "Dates"
        sentence = f"{nouns} were read with {_MEANING[choice]}; {flag} overrides that."
        column.batch.notes.add(choice, sentence)
    return readings[choice]
