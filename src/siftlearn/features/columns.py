"""One view of whatever users pass as X: a numeric matrix, or a list of raw columns."""

import datetime
from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from siftlearn._core.arrays import Array, Matrix

_MICROSECONDS_PER_DAY = 86_400e6
_FLOATS = (np.float64, np.float32)


class RawColumn(NamedTuple):
    """A column before the schema gives it a kind."""

    # Floats with NaN for holes, or objects (strings or declared labels) with None for holes.
    cells: Array
    is_date: bool = False
    declared: list[Any] | None = None  # A categorical dtype's levels; empty if it lists none.


def _days(stamps: Array) -> Array:
    microseconds = stamps.astype("m8[us]" if stamps.dtype.kind == "m" else "M8[us]")
    return np.where(np.isnat(stamps), np.nan, microseconds.view(np.int64) / _MICROSECONDS_PER_DAY)


def _from_objects(cells: Array) -> RawColumn:
    """Type a column of Python objects in which None marks the holes."""
    types = set(map(type, cells)) - {type(None)}
    if any(issubclass(kind, str) for kind in types):
        if len(types) > 1:
            cells = np.array([None if c is None else str(c) for c in cells], dtype=object)
        return RawColumn(cells)
    if types and all(issubclass(kind, datetime.date | np.datetime64) for kind in types):
        return RawColumn(_days(cells.astype("M8[us]")), is_date=True)
    return RawColumn(cells.astype(np.float64))


def _is_hole(cell: Any) -> bool:
    # pandas' NA is neither equal nor unequal to itself, so it is known by its type's name.
    return cell is None or type(cell).__name__ == "NAType" or bool(np.any(cell != cell))


def _from_array(cells: Array) -> RawColumn:
    if cells.dtype.kind in "Mm":
        return RawColumn(_days(cells), is_date=cells.dtype.kind == "M")
    cells = (cells.astype(str) if cells.dtype.kind == "S" else cells).astype(object)
    cells[[type(cell) is not str and _is_hole(cell) for cell in cells]] = None
    return _from_objects(cells)


def as_objects(series: Any) -> Array:
    """Return a narwhals series' cells as a new array of Python objects."""
    # Asked for an array, Polars pads every string to the longest.
    is_padded = series.implementation.is_polars() and series.dtype != nw.Object
    return np.array(series.to_list() if is_padded else series.to_numpy(), dtype=object)


def _from_series(series: Any) -> RawColumn:
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        floats = series if dtype.is_float() else series.cast(nw.Float64)
        cells = floats.to_numpy()
        return RawColumn(cells) if cells.dtype in _FLOATS else _from_array(cells)
    if dtype == nw.Datetime and dtype.time_zone is not None:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype.is_temporal() and dtype != nw.Time:
        return _from_array(series.to_numpy())
    if dtype.is_nested() or dtype in (nw.Binary, nw.Time):
        raise TypeError(
            f"Column {series.name!r} has type {dtype}; columns must hold numbers, dates, "
            "categories or text."
        )
    cells = as_objects(series)
    cells[series.is_null().to_numpy()] = None
    if dtype == nw.Enum:
        return RawColumn(cells, declared=list(dtype.categories))
    if dtype == nw.Categorical:
        # Polars shares one list of levels among unrelated columns, so it declares no order.
        own_levels = not series.implementation.is_polars()
        return RawColumn(
            cells, declared=series.cat.get_categories().to_list() if own_levels else []
        )
    return RawColumn(cells) if dtype == nw.String else _from_objects(cells)


def _numeric_matrix(X: Any, keep_integers: bool) -> Matrix:
    keeps_dtype = X.dtype in _FLOATS or (keep_integers and X.dtype.kind in "iu")
    is_usual = type(X) is np.ndarray or getattr(X, "format", None) in ("csr", "csc")
    if not (is_usual and X.ndim == 2 and X.size and keeps_dtype):
        X = check_array(
            X,
            accept_sparse=("csr", "csc"),
            dtype=None if keeps_dtype else list(_FLOATS),
            ensure_all_finite=False,
        )
    if not sparse.issparse(X):
        return X if X.flags.forc else X.copy(order="K")
    is_canonical = X.has_canonical_format  # SciPy remembers this, but not across the wrapping.
    X = sparse.csr_array(X) if X.format == "csr" else sparse.csc_array(X)
    if not is_canonical:
        # Changing the format sorts the indices, in a fraction of the time that sorting takes.
        other = "csc" if X.format == "csr" else "csr"
        X = X.asformat(other) if X.nnz > 4 * sum(X.shape) else X.copy()
        X.sum_duplicates()
    return X


def _from_frame(frame: Any) -> Matrix | list[RawColumn]:
    if 0 in frame.shape:
        return _numeric_matrix(np.empty(frame.shape), False)
    native = frame.to_native()
    if frame.implementation.is_pandas():
        # Asking narwhals for each dtype would dominate the cost of a wide frame.
        dtypes = set(native.dtypes)
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            single = dtypes == {np.dtype(np.float32)}
            return _numeric_matrix(native.to_numpy(np.float32 if single else np.float64), False)
        if hasattr(native, "sparse") and all(dtype.fill_value == 0 for dtype in dtypes):
            return _numeric_matrix(native.sparse.to_coo(), False)
    elif all(dtype.is_float() or dtype == nw.Int64 for dtype in frame.schema.dtypes()):
        return _numeric_matrix(frame.to_numpy(), False)
    return [_from_series(series) for series in frame.iter_columns()]


def _is_list_of_texts(X: Any) -> bool:
    return isinstance(X, Sequence) and any(isinstance(item, str) for item in X)


def open_input(X: Any, keep_integers: bool = False) -> tuple[Matrix | list[RawColumn], Any]:
    """Return X as a numeric matrix or as raw columns, and its column names if it has any.

    A one-dimensional sequence of strings is one column. A float array is not copied.
    """
    if not isinstance(X, np.ndarray) and not sparse.issparse(X):
        if nw.dependencies.is_into_dataframe(X):
            frame = nw.from_native(X, eager_only=True)
            names = list(frame.columns)
            return _from_frame(frame), names if all(isinstance(n, str) for n in names) else None
        if nw.dependencies.is_into_series(X):
            column = _from_series(nw.from_native(X, series_only=True))
            if column.cells.dtype == object:
                return [column], None
            X = column.cells
        elif _is_list_of_texts(X) or (isinstance(X, Sequence) and any(map(_is_list_of_texts, X))):
            # NumPy would pad every string to the longest, and turn the numbers into strings.
            X = np.array(X, dtype=object)
        else:
            X = np.asarray(X)
    if X.dtype.kind not in "OUSTMm" or not X.size:
        return _numeric_matrix(X, keep_integers), None
    if X.ndim == 1 and (column := _from_array(X)).cells.dtype == object:
        return [column], None
    if X.ndim != 2:
        raise ValueError(
            f"Expected a 2D array, got {X.ndim}D. Reshape your data to rows × columns."
        )
    return [_from_array(X[:, position]) for position in range(X.shape[1])], None
