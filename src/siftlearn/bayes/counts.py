"""Category and text columns, whose factors come from counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array
from siftlearn._core.state import record, require
from siftlearn.features.phrase_counter import PhraseCounter
from siftlearn.features.tokens import tokenize


def _add_rows(counts: Array, new_counts: Array) -> Array:
    """Add the old counts to new ones, which may cover more levels or words."""
    new_counts[: len(counts)] += counts
    return new_counts


@record("bayes_level_counts")
@dataclass
class LevelCounts:
    """The weight of each level of a category in each class."""

    counts: Array  # (levels, classes)
    alpha: float

    def __post_init__(self) -> None:
        require(self.counts.ndim == 2, "level counts")

    def updated(self, cells: Array, codes: Array, weights: Array) -> "LevelCounts":
        """Return these counts plus those of a batch of level codes."""
        known, n_classes = ~np.isnan(cells), self.counts.shape[1]
        levels = cells[known].astype(np.int64)
        n_levels = max(len(self.counts), levels.max(initial=-1) + 1)
        batch = np.bincount(levels * n_classes + codes[known], weights[known], n_levels * n_classes)
        batch = batch.reshape(n_levels, n_classes).astype(np.float64)
        return LevelCounts(_add_rows(self.counts, batch), self.alpha)

    @cached_property
    def _log_chances(self) -> Array:
        """One row per level, then a row of zeros for a hole."""
        smoothed = self.counts + self.alpha
        return np.vstack([np.log(smoothed / smoothed.sum(axis=0)), np.zeros(smoothed.shape[1])])

    def score(self, cells: Array, n_threads: int) -> Array:
        """Return log-likelihoods of shape (rows, classes)."""
        return self._log_chances.take(np.fmin(cells, len(self.counts)).astype(np.int64), axis=0)


@record("bayes_word_counts")
@dataclass
class WordCounts:
    """The weight of the texts of each class that hold each word.

    A text with no known word is a hole.
    """

    vocabulary: list[str]
    counts: Array  # (words, classes)
    totals: Array  # (classes,)
    alpha: float

    def __post_init__(self) -> None:
        require(self.counts.shape == (len(self.vocabulary), len(self.totals)), "word counts")

    def updated(self, cells: Array, codes: Array, weights: Array) -> "WordCounts":
        """Return these counts plus those of a batch of texts, whose new words are learnt."""
        codes, n_classes = codes[weights > 0], len(self.totals)
        corpus, weights = tokenize(cells[weights > 0]), weights[weights > 0]
        positions = {word: position for position, word in enumerate(self.vocabulary)}
        known = np.array([positions.setdefault(w, len(positions)) for w in corpus.vocabulary], int)
        entries = np.ones(len(corpus.ids), bool), known[corpus.ids], corpus.offsets
        presence = sparse.csr_array(entries, shape=(len(codes), len(positions)))
        presence.sum_duplicates()
        members = sparse.csr_array(
            (weights, (np.arange(len(codes)), codes)), shape=(len(codes), n_classes)
        )
        counts = _add_rows(self.counts, (presence.T @ members).toarray())
        totals = np.bincount(codes, weights * (np.diff(corpus.offsets) > 0), n_classes)
        return WordCounts(list(positions), counts, self.totals + totals, self.alpha)

    @cached_property
    def _log_odds_and_base(self) -> tuple[Array, Array]:
        # Most words are rare. Smoothing towards one half would make every absent word count
        # against the small classes, so the 2 × alpha added texts follow the word's overall rate.
        added = 2 * self.alpha
        overall = (self.counts.sum(axis=1, keepdims=True) + 1) / (self.totals.sum() + 2)
        present = self.counts + added * overall
        absent = np.maximum(self.totals - self.counts, 0.0) + added * (1 - overall)
        return np.log(present / absent), np.log(absent / (self.totals + added)).sum(axis=0)

    @cached_property
    def _counter(self) -> PhraseCounter:
        words = np.arange(len(self.vocabulary))
        return PhraseCounter(self.vocabulary, words, words, "word")

    def score(self, cells: Array, n_threads: int) -> Array:
        """Return log-likelihoods of shape (rows, classes)."""
        log_odds, base = self._log_odds_and_base
        presence = self._counter.count(cells, n_threads)
        presence.data[:] = 1
        scores: Array = presence @ log_odds + base
        scores[np.diff(presence.indptr) == 0] = 0.0
        return scores
