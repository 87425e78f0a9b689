"""Texts as sequences of tokens: lower-case words, or characters.

A word is a run of letters, digits and combining marks, with any apostrophes inside it. An emoji,
a currency sign and each character of a script written without spaces is a word of its own.
Model files store tokens, so these rules are part of their format.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.jit import kernel
from siftlearn.features.lexicon import Lexicon, Tokens, code_points

UNITS = ("word", "char")

# Thai, Lao, Myanmar, Khmer, kana and Han: phrases of single characters can spell their words.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
)
# Variation selectors and skin tones: an emoji is one token however it is drawn.
_STYLING = re.compile("[\ufe00-\ufe0f\U0001f3fb-\U0001f3ff\U000e0100-\U000e01ef]")
_ROWS_SAMPLED = 500
_CHARACTERS_PER_BATCH = 1 << 17
_PAGE = 128
_BLANK, _QUOTE = code_points(" '")

_UNSEEN, _LETTER, _SPACE, _PUNCTUATION, _APOSTROPHE, _MARK, _SINGLE, _IGNORED = range(8)
# Filled a page at a time, as texts need it: all of Unicode would take half a second.
_ROLES = np.zeros(0x110000, np.uint8)


class Corpus(NamedTuple):
    """Text number i is `ids[offsets[i]:offsets[i + 1]]`; `lexicon` spells the ids."""

    ids: Array
    offsets: Array
    lexicon: Lexicon

    @property
    def vocabulary(self) -> list[str]:
        """Every token, in the order of the ids."""
        return self.lexicon.spell(np.arange(len(self.lexicon)))


def _role(character: str) -> int:
    category = unicodedata.category(character)
    if character in "'’":
        return _APOSTROPHE
    if category[0] == "Z" or category in ("Cc", "Cs") or character == "\u200b":
        return _SPACE
    if category == "Cf" or _STYLING.match(character):
        return _IGNORED
    if category[0] == "M":
        return _MARK
    if category[0] in "LN" or category == "Pc":
        return _SINGLE if _UNSPACED.match(character) else _LETTER
    # The range takes in emoji that are newer than this Python's Unicode tables.
    is_symbol = category in ("So", "Sc") or "\U0001f000" <= character <= "\U0001faff"
    return _SINGLE if is_symbol else _PUNCTUATION


def _learn_roles(points: Array) -> None:
    for page in np.unique(points[_ROLES[points] == _UNSEEN] // _PAGE).tolist():
        span = range(page * _PAGE, (page + 1) * _PAGE)
        _ROLES[span.start : span.stop] = [_role(chr(point)) for point in span]


_learn_roles(np.zeros(1, np.uint32))


def _move(unit: str, last: int, role: int) -> tuple[bool, bool, int]:
    """Return whether a character begins a token, whether it is kept, and the role it leaves."""
    if role == _IGNORED:
        return False, False, last
    if unit == "char":
        kept = not role == last == _SPACE
        return kept, kept, role
    if role == _MARK:
        return False, last in (_LETTER, _SINGLE), last
    return role == _SINGLE or role == _LETTER != last, role in (_LETTER, _SINGLE), role


# A table, because branching on roles would be mispredicted twice in every word.
_MOVES = {
    unit: np.array([[_move(unit, last, role) for role in range(8)] for last in range(8)], np.uint8)
    for unit in UNITS
}


@kernel
def _split(
    points: Array,
    text_ends: Array,
    roles: Array,
    moves: Array,
    letters: Array,
    bounds: Array,
    offsets: Array,
) -> None:
    """Write the tokens to `letters` and `bounds`, and where each text's begin to `offsets`."""
    one = np.uint64(1)
    start = n_letters = n_tokens = np.uint64(0)
    offsets[0] = 0
    for text in range(len(text_ends)):
        end, last = np.uint64(text_ends[text]), np.uint8(_SPACE)
        for at in range(start, end):
            point, role = points[at], roles[points[at]]
            if role == _APOSTROPHE:
                point = _QUOTE
                if last == _LETTER and at + one < end and roles[points[at + one]] == _LETTER:
                    role = np.uint8(_LETTER)
            bounds[n_tokens] = n_letters
            letters[n_letters] = _BLANK if role == _SPACE else point
            n_tokens += moves[last, role, 0]
            n_letters += moves[last, role, 1]
            last = moves[last, role, 2]
        if np.int64(n_tokens) > offsets[text] and letters[n_letters - one] == _BLANK:
            n_tokens -= one
            n_letters -= one
        offsets[text + 1], start = n_tokens, end
    bounds[n_tokens] = n_letters


