"""Which columns are fit to learn from, judged without the target."""

import re
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from siftlearn._core.arrays import Array
from siftlearn.features.columns import open_input
from siftlearn.features.copies import number, repeat_by_chance, row_hashes
from siftlearn.features.schema import Kind, Schema, infer_schema
from siftlearn.features.table import Table
from siftlearn.io import InputError
from siftlearn.results import Reading, Remark, SetAside
from siftlearn.selection.column_model import take_columns
from siftlearn.workflow.settings import Settings
from siftlearn.workflow.source import Source, take_rows

# "Index" and "row" count only as the whole name: a price index is a measurement.
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|[\W_]key$|^(index|row([\W_]?(index|number))?|unnamed: 0)$)"
    r"|[a-z]I[Dd]$"
)
_ROWS_GLANCED_AT = 64
_MIN_ROWS_TO_SEE_AN_ID = 20
_NAMES_LISTED = 6


@dataclass
class Features:
    """The usable columns: a dataframe of them, or a matrix and their positions in it."""

    X: Any
    names: list[str]
    schema: Schema
    hashes: Array  # Per row; identical rows share theirs.
    copies: Array | None  # The hashes numbered, unless rows are identical by mere chance.
    image_shape: tuple[int, int] | None = None

    @property
    def kinds(self) -> Array:
        return self.schema.kinds

    def of(self, X: Any) -> "Features":
        """Return the features of other rows with the same columns."""
        table = self.schema.read(open_input(X, keep_integers=True)[0]).refuse_infinity()
        return replace(self, X=X, hashes=row_hashes(table, list(range(len(self.names)))))

    @property
    def named(self) -> bool:
        return bool(nw.dependencies.is_into_dataframe(self.X))

    def keys(self, columns: Any) -> list[Any] | None:
        """Return how a model finds `columns` in X; None stands for all of a matrix."""
        if self.named:
            return [self.names[column] for column in columns]
        return None if len(columns) == len(self.names) else [int(column) for column in columns]

    def typing(self, columns: Any) -> dict[str, Any]:
        """Return the parameters that fix the columns' kinds, so that no fold guesses again."""
        kinds = self.kinds[list(columns)]
        return {
            "categorical_features": np.flatnonzero(kinds == Kind.CATEGORY).tolist() or None,
            "text_features": np.flatnonzero(kinds == Kind.TEXT).tolist() or None,
        }

    def kind(self, column: int) -> str:
        return Kind(self.kinds[column]).name.lower()


