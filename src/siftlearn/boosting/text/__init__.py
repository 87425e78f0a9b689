"""Boosting on raw text: splits of the form "contains this phrase"."""

from siftlearn.boosting.text.found import FoundPhrases, Phrase
from siftlearn.boosting.text.source import TextSource

__all__ = ["FoundPhrases", "Phrase", "TextSource"]
