"""The `distribution` and `binarize` parameters, resolved to one value per column."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_choice
from siftlearn.features.schema import Kind, Schema

_CHOICES = ("auto", "gaussian", "bernoulli", "categorical")


def _per_column(parameter: str, value: Any, schema: Schema, default: Any) -> list[Any]:
    """Spread a list, or a mapping from names or positions, over the columns."""
    if not isinstance(value, Mapping):
        if np.ndim(value) != 1 or len(value) != schema.n_columns:
            raise ValueError(f"{parameter} must be one value, or {schema.n_columns}: one a column.")
        return list(value)
    values = [default] * schema.n_columns
    for key, item in value.items():
        if isinstance(key, Integral) and 0 <= int(key) < schema.n_columns:
            values[int(key)] = item
        elif key in (schema.names or []):
            values[(schema.names or []).index(key)] = item
        else:
            raise ValueError(f"{parameter} names {key!r}, which is not a column of X.")
    return values


def requested_distributions(distribution: Any, schema: Schema) -> Array:
    """Return each column's distribution; "auto" remains only for numbers and dates."""
    is_category, is_text = schema.kinds == Kind.CATEGORY, schema.kinds == Kind.TEXT
    if isinstance(distribution, str):
        check_choice("distribution", distribution, _CHOICES)
        names = np.full(schema.n_columns, distribution, dtype="U11")
    else:
        listed = _per_column("distribution", distribution, schema, "auto")
        for position, name in enumerate(listed):
            check_choice("distribution", name, _CHOICES)
            only = "categorical" if is_category[position] else "bernoulli"
            if (is_category[position] or is_text[position]) and name not in ("auto", only):
                raise ValueError(
                    f"Column {schema.name(position)!r} holds no numbers, so its distribution "
                    f"is {only!r}, not {name!r}."
                )
        names = np.array(listed, dtype="U11")
    names[is_category], names[is_text] = "categorical", "bernoulli"
    return names


def requested_splits(binarize: Any, schema: Schema) -> Array:
    """Return each column's given split, or NaN where the training mean is to be used."""
    if binarize is None or np.isscalar(binarize):
        given = [binarize]
    else:
        given = _per_column("binarize", binarize, schema, None)
    try:
        return np.broadcast_to(np.array(given, dtype=np.float64), schema.n_columns)
    except (TypeError, ValueError):
        raise ValueError(f"binarize must hold numbers or None, not {binarize!r}.") from None
