"""The options that several commands share."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter, Token

from siftlearn.workflow.settings import Task


def _split(_: Any, tokens: Sequence[Token]) -> tuple[str, ...]:
    rows = csv.reader([token.value for token in tokens], skipinitialspace=True)
    return tuple(name for row in rows for name in row)


Names = Annotated[
    tuple[str, ...],
    Parameter(converter=_split, allow_leading_hyphen=True, show_default=False, metavar="A,B"),
]
Column = Annotated[str | None, Parameter(allow_leading_hyphen=True, metavar="COLUMN")]
Json = Annotated[bool, Parameter(name="--json", show_default=False)]


@Parameter(name="*", group=Group("Reading the file", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How to read a file where it leaves a doubt.

    Parameters
    ----------
    separator
        Between cells: a character, "tab" or "space".
    decimal
        The decimal mark: a point or a comma.
    encoding
        The text encoding, such as cp1252.
    header
        Whether the first row holds the columns' names.
    sheet
        The sheet of a workbook.
    date_order
        The order of day, month and year in dates.
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    sheet: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None


@Parameter(name="*", group=Group("Columns", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """What the columns hold.

    Parameters
    ----------
    text
        Read these columns as free text.
    categorical
        Read these columns as categories.
    numeric
        Read these columns as numbers; other cells become holes.
    ignore
        Leave these columns out.
    keep
        Use these columns although they look like ids.
    labels
        The label file of IDX images, if it is not beside them.
    """

    text: Names = ()
    categorical: Names = ()
    numeric: Names = ()
    ignore: Names = ()
    keep: Names = ()
    labels: Path | None = None


@Parameter(name="*", group=Group("The question", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Question:
    """What to predict.

    Parameters
    ----------
    target
        The column to predict. Folders, IDX and svmlight files bring their own.
    task
        What the target is.
    order
        A rating's levels from low to high.
    weight
        The column of row weights.
    group
        The column that says which rows belong together.
    """

    target: Column = None
    task: Task = "auto"
    order: Names = ()
    weight: Column = None
    group: Column = None
