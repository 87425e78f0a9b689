"""Ratings that one direction separates."""

import numpy as np

from siftlearn.datasets import make_separable_ratings


def run(n: int, d: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return X (n×d) and y (n×1), whose levels are 1 to k."""
    X, y = make_separable_ratings(n, d, k)
    return X, y[:, None]
