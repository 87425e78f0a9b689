"""Tf-idf of words and word pairs: the numeric view of a text column."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.state import record, require
from siftlearn.features.tokens import Corpus, tokenize


def _term_keys(corpus: Corpus) -> tuple[Array, Array]:
    """Return the row and key of every word and adjacent pair; a word's key is its id."""
    rows = np.repeat(np.arange(len(corpus.offsets) - 1), np.diff(corpus.offsets))
    ids = corpus.ids.astype(np.int64)
    known = ids >= 0
    paired = known[:-1] & known[1:] & (rows[:-1] == rows[1:])
    pairs = (ids[:-1][paired] + 1) * len(corpus.vocabulary) + ids[1:][paired]
    return np.concatenate([rows[known], rows[:-1][paired]]), np.concatenate([ids[known], pairs])


@record("tfidf")
@dataclass
class Tfidf:
    """Rows of (1 + log count) × idf, scaled to unit length."""

    vocabulary: list[str]
    keys: Array
    idf: Array

    def __post_init__(self) -> None:
        require(self.keys.shape == self.idf.shape, "tf-idf terms")

    @classmethod
    def fit(cls, texts: Array, weights: Array) -> "Tfidf":
        """Keep the terms that occur in two texts or more."""
        corpus = tokenize(texts)
        rows, keys = _term_keys(corpus)
        keys, terms = np.unique(keys, return_inverse=True)
        shape = len(texts), len(keys)
        occurs = sparse.csr_array((np.ones(len(rows), bool), (rows, terms)), shape=shape)
        kept = np.where(weights > 0, np.maximum(weights, 1), 0) @ occurs >= 2
        idf = 1 + np.log((1 + weights.sum()) / (1 + weights @ occurs))
        return cls(corpus.vocabulary, keys[kept], idf[kept])

    def transform(self, texts: Array) -> Matrix:
        """Return a CSR array of shape (texts, terms)."""
        rows, keys = _term_keys(tokenize(texts, self.vocabulary))
        terms = np.searchsorted(self.keys, keys)
        known = np.append(self.keys, -1)[terms] == keys
        shape = len(texts), len(self.keys)
        matrix = sparse.csr_array((np.ones(known.sum()), (rows[known], terms[known])), shape=shape)
        matrix.data = (1 + np.log(matrix.data)) * self.idf[matrix.indices]
        matrix.data /= np.repeat(np.sqrt(matrix.power(2).sum(axis=1)), np.diff(matrix.indptr))
        return matrix

    def terms(self) -> list[str]:
        """Return each column's word or pair of words."""
        firsts, lasts = np.divmod(self.keys, max(len(self.vocabulary), 1))
        return [
            f"{self.vocabulary[first - 1]} {self.vocabulary[last]}"
            if first
            else self.vocabulary[last]
            for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True)
        ]
