"""A model from JSON values and a list of arrays, built only from known classes."""

import datetime
import decimal
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.state import RECORDS, require
from siftlearn.features.schema import Schema
from siftlearn.io.errors import InputError, shown
from siftlearn.model_file.known import SPLITTERS, public_estimator

_SPARSE = {
    cls.__name__: cls
    for cls in (sparse.csr_array, sparse.csc_array, sparse.csr_matrix, sparse.csc_matrix)
}
_TAGS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": lambda parts: dict(zip(*parts, strict=True)),
    "range": lambda bounds: range(*bounds),
    "bytes": bytes.fromhex,
    "decimal": decimal.Decimal,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "scalar": lambda array: array.reshape(())[()],
}


def _known(found: Any, name: str) -> Any:
    if found is None:
        raise InputError(
            f"it holds a {shown(name)}, which this siftlearn does not know. If a newer version "
            "saved it, upgrade siftlearn."
        )
    return found


def _labels(name: str, shape: list[int], items: list[Any]) -> Array:
    require(type(items) is list, "labels")
    array = np.fromiter(items, object, len(items)).reshape(shape)
    return array.astype(np.dtypes.StringDType()) if name == "T" else array


def _sparse(name: str, data: Array, indices: Array, indptr: Array, shape: list[int]) -> Matrix:
    matrix = _SPARSE[name]((data, indices, indptr), shape=tuple(shape))
    require(np.all(np.diff(matrix.indptr) >= 0), "sparse matrix")
    matrix.check_format(full_check=True)
    return matrix


def _random(name: str, state: dict[str, Any]) -> Any:
    if state["bit_generator"] == "PCG64":
        bits: Any = np.random.PCG64()
    else:
        bits = np.random.MT19937()
        # NumPy indexes its key with this position, unchecked.
        require(0 <= state["state"]["pos"] <= 624, "random state")
    if name == "Generator":
        bits.state = state
        return np.random.Generator(bits)
    generator = np.random.RandomState(bits)
    generator.set_state(state)
    return generator


def _pipeline(_: str, steps: Any, transform_input: Any, verbose: Any) -> Pipeline:
    for name, step in steps:
        is_step = isinstance(step, BaseEstimator) or step is None or step == "passthrough"
        require(isinstance(name, str) and is_step, "pipeline steps")
    return Pipeline(steps, transform_input=transform_input, verbose=verbose)


def _estimator(name: str, parameters: dict[str, Any], state: dict[str, Any], output: Any) -> Any:
    model = _known(public_estimator(name), name)(**parameters)
    require(set(state) <= {"schema_", *model._state}, f"attributes of {name}")
    for key, value in state.items():
        if key == "schema_":
            require(isinstance(value, Schema), "schema")
            model._set_schema(value)
        else:
            setattr(model, key, value)
    if state:
        model._check_state()
    return model if output is None else model.set_output(transform=output)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "record": lambda name, /, **fields: _known(RECORDS.get(name), name)(**fields),
    "splitter": lambda name, /, **fields: _known(SPLITTERS.get(name), name)(**fields),
    "labels": _labels,
    "sparse": _sparse,
    "random": _random,
    "pipeline": _pipeline,
    "estimator": _estimator,
}


def decode(objects: list[dict[str, Any]], arrays: list[Array]) -> Any:
    """Build each object in turn, and return the last: the model."""
    built: list[Any] = []
    tables = {"object": built, "array": arrays}

    def value(item: Any) -> Any:
        if type(item) is list:
            nested = not {list, dict}.isdisjoint(map(type, item))
            return list(map(value, item)) if nested else item
        if type(item) is not dict:
            return item
        ((tag, content),) = item.items()
        if tag == "fields":
            return {key: value(field) for key, field in content.items()}
        return tables[tag][content] if tag in tables else _TAGS[tag](value(content))

    # Importing an estimator registers the records that its state is made of.
    for item in objects:
        if item["kind"] == "estimator":
            _known(public_estimator(item["name"]), item["name"])
    for item in objects:
        built.append(_BUILDERS[item["kind"]](item["name"], **value({"fields": item["fields"]})))
    require(isinstance(built[-1], BaseEstimator), "model")
    return built[-1]
