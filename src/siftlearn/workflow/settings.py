"""What the user may say about a job."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

Task = Literal["auto", "class", "rating", "number"]
Model = Literal["auto", "linear", "bayes", "stumps", "trees"]
Method = Literal["pca", "kernel-pca", "lda", "tsne"]


@dataclass(frozen=True)
class Settings:
    """The options of `analyze`, which documents them."""

    task: str = "auto"
    order: Sequence[Any] | None = None
    text: Sequence[str] = ()
    categorical: Sequence[str] = ()
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    weight: Any = None
    group: Any = None
    model: str = "auto"
    fdr: float = 0.1
    seed: int = 0
    n_jobs: int | None = -1

    def __post_init__(self) -> None:
        for name, choices in ("task", get_args(Task)), ("model", get_args(Model)):
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}.")
        if not 0 < self.fdr < 1:
            raise ValueError(f"--fdr must lie between 0 and 1, not {self.fdr}.")
        if not 0 <= self.seed < 2**32:
            raise ValueError(f"--seed must be from 0 to {2**32 - 1}, not {self.seed}.")
        if self.order is not None and self.task in ("class", "number"):
            raise ValueError(f"--order states a rating's levels, but --task is {self.task}.")
