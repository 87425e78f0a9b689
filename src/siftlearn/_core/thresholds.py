"""The threshold rule, which turns a latent score into a level."""

import numpy as np

from siftlearn._core.arrays import Array

_MOST_COMPARED = 40


def level_codes(scores: Array, thresholds: Array) -> Array:
    """Count the thresholds strictly below each score: a tie takes the lower level."""
    if np.size(scores) < 100 * len(thresholds) or len(thresholds) > _MOST_COMPARED:
        return np.sort(thresholds).searchsorted(scores)
    # A binary search mispredicts its branches, and is slower than a few whole comparisons.
    codes = np.zeros(len(scores), np.uint8)
    for threshold in thresholds:
        codes += (scores > threshold).view(np.uint8)
    return codes.astype(np.intp)


def spread_thresholds(thresholds: Array, present: Array) -> Array:
    """Extend thresholds between the levels `present` to every level.

    An absent level gets an empty interval: equal thresholds inside, an infinite one at an end.
    """
    end = np.full((*np.shape(thresholds)[:-1], 1), np.inf)
    return np.concatenate([-end, thresholds, end], axis=-1)[..., np.cumsum(present)[:-1]]
