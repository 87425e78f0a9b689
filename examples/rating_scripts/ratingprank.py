"""The textbook PRank algorithm."""

import numpy as np

from siftlearn import PRank


def run(L: int, k: int, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return theta (d×1) and b ((k-1)×1) after L passes over the rows, in their order."""
    model = PRank(L, shuffle=False, average=False, order=range(1, k + 1)).fit(X, np.ravel(y))
    return model.coef_[:, None], model.thresholds_[:, None]
