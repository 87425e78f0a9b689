"""A hash table from tokens to consecutive ids that kernels can fill and read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from siftlearn._core.arrays import Array, frozen
from siftlearn._core.jit import kernel

HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


class Tokens(NamedTuple):
    """Token number i is spelled by the code points `letters[bounds[i]:bounds[i + 1]]`."""

    letters: Array
    bounds: Array


def code_points(text: str) -> Array:
    """Return a string's code points, as uint32."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def with_room(array: Array, used: int, needed: int) -> Array:
    """Return `array`, or a longer one with its first `used` items, that holds `needed` items."""
    if needed <= len(array):
        return array
    longer = np.empty(max(needed, 2 * used), array.dtype)
    longer[:used] = array[:used]
    return longer


def empty_slots(n_keys: int) -> Array:
    """Return an open-addressing table, its size a power of two, that `n_keys` fill under half."""
    return np.full(1 << (2 * n_keys + 255).bit_length(), -1, np.int32)


@kernel
def _look_up(
    letters: Array,
    bounds: Array,
    slots: Array,
    known_letters: Array,
    known_bounds: Array,
    n_known: int,
    learn: bool,
    ids: Array,
) -> int:
    """Fill `ids`, and return how many tokens are known afterwards."""
    mask = np.uint64(len(slots) - 1)
    for token in range(len(ids)):
        start, length = np.uint64(bounds[token]), np.uint64(bounds[token + 1] - bounds[token])
        code = np.uint64(0)
        for at in range(start, start + length):
            code = (code ^ letters[at]) * HASH_FACTOR
        slot = (code >> np.uint64(32)) & mask
        while slots[slot] >= 0:
            found = slots[slot]
            known = np.uint64(known_bounds[found])
            if np.uint64(known_bounds[found + 1]) - known == length:
                differences = 0
                for at in range(length):
                    differences += known_letters[known + at] != letters[start + at]
                if not differences:
                    break
            slot = (slot + np.uint64(1)) & mask
        if learn and slots[slot] < 0:
            known = np.uint64(known_bounds[n_known])
            for at in range(length):
                known_letters[known + at] = letters[start + at]
            slots[slot] = n_known
            n_known += 1
            known_bounds[n_known] = known + length
        ids[token] = slots[slot]
    return n_known


class Lexicon:
    """Numbers tokens in the order in which it first meets them."""

    def __init__(self, words: Sequence[str] = ()) -> None:
        self._size, self._spelled = 0, ""
        self._slots = empty_slots(0)
        self._letters, self._bounds = np.empty(0, np.uint32), np.zeros(1, np.int64)
        if words:
            self.learn(Tokens(code_points("".join(words)), np.cumsum([0, *map(len, words)])))

    def __len__(self) -> int:
        return self._size

    def __reduce__(self) -> tuple[Any, ...]:
        # joblib would hand the arrays to its workers read-only, which the kernel cannot take.
        return Lexicon, (self.spell(np.arange(self._size)),)

    def find(self, tokens: Tokens) -> Array:
        """Return each token's id, or -1 if it has none. Safe to call from several threads."""
        return self._ids(tokens, learn=False)[0]

    def learn(self, tokens: Tokens) -> Array:
        """Return each token's id, giving new ones the next ids."""
        used, most = int(self._bounds[self._size]), self._size + len(tokens.bounds)
        self._letters = with_room(self._letters, used, used + len(tokens.letters))
        self._bounds = with_room(self._bounds, self._size + 1, most)
        if 2 * most > len(self._slots):
            known = Tokens(self._letters[:used].copy(), self._bounds[: self._size + 1].copy())
            self._slots, self._size = empty_slots(most), 0
            _, self._size = self._ids(known, learn=True)
        ids, self._size = self._ids(tokens, learn=True)
        return ids

    def spell(self, ids: Array) -> list[str]:
        """Return the tokens that have these ids."""
        if len(self._spelled) < self._bounds[self._size]:
            letters = self._letters[: self._bounds[self._size]]
            self._spelled = letters.tobytes().decode("utf-32-le", "surrogatepass")
        spans = zip(self._bounds[ids].tolist(), self._bounds[ids + 1].tolist(), strict=True)
        return [self._spelled[start:stop] for start, stop in spans]

    def _ids(self, tokens: Tokens, learn: bool) -> tuple[Array, int]:
        ids = np.empty(len(tokens.bounds) - 1, np.int32)
        table = self._slots, self._letters, self._bounds, self._size
        return ids, _look_up(frozen(tokens.letters), tokens.bounds, *table, learn, ids)
