"""Texts as sequences of token ids."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from siftlearn._core.arrays import Array

# Scripts written without spaces: each character is a token, so phrases can spell their words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+")
_ROWS_SAMPLED = 500


class Corpus(NamedTuple):
    """Text number i is `ids[offsets[i]:offsets[i + 1]]`; `vocabulary` spells the ids."""

    ids: Array
    offsets: Array
    vocabulary: list[str]


def tokenize(texts: Iterable[str], vocabulary: list[str] | None = None) -> Corpus:
    """Split texts into lower-case words. Given a `vocabulary`, any other word gets the id -1."""
    known = {word: position for position, word in enumerate(vocabulary or [])}
    ids, offsets = [], [0]
    for text in texts:
        words = _TOKEN.findall(unicodedata.normalize("NFKC", text).lower())
        if vocabulary is None:
            ids += [known.setdefault(word, len(known)) for word in words]
        else:
            ids += [known.get(word, -1) for word in words]
        offsets.append(len(ids))
    return Corpus(np.array(ids, np.int32), np.array(offsets, np.int64), list(known))


def looks_like_text(cells: Array) -> bool:
    """Whether strings read as prose, not as labels: several words each, and varied."""
    present = [cell for cell in cells if cell]
    sample = present[:: max(1, len(present) // _ROWS_SAMPLED)]
    if not sample or len(set(sample)) < min(len(sample) / 2, 100):
        return False
    # Words are counted by spaces, so that a code such as "A-17-x-9" stays one.
    lengths = [
        len(c[:400].split()) + len(re.findall(f"[{_UNSPACED}]", c[:400])) / 2 for c in sample
    ]
    return sum(lengths) >= 2.5 * len(sample)
