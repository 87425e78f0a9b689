"""Which columns of a text table Polars may parse as numbers at once, judged by the first rows."""

import re
from typing import Any, NamedTuple

import polars as pl

from siftlearn.io.header import Row
from siftlearn.io.labels import HOLES
from siftlearn.io.numbers import WITH_COMMA, WITH_POINT

# Each matches cells joined by line ends. Leading zeros and long ids are left to the slow path.
_integers = re.compile(r"(?:(?:-?(?:0|[1-9][0-9]{0,17}+))?\n)*+").fullmatch
_decimals = re.compile(
    r"(?:(?:[+-]?(?:(?:0|[1-9][0-9]{0,14}+)(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][+-]?[0-9]++)?)?\n)*+"
).fullmatch
_with_point, _with_comma = re.compile(WITH_POINT).match, re.compile(WITH_COMMA).match
_COLUMNS_JUDGED = 200


class Plan(NamedTuple):
    """Types and the word for a hole by column position, and what is known of the decimal mark."""

    types: dict[str, Any]
    holes: dict[str, str]
    decimal: str | None
    has_points: bool

    def schemas(self) -> list[dict[str, Any]]:
        """Return the schemas to try, from the quickest to the one that takes any cell."""
        schemas = [self.types]
        if self.decimal == ".":
            schemas.append({c: pl.Float64 if t == pl.Int64 else t for c, t in self.types.items()})
        schemas.append(dict.fromkeys(self.types, pl.String))
        return [schema for at, schema in enumerate(schemas) if schema not in schemas[:at]]


def _type_of(cells: set[str], decimal: str | None) -> Any:
    joined = "\n".join(cells) + "\n"
    if not any(cells):
        return None
    if _integers(joined):
        return pl.Int64
    return pl.Float64 if decimal == "." and _decimals(joined) else None


def plan_types(
    body: list[Row], skipped: list[bool], decimal: str | None, commas_likely: bool
) -> Plan:
    """Plan from the first rows; the `skipped` columns stay strings."""
    samples = [set(cells) for cells in zip(*body, strict=True)] or [set() for _ in skipped]
    cells = set().union(*samples[:_COLUMNS_JUDGED])
    commas = any("," in c and _with_comma(c) and not _with_point(c) for c in cells)
    points = any("." in c and _with_point(c) and not _with_comma(c) for c in cells)
    plan = Plan(
        {}, {}, decimal or (None if commas or (commas_likely and not points) else "."), points
    )
    for position, (sample, skip) in enumerate(zip(samples, skipped, strict=True)):
        dtype = None if skip else _type_of(sample, plan.decimal)
        if dtype is None and not skip:
            holes = {cell for cell in sample if cell and cell.lower() in HOLES}
            if len(holes) == 1 and (dtype := _type_of(sample - holes, plan.decimal)):
                plan.holes[str(position)] = holes.pop()
        plan.types[str(position)] = dtype or pl.String
    return plan
