"""Finding the phrase of greatest gain: by branch and bound, or lazily from a shortlist."""

from dataclasses import dataclass

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn.boosting.text.gains import Scorer
from siftlearn.features.phrase_index import PhraseIndex

_FIRST_REFRESH = 8


@dataclass(slots=True)
class Shortlist:
    """Phrases with the gains that they had when last scored."""

    phrases: Array
    gains: Array
    cutoff: float = 0.0  # The gain that a phrase needed to be listed.
    age: int = 0  # Rounds since the list was drawn up.

    def refresh(self, scorer: Scorer) -> None:
        """Rescore the leading phrases until a fresh gain leads. Gains seldom rise."""
        # Few gains have changed since the last sort, which a stable sort turns to account.
        order = np.argsort(-self.gains, kind="stable")
        self.phrases, self.gains = self.phrases[order], self.gains[order]
        done, best, size = 0, 0.0, _FIRST_REFRESH
        while done < len(order) and (not done or self.gains[done] >= best):
            batch = slice(done, done + size)
            self.gains[batch] = fresh = scorer.gains(self.phrases[batch])
            best, done, size = max(best, fresh.max()), done + size, 2 * size
        self.age += 1


def full_search(index: PhraseIndex, scorer: Scorer, size: int, least_gain: float) -> Shortlist:
    """Return the best phrase of all, among the `size` best that the search met (ties included).

    A phrase is extended only while its bound reaches both `least_gain` and the best gain so far.
    Each step takes a whole level of the tree, so no result depends on the order of threads.
    """
    listed, frontier = Shortlist(np.empty(0, np.int64), np.empty(0), least_gain), index.tops()
    while len(frontier):
        gains, bounds = scorer.gains_and_bounds(frontier, listed.cutoff)
        good = (gains >= listed.cutoff) & (gains > 0)
        phrases, gains = (
            np.append(listed.phrases, frontier[good]),
            np.append(listed.gains, gains[good]),
        )
        cutoff = np.partition(gains, -size)[-size] if len(gains) >= size else listed.cutoff
        listed = Shortlist(phrases[gains >= cutoff], gains[gains >= cutoff], cutoff)
        best = listed.gains.max(initial=least_gain)
        frontier = index.children(frontier[(bounds >= best) & (bounds > 0)])
    return listed
