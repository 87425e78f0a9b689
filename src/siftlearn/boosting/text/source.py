"""The source of splits for one text column."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_choice, check_integer
from siftlearn.boosting.source import FindingSource, Query, Split
from siftlearn.boosting.text.found import FoundPhrases, Phrase
from siftlearn.boosting.text.gains import Scorer
from siftlearn.boosting.text.search import Shortlist, full_search
from siftlearn.features.phrase_index import PhraseIndex
from siftlearn.features.table import Table
from siftlearn.features.tokens import UNITS, join, tokenize

# Up to this many tokens, every split comes from a full search.
_MAX_TOKENS_SEARCHED_ALWAYS = 20_000
_SHORTLIST_SIZE = 3000
_ROUNDS_PER_SHORTLIST = 250
# However short the list, it is stale once its best gain has fallen to this share of the first.
_STALE_SHARE = 0.05
_LEADERS_TRIED_BELOW_ROOT, _COMMON_TOKENS_TRIED = 200, 32
_TIES_SPELLED = 32


class TextSource(FindingSource):
    """Splits rows by whether the text in `column` contains a phrase of words or characters.

    In a large corpus each model keeps a shortlist from its last full search. The search is
    repeated when the list grows old, or when its best gain falls below what it took to be listed.
    """

    def __init__(
        self,
        table: Table,
        column: int,
        unit: str = "word",
        max_length: int | None = None,
        n_threads: int = 1,
    ) -> None:
        super().__init__()
        check_choice("text_unit", unit, UNITS)
        if max_length is not None:
            check_integer("max_phrase_length", max_length)
        self._column, self._unit, self._n_threads = int(column), unit, n_threads
        self._index = PhraseIndex(tokenize(table.texts[column], unit=unit), max_length)
        self._shortlists: dict[int, Shortlist] = {}
        self._nodes: dict[Phrase, int] = {}

    def best_split(self, query: Query) -> Split | None:
        scorer = Scorer(self._index, query, self._n_threads)
        if len(self._index.corpus.ids) <= _MAX_TOKENS_SEARCHED_ALWAYS:
            scored = full_search(self._index, scorer, 1, max(query.gain_to_beat, 0.0))
        else:
            scored = self._from_shortlist(scorer, query)
        gain = float(scored.gains.max(initial=0.0))
        if gain <= max(query.gain_to_beat, 0.0):
            return None
        node, tokens = self._simplest(scored.phrases[scored.gains == gain])
        feature = Phrase(self._column, join(tokens, self._unit), tokens)
        self._nodes[feature] = node
        return Split(gain, feature, 0.5, scorer.sums_without(node))

    def goes_right(self, feature: Phrase, threshold: float, rows: Array) -> Array:
        contains = np.zeros(self._index.n_texts, np.bool_)
        contains[self._index.texts(self._nodes[feature])] = True
        return contains.take(rows)

    def export(self, features: Sequence[Phrase]) -> FoundPhrases:
        return FoundPhrases(self._column, self._unit, [feature.tokens for feature in features])

    def _from_shortlist(self, scorer: Scorer, query: Query) -> Shortlist:
        listed = self._shortlists.get(query.model)
        if listed is not None and query.depth:
            leading = np.argsort(-listed.gains, kind="stable")[:_LEADERS_TRIED_BELOW_ROOT]
            phrases = listed.phrases[leading]
            if 4 * len(query.rows) < self._index.n_texts:
                # A small node is unlike the root, and only common tokens can divide it.
                phrases = np.append(phrases, self._common_tokens)
            return Shortlist(phrases, scorer.gains(phrases))
        if listed is not None and listed.age < _ROUNDS_PER_SHORTLIST:
            listed.refresh(scorer)
            if not len(listed.gains) or listed.gains.max() > listed.cutoff:
                return listed
        listed = full_search(self._index, scorer, _SHORTLIST_SIZE, 0.0)
        listed.cutoff = max(listed.cutoff, _STALE_SHARE * listed.gains.max(initial=0.0))
        self._shortlists[query.model] = listed
        return listed

    @cached_property
    def _common_tokens(self) -> Array:
        tops = self._index.tops()
        by_frequency = np.argsort(-self._index.nodes["n_texts"][tops], kind="stable")
        return tops[by_frequency[:_COMMON_TOKENS_TRIED]]

    def _simplest(self, tied: Array) -> tuple[int, tuple[str, ...]]:
        """Return the shortest of equally good phrases, then the first in alphabetical order."""
        if len(tied) > 1:
            lengths = self._index.nodes["length"][tied]
            tied = tied[lengths == lengths.min()][:_TIES_SPELLED]
        tokens, node = min((self._index.tokens(node), node) for node in tied.tolist())
        return node, tokens
