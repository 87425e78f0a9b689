"""The phrases that a fitted model uses."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Matrix
from siftlearn._core.state import record, require
from siftlearn.features.phrase_counter import PhraseCounter
from siftlearn.features.schema import Kind, Schema
from siftlearn.features.table import Table
from siftlearn.features.tokens import UNITS, join


class Phrase(NamedTuple):
    """The feature "this text column contains this phrase"."""

    column: int
    phrase: str
    tokens: tuple[str, ...]

    def __str__(self) -> str:
        return self.phrase


@record("found_phrases")
@dataclass
class FoundPhrases:
    """Phrases of one text column, each as its tokens. A feature is 1 where its phrase occurs."""

    column: int
    unit: str
    phrases: list[tuple[str, ...]]

    def __post_init__(self) -> None:
        require(self.unit in UNITS, "text unit")
        require(all(self.phrases) and len(set(self.phrases)) == len(self.phrases), "phrases")

    def __len__(self) -> int:
        return len(self.phrases)

    def __getitem__(self, index: int) -> Phrase:
        return Phrase(self.column, join(self.phrases[index], self.unit), self.phrases[index])

    @cached_property
    def _counter(self) -> PhraseCounter:
        return PhraseCounter.of(self.phrases, self.unit)

    def compute(self, table: Table) -> Matrix:
        found = self._counter.count(table.texts[self.column], table.n_threads)
        found.data[:] = 1.0
        return found

    def condition(self, index: int, threshold: float, goes_right: bool, schema: Schema) -> str:
        quoted = json.dumps(self[index].phrase, ensure_ascii=False)
        return f"{schema.name(self.column)} {'contains' if goes_right else 'lacks'} {quoted}"

    def fits(self, schema: Schema) -> bool:
        return self.column in schema.positions(Kind.TEXT)

    def credit(self, schema: Schema) -> Matrix:
        entries = np.ones(len(self)), np.full(len(self), self.column), np.arange(len(self) + 1)
        return sparse.csr_array(entries, shape=(len(self), schema.n_columns))
