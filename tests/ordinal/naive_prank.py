"""PRank as a NumPy loop over rows: the twin in tests, and the baseline in benchmarks."""

import numpy as np


def naive_prank(X, codes, n_levels, n_epochs, average=False):
    theta, b = np.zeros(X.shape[1]), np.arange(n_levels - 1.0)
    all_signs = np.where(np.arange(n_levels)[:, None] > np.arange(n_levels - 1), 1.0, -1.0)
    iterates = []
    for _ in range(n_epochs):
        for x, code in zip(X, codes, strict=True):
            signs = all_signs[code]
            wrong = signs * (theta @ x - b) <= 0
            if wrong.any():
                theta, b = theta + signs[wrong].sum() * x, b - signs * wrong
            if average:
                iterates.append((theta, b))
    return (
        [np.mean(part, axis=0) for part in zip(*iterates, strict=True)] if average else (theta, b)
    )
