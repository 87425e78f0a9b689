"""Files in and out."""

from siftlearn.io.atomic import check_output, discard_unfinished, write_file, write_folder
from siftlearn.io.data import Data, Layout
from siftlearn.io.errors import InputError, nearest
from siftlearn.io.labels import match_labels
from siftlearn.io.options import ReadOptions
from siftlearn.io.reading import read_batches, read_data, read_table
from siftlearn.io.table_writer import TableWriter

__all__ = [
    "Data",
    "InputError",
    "Layout",
    "ReadOptions",
    "TableWriter",
    "check_output",
    "discard_unfinished",
    "match_labels",
    "nearest",
    "read_batches",
    "read_data",
    "read_table",
    "write_file",
    "write_folder",
]
