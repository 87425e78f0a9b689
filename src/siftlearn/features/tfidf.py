"""Tf-idf of words and word pairs: the numeric view of a text column."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from siftlearn._core.arrays import Array, Matrix, frozen
from siftlearn._core.jit import kernel
from siftlearn._core.state import record, require
from siftlearn.features.phrase_counter import PhraseCounter
from siftlearn.features.tokens import join, tokenize

_MIN_TEXTS = 2
_TALLY = np.dtype([("last_text", np.int64), ("texts", np.float64), ("weight", np.float64)])


@kernel
def _sort_by_word(ids: Array, offsets: Array, cursors: Array, followers: Array) -> None:
    """List, word by word, each occurrence's text and 1 + the next word (0 at a text's end)."""
    for text in range(len(offsets) - 1):
        end = offsets[text + 1]
        for at in range(offsets[text], end):
            place = cursors[ids[at]]
            followers[place, 0], followers[place, 1] = text, ids[at + 1] + 1 if at + 1 < end else 0
            cursors[ids[at]] = place + 1


@kernel
def _common_terms(
    followers: Array, bounds: Array, weights: Array, tallies: Array, keys: Array, totals: Array
) -> int:
    """Write the key and total weight of each word and pair that is in enough texts."""
    n_words, n_terms = len(bounds) - 1, 0
    for word in range(n_words):
        # Tally 0 is the word's own, and tally w + 1 that of its pair with the word w.
        for place in range(bounds[word], bounds[word + 1]):
            text = followers[place, 0]
            for term in (np.int32(0), followers[place, 1]):
                tally = tallies[term]
                if tally.last_text != text + 1 and weights[text] > 0:
                    tally.last_text = text + 1
                    tally.texts += max(weights[text], 1.0)
                    tally.weight += weights[text]
        for place in range(bounds[word], bounds[word + 1]):
            for term in (np.int32(0), followers[place, 1]):
                tally = tallies[term]
                if tally.texts >= _MIN_TEXTS:
                    keys[n_terms] = (word + 1) * n_words + term - 1 if term else word
                    totals[n_terms] = tally.weight
                    n_terms += 1
                tally.last_text, tally.texts, tally.weight = 0, 0.0, 0.0
    return n_terms


@kernel
def _weigh(indptr: Array, indices: Array, counts: Array, idf: Array) -> None:
    for row in range(len(indptr) - 1):
        squares = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            count = counts[entry]
            counts[entry] = idf[indices[entry]] * (1.0 + math.log(count) if count > 1 else 1.0)
            squares += counts[entry] ** 2
        scale = 1.0 / math.sqrt(squares)
        for entry in range(indptr[row], indptr[row + 1]):
            counts[entry] *= scale


@record("tfidf")
@dataclass
class Tfidf:
    """Rows of (1 + log count) × idf, scaled to unit length.

    The first terms are the words of `vocabulary`. The pair of words number a and b has the key
    (a + 1) × len(vocabulary) + b.
    """

    vocabulary: list[str]
    keys: Array
    idf: Array

    def __post_init__(self) -> None:
        n_words = len(self.vocabulary)
        require(self.keys.ndim == 1 and self.keys.shape == self.idf.shape, "tf-idf terms")
        require(np.array_equal(self.keys[:n_words], np.arange(n_words)), "tf-idf words")
        require(len(set(self.vocabulary)) == n_words, "tf-idf words")
        pairs = self.keys[n_words:]
        require(np.all((pairs >= n_words) & (pairs < n_words * (n_words + 1))), "tf-idf pairs")

    @classmethod
    def fit(cls, texts: Array, weights: Array) -> "Tfidf":
        """Keep the terms that occur in two texts or more."""
        ids, offsets, lexicon = tokenize(texts)
        bounds = np.append(0, np.bincount(ids, minlength=len(lexicon)).cumsum())
        followers = np.empty((len(ids), 2), np.int32)
        _sort_by_word(ids, offsets, bounds.copy(), followers)
        keys, totals = (
            np.empty(len(ids) + len(lexicon), np.int64),
            np.empty(len(ids) + len(lexicon)),
        )
        tallies, weights = np.zeros(len(lexicon) + 1, _TALLY), frozen(weights, np.float64)
        n_terms = _common_terms(followers, bounds, weights, tallies, keys, totals)
        order = np.argsort(keys[:n_terms])
        firsts, lasts = np.divmod(keys[order], max(len(lexicon), 1))
        # Both words of a common pair are common, so the rest of the lexicon can go.
        words = lasts[firsts == 0]
        numbers = np.zeros(len(lexicon) + 1, np.int64)
        numbers[words + 1] = np.arange(1, len(words) + 1)
        idf = 1 + np.log((1 + weights.sum()) / (1 + totals[order]))
        return cls(lexicon.spell(words), numbers[firsts] * len(words) + numbers[lasts + 1] - 1, idf)

    @cached_property
    def _counter(self) -> PhraseCounter:
        return PhraseCounter(self.vocabulary, self.keys, np.arange(len(self.keys)), "word")

    def transform(self, texts: Array, n_threads: int = 1) -> Matrix:
        """Return a CSR array of shape (texts, terms)."""
        matrix = self._counter.count(texts, n_threads)
        _weigh(matrix.indptr, matrix.indices, matrix.data, frozen(self.idf, np.float64))
        return matrix

    def terms(self) -> list[str]:
        """Return each column's word or pair of words."""
        words = self.vocabulary
        firsts, lasts = np.divmod(self.keys[len(words) :], max(len(words), 1))
        pairs = zip(firsts.tolist(), lasts.tolist(), strict=True)
        return words + [join((words[first - 1], words[last])) for first, last in pairs]
