"""Parquet and Arrow files, whose columns come with types."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from siftlearn.io.data import Cells
from siftlearn.io.errors import MAX_UNPACKED_BYTES, InputError, check_width
from siftlearn.io.table import find_columns

_CELLS_PER_BATCH = 1 << 21


def _cells(frame: pl.DataFrame, start: int) -> Cells:
    return Cells(frame, np.arange(start + 1, start + frame.height + 1), loose_numbers=False)


def read_parquet(
    path: Path, is_arrow: bool, wanted: Sequence[str] | None, whole: bool
) -> Iterator[Cells]:
    """Yield the rows, all at once if `whole`. Only the `wanted` columns are read, if all exist."""
    scan = pl.scan_ipc if is_arrow else pl.scan_parquet
    table = scan(path.absolute(), glob=False, hive_partitioning=False)
    names = table.collect_schema().names()
    check_width(len(names))
    if wanted and len(found := find_columns(wanted, names)) == len(set(wanted)):
        chosen = set(found.values())
        table = table.select(pl.nth([at for at, name in enumerate(names) if name in chosen]))
        names = list(chosen)
    n_rows = table.select(pl.len()).collect().item()
    if whole and 4 * n_rows * len(names) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"its {n_rows:,} rows unpack to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB."
        )
    size = _CELLS_PER_BATCH // max(len(names), 8) + 1
    if whole or n_rows <= size:
        yield _cells(table.collect(), 0)
        return
    start = 0
    for frame in table.collect_batches(chunk_size=size):
        yield _cells(frame, start)
        start += frame.height
