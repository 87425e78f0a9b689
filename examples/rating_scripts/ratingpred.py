"""The threshold rule."""

import numpy as np

from siftlearn._core.thresholds import level_codes


def run(k: int, theta: np.ndarray, b: np.ndarray, x: np.ndarray) -> int:
    """Return the level, from 1 to k, of x (d×1); a tie with a threshold takes the lower one."""
    return 1 + int(level_codes(np.ravel(theta) @ np.ravel(x), np.reshape(b, k - 1)))
