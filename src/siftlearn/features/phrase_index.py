"""A tree of a corpus's phrases that grows only where a search asks.

A node is a phrase with the list of texts that contain it. Its children are its shortest
extensions that occur in fewer texts, so an extension that changes nothing is never a node.
"""

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.jit import inlined, kernel
from siftlearn.features.lexicon import with_room
from siftlearn.features.tokens import Corpus

PHRASE = np.dtype(
    [
        ("first_posting", np.int64),  # Its texts are the next `n_texts` postings, ascending.
        ("n_texts", np.int32),
        ("length", np.int32),
        ("start", np.int32),  # It occurs at occurrences[start:stop].
        ("stop", np.int32),
        ("first_child", np.int32),  # -1 until it is expanded.
        ("n_children", np.int32),
    ]
)
_OCCURRENCE = np.dtype([("position", np.uint32), ("text", np.uint32)])
_GROUP = np.dtype([(name, np.int32) for name in ("size", "n_texts", "last_text", "cursor")])
_MAX_TOKENS = 2**31 - 1
_OCCURRENCES_PER_CALL = 1 << 18

# Two rules keep copied and repetitive text from costing its length squared.
# 1. A phrase that always follows one token is not extended, because the phrase that starts with
#    that token leads to the same sets of texts. Shorter phrases than this are exempt, so that
#    models use the shortest wording; so are those that a limit on length may make irreplaceable.
_ALWAYS_EXTENDED, _ALWAYS_EXTENDED_UNDER_LIMIT = 8, 64
# 2. Nor is a phrase that repeats one piece this often, once its overlapping occurrences add up
#    to this many tokens.
_MAX_REPEATS, _MAX_OVERLAP = 8, 1 << 16