def listing(names: list[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _is_numeric_id(name: str, cells: Array) -> bool:
    cells = cells[~np.isnan(cells)]
    if len(cells) < _MIN_ROWS_TO_SEE_AN_ID or np.any(cells != np.round(cells)):
        return False
    distinct = len(np.unique(cells))
    if _ID_NAME.search(name):
        return distinct > 0.5 * len(cells)
    # Counting up from a small start; a run of years is a measurement.
    return distinct == len(cells) == np.ptp(cells) + 1 and (cells.min() <= 1 or distinct > 200)


def _useless(table: Table, content: Any) -> dict[int, str]:
    """Return the reason for each column that is empty, constant or an id."""
    values, schema, reasons = table.values, table.schema, {}
    # Most columns clear themselves in a few rows, so only suspects are read whole.
    glance = np.sort(values[:: max(1, table.n_rows // _ROWS_GLANCED_AT)], axis=0)
    varied = (glance[1:] > glance[:-1]).mean(axis=0)
    whole = ~np.any(np.abs(glance - np.round(glance)) > 0, axis=0)
    for position in np.flatnonzero((varied == 0) | (whole & (varied > 0.45))).tolist():
        cells, kind = values[:, position], schema.kinds[position]
        if kind == Kind.TEXT:
            if len(set(table.texts[position].tolist())) == 1:
                reasons[position] = "constant"
        elif np.isnan(cells).all():
            unique = kind == Kind.CATEGORY and any(content[position].cells)
            reasons[position] = "an id: nearly every row has its own value" if unique else "empty"
        elif np.all(cells == cells[0]):
            reasons[position] = "constant"
        elif kind == Kind.NUMBER and _is_numeric_id(schema.name(position), cells):
            reasons[position] = "an id or row number"
    return reasons


def _describe(features: Features, reading: Reading, settings: Settings) -> None:
    if features.image_shape is not None:
        height, width = features.image_shape
        reading.assumed.append(Remark(f"Each row is an image of {height} × {width} pixels."))
        return
    for kind, words, option in (
        (Kind.NUMBER, "Numbers", "--categorical"),
        (Kind.DATE, "Dates, used as days", "--categorical"),
        (Kind.CATEGORY, "Categories", "--text, --numeric"),
        (Kind.TEXT, "Free text", "--categorical"),
    ):
        if names := [features.names[p] for p in np.flatnonzero(features.kinds == kind)]:
            option = option if features.named else ""
            reading.assumed.append(Remark(f"{words}: {listing(names)}.", option))
    if settings.group is None and (ids := list(filter(_ID_NAME.search, features.names))):
        reading.warnings.append(
            f"{listing(ids)} may say which rows belong together. If new rows will come from "
            f"new ones, pass --group {ids[0]}; otherwise the score may be too kind."
        )


def _learnable(source: Source, names: list[str], reading: Reading) -> list[str]:
    dtypes = dict(zip(source.names, nw.from_native(source.frame).schema.dtypes(), strict=True))
    odd = {n for n in names if dtypes[n].is_nested() or type(dtypes[n]) in (nw.Binary, nw.Time)}
    reading.set_aside += [SetAside(n, f"of type {dtypes[n]}") for n in names if n in odd]
    return [name for name in names if name not in odd]


def screen(
    source: Source, rows: Array | None, roles: list[str], settings: Settings, reading: Reading
) -> Features:
    """Type the columns that have none of the `roles`, and set the useless ones aside."""
    if source.matrix is not None:
        X = source.matrix if rows is None else source.matrix[rows]
        names = [f"x{position}" for position in range(X.shape[1])]
    else:
        ignored = [name for name in settings.ignore if source.data is None or name in source.names]
        source.require([*settings.text, *settings.categorical, *settings.keep, *ignored])
        reading.set_aside += [SetAside(name, "ignored on request") for name in settings.ignore]
        is_folder = source.data is not None and source.data.target is not None
        unwanted = {*roles, *ignored, *["file"] * is_folder}
        names = _learnable(source, [n for n in source.names if n not in unwanted], reading)
        if not names:
            raise InputError(f"{source.name} has no column to learn from.")
        X = take_columns(source.frame, names)
        X = X if rows is None else take_rows(X, rows)

    content, _ = open_input(X, keep_integers=True)
    categorical = [name for name in settings.categorical if name in names]
    text = [name for name in settings.text if name in names]
    everyone = np.ones(np.shape(X)[0])
    schema = infer_schema(content, names, everyone, categorical)
    if text:
        text += [names[position] for position in schema.positions(Kind.TEXT)]
        schema = infer_schema(content, names, everyone, categorical, text)
    table = schema.read(content).refuse_infinity()

    reasons = _useless(table, content) if source.matrix is None else {}
    reasons = {p: reason for p, reason in reasons.items() if names[p] not in settings.keep}
    reading.set_aside += [SetAside(names[p], reason) for p, reason in reasons.items()]
    usable = [position for position in range(len(names)) if position not in reasons]
    if not usable:
        raise InputError(
            f"{source.name} has no column to learn from: {listing(names)} "
            f"{'is' if len(names) == 1 else 'are'} empty, constant or ids. --keep overrides this."
        )
    names = [names[position] for position in usable]
    levels = {
        new: schema.categories[old] for new, old in enumerate(usable) if old in schema.categories
    }
    hashes = row_hashes(table, usable)
    copies = number(hashes)
    features = Features(
        take_columns(X, names) if reasons else X,
        names,
        Schema(names, schema.kinds[usable], levels),
        hashes,
        None if repeat_by_chance(table, usable, copies) else copies,
        source.image_shape,
    )
    _describe(features, reading, settings)
    return features
