"""`save` and `load`: one zip of JSON and arrays, which runs no code when it is opened."""

from siftlearn.model_file.archive import FORMAT_VERSION, load, read_metadata, save

__all__ = ["FORMAT_VERSION", "load", "read_metadata", "save"]
