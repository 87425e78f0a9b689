"""IDX files, the format of MNIST: images, and the labels that go with them."""

import math
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from siftlearn._core.arrays import Array
from siftlearn.io.atomic import PathLike
from siftlearn.io.data import Data
from siftlearn.io.errors import MAX_UNPACKED_BYTES, InputError, counted, naming
from siftlearn.io.notes import Notes
from siftlearn.io.streams import UNPACKING_FAULTS, byte_blocks

MAX_PIXELS = 25_000_000
_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(start: bytes) -> bool:
    return len(start) > 3 and start[:2] == b"\0\0" and start[2] in _DTYPES and 1 <= start[3] <= 4


def _arrays(path: Path, whole: bool) -> Iterator[Array]:
    """Yield the file's items, all at once or a block at a time."""
    blocks = byte_blocks(path)
    start = next(blocks, b"")
    if not is_idx(start) or len(start) < 4 + 4 * start[3]:
        raise InputError("not an IDX file.")
    dtype = np.dtype(_DTYPES[start[2]])
    n_items, *shape = np.frombuffer(start, ">u4", start[3], 4).tolist()
    item_bytes = math.prod(shape) * dtype.itemsize
    declared = " × ".join(map(str, [n_items, *shape]))
    if not n_items * item_bytes:
        raise InputError(f"it holds nothing: its shape is {declared}.")
    if math.prod(shape) > MAX_PIXELS or (whole and n_items * item_bytes > MAX_UNPACKED_BYTES):
        raise InputError(
            f"its shape {declared} is past the limits of {MAX_PIXELS:,} pixels an image and "
            f"{MAX_UNPACKED_BYTES >> 30} GB in all."
        )
    # The buffer grows with what the file really holds, not with what its header claims.
    waiting, left = bytearray(), n_items * item_bytes
    for block in chain([start[4 + 4 * start[3] :]], blocks):
        waiting += block
        left -= len(block)
        if left < 0:
            raise InputError(f"it is longer than its shape {declared} allows.")
        if not left or not whole:
            full = len(waiting) - len(waiting) % item_bytes
            items = np.frombuffer(waiting, dtype, full // dtype.itemsize).reshape(-1, *shape)
            waiting = waiting[full:]
            if len(items):
                yield items.astype(dtype.newbyteorder("="), copy=False)
    if left:
        raise InputError(
            f"it is cut short: its shape {declared} needs {counted(left, 'more byte')}."
        )


def _labels_beside(path: Path) -> Path | None:
    name = re.sub(r"idx\d", "idx1", path.name.replace("images", "labels")).removesuffix(".gz")
    found = [path.with_name(name + ending) for ending in ("", ".gz")]
    return next((p for p in found if "labels" in name and p != path and p.is_file()), None)


def labels_file(path: Path, given: PathLike | None = None) -> Path | None:
    """Return the IDX labels that go with the images at `path`, if there are any."""
    return Path(given).expanduser() if given else _labels_beside(path)


def read_idx(path: Path, labels: Path | None, whole: bool, notes: Notes) -> Iterator[Data]:
    """Yield the images, flattened; with `labels`, all at once."""
    for items in list(_arrays(path, True)) if whole else _arrays(path, False):
        if items.ndim == 1:
            raise InputError("it holds labels only. Give the images file, and this as --labels.")
        if items.ndim == 4 and items.shape[3] != 1:
            raise InputError("its images have several channels; only grey images can be read.")
        shape = (items.shape[1], items.shape[2]) if items.ndim > 2 else None
        frame = pl.DataFrame()
        if labels is not None:
            with naming(labels, *UNPACKING_FAULTS):
                (values,) = _arrays(labels, True)
                if values.size != len(items) or len(values) != len(items):
                    held, wanted = counted(values.size, "label"), counted(len(items), "image")
                    raise InputError(f"it holds {held} for {wanted}.")
            frame = pl.DataFrame({"label": values.ravel().astype(np.float64)})
            notes.add("labels file", f"The labels come from {labels.name}.")
        yield Data(frame, items.reshape(len(items), -1), shape)
