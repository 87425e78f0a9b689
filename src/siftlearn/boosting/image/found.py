"""The rectangles that a fitted model reads."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.state import record, require
from siftlearn.features.images import Shape, check_image_shape
from siftlearn.features.integral import Box, BoxSums
from siftlearn.features.schema import Schema
from siftlearn.features.table import Table

# Keyed by how many parts lie down and across.
PATTERNS = {
    (1, 2): "left − right",
    (2, 1): "top − bottom",
    (1, 3): "sides − middle",
    (3, 1): "top and bottom − middle",
    (2, 2): "diagonal − antidiagonal",
}


def _runs(lengths: Array) -> tuple[Array, Array]:
    """Lay runs of these lengths end to end; return each cell's run, and its place in the run."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]


def _parts(rectangles: Array) -> tuple[Array, Array]:
    """Return a `Box` per row for all parts of all rectangles, and the rectangle of each."""
    owners, places = _runs(rectangles[:, 4] * rectangles[:, 5])
    top, left, height, width, _, n_across = rectangles[owners].T
    down, across = np.divmod(places, n_across)
    sign = 1 - 2 * ((down + across) % 2)
    return np.column_stack(
        [top + down * height, left + across * width, height, width, sign]
    ), owners


class HaarRectangle(NamedTuple):
    """Equal parts, added and subtracted like a chessboard. The top left part is added."""

    top: int
    left: int
    part_height: int
    part_width: int
    n_down: int
    n_across: int

    def parts(self) -> list[Box]:
        """Return each part as (top, left, height, width, sign)."""
        return [Box(*box) for box in _parts(np.array([self]))[0].tolist()]

    def __str__(self) -> str:
        bottom = self.top + self.n_down * self.part_height - 1
        right = self.left + self.n_across * self.part_width - 1
        pattern = PATTERNS[self.n_down, self.n_across]
        return f"({pattern}) of rows {self.top}–{bottom}, columns {self.left}–{right}"


@record("found_rectangles")
@dataclass
class FoundRectangles:
    """The `FoundFeatures` of the image source."""

    image_shape: Shape
    rectangles: Array  # (features, 6): the fields of `HaarRectangle`.

    def __post_init__(self) -> None:
        self.image_shape, table = check_image_shape(self.image_shape), self.rectangles
        require(table.dtype == np.int64 and table.shape[1:] == (6,), "rectangles")
        require(set(map(tuple, table[:, 4:].tolist())) <= set(PATTERNS), "rectangle patterns")
        origins, sizes = table[:, :2], table[:, 2:4]
        require(np.all((origins >= 0) & (origins < self.image_shape)), "rectangle corners")
        room = (self.image_shape - origins) // table[:, 4:]
        require(np.all((sizes > 0) & (sizes <= room)), "rectangle sizes")

    def __len__(self) -> int:
        return len(self.rectangles)

    def __getitem__(self, index: int) -> HaarRectangle:
        return HaarRectangle(*self.rectangles[index].tolist())

    @cached_property
    def _sums(self) -> BoxSums:
        return BoxSums.of(*_parts(self.rectangles), len(self), self.image_shape)

    def compute(self, table: Table) -> Array:
        require(math.prod(self.image_shape) == table.schema.n_columns, "image shape")
        return self._sums.compute(table)

    def condition(self, index: int, threshold: float, goes_right: bool, schema: Schema) -> str:
        return f"{self[index]} {'>' if goes_right else '≤'} {threshold:.6g}"

    def fits(self, schema: Schema) -> bool:
        return self.image_shape[0] * self.image_shape[1] == schema.n_columns

    def credit(self, schema: Schema) -> Matrix:
        origins, sizes = self.rectangles[:, :2], self.rectangles[:, 2:4] * self.rectangles[:, 4:]
        areas = sizes.prod(axis=1)
        # Built line by line, so that only the result is as large as the pixels covered.
        owners, down = _runs(sizes[:, 0])
        firsts = (origins[owners, 0] + down) * self.image_shape[1] + origins[owners, 1]
        widths = sizes[owners, 1]
        pixels = np.repeat(firsts - (np.cumsum(widths) - widths), widths)
        pixels += np.arange(len(pixels))
        cells = np.repeat(1 / areas, areas), pixels, np.concatenate([[0], np.cumsum(areas)])
        return sparse.csr_array(cells, shape=(len(self), schema.n_columns))
