"""Files in and out."""

from siftlearn.io.atomic import check_output, write_file, write_folder
from siftlearn.io.errors import InputError, nearest
from siftlearn.io.table_writer import TableWriter

__all__ = ["InputError", "TableWriter", "check_output", "nearest", "write_file", "write_folder"]
