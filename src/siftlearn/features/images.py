"""Images as users pass them, read as one row of pixels each."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Matrix
from siftlearn.features.columns import RawColumn, open_input

Shape = tuple[int, int]

# Rows shorter than this are too short to be a picture whose shape was forgotten.
_FEWEST_PIXELS_OF_A_PICTURE = 16


def check_image_shape(image_shape: Any) -> Shape:
    """Return `image_shape` as (height, width), or raise."""
    sides = list(image_shape) if isinstance(image_shape, Sequence | np.ndarray) else []
    if len(sides) != 2 or not all(isinstance(side, Integral) and int(side) > 0 for side in sides):
        raise ValueError(
            f"image_shape must be (height, width), two positive integers, not {image_shape!r}."
        )
    return int(sides[0]), int(sides[1])


def _frame_of_integers(frame: Any) -> bool:
    if frame.implementation.is_pandas():
        dtypes = set(frame.to_native().dtypes)
        return all(isinstance(dtype, np.dtype) and dtype.kind in "iub" for dtype in dtypes)
    return all(dtype.is_integer() for dtype in frame.schema.dtypes())


def _stack_columns(columns: list[RawColumn], names: list[str] | None) -> Matrix:
    for position, column in enumerate(columns):
        if column.cells.dtype == object or column.is_date:
            name = names[position] if names else position
            raise ValueError(f"Column {name!r} does not hold numbers, so it cannot be a pixel.")
    return np.stack([column.cells for column in columns]).T


def _as_array(X: Any) -> Any:
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(np.float64), np.nan)
    try:
        array = np.asarray(X)
        if array.dtype == object and array.ndim == 1:  # A column that holds one image a cell.
            array = np.asarray(array.tolist())
    except ValueError:
        raise ValueError("The images differ in size. Resize them all to one shape.") from None
    if array.dtype == bool:
        return array.view(np.uint8)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def open_pixels(X: Any, expected: Shape | None = None) -> tuple[Matrix, Any, Shape | None]:
    """Like `open_images`, but only a stack has a shape, and the length of rows is not checked."""
    names, shape = None, None
    if nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        if all(frame.shape) and _frame_of_integers(frame):
            names = list(frame.columns) if all(isinstance(n, str) for n in frame.columns) else None
            X = _as_array(frame.to_numpy())
    elif not sparse.issparse(X):
        X = _as_array(X)
        if X.ndim == 4 and 1 in (X.shape[3], X.shape[1]):
            X = X[..., 0] if X.shape[3] == 1 else X[:, 0]
        if X.ndim > 3:
            raise ValueError(
                f"Images must be grey, of shape (images, height, width), not {X.shape}. "
                "Average the colour channels first."
            )
        if X.ndim == 3:
            shape = X.shape[1], X.shape[2]
            if expected not in (None, shape):
                raise ValueError(f"The images have shape {shape}, but {expected} is expected.")
            X = X.reshape(len(X), math.prod(shape))
    rows, column_names = open_input(X, keep_integers=True)
    names = names or column_names
    if isinstance(rows, list):
        rows = _stack_columns(rows, names)
    return rows.tocsr() if sparse.issparse(rows) else rows, names, shape


def _implied_shape(n_pixels: int) -> Shape:
    side = math.isqrt(n_pixels)
    if side * side == n_pixels:
        return side, side
    if n_pixels < _FEWEST_PIXELS_OF_A_PICTURE:
        return 1, n_pixels
    raise ValueError(
        f"Rows of {n_pixels} pixels are not square images. Give image_shape=(height, width), "
        "or an array of shape (images, height, width)."
    )


def open_images(X: Any, image_shape: Any = None) -> tuple[Matrix, list[str] | None, Shape]:
    """Return one row of pixels per image, the column names if any, and (height, width).

    X is a stack of shape (images, height, width), or rows that list each image line by line.
    A contiguous array keeps its dtype and is not copied; sparse rows come back as CSR.
    Without `image_shape`, rows are square images.
    """
    expected = None if image_shape is None else check_image_shape(image_shape)
    rows, names, shape = open_pixels(X, expected)
    shape = shape or expected or _implied_shape(rows.shape[1])
    if math.prod(shape) != rows.shape[1]:
        raise ValueError(
            f"X has {rows.shape[1]} columns, but images of image_shape {shape} have "
            f"{math.prod(shape)} pixels."
        )
    return rows, names, shape
