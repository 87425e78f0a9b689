"""Checks of parameters and row weights."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_array, check_random_state

from siftlearn._core.arrays import Array


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Raise unless `value` is one of `choices`."""
    if not (value is None or np.isscalar(value)) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}, not {value!r}.")


def check_integer(name: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    """Return `value` if it is an integer from `low` to `high`, else raise."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        limits = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be an integer {limits}, not {value!r}.")
    return int(value)


def check_number(
    name: str, value: Any, low: float = 0.0, high: float = math.inf, ends: str = "[)"
) -> float:
    """Return `value` if it lies between `low` and `high`; `ends` says which ends count."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        above = number >= low if ends[0] == "[" else number > low
        below = number <= high if ends[1] == "]" else number < high
        if above and below:
            return number
    limits = f"{ends[0]}{low:g}, {high:g}{ends[1]}"
    raise ValueError(f"{name} must be a number in {limits}, not {value!r}.")


def check_seed(random_state: Any) -> int:
    """Return the seed that `random_state` stands for. None is 0, so that fits repeat."""
    if random_state is None or isinstance(random_state, Integral):
        return check_integer("random_state", random_state or 0, 0, 2**32 - 1)
    return int(check_random_state(random_state).randint(2**31))


def check_weights(sample_weight: Any, n_rows: int) -> Array:
    """Return a fresh float64 weight per row: ones if none are given."""
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights: Array = check_array(
        sample_weight, dtype=np.float64, ensure_2d=False, copy=True, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, expected ({n_rows},).")
    if weights.min() < 0:
        raise ValueError("sample_weight must not be negative.")
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights


def apply_class_weight(class_weight: Any, labels: Array, codes: Array, weights: Array) -> Array:
    """Multiply `weights` by each row's class weight: None, "balanced" or {label: weight}."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, Mapping):
        known = labels.tolist()
        strangers = [label for label in class_weight if label not in known]
        if strangers and any(label not in class_weight for label in known):
            raise ValueError(f"class_weight names {strangers}, but the classes are {known}.")
        factors = np.array([check_number("class_weight", class_weight.get(c, 1)) for c in known])
    else:
        check_choice("class_weight", class_weight, ["balanced"])
        totals = np.bincount(codes, weights, len(labels))
        factors = weights.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    return check_weights(weights * factors[codes], len(codes))