@inlined
def _is_dead_end(here: Array, length: int, ids: Array, offsets: Array, min_length: int) -> bool:
    """Whether either rule stops the phrase that occurs at `here`."""
    if length >= min_length:
        before = ids[here[0].position - 1]
        for index in range(len(here)):
            position = here[index].position
            if position == offsets[here[index].text] or ids[position - 1] != before:
                break
        else:
            return True
    overlap = 0
    if length >= _MAX_REPEATS and len(here) * length > _MAX_OVERLAP:
        for index in range(1, len(here)):
            gap = here[index].position - here[index - 1].position
            overlap += length * (gap <= length // _MAX_REPEATS)
    return overlap > _MAX_OVERLAP


@inlined
def _group_by_next(
    here: Array, length: int, ids: Array, offsets: Array, groups: Array, met: Array, spare: Array
) -> int:
    """Sort occurrences, stably, by the token that follows; list those tokens in `met`."""
    n_met, text_end = 0, len(groups) - 1
    for index in range(len(here)):
        position, text = here[index].position, here[index].text
        token = ids[position + length] if position + length < offsets[text + 1] else text_end
        spare[index, 0], spare[index, 1], spare[index, 2] = position, text, token
    for index in range(len(here)):
        text, token = np.int32(spare[index, 1]), spare[index, 2]
        group = groups[token]
        met[n_met] = token
        n_met += group.size == 0
        group.n_texts += (group.size == 0) | (group.last_text != text)
        group.size += 1
        group.last_text = text
    cursor = 0
    for index in range(n_met):
        groups[met[index]].cursor = cursor
        cursor += groups[met[index]].size
    for index in range(len(here)):
        group = groups[spare[index, 2]]
        here[group.cursor].position, here[group.cursor].text = spare[index, 0], spare[index, 1]
        group.cursor += 1
    return n_met


@kernel
def _expand(
    parents: Array,
    nodes: Array,
    postings: Array,
    sizes: Array,
    occurrences: Array,
    lone_nodes: Array,
    ids: Array,
    offsets: Array,
    always_extended: int,
    max_length: int,
    groups: Array,
    met: Array,
    spare: Array,
    stack: Array,
) -> None:
    """Append each parent's children to `nodes`; `sizes` counts the nodes and the postings."""
    n_nodes, n_postings = sizes[0], sizes[1]
    for index in parents:
        parent = nodes[index]
        parent.first_child = n_nodes
        # The stack holds the extensions that occur in all of the parent's texts.
        stack[0, 0], stack[0, 1], stack[0, 2] = parent.start, parent.stop, parent.length
        height = 1
        while height:
            height -= 1
            start, length = stack[height, 0], stack[height, 2]
            here = occurrences[start : stack[height, 1]]
            if length >= max_length or _is_dead_end(here, length, ids, offsets, always_extended):
                continue
            for token in met[: _group_by_next(here, length, ids, offsets, groups, met, spare)]:
                group = groups[token]
                n_texts, stop = group.n_texts, start + group.cursor
                first = stop - group.size
                group.size = group.n_texts = 0
                if token == len(groups) - 1:
                    continue
                if n_texts == parent.n_texts:
                    if n_texts > 1:
                        stack[height, 0], stack[height, 1] = first, stop
                        stack[height, 2] = length + 1
                        height += 1
                    continue
                if n_texts == 1:
                    if lone_nodes[group.last_text] >= 0:
                        continue
                    lone_nodes[group.last_text] = n_nodes
                child = nodes[n_nodes]
                child.first_posting, child.n_texts, child.length = n_postings, n_texts, length + 1
                child.start, child.stop, child.n_children = first, stop, 0
                child.first_child = -1 if n_texts > 1 else 0
                n_nodes += 1
                last_text = np.int64(-1)
                for at in range(first, stop):
                    text = np.int64(occurrences[at].text)
                    postings[n_postings] = text
                    n_postings += text != last_text
                    last_text = text
        parent.n_children = n_nodes - parent.first_child
    sizes[0], sizes[1] = n_nodes, n_postings


class PhraseIndex:
    """The phrases of a corpus, up to `max_length` tokens. Node 0 is the empty phrase."""

    def __init__(self, corpus: Corpus, max_length: int | None = None) -> None:
        self.corpus = corpus
        self.n_texts, n_tokens = len(corpus.offsets) - 1, len(corpus.ids)
        if n_tokens > _MAX_TOKENS:
            raise ValueError(f"A text column may hold {_MAX_TOKENS:,} tokens, not {n_tokens:,}.")
        self._limits = (
            (_ALWAYS_EXTENDED, _MAX_TOKENS)
            if max_length is None
            else (_ALWAYS_EXTENDED_UNDER_LIMIT, min(int(max_length), _MAX_TOKENS))
        )
        self._occurrences = np.empty(n_tokens, _OCCURRENCE)
        self._occurrences["position"] = np.arange(n_tokens, dtype=np.uint32)
        texts = np.arange(self.n_texts, dtype=np.uint32)
        self._occurrences["text"] = texts.repeat(np.diff(corpus.offsets))
        self._groups = np.zeros(len(corpus.lexicon) + 1, _GROUP)
        # Most phrases occur in one text only, and one of them can stand for all the others.
        self._lone_nodes = np.full(self.n_texts, -1, np.int64)
        self.nodes = np.array([(0, self.n_texts, 0, 0, n_tokens, -1, 0)], PHRASE)
        self.postings = np.empty(0, np.uint32)
        self._sizes = np.array([1, 0])
        self._common_tops = self.children(np.zeros(1, np.int64))
        self._common_tops = self._common_tops[self.nodes["n_texts"][self._common_tops] > 1]

    def tops(self) -> Array:
        """Return the nodes at which a search starts. They, and their descendants, are all."""
        return np.concatenate([self._common_tops, self._lone_nodes[self._lone_nodes >= 0]])

    def children(self, parents: Array) -> Array:
        """Return the children of all `parents`, finding them if this is the first time."""
        new = parents[self.nodes["first_child"][parents] < 0]
        if len(new):
            spans = (self.nodes["stop"][new] - self.nodes["start"][new]).astype(np.int64)
            cuts = np.flatnonzero(np.diff(spans.cumsum() // _OCCURRENCES_PER_CALL)) + 1
            for batch, sizes in zip(np.split(new, cuts), np.split(spans, cuts), strict=True):
                self._grow(batch, sizes)
        counts = self.nodes["n_children"][parents]
        shifts = self.nodes["first_child"][parents] - (counts.cumsum() - counts)
        return np.arange(counts.sum()) + shifts.repeat(counts)

    def texts(self, node: int) -> Array:
        """Return the numbers of the texts that contain a node's phrase."""
        phrase = self.nodes[node]
        return self.postings[phrase["first_posting"] :][: phrase["n_texts"]]

    def tokens(self, node: int) -> tuple[str, ...]:
        """Return the tokens of a node's phrase."""
        phrase = self.nodes[node]
        position = self._occurrences["position"][phrase["start"]]
        return tuple(self.corpus.lexicon.spell(self.corpus.ids[position:][: phrase["length"]]))

    def _grow(self, parents: Array, spans: Array) -> None:
        n_nodes, n_postings = self._sizes.tolist()
        total, widest = int(spans.sum()), int(spans.max())
        # No occurrence goes to two children, and all but the lone ones have two or more.
        self.nodes = with_room(self.nodes, n_nodes, n_nodes + total // 2 + self.n_texts)
        self.postings = with_room(self.postings, n_postings, n_postings + total + 1)
        tallest = int((spans // self.nodes["n_texts"][parents].clip(1)).max()) + 1
        _expand(
            parents,
            self.nodes,
            self.postings,
            self._sizes,
            self._occurrences,
            self._lone_nodes,
            self.corpus.ids,
            self.corpus.offsets,
            *self._limits,
            self._groups,
            np.empty(len(self._groups) + 1, np.int32),
            np.empty((widest, 3), np.uint32),
            np.empty((tallest, 3), np.int64),
        )