def split(texts: list[str], unit: str) -> tuple[Tokens, Array]:
    """Return the tokens of all texts, and the offset at which each text's tokens begin."""
    joined = "".join(texts)
    if joined.isascii():
        points = code_points(joined.lower())
    else:
        # One by one, because both steps can change a text's length.
        texts = [unicodedata.normalize("NFKC", text).lower() for text in texts]
        points = code_points("".join(texts))
        _learn_roles(points[points >= _PAGE])
    text_ends = np.fromiter(map(len, texts), np.int64, len(texts)).cumsum()
    letters, bounds = np.empty(len(points), np.uint32), np.empty(len(points) + 1, np.int64)
    offsets = np.empty(len(texts) + 1, np.int64)
    _split(points, text_ends, _ROLES, _MOVES[unit], letters, bounds, offsets)
    return Tokens(letters[: bounds[offsets[-1]]], bounds[: offsets[-1] + 1]), offsets


def batches(texts: Sequence[str] | Array) -> list[list[str]]:
    """Cut texts into at least one run, each short enough to be split within the CPU's cache."""
    listed = texts.tolist() if isinstance(texts, np.ndarray) else list(texts)
    if len(listed) < 2:
        return [listed]
    lengths = np.fromiter(map(len, listed), np.int64, len(listed))
    cuts = np.flatnonzero(np.diff(lengths.cumsum() // _CHARACTERS_PER_BATCH)) + 1
    return [listed[start:stop] for start, stop in pairwise([0, *cuts.tolist(), len(listed)])]


def tokenize(
    texts: Sequence[str] | Array, vocabulary: list[str] | None = None, unit: str = "word"
) -> Corpus:
    """Split texts into words or characters. Given a `vocabulary`, any other gets the id -1."""
    lexicon, ids, offsets = Lexicon(vocabulary or ()), [], [np.zeros(1, np.int64)]
    for batch in batches(texts):
        tokens, starts = split(batch, unit)
        ids.append(lexicon.learn(tokens) if vocabulary is None else lexicon.find(tokens))
        offsets.append(starts[1:] + offsets[-1][-1])
    return Corpus(np.concatenate(ids), np.concatenate(offsets), lexicon)


def join(tokens: Sequence[str], unit: str = "word") -> str:
    """Write tokens as a phrase, with no spaces inside a script that has none."""
    if unit == "char":
        return "".join(tokens)
    phrase = list(tokens[:1])
    for before, token in pairwise(tokens):
        phrase.append(token if _UNSPACED.match(before) and _UNSPACED.match(token) else f" {token}")
    return "".join(phrase)


def looks_like_text(cells: Array) -> bool:
    """Whether strings read as prose, not as labels: several words each, and varied."""
    present = [cell for cell in cells if cell]
    sample = present[:: max(1, len(present) // _ROWS_SAMPLED)]
    if not sample or len(set(sample)) < min(len(sample) / 2, 100):
        return False
    # Words are counted by spaces, so that a code such as "A-17-x-9" stays one.
    lengths = [len(c[:400].split()) + len(_UNSPACED.findall(c[:400])) / 2 for c in sample]
    return sum(lengths) >= 2.5 * len(sample)
