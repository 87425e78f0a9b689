"""What the readers hand on: cells as the file holds them, and typed data."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import polars as pl

from siftlearn._core.arrays import Array, Matrix
from siftlearn.io.labels import known_levels

# JSON that says how training's file was typed. It is stored in model files, so its keys are
# part of their format; docs/model-file.md lists them.
Layout: TypeAlias = dict[str, Any]


@dataclass
class Cells:
    """A batch of rows: strings, except where the format or a quick parse gave a type."""

    frame: pl.DataFrame
    rows: Array  # Each row's number in the file, as a spreadsheet would show it.
    has_header: bool = True
    # The mark to assume when nothing in the cells tells 1.234 from 1234; None is to ask.
    decimal: str | None = "."
    has_decimal_points: bool = False  # Whether cells already parsed prove that mark.
    # Whether the format has no integers or days of its own, so that 3.0 may as well be 3.
    loose_numbers: bool = True


@dataclass
class Data:
    """A file's typed content.

    Attributes
    ----------
    frame : polars.DataFrame
        A table's columns. Other inputs give "label", and folders "file" and perhaps "text".
    matrix : ndarray or csr_array of shape (rows, features), optional
        The flattened images, or the features of an svmlight file.
    image_shape : (height, width), optional
    target : str, optional
        The column that the format itself marks as the target.
    notes : list of str
        What was assumed or repaired.
    kept : polars.DataFrame
        The columns that `read_batches` carries through verbatim.
    """

    frame: pl.DataFrame
    matrix: Matrix | None = None
    image_shape: tuple[int, int] | None = None
    target: str | None = None
    notes: list[str] = field(default_factory=list)
    kept: pl.DataFrame = field(default_factory=pl.DataFrame)
    typing: Layout = field(default_factory=dict, repr=False)

    @property
    def n_rows(self) -> int:
        return self.frame.height if self.matrix is None else int(self.matrix.shape[0])

    def layout(self, columns: list[str] | None = None, target: str | None = None) -> Layout:
        """Return how `columns` were typed, so that a later file can be read `like` this one.

        Naming the `target` lets a later file with no header leave that column out.
        """
        described = {}
        for name in self.frame.columns if columns is None else columns:
            described[name] = dict(self.typing["columns"][name])
            if described[name]["kind"] == "label":
                described[name] |= known_levels(self.frame[name])
        return self.typing | {"columns": described, "target": target or self.target}
