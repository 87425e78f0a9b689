"""Counts a fixed set of phrases in new texts."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix, frozen
from siftlearn._core.jit import inlined, kernel
from siftlearn._core.threads import thread_map
from siftlearn.features.lexicon import HASH_FACTOR, Lexicon, empty_slots
from siftlearn.features.tokens import batches, split


@inlined
def _slot_of(key: int, keys: Array, slots: Array) -> np.uint64:
    mask = np.uint64(len(slots) - 1)
    slot = ((np.uint64(key) * HASH_FACTOR) >> np.uint64(32)) & mask
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _fill_slots(keys: Array, n_words: int, slots: Array, extends: Array) -> None:
    for node in range(n_words, len(keys)):
        slots[_slot_of(keys[node], keys, slots)] = node
        extends[keys[node] // n_words - 1] = True


@kernel
def _count(
    ids: Array,
    offsets: Array,
    n_words: int,
    keys: Array,
    slots: Array,
    extends: Array,
    columns: Array,
    entry_after: Array,
    indptr: Array,
    indices: Array,
    counts: Array,
) -> bool:
    """Fill a CSR matrix's arrays; return False if they are too short."""
    n_entries = 0
    for text in range(len(offsets) - 1):
        end = offsets[text + 1]
        for start in range(offsets[text], end):
            node = ids[start]
            for at in range(start + 1, end + 1):
                if node < 0:
                    break
                column = columns[node]
                if column >= 0:
                    if entry_after[column] <= indptr[text]:
                        if n_entries == len(indices):
                            return False
                        indices[n_entries], counts[n_entries] = column, 0.0
                        n_entries += 1
                        entry_after[column] = n_entries
                    counts[entry_after[column] - 1] += 1.0
                if not extends[node] or at == end or ids[at] < 0:
                    break
                node = slots[_slot_of((node + 1) * n_words + ids[at], keys, slots)]
        indptr[text + 1] = n_entries
    return True


class PhraseCounter:
    """A trie of phrases over the tokens `words`.

    Node i, for i below len(words), is that word, and has the key i. Any other node extends the
    node p by the word w, and has the key (p + 1) × len(words) + w. `columns` gives each node's
    column in the result, or -1 if it only leads to longer phrases.
    """

    def __init__(self, words: Sequence[str], keys: Array, columns: Array, unit: str) -> None:
        self._lexicon, self._unit = Lexicon(words), unit
        self._n_columns = int(columns.max(initial=-1)) + 1
        slots, extends = empty_slots(len(keys)), np.zeros(len(keys), np.bool_)
        _fill_slots(frozen(keys, np.int64), len(words), slots, extends)
        self._trie = keys.astype(np.int64), slots, extends, columns.astype(np.int32)

    @classmethod
    def of(cls, phrases: Sequence[Sequence[str]], unit: str) -> "PhraseCounter":
        """Return a counter with one column for each of these distinct sequences of tokens."""
        words = list(dict.fromkeys(token for phrase in phrases for token in phrase))
        ids = {word: index for index, word in enumerate(words)}
        nodes, ends = {index: index for index in range(len(words))}, []
        for phrase in phrases:
            node = -1
            for token in phrase:
                node = nodes.setdefault((node + 1) * len(words) + ids[token], len(nodes))
            ends.append(node)
        columns = np.full(len(nodes), -1)
        columns[ends] = np.arange(len(phrases))
        return cls(words, np.array(list(nodes), np.int64), columns, unit)

    def count(self, texts: Array, n_threads: int = 1) -> Matrix:
        """Return how often each phrase occurs in each text: a CSR array with sorted indices."""
        blocks = thread_map(self._count_batch, batches(texts), n_threads)
        return blocks[0] if len(blocks) == 1 else sparse.vstack(blocks, "csr")

    def _count_batch(self, texts: list[str]) -> Matrix:
        tokens, offsets = split(texts, self._unit)
        ids = self._lexicon.find(tokens)
        keys, slots, extends, columns = map(frozen, self._trie)
        arguments = ids, offsets, len(self._lexicon), keys, slots, extends, columns
        room = min(2 * len(ids), len(texts) * self._n_columns)
        while True:
            indptr, indices = np.zeros(len(texts) + 1, np.int32), np.empty(room, np.int32)
            counts = np.empty(room)
            if _count(*arguments, np.zeros(self._n_columns, np.int32), indptr, indices, counts):
                break
            room *= 4
        entries = counts[: indptr[-1]].copy(), indices[: indptr[-1]].copy(), indptr
        block = sparse.csr_array(entries, shape=(len(texts), self._n_columns))
        block.sort_indices()
        return block
