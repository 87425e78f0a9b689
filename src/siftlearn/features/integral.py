"""Integral images, and signed sums of boxes read from them.

The integral at corner (y, x) is the sum of the pixels above and left of it, so any box is four
look-ups. Sixteen images are integrated at once, one in each vector lane, and only the corners
that someone will read are kept.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from siftlearn._core.arrays import Array, aligned_zeros, frozen
from siftlearn._core.jit import kernel
from siftlearn._core.threads import map_spans
from siftlearn._core.vectors import (
    LANES,
    load,
    padded,
    prefetch,
    repeat,
    store,
    transpose,
)
from siftlearn.features.images import Shape
from siftlearn.features.table import Table

_PIXELS_PER_TASK = 1 << 20
# float32 holds integers up to 2**24 exactly, and a corner counts up to four times in a feature.
_MOST_BYTES_IN_FLOAT32 = 2**24 // (4 * 255)


class Box(NamedTuple):
    """A rectangle of pixels whose sum is added (`sign` 1) or subtracted (-1)."""

    top: int
    left: int
    height: int
    width: int
    sign: int


@kernel
def _integrate(
    pixels: Array, rows: Array, slots: Array, scratch: Array, starts: Array, out: Array, at: int
) -> None:
    (height, width), n_pixels, pitch = slots.shape, pixels.shape[1], out.shape[1]
    # The scratch holds a block of sixteen pixels, then the integrals of the line above.
    zero, above = repeat(0, out), LANES * LANES
    for first in range(0, len(rows), LANES):
        n_lanes = min(LANES, len(rows) - first)
        for lane in range(LANES):
            starts[lane] = rows[first + min(lane, n_lanes - 1)] * n_pixels
        for x in range(width):
            store(scratch, above + x * LANES, zero)
        pixel = 0
        for y in range(height):
            run = zero
            for x in range(width):
                place = pixel & (LANES - 1)
                if place == 0 and pixel + LANES <= n_pixels:
                    transpose(pixels, starts, pixel, scratch)
                elif place == 0:
                    for lane in range(n_lanes):
                        for rest in range(n_pixels - pixel):
                            scratch[rest, lane] = pixels[rows[first + lane], pixel + rest]
                # The next sixteen images and their corners are scattered: ask for them early.
                prefetch(pixels, rows[min(first + LANES + place, len(rows) - 1)] * n_pixels + pixel)
                run = run + load(scratch, place * LANES)
                total = run + load(scratch, above + x * LANES)
                store(scratch, above + x * LANES, total)
                cell = slots[y, x] * pitch + at + first
                store(out, cell, total)
                prefetch(out, cell + LANES)
                pixel += 1


@kernel
def _sum_corners(
    pixels: Array, slots: Array, terms: tuple[Array, ...], room: tuple[Array, ...], out: Array
) -> None:
    ends, corners, weights = terms
    scratch, starts, rows, integrals, sums = room
    n_features = out.shape[1]
    for first in range(0, len(pixels), LANES):
        n_lanes = min(LANES, len(pixels) - first)
        for lane in range(LANES):
            rows[lane] = first + min(lane, n_lanes - 1)
        _integrate(pixels, rows, slots, scratch, starts, integrals, 0)
        for lane in range(LANES):
            starts[lane] = lane * LANES
        for start in range(0, n_features, LANES):
            count = min(LANES, n_features - start)
            for place in range(count):
                feature, total = np.uint64(start + place), repeat(0, integrals)
                for term in range(ends[feature], ends[feature + np.uint64(1)]):
                    corner = load(integrals, corners[term] * LANES)
                    total = total + repeat(weights[term], integrals) * corner
                store(sums, place * LANES, total)
            transpose(sums, starts, 0, scratch)
            for lane in range(n_lanes):
                if count == LANES:
                    store(out, (first + lane) * n_features + start, load(scratch, lane * LANES))
                else:
                    for place in range(count):
                        out[first + lane, start + place] = scratch[lane, place]


def corner_table(n_corners: int, n_images: int, dtype: DTypeLike) -> Array:
    """Return room for `integrate`: a line per corner, a spare line, and a column per image."""
    # Lines of an odd number of vectors spread over all the sets of a cache.
    return aligned_zeros(n_corners + 1, padded(n_images) | LANES, dtype=dtype)


def integrate(pixels: Array, rows: Array, slots: Array, out: Array, at: int = 0) -> None:
    """Write the integrals of `pixels[rows]` into a `corner_table`, from column `at` on.

    `slots[y, x]` is the line that gets the corner below and right of pixel (y, x); corners of
    no interest go to the spare line. `at` is a multiple of sixteen.
    """
    scratch = aligned_zeros(LANES + slots.shape[1], LANES, dtype=out.dtype)
    starts = np.empty(LANES, np.int64)
    _integrate(frozen(pixels), rows, frozen(slots), scratch, starts, out, at)


def exact_dtype(pixels: DTypeLike, n_pixels: int) -> type:
    """Return the narrowest float that loses nothing in sums over such an image."""
    is_small = np.dtype(pixels).itemsize == 1 and n_pixels <= _MOST_BYTES_IN_FLOAT32
    return np.float32 if is_small else np.float64


def images_per_task(n_pixels: int) -> int:
    return padded(max(_PIXELS_PER_TASK // n_pixels, 1))


def read_pixels(table: Table, start: int, stop: int, threshold: float | None = None) -> Array:
    """Return these images dense and whole: a missing pixel takes the mean of its image.

    With a `threshold`, a pixel is 1 if it is known to be greater, else 0.
    """
    pixels = table.values[start:stop]
    pixels = pixels.toarray() if table.is_sparse else pixels
    if threshold is not None:
        # A whole number spares integer pixels a conversion to floats.
        limit = threshold if pixels.dtype.kind == "f" else int(threshold // 1)
        pixels = (pixels > limit).view(np.uint8)
    elif table.has_holes:
        holes = np.isnan(pixels)
        pixels = np.where(holes, 0, pixels)
        n_known = np.maximum(pixels.shape[1] - holes.sum(axis=1, keepdims=True), 1)
        np.copyto(pixels, pixels.sum(1, np.float64, keepdims=True) / n_known, where=holes)
    return frozen(pixels)


@dataclass
class BoxSums:
    """Features that each add and subtract some boxes of an image."""

    slots: Array
    n_corners: int
    terms: tuple[Array, Array, Array]  # Each feature's corners and their weights, as in CSR.

    @classmethod
    def of(cls, boxes: Array, owners: Array, n_features: int, shape: Shape) -> "BoxSums":
        """Plan the sums. `boxes` has a `Box` per row, and `owners` gives the feature of each."""
        top, left, height, width, sign = boxes.T
        ys = np.concatenate([top, top, top + height, top + height])
        xs = np.concatenate([left, left + width, left, left + width])
        signs = np.concatenate([sign, -sign, -sign, sign]).astype(np.float32)
        inside = (ys > 0) & (xs > 0)  # The integral is zero along the top and left edges.
        used, corners = np.unique(((ys - 1) * shape[1] + xs - 1)[inside], return_inverse=True)
        cells = signs[inside], (np.tile(owners, 4)[inside], corners)
        matrix = sparse.csr_array(cells, shape=(n_features, len(used)))
        matrix.eliminate_zeros()
        slots = np.full(shape, len(used), np.int32)
        slots.flat[used] = np.arange(len(used))
        terms = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data
        return cls(slots, len(used), terms)

    def compute(
        self, table: Table, threshold: float | None = None, dtype: DTypeLike | None = None
    ) -> Array:
        """Return the sums for each image, (images, features), by default in `exact_dtype`."""
        n_pixels, slots = self.slots.size, frozen(self.slots)
        if table.values.shape[1] != n_pixels:
            raise ValueError(f"Expected {n_pixels} pixels a row, not {table.values.shape[1]}.")
        exact = exact_dtype(table.values.dtype if threshold is None else np.uint8, n_pixels)
        out = np.empty((table.n_rows, len(self.terms[0]) - 1), dtype or exact)
        terms = tuple(map(frozen, self.terms))

        def fill(start: int, stop: int) -> None:
            n_lines = LANES + slots.shape[1]
            lines = aligned_zeros(n_lines + LANES + self.n_corners + 1, LANES, dtype=exact)
            sums, integrals = lines[n_lines : n_lines + LANES], lines[n_lines + LANES :]
            starts, rows = np.empty((2, LANES), np.int64)
            room = lines[:n_lines], starts, rows, integrals, sums
            pixels = read_pixels(table, start, stop, threshold)
            _sum_corners(pixels, slots, terms, room, out[start:stop])

        map_spans(fill, table.n_rows, images_per_task(n_pixels), table.refuse_infinity().n_threads)
        return out
