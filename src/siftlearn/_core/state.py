"""Which classes may appear inside a model file, and under what names."""

from collections.abc import Callable
from typing import TypeVar

Class = TypeVar("Class", bound=type)

RECORDS: dict[str, type] = {}


def record(name: str) -> Callable[[Class], Class]:
    """Let a dataclass be saved, field by field, under `name`.

    The name and the fields are part of the file format. Loading calls the constructor, so
    `__post_init__` is the place to refuse arrays that would send a kernel out of bounds.
    """

    def register(cls: Class) -> Class:
        RECORDS[name] = cls
        return cls

    return register


def require(condition: object, what: str) -> None:
    """Raise if a part of a model's state does not agree with the rest."""
    if not condition:
        raise ValueError(f"inconsistent {what}")
