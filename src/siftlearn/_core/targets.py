"""Target encoding: classes, ordered levels and numbers."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import column_or_1d

from siftlearn._core.arrays import Array

MAX_CLASSES = 1000


def as_vector(y: Any, n_rows: int | None) -> Array:
    """Return the target as one complete value per row."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if nw.dependencies.is_into_series(y):
        series = nw.from_native(y, series_only=True)
        holes = series.is_null().to_numpy()
        vector = series.to_numpy()
    else:
        vector = np.asarray(y)
        if vector.dtype.kind == "U" and not isinstance(y, np.ndarray):
            # NumPy would turn a NaN among strings into the label "nan".
            boxed = np.asarray(y, dtype=object)
            vector = boxed if np.any(boxed != boxed) else vector
        if vector.ndim != 1:
            vector = column_or_1d(vector, warn=True)
        holes = np.equal(vector, np.array(None)) if vector.dtype == object else np.False_
    if vector.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if holes.any() or (holes := vector != vector).any():
        raise ValueError(
            f"The target y is missing (NaN or null) in {holes.sum()} rows, first at position "
            f"{holes.argmax()}. Leave those rows out."
        )
    if vector.dtype.kind == "f" and np.isinf(vector).any():
        raise ValueError("The target y contains infinity.")
    if n_rows is not None and len(vector) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows "
            f"and y has {len(vector)}."
        )
    return vector


def _distinct(vector: Array) -> tuple[Array, Array]:
    """Return the sorted distinct labels and each row's position among them."""
    if vector.dtype == object:
        try:
            labels = np.array(sorted(set(vector)), dtype=object)
        except TypeError:
            raise ValueError("Unknown label type: y mixes labels of different types.") from None
        positions = {label: position for position, label in enumerate(labels)}
        codes = np.fromiter(map(positions.__getitem__, vector), np.int32, len(vector))
        return _unboxed(labels), codes
    labels = np.unique(vector)
    return labels, np.searchsorted(labels, vector).astype(np.int32)


def _unboxed(labels: Array) -> Array:
    """Give numbers held as objects their own dtype, which scikit-learn's metrics need."""
    plain = np.array(labels.tolist())
    return plain if plain.dtype.kind in "biuf" else labels


def _check_label_count(count: int) -> None:
    if count > MAX_CLASSES:
        raise ValueError(
            f"The target has {count} distinct values; the limit is {MAX_CLASSES} classes or "
            "levels. To predict a number, use a regressor."
        )


def _has_fractions(labels: Array) -> bool:
    return labels.dtype.kind == "f" and bool(np.any(labels != np.round(labels)))


def encode_numbers(y: Any, n_rows: int | None = None) -> Array:
    """Return a numeric target as float64."""
    vector = as_vector(y, n_rows)
    try:
        numbers = vector.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The target y must hold numbers: {error}.") from None
    return as_vector(numbers, n_rows) if vector.dtype.kind in "OU" else numbers


def encode_classes(y: Any, n_rows: int | None = None) -> tuple[Array, Array]:
    """Return the sorted classes, and each row's position among them as int32."""
    classes, codes = _distinct(as_vector(y, n_rows))
    if _has_fractions(classes):
        raise ValueError(
            "Unknown label type: continuous. A classifier needs whole numbers or text as "
            "labels; to predict a number, use a regressor."
        )
    _check_label_count(len(classes))
    return classes, codes


def declared_order(y: Any) -> list[Any] | None:
    """Return the levels of an ordered categorical or enum, and None for any other target."""
    if getattr(getattr(y, "dtype", None), "ordered", False):
        return list(y.dtype.categories)  # pandas, whose bare Categorical is no series.
    if nw.dependencies.is_into_series(y):
        series = nw.from_native(y, series_only=True)
        if isinstance(series.dtype, nw.Enum):
            return list(series.dtype.categories)
        if nw.is_ordered_categorical(series):
            return list(series.cat.get_categories().to_list())
    return None


def encode_levels(y: Any, order: Any = None, n_rows: int | None = None) -> tuple[Array, Array]:
    """Return the levels from low to high, and each row's position among them as int32.

    The order is `order`, else that of an ordered categorical or enum, else numeric order.
    """
    labels, codes = _distinct(as_vector(y, n_rows))
    order = declared_order(y) if order is None else order
    if order is None:
        if labels.dtype.kind not in "biuf":
            raise ValueError(
                f"The levels {labels[:8].tolist()} are text with no stated order. Pass "
                "order=[lowest, ..., highest], or give y as an ordered categorical."
            )
        if _has_fractions(labels):
            raise ValueError(
                "Unknown label type: continuous. For levels such as half stars, pass "
                "order=[lowest, ..., highest]."
            )
        _check_label_count(len(labels))
        return labels, codes
    if isinstance(order, str | set | frozenset):
        raise ValueError(f"order must be a list of levels from low to high, not {order!r}.")
    levels = _unboxed(np.array(list(order), dtype=object))
    _check_label_count(len(levels))
    positions = {level: position for position, level in enumerate(levels.tolist())}
    if len(positions) < len(levels):
        raise ValueError(f"order names a level twice: {levels.tolist()}.")
    if strangers := [label for label in labels.tolist() if label not in positions]:
        raise ValueError(f"y holds {strangers[:8]}, missing from the order {levels.tolist()}.")
    if levels.dtype.kind in "iuf" and labels.dtype.kind in "iuf":
        as_given = levels.astype(labels.dtype)
        levels = as_given if np.array_equal(as_given, levels) else levels
    return levels, np.array([positions[label] for label in labels.tolist()], np.int32)[codes]


def present_codes(codes: Array, weights: Array, n_labels: int) -> Array:
    """Return a mask of the labels that carry weight, and raise if fewer than two do."""
    present: Array = np.bincount(codes, weights, n_labels) > 0
    if present.sum() < 2:
        raise ValueError("The target has only one class or level; at least two are needed.")
    return present
