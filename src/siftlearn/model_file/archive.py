"""The zip file around a model: its members, version and limits."""

import json
import math
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import siftlearn
from siftlearn._core.arrays import Array
from siftlearn._core.state import require
from siftlearn.io.atomic import PathLike, staged_file
from siftlearn.io.errors import InputError, check_unpacked, first_line, naming
from siftlearn.model_file.decode import decode
from siftlearn.model_file.encode import Encoder

FORMAT_VERSION = 1
MAX_ARRAY_BYTES = 8 << 30
MAX_JSON_BYTES = 1 << 29

_FORMAT = "siftlearn model"
_HEADER, _MODEL, _ARRAYS = "header.json", "model.json", "arrays.bin"
_LIMITS = {_HEADER: MAX_JSON_BYTES, _MODEL: MAX_JSON_BYTES, _ARRAYS: MAX_ARRAY_BYTES}
_DTYPE = re.compile(r"[<>|][biufcUSMm][1-9]\d*(\[\w+\])?")
_READ_BYTES = 1 << 20


def _order(array: Array) -> Any:
    return "F" if array.flags.fnc else "C"


def _bytes_of(array: Array) -> Array:
    return array.ravel(_order(array)).view(np.uint8)


def _numpy_as_json(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"metadata must hold JSON values, not {type(value).__name__}.")


def _as_json(content: Any) -> bytes:
    return json.dumps(content, separators=(",", ":"), default=_numpy_as_json).encode()


def save(model: Any, path: PathLike, metadata: Mapping[str, Any] | None = None) -> None:
    """Write a fitted model to one file, atomically.

    Parameters
    ----------
    model : estimator or Pipeline
        One of siftlearn's estimators, or a Pipeline of them. Anything else raises a
        `TypeError` that names it, before anything is written.
    path : str or path
        By convention its name ends in `.sift`.
    metadata : dict, optional
        JSON values to store beside the model; `siftlearn.model_file.read_metadata` returns them.

    Examples
    --------
    >>> import pathlib, tempfile, siftlearn
    >>> model = siftlearn.NaiveBayes().fit([[0.0], [1.0], [8.0], [9.0]], ["a", "a", "b", "b"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     siftlearn.save(model, pathlib.Path(folder, "model.sift"))
    ...     siftlearn.load(pathlib.Path(folder, "model.sift")).predict([[8.5]]).tolist()
    ['b']
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"save(model, path) takes an estimator, not a {type(model).__name__}.")
    encoder = Encoder()
    encoder.encode(model, "model")
    check_is_fitted(model)
    header = {"format": _FORMAT, "version": FORMAT_VERSION, "saved_by": siftlearn.__version__}
    shapes = [[array.dtype.str, array.shape, _order(array)] for array in encoder.arrays]
    texts = {
        _HEADER: _as_json(header | {"metadata": dict(metadata or {})}),
        _MODEL: _as_json({"arrays": shapes, "objects": encoder.objects}),
    }
    n_bytes = sum(array.nbytes for array in encoder.arrays)
    if n_bytes > MAX_ARRAY_BYTES or max(map(len, texts.values())) > MAX_JSON_BYTES:
        raise ValueError(
            f"The model is past the limits of a model file: {MAX_ARRAY_BYTES >> 30} GB of arrays "
            f"and {MAX_JSON_BYTES >> 20} MB of JSON."
        )
    # A bare ZipInfo has a fixed date, so that equal models give equal files.
    with staged_file(path) as staged, zipfile.ZipFile(staged, "w") as archive:
        for name, text in texts.items():
            archive.writestr(zipfile.ZipInfo(name), text)
        with archive.open(zipfile.ZipInfo(_ARRAYS), "w", force_zip64=True) as member:
            for array in encoder.arrays:
                member.write(_bytes_of(array).data)


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    """Yield the archive and its checked header; any fault inside becomes an `InputError`."""
    path = Path(path).expanduser()
    with naming(path), path.open("rb") as file:
        if file.read(2) != b"PK":
            raise InputError("not a siftlearn model file.")
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive, _header(archive)
        except InputError:
            raise
        except Exception as error:  # A wrong value can fail in any way inside a constructor.
            raise InputError(f"the model file is damaged ({first_line(error)}).") from error


def _member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    info = archive.getinfo(name)
    # Other methods unpack without a bound, whatever size the archive declares.
    require(info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "compression")
    packed = min(info.compress_size, Path(str(archive.filename)).stat().st_size)
    check_unpacked(info.file_size, packed, _LIMITS[name])
    return archive.open(info)


def _read_json(archive: zipfile.ZipFile, name: str) -> Any:
    with _member(archive, name) as member:
        return json.loads(member.read(archive.getinfo(name).file_size))


def _header(archive: zipfile.ZipFile) -> dict[str, Any]:
    header = _read_json(archive, _HEADER) if _HEADER in archive.namelist() else {}
    if header.get("format") != _FORMAT:
        raise InputError("not a siftlearn model file.")
    if header["version"] > FORMAT_VERSION:
        raise InputError(
            f"saved by a newer siftlearn ({header.get('saved_by')}) in format {header['version']}; "
            f"this one reads formats up to {FORMAT_VERSION}. Upgrade siftlearn."
        )
    require(header["version"] == FORMAT_VERSION and type(header["metadata"]) is dict, "header")
    return header


def _read_arrays(archive: zipfile.ZipFile, shapes: list[list[Any]]) -> list[Array]:
    n_bytes = 0
    for dtype, shape, _ in shapes:
        require(_DTYPE.fullmatch(dtype) and all(type(n) is int and n >= 0 for n in shape), "array")
        n_bytes += np.dtype(dtype).itemsize * math.prod(shape)
    require(n_bytes == archive.getinfo(_ARRAYS).file_size, "array sizes")
    with _member(archive, _ARRAYS) as member:
        arrays = [np.empty(shape, dtype, order) for dtype, shape, order in shapes]
        for array in arrays:
            cells = _bytes_of(array).data
            for start in range(0, len(cells), _READ_BYTES):
                part = cells[start : start + _READ_BYTES]
                part[:] = member.read(len(part))
    return [array.astype(array.dtype.newbyteorder("="), copy=False) for array in arrays]


def load(path: PathLike) -> Any:
    """Read a model that `save` wrote. Nothing named in the file is imported or run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator or Pipeline

    Raises
    ------
    siftlearn.io.InputError
        A `ValueError`: the file is missing, damaged, no model file, or from a newer version.

    Examples
    --------
    >>> import siftlearn
    >>> siftlearn.load("absent.sift")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    siftlearn.io.errors.InputError: absent.sift: no such file...
    """
    with _opened(path) as (archive, _):
        content = _read_json(archive, _MODEL)
        return decode(content["objects"], _read_arrays(archive, content["arrays"]))


def read_metadata(path: PathLike) -> dict[str, Any]:
    """Return the `metadata` given to `save`, without building the model."""
    with _opened(path) as (_, header):
        return dict(header["metadata"])
