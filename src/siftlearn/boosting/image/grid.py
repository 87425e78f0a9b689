"""The training images, held as integrals at the corners of a grid."""

import math

import numpy as np

from siftlearn._core.arrays import Array, frozen
from siftlearn._core.threads import map_spans
from siftlearn.features.images import Shape
from siftlearn.features.integral import (
    corner_table,
    exact_dtype,
    images_per_task,
    integrate,
    read_pixels,
)
from siftlearn.features.table import Table

# Larger images get cells of several pixels, which bounds the time and memory for each image.
_MOST_CELLS = 128 * 128
# Sums over an image are trusted to this share of their size.
_PRECISION = 1e-13


def _cell_shape(shape: Shape) -> Shape:
    side = max(math.isqrt(math.prod(shape) // _MOST_CELLS), 1)
    while True:
        # A thin image keeps room for three parts across its short side.
        height, width = (max(min(side, length // 3), 1) for length in shape)
        if (shape[0] // height) * (shape[1] // width) <= _MOST_CELLS:
            return height, width
        side += 1


def _as_bytes(table: Table, size: int) -> Array | None:
    """Return the pixels as C-ordered uint8 if that loses nothing."""
    if table.values.dtype == np.uint8 and not table.is_sparse:
        return frozen(table.values)
    pixels = np.empty(table.values.shape, np.uint8)

    def convert(start: int, stop: int) -> bool:
        given = read_pixels(table, start, stop)
        with np.errstate(invalid="ignore"):
            pixels[start:stop] = given
        return np.array_equal(pixels[start:stop], given)

    fits = convert(0, size) and all(map_spans(convert, table.n_rows, size, table.n_threads))
    return frozen(pixels) if fits else None


class Grid:
    """Integrals of all images, one line per corner, so a feature reads a few lines in order.

    Attributes
    ----------
    shape : (height, width) in cells. Corner (y, x) is line `y * (width + 1) + x`.
    cell : (height, width) of a cell in pixels.
    integrals : a `corner_table`, exact for integer pixels.
    tolerance : feature values closer than this may differ by rounding alone.
    """

    def __init__(self, table: Table, image_shape: Shape) -> None:
        self.cell = down, across = _cell_shape(image_shape)
        self.shape = height, width = image_shape[0] // down, image_shape[1] // across
        self._n_corners = (height + 1) * (width + 1)
        corners = np.arange(self._n_corners, dtype=np.int32).reshape(height + 1, width + 1)
        self._cell_slots = frozen(corners[1:, 1:])
        slots = np.full(image_shape, self._n_corners, np.int32)
        slots[down - 1 :: down, across - 1 :: across] = self._cell_slots

        size = images_per_task(slots.size)
        as_bytes = _as_bytes(table.refuse_infinity(), size) if self.cell == (1, 1) else None
        dtype = np.float64 if as_bytes is None else exact_dtype(np.uint8, slots.size)
        self.integrals = corner_table(self._n_corners, table.n_rows, dtype)

        def fill(start: int, stop: int) -> None:
            pixels = read_pixels(table, start, stop) if as_bytes is None else as_bytes[start:stop]
            integrate(pixels, np.arange(stop - start), slots, self.integrals, start)

        map_spans(fill, table.n_rows, size, table.n_threads)
        self.tolerance = 0.0
        self._cells = self._centred_cells(table, size) if as_bytes is None else as_bytes

    def _centred_cells(self, table: Table, size: int) -> Array:
        """Return each cell's sum as float32, less a typical one so that no offset drowns it."""
        height, width = self.shape
        corners = self.integrals[:-1, : table.n_rows].reshape(height + 1, width + 1, -1)
        centre = np.median(corners[-1, -1]) / (height * width)
        cells = np.empty((table.n_rows, height * width), np.float32)

        def fill(start: int, stop: int) -> float:
            sums = np.diff(np.diff(corners[..., start:stop], axis=0), axis=1) - centre
            cells[start:stop] = sums.reshape(height * width, -1).T
            return float(np.median(np.abs(corners[..., start:stop]).max(axis=(0, 1))))

        self.tolerance = _PRECISION * max(map_spans(fill, table.n_rows, size, table.n_threads))
        return frozen(cells)

    def new_sample(self, n_images: int) -> Array:
        """Return room for `sample`."""
        return corner_table(self._n_corners, n_images, np.float32)

    def sample(self, rows: Array, out: Array) -> None:
        """Write float32 integrals of `rows`, good enough to rank features, into `out`.

        Integrating again reads a few cache lines per image. Gathering from `integrals` would
        read one per corner.
        """
        integrate(self._cells, rows, self._cell_slots, out)
