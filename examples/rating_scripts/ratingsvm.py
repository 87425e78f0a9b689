"""The hard-margin rating SVM."""

import numpy as np

from siftlearn import RatingSVM


def run(k: int, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return theta (d×1) and b ((k-1)×1)."""
    model = RatingSVM(C=np.inf, order=range(1, k + 1)).fit(X, np.ravel(y))
    return model.coef_[:, None], model.thresholds_[:, None]
