"""A model as JSON values and a list of arrays."""

import dataclasses
import datetime
import decimal
import inspect
import math
from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from siftlearn._core.arrays import Array
from siftlearn._core.state import RECORDS
from siftlearn.model_file.known import SPLITTERS, public_estimator

_PLAIN = {type(None), bool, int, str}
_SEQUENCES: dict[type, str] = {tuple: "tuple", set: "set", frozenset: "frozenset"}


class Encoder:
    """Collects `objects` and `arrays`; each is stored once, however many parts share it.

    An object comes after those it refers to, so that loading is one pass and meets no cycle.
    """

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.arrays: list[Array] = []
        # Holding each value keeps its id from being reused.
        self._seen: dict[int, tuple[Any, Any]] = {}
        self._record_names = {cls: name for name, cls in RECORDS.items()}

    def encode(self, value: Any, where: str) -> Any:
        """Return `value` as JSON; `where` names it in a refusal."""
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if kind is list:
            return self._items(value, where)
        if kind in _SEQUENCES:
            return {_SEQUENCES[kind]: self._items(list(value), where)}
        if isinstance(value, Mapping):
            if all(type(key) is str for key in value):
                return {"fields": self._fields(value, where)}
            return {"dict": [self._items(list(part), where) for part in (value, value.values())]}
        if kind is range:
            return {"range": [value.start, value.stop, value.step]}
        if kind is bytes:
            return {"bytes": value.hex()}
        if kind is decimal.Decimal:
            return {"decimal": str(value)}
        if isinstance(value, datetime.date):
            tag = "datetime" if isinstance(value, datetime.datetime) else "date"
            return {tag: value.isoformat()}
        if isinstance(value, np.generic):
            return {"scalar": self.encode(np.asarray(value), where)}
        if nw.dependencies.is_into_series(value) or nw.dependencies.is_pandas_index(value):
            return self._items(np.asarray(value, dtype=object).tolist(), where)
        if id(value) not in self._seen:
            self._seen[id(value)] = self._store(value, where), value
        return self._seen[id(value)][0]

    def _items(self, items: list[Any], where: str) -> list[Any]:
        if _PLAIN.issuperset(map(type, items)):
            return items
        return [self.encode(item, where) for item in items]

    def _fields(self, fields: Mapping[str, Any], where: str) -> dict[str, Any]:
        return {name: self.encode(value, f"{where}.{name}") for name, value in fields.items()}

    def _store(self, value: Any, where: str) -> dict[str, int]:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufcUSMm":
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        kind, name, fields = self._describe(value, where)
        self.objects.append({"kind": kind, "name": name, "fields": self._fields(fields, where)})
        return {"object": len(self.objects) - 1}

    def _describe(self, value: Any, where: str) -> tuple[str, str, dict[str, Any]]:
        cls, name = type(value), type(value).__name__
        if cls in self._record_names:
            fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
            return "record", self._record_names[cls], fields
        if isinstance(value, np.ndarray) and value.dtype.kind in "OT":
            fields = {"shape": list(value.shape), "items": value.ravel().tolist()}
            return "labels", value.dtype.kind, fields
        if sparse.issparse(value):
            value = value if value.format in ("csr", "csc") else sparse.csr_array(value)
            fields = {part: getattr(value, part) for part in ("data", "indices", "indptr")}
            return "sparse", type(value).__name__, fields | {"shape": list(map(int, value.shape))}
        if cls is np.random.RandomState:
            return "random", name, {"state": value.get_state(legacy=False)}
        if cls is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
            return "random", name, {"state": value.bit_generator.state}
        if SPLITTERS.get(name) is cls:
            # The repeated splitters keep n_splits in `cvargs`.
            held = vars(value) | getattr(value, "cvargs", {})
            return "splitter", name, {key: held[key] for key in inspect.signature(cls).parameters}
        if cls is Pipeline:
            # `memory` is left out: it names a folder from which joblib would load pickles.
            keys = "steps", "transform_input", "verbose"
            return "pipeline", name, {key: getattr(value, key) for key in keys}
        if public_estimator(name) is cls:
            held = "schema_", *value._state
            fields = {
                "parameters": value.get_params(deep=False),
                "state": {key: getattr(value, key) for key in held if hasattr(value, key)},
                "output": getattr(value, "_sklearn_output_config", {}).get("transform"),
            }
            return "estimator", name, fields
        raise TypeError(
            f"Cannot save {cls.__module__}.{cls.__qualname__}, found in {where}. A model file "
            "holds siftlearn's own estimators, Pipelines of them, and plain values."
        )
