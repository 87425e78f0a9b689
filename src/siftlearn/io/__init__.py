"""Files in and out."""

from siftlearn.io.atomic import check_output, discard_unfinished, write_file, write_folder
from siftlearn.io.data import Data, Layout
from siftlearn.io.errors import InputError, nearest
from siftlearn.io.idx import labels_file
from siftlearn.io.labels import match_labels
from siftlearn.io.options import ReadOptions
from siftlearn.io.reading import read_batches, read_data, read_table
from siftlearn.io.table import conform
from siftlearn.io.table_writer import TableWriter

__all__ = [
    "Data",
    "InputError",
    "Layout",
    "ReadOptions",
    "TableWriter",
    "check_output",
    "conform",
    "discard_unfinished",
    "labels_file",
    "match_labels",
    "nearest",
    "read_batches",
    "read_data",
    "read_table",
    "write_file",
    "write_folder",
]
